package model

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/parallel"
	"cfgdrive/internal/python/pyyaml"
)

// A file is a node or a class.
type file struct {
	name    string
	path    string
	id      int32 // dense among the classes
	regular bool
	draft   *draft // of a declared node, which is on no disk

	once sync.Once
	*content
}

// content is what a file holds, ready for any node to use.
type content struct {
	label               string
	text                []byte
	includes            []include
	applications        []*pyyaml.Node
	withdrawn           []string // the ~names under applications
	parameters, exports *value
	environment         *pyyaml.Node
	problems            diag.List
	unreadable          bool
}

// An include is one entry under classes.
type include struct {
	name     *pyyaml.Node // absolute, with references unexpanded
	class    *file        // nil if there is none of that name
	template *template    // if the name holds references
}

// load reads f once, however many nodes ask for it.
func (m *Model) load(f *file) *content {
	f.once.Do(func() { f.content = m.read(f) })
	return f.content
}

// loadAll reads the nodes and their classes on all cores. Left to themselves, nodes that are rendered side by side
// would need the same file at the same time, and one would wait for the other.
func (m *Model) loadAll() {
	queued := make([]bool, len(m.classes))
	level := slices.Collect(maps.Values(m.nodes))
	for len(level) > 0 {
		parallel.Each(len(level), func(i int) { m.load(level[i]) })
		var next []*file
		for _, f := range level {
			for _, inc := range f.includes {
				if inc.class != nil && !queued[inc.class.id] {
					queued[inc.class.id] = true
					next = append(next, inc.class)
				}
			}
		}
		level = next
	}
}

func (m *Model) read(f *file) *content {
	if shared := m.fromTwin(f); shared != nil {
		return shared
	}
	c := &content{label: m.label(f.path), unreadable: true}
	root, text := m.parse(f, &c.problems)
	c.text = text
	if root == nil {
		return c
	}
	c.unreadable = false
	c.environment = root.Get("environment")
	for _, name := range c.names(root, "classes") {
		if !m.options.Old {
			name = absoluteName(f.name, name)
		}
		c.include(m, name)
	}
	for _, name := range c.names(root, "applications") {
		if withdrawn, ok := strings.CutPrefix(name.Text, "~"); ok {
			c.withdrawn = append(c.withdrawn, withdrawn)
			c.applications = slices.DeleteFunc(c.applications, func(n *pyyaml.Node) bool { return n.Text == withdrawn })
		} else {
			c.applications = append(c.applications, name)
		}
	}
	c.parameters = c.section(m.settings, root, "parameters")
	c.exports = c.section(m.settings, root, "exports")
	sections := []string{"classes", "applications", "parameters", "exports", "environment"}
	for _, pair := range root.Pairs {
		if !slices.Contains(sections, pair.Key.Text) {
			if near := diag.Nearest(pair.Key.Text, sections); near != "" {
				c.problems.Notef(pair.Key.Pos, "reclass ignores the section %s", pair.Key.Text).Fix("did you mean %q?", near)
			}
		}
	}
	return c
}

// parse gives no root for a file that cannot be read.
func (m *Model) parse(f *file, problems *diag.List) (root *pyyaml.Node, text []byte) {
	pos := diag.Pos{File: m.label(f.path)}
	switch {
	case f.draft != nil:
		return f.draft.parse(m.options.Old, problems), f.draft.text
	case !f.regular:
		problems.Errorf(pos, "not a regular file, or a link that leads nowhere")
		return nil, nil
	}
	root, text, err := m.readYAML(f.path, problems)
	problems.Add(pos, err)
	return root, text
}

// names reads a list of classes or applications.
func (c *content) names(root *pyyaml.Node, section string) (names []*pyyaml.Node) {
	list := root.Get(section)
	if list.IsNull() {
		return nil
	}
	items := list.Items
	for _, pair := range list.Pairs { // Python walks a map as its keys.
		items = append(items, pair.Key)
	}
	switch {
	case list.Kind == pyyaml.String && (section == "applications" || list.Text == ""):
		c.problems.Warnf(list.Pos, "%s is text, so reclass takes each letter as an entry", section).
			Fix("write each entry on its own line, after `- `").Under("model-text-for-list")
		for _, letter := range list.Text {
			items = append(items, pyyaml.NewString(string(letter)))
		}
	case list.IsScalar():
		c.problems.Errorf(list.Pos, "%s must be a list, not %s", section, list.Kind).
			Fix("write each entry on its own line, after `- `")
	}
	for _, item := range items {
		if item.Kind != pyyaml.String {
			c.problems.Errorf(item.Pos, "an entry of %s must be a name, not %s", section, item.Kind).
				Fix("remove the entry, or quote the name")
			continue
		}
		names = append(names, item)
	}
	return names
}

// absoluteName replaces each leading dot of name with one step up from the name of the file that holds it.
func absoluteName(holder string, name *pyyaml.Node) *pyyaml.Node {
	rest := strings.TrimLeft(name.Text, ".")
	if rest == name.Text {
		return name
	}
	parts := strings.Split(holder, ".")
	parts = parts[:max(0, len(parts)-(len(name.Text)-len(rest)))]
	return &pyyaml.Node{Kind: pyyaml.String, Pos: name.Pos, Text: strings.Join(append(parts, rest), ".")}
}

func (c *content) include(m *Model, name *pyyaml.Node) {
	inc := include{name: name}
	var err error
	switch {
	case strings.ContainsAny(name.Text, " /"):
		c.problems.Errorf(name.Pos, "class name %q holds a space or a slash", name.Text).
			Fix("join folders with dots, and start each entry with `- ` at the same depth")
		return
	case m.settings.hasSentinel(name.Text):
		inc.template, err = m.settings.parseTemplate(name.Text)
		if err != nil {
			c.problems.Add(name.Pos, err)
			return
		}
	default:
		inc.class = m.classes[name.Text]
	}
	c.includes = append(c.includes, inc)
}

func (c *content) section(s *settings, root *pyyaml.Node, name string) *value {
	section := root.Get(name)
	if section.IsNull() {
		return nil
	}
	if section.Kind != pyyaml.Map {
		c.problems.Errorf(section.Pos, "%s must be a map, not %s", name, section.Kind)
		c.unreadable = true
		return nil
	}
	compiler := compiler{settings: s, problems: &c.problems, exports: name == "exports"}
	return s.applyPrefixes(compiler.compile(section), &c.problems)
}
