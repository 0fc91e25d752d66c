package spec

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// Version is the newest format-version that this release reads, and the one assumed when a spec names none.
const Version = 1

// MaxDrives is the most that one spec may list.
const MaxDrives = 10_000

const (
	versionKey = "format-version"
	drivesKey  = "drives"

	ignoredPrefix = "x-" // of keys that only hold anchors
)

// File is a parsed spec. The zero File stands for no spec.
type File struct {
	Path   string
	top    Settings
	drives []entry
}

type entry struct {
	Settings
	pos diag.Pos
}

// Read parses the spec at path. It returns nil if nothing can be made of the file.
func Read(path string, problems *diag.List) *File {
	file := &File{Path: path}
	text, err := textfile.Read(path)
	if problems.Add(diag.Pos{}, err) {
		return nil
	}
	document, err := pyyaml.Parse(path, text)
	if problems.Add(diag.Pos{File: path}, err) {
		return nil
	}
	root := document.Root
	if root.IsNull() {
		problems.Errorf(root.Pos, "the spec is empty").Fix("`cfgdrive init` writes one to start from")
		return nil
	}
	if strings.HasPrefix(string(text), "#cloud-config") || root.Kind != pyyaml.Map {
		problems.Errorf(root.Pos, "this is not a spec, which is a map of keys such as `hostname:`").
			Fix("give user-data with --user-data; `cfgdrive init` writes a spec to start from")
		return nil
	}
	if version := root.Get(versionKey); version != nil && version.Text != strconv.Itoa(Version) {
		problems.Errorf(version.Pos, "the spec has format-version %s, and this release reads %d", version.Text, Version).
			Fix("use a newer cfgdrive")
		return nil
	}
	document.RefuseRepeats(problems)
	r := reader{dir: filepath.Dir(path), problems: problems, lines: splitLines(text)}
	file.top = r.settings(root, versionKey, drivesKey)
	for _, pair := range root.Pairs {
		if keyOf(pair) == drivesKey && !pair.Value.IsNull() {
			file.drives = r.drives(pair.Value)
		}
	}
	return file
}

type reader struct {
	dir      string
	problems *diag.List
	lines    func() [][]rune
}

// keyOf forgives letter case and underscores.
func keyOf(pair pyyaml.Pair) Key {
	return Key(strings.ReplaceAll(strings.ToLower(pair.Key.Text), "_", "-"))
}

func (r reader) drives(list *pyyaml.Node) (entries []entry) {
	switch {
	case list.Kind != pyyaml.List || len(list.Items) == 0:
		r.problems.Errorf(list.Pos, "drives takes a list of one or more drives").Fix("write each as `- hostname: NAME`")
	case len(list.Items) > MaxDrives:
		r.problems.Errorf(list.Pos, "more than the limit of %d drives", MaxDrives).Fix("split the spec")
		return nil
	}
	for _, item := range list.Items {
		if item.Kind != pyyaml.Map {
			r.problems.Errorf(item.Pos, "a drive is a map of keys, not %s", item.Kind).
				Fix("write it as `- hostname: NAME`")
			continue
		}
		entries = append(entries, entry{r.settings(item), item.Pos})
	}
	return entries
}

// settings reads a layer, passing over the keys that its caller reads.
func (r reader) settings(node *pyyaml.Node, others ...string) Settings {
	settings := Settings{}
	for _, pair := range node.Pairs {
		key := keyOf(pair)
		definition, known := Define(key)
		_, repeated := settings[key]
		switch {
		case r.isBareKey(pair):
			r.refuseBareKey(pair)
		case repeated:
			r.problems.Errorf(pair.Key.Pos, "%s is set twice, in different spellings", key).Fix("remove one")
		case key == Env && pair.Value.Kind == pyyaml.Map && len(pair.Value.Pairs) == 0:
			// This merges nothing, whereas null removes all.
		case known:
			settings.set(definition, r.values(definition, pair.Value), r.problems)
		case !slices.Contains(others, string(key)) && !strings.HasPrefix(string(key), ignoredPrefix):
			r.problems.Errorf(pair.Key.Pos, "unknown key %q", pair.Key.Text).
				Fix("the keys are the flags in `cfgdrive build --help`").Suggest(string(key), append(keyNames(), others...))
		}
	}
	return settings
}

func (r reader) values(definition Definition, node *pyyaml.Node) (values []Value) {
	items := []*pyyaml.Node{node}
	switch {
	case node.IsNull():
		return nil
	case definition.Shape == Variables && node.Kind == pyyaml.Map:
		return r.variables(node)
	case definition.Shape >= List && node.Kind == pyyaml.List:
		items = node.Items
		r.warnOfSplitItems(definition.Key, items)
	}
	for _, item := range items {
		switch {
		case item.Kind == pyyaml.Map && definition.Key == Add:
			r.problems.Errorf(item.Pos, "add takes SOURCE:DEST, not a map").Fix("remove the space after the colon")
		case !item.IsScalar() || item.IsNull():
			r.problems.Errorf(item.Pos, "%s takes %s, not %s", definition.Key, definition.expects(), item.Kind)
		default:
			// The text as written, so that 2019.10 and a MAC of digits stay what they look like.
			values = append(values, Value{Text: item.Text, Pos: item.Pos, Dir: r.dir})
		}
	}
	return values
}

func (d Definition) expects() string {
	return [...]string{
		Text: "one value", Switch: "true or false", List: "a value or a list of values", Variables: "a map of variables",
	}[d.Shape]
}

func (r reader) variables(node *pyyaml.Node) (values []Value) {
	for _, pair := range node.Pairs {
		switch {
		case r.isBareKey(pair):
			r.refuseBareKey(pair)
		case pair.Value.IsNull() && strings.ContainsAny(pair.Key.Text, "= "):
			r.problems.Errorf(pair.Key.Pos, "this is no variable's name").Fix("write NAME: VALUE")
		case pair.Key.Text == "":
			r.problems.Errorf(pair.Key.Pos, "a variable needs a name")
		case !pair.Value.IsScalar():
			r.problems.Errorf(pair.Value.Pos, "the value of %s must be text, not %s", pair.Key.Text, pair.Value.Kind).
				Fix("quote it")
		default:
			values = append(values, Value{
				Variable: pair.Key.Text, Text: pair.Value.Text, Removed: pair.Value.IsNull(), Pos: pair.Key.Pos,
			})
		}
	}
	return values
}
