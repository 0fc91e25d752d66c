// Package model renders a reclass model as reclass 1.7 does, and says what is
// wrong with one that does not render.
//
// Open indexes the nodes and classes. Each file is then read once, when first
// needed, into values that all nodes share and nobody changes. To render a node:
//
//   - its class list is walked into a flat order of files (classes.go);
//   - each key becomes a stack of the layers that those files give it, merged
//     only when something asks for the key (merge.go);
//   - references are followed on demand and remembered (resolve.go).
//
// Salt masters declare further nodes, which have no file yet (declared.go).
//
// A subtree that one file sets and that holds no reference is never copied: the
// result points into the parsed file. Treat results as read-only.
package model

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cfgdrive/internal/diag"
)

// Options say where a model is.
type Options struct {
	Dir      string // holds nodes/ and classes/
	Label    string // what problems call Dir, if not Dir
	Formulas string // supplies service.*, as NAME/ or as checkouts with metadata/service
	Config   string // reclass's settings; by default reclass-config.yml in Dir, if it is there

	// SkipServices leaves out the service classes that formulas would supply,
	// and with them every finding that those classes could overturn.
	SkipServices bool

	// Old renders as reclass 1.5.6 does on Python 2.7 with PyYAML 3.11, which is what Ubuntu 16.04 has.
	Old bool

	// Files holds Dir, if the disk does not.
	Files Files
}

// Model is an indexed model. It is safe for concurrent use.
type Model struct {
	options  Options
	settings *settings
	nodes    map[string]*file
	classes  map[string]*file
	names    []string          // of nodes, sorted
	services map[string]bool   // folders under classes/service, which no formula can add to
	unread   map[string]string // by name, the paths of the .yaml files that Options.Old passes over
	warnings diag.List

	twin *Model // see sharing

	declared func() map[string]*file // see findDeclared

	hints, surveys, answers, broods, lineages sync.Map // see remember
}

// Open reads the settings and finds the model's files.
func Open(options Options) (*Model, error) {
	options.Dir = filepath.Clean(options.Dir)
	m := &Model{options: options, unread: map[string]string{}}
	m.declared = sync.OnceValue(m.findDeclared)
	if _, err := m.stat(options.Dir); err != nil {
		return nil, err
	}
	var problems diag.List
	m.settings = m.readSettings(&problems)
	if !problems.Failed() {
		m.index(&problems)
	}
	if problems.Failed() {
		return nil, problems
	}
	m.names = slices.Sorted(maps.Keys(m.nodes))
	m.warnings = problems
	return m, nil
}

// Nodes lists the nodes' names in order.
func (m *Model) Nodes() []string { return slices.Clone(m.names) }

// label is what problems call the file at path.
func (m *Model) label(path string) string {
	if m.options.Label == "" {
		return path
	}
	if rest, inside := strings.CutPrefix(path, m.options.Dir+"/"); inside {
		return m.options.Label + "/" + rest
	}
	return path
}

// anyNode finds a node that has a file, or else a declared one, or gives nil.
func (m *Model) anyNode(name string) *file {
	if f := m.nodes[name]; f != nil {
		return f
	}
	return m.declared()[name]
}

// nodeFile finds a node's file, or says why there is none.
func (m *Model) nodeFile(name string) (*file, *diag.Problem) {
	if f := m.anyNode(name); f != nil {
		return f, nil
	}
	problem := diag.Errorf(diag.Pos{File: cmp.Or(m.options.Label, m.options.Dir)}, "the model has no node %s", name).
		Fix("add %s", m.label(filepath.Join(m.settings.nodesDir, name+".yml"))).Under("model-no-node")
	if hint := m.oldHint(name); hint != "" {
		return nil, problem.Fix("%s", hint)
	}
	known := m.NodesWithDeclared()
	short, _, _ := strings.Cut(name, ".")
	namesakes := slices.DeleteFunc(slices.Clone(known), func(other string) bool { return !strings.HasPrefix(other+".", short+".") })
	if len(namesakes) > 0 {
		problem.Fix("%s, or use one that it has: %s", problem.Hint, some(namesakes))
	}
	return nil, problem.Suggest(name, known)
}

// remember makes a thing once for each key, however many nodes ask at the same time.
func remember[Key comparable, Thing any](cache *sync.Map, key Key, build func() Thing) Thing {
	once, known := cache.Load(key)
	if !known {
		once, _ = cache.LoadOrStore(key, sync.OnceValue(build))
	}
	return once.(func() Thing)()
}
