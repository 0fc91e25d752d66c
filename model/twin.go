package model

import (
	"bytes"
	"slices"
	"sync"
)

// Two models that are compared have most files in common. Such a file is parsed once, for the new model, and the old
// one uses those values. Without this, comparing two real models takes 50% more CPU time.

// sharing gives a copy of m that takes from twin each file with the same bytes. The places in such a file then name
// the twin's: see ownLabels.
func (m *Model) sharing(twin *Model) *Model {
	if !m.readsLike(twin) {
		return m
	}
	unread := func(index map[string]*file) map[string]*file {
		copies := make(map[string]*file, len(index))
		for name, f := range index {
			copies[name] = &file{name: name, path: f.path, id: f.id, regular: f.regular}
		}
		return copies
	}
	out := &Model{
		options: m.options, settings: m.settings, nodes: unread(m.nodes), classes: unread(m.classes),
		names: m.names, services: m.services, unread: m.unread, warnings: m.warnings, twin: twin,
	}
	out.declared = sync.OnceValue(out.findDeclared)
	return out
}

// readsLike reports whether the same bytes mean the same to both models.
func (m *Model) readsLike(other *Model) bool {
	return m.options.Old == other.options.Old && bytes.Equal(m.settings.text, other.settings.text)
}

// fromTwin gives what the twin made of f, or nil if it has no file of that name and those bytes.
func (m *Model) fromTwin(f *file) *content {
	if m.twin == nil || !f.regular {
		return nil
	}
	other := m.twin.classes[f.name]
	if m.nodes[f.name] == f {
		other = m.twin.nodes[f.name]
	}
	if other == nil {
		return nil
	}
	shared := *m.twin.load(other)
	text, err := m.holder(f.path).ReadFile(f.path)
	if err != nil || shared.unreadable || !bytes.Equal(text, shared.text) {
		return nil
	}
	shared.includes = slices.Clone(shared.includes)
	for i, inc := range shared.includes {
		if inc.template == nil {
			shared.includes[i].class = m.classes[inc.name.Text]
		}
	}
	return &shared
}

// ownLabels maps the name that each loaded file has in places to its name in this model.
func (m *Model) ownLabels() map[string]string {
	labels := map[string]string{}
	for _, index := range []map[string]*file{m.classes, m.nodes} {
		for _, f := range index {
			if f.content != nil {
				labels[f.label] = m.label(f.path)
			}
		}
	}
	return labels
}
