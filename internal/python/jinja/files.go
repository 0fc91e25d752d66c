package jinja

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// Reader reads the files that templates and their contexts are kept in.
type Reader func(file string) ([]byte, error)

// Load is a Loader. It looks for name beside the file from, as Ansible
// does, and then in each folder above, which finds Salt's "formula/map.jinja".
func (read Reader) Load(from, name string) (file, text string, err error) {
	anchored := path.IsAbs(name) || strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../")
	for dir := path.Dir(from); ; dir = path.Dir(dir) {
		file = choose(path.IsAbs(name), name, path.Join(dir, name))
		data, err := read(file)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, syscall.EISDIR) {
			return file, string(textfile.Clean(data)), err
		}
		if anchored || dir == path.Dir(dir) {
			return "", "", fmt.Errorf("%s, looked for from %s: %w", name, path.Dir(from), fs.ErrNotExist)
		}
	}
}

// Vars reads files of variables: JSON by the name's ending, or else YAML. They are laid over one another in order.
func (read Reader) Vars(files ...string) (*pyyaml.Node, error) {
	vars := pyyaml.NewMap()
	for _, file := range files {
		data, err := read(file)
		if err != nil {
			return nil, err
		}
		layer, err := parseVars(file, textfile.Clean(data))
		if err != nil {
			return nil, err
		}
		if layer.Kind != pyyaml.Map && !layer.IsNull() {
			return nil, diag.Errorf(layer.Pos, "a context is a map of names to values, not %s", layer.Kind).
				Fix("write `name: value` lines")
		}
		vars = Overlay(vars, layer)
	}
	return vars, nil
}

func isJSON(file string) bool { return strings.EqualFold(path.Ext(file), ".json") }

func parseVars(file string, data []byte) (*pyyaml.Node, error) {
	document, err := choose(isJSON(file), pyyaml.ParseJSON, pyyaml.Parse)(file, data)
	if err != nil {
		return nil, err
	}
	var problems diag.List
	document.RefuseRepeats(&problems)
	return document.Root, problems.Err()
}

// Overlay gives the variables of base and over, and over's where both have one.
// Grains and pillar are laid over one another in the same way, one level down. Either may be nil.
func Overlay(base, over *pyyaml.Node) *pyyaml.Node {
	result := overlay(base, over)
	for _, name := range []string{"grains", "pillar"} {
		if below, above := base.Get(name), over.Get(name); below != nil && above != nil && above.Kind == pyyaml.Map {
			result.Set(name, overlay(below, above))
		}
	}
	return result
}

func overlay(base, over *pyyaml.Node) *pyyaml.Node {
	result := pyyaml.NewMap()
	places := map[string]int{}
	for _, layer := range slices.DeleteFunc([]*pyyaml.Node{base, over}, (*pyyaml.Node).IsNull) {
		for _, pair := range layer.Pairs {
			if i, known := places[pair.Key.Text]; known {
				result.Pairs[i] = pair
			} else {
				places[pair.Key.Text] = len(result.Pairs)
				result.Pairs = append(result.Pairs, pair)
			}
		}
	}
	return result
}

// ChooseDialect gives the dialect called name. Without a name it gives Salt if
// vars holds grains or pillar, or text looks into grains, pillar or salt; and otherwise Ansible.
func ChooseDialect(name, text string, vars *pyyaml.Node) (dialect Dialect, err error) {
	switch strings.ToLower(name) {
	case "salt":
		return Salt, nil
	case "ansible":
		return Ansible, nil
	case "":
		return choose(vars.Get("grains") != nil || vars.Get("pillar") != nil || usesSalt(text), Salt, Ansible), nil
	}
	return 0, fmt.Errorf("the dialect is salt or ansible, not %q", name)
}

func usesSalt(text string) bool {
	var syntaxError error // Parse reports it.
	defer catch(&diag.Pos{}, &syntaxError)
	tokens := newLexer(diag.Pos{}, text).template()
	for i, t := range tokens {
		if t.kind == nameToken && slices.Contains([]string{"grains", "pillar", "salt"}, t.text) &&
			tokens[i-1].text != "." && (tokens[i+1].text == "." || tokens[i+1].text == "[") {
			return true
		}
	}
	return false
}

// CheckFiles parses every file that t names by a literal, and the files that those name.
// It skips absolute paths, which exist only on the node. It also reports the
// filters and functions that are not supported, since the node may reach them.
func (t *Template) CheckFiles(load Loader) error {
	var problems diag.List
	seen := map[string]bool{t.pos.File: true}
	for queue := []*Template{t}; len(queue) > 0; queue = queue[1:] {
		for _, f := range queue[0].unsupported {
			own := *f.Problem
			problems = append(problems, own.Under("template-unsupported"))
		}
		for _, reference := range queue[0].files {
			if path.IsAbs(reference.name) {
				continue
			}
			file, text, err := load(reference.pos.File, reference.name)
			if reference.optional && errors.Is(err, fs.ErrNotExist) || problems.Add(reference.pos, err) || seen[file] {
				continue
			}
			seen[file] = true
			other, err := t.parseOther(file, text)
			if !problems.Add(reference.pos, err) {
				queue = append(queue, other)
			}
		}
	}
	return problems.Err()
}
