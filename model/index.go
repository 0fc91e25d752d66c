package model

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/parallel"
)

// maxFolders stops a walk that links have multiplied.
const maxFolders = 100_000

// A folder is one directory to be listed.
type folder struct {
	path   string
	within string // its path from nodes/ or classes/, with a final slash; "" at the top
	parent *folder
	nodes  bool

	files   []*file
	folders []*folder
	err     error
}

func (m *Model) index(problems *diag.List) {
	nodes, classes := &folder{path: m.settings.nodesDir, nodes: true}, &folder{path: m.settings.classesDir}
	for _, top := range []*folder{nodes, classes} {
		if !m.isDir(top.path) {
			problems.Errorf(diag.Pos{File: m.label(top.path)}, "no such folder").
				Fix("a reclass model is the folder that holds nodes/ and classes/")
		}
	}
	if problems.Failed() {
		return
	}
	m.services = map[string]bool{}
	own, _ := m.readDir(classes.path + "/service")
	for _, entry := range own {
		m.services[entry.Name()] = entry.IsDir() || m.isDir(classes.path+"/service/"+entry.Name())
	}
	level := []*folder{nodes, classes}
	if m.options.Formulas != "" {
		formulas, err := m.formulaFolders()
		problems.Add(diag.Pos{}, err)
		level = append(level, formulas...)
	}
	var listed []*folder
	files := 0
	for len(level) > 0 {
		listed = append(listed, level...)
		if len(listed) > maxFolders {
			problems.Errorf(diag.Pos{File: m.label(classes.path)}, "more than the limit of %d folders, counting those behind links", maxFolders)
			return
		}
		parallel.Each(len(level), func(i int) { m.list(level[i]) })
		var next []*folder
		for _, dir := range level {
			next = append(next, dir.folders...)
			files += len(dir.files)
		}
		level = next
	}
	m.nodes = map[string]*file{}
	m.classes = make(map[string]*file, files)
	for _, dir := range listed {
		m.register(dir, problems)
	}
}

func (m *Model) register(dir *folder, problems *diag.List) {
	problems.Add(diag.Pos{}, dir.err)
	index, what := m.classes, "class"
	if dir.nodes {
		index, what = m.nodes, "node"
	}
	for _, f := range dir.files {
		if m.options.Old && strings.HasSuffix(f.path, ".yaml") {
			m.unread[f.name] = f.path
			continue
		}
		if first := index[f.name]; first != nil {
			pos := diag.Pos{File: m.label(max(f.path, first.path)), Line: 1}
			problems.Errorf(pos, "%s %s is defined twice: this file collides with %s",
				what, f.name, m.label(min(f.path, first.path))).
				Fix("remove or rename one; reclass refuses the pair even if nothing uses it").Under("model-same-name")
			continue
		}
		f.id = int32(len(index))
		index[f.name] = f
	}
}

// list finds the YAML files and the folders in dir.
func (m *Model) list(dir *folder) {
	dotted := strings.ReplaceAll(dir.within, "/", ".")
	entries, err := m.readDir(dir.path)
	dir.err = err
	for _, entry := range entries {
		name := entry.Name()
		path := dir.path + "/" + name
		isFolder, regular := entry.IsDir(), entry.Type().IsRegular()
		if !isFolder && !regular {
			if target, err := m.stat(path); err == nil {
				isFolder, regular = target.IsDir() && !m.isInside(dir, target), target.Mode().IsRegular()
			}
		}
		if isFolder && name[0] != '.' && name != "CVS" && name != "SCCS" {
			dir.folders = append(dir.folders, &folder{path: path, within: dir.within + name + "/", parent: dir, nodes: dir.nodes})
		}
		stem, isYAML := yamlStem(name)
		if isFolder || !isYAML {
			continue
		}
		f := &file{path: path, regular: regular}
		switch {
		case dir.nodes && (!m.settings.composeNodeName || strings.HasPrefix(dotted, "_")):
			f.name = stem
		case !dir.nodes && stem == "init" && dotted != "":
			f.name = dotted[:len(dotted)-1]
		default:
			f.name = dotted + stem
		}
		dir.files = append(dir.files, f)
	}
}

func yamlStem(name string) (stem string, ok bool) {
	if stem, ok := strings.CutSuffix(name, ".yml"); ok {
		return stem, true
	}
	return strings.CutSuffix(name, ".yaml")
}

// isInside reports whether a link to target would lead back up.
func (m *Model) isInside(dir *folder, target fs.FileInfo) bool {
	for ; dir != nil; dir = dir.parent {
		if info, err := m.stat(dir.path); err == nil && (os.SameFile(info, target) || info.Sys() == target.Sys()) {
			return true
		}
	}
	return false
}

// formulaFolders finds what first boot would link into classes/service.
func (m *Model) formulaFolders() (folders []*folder, err error) {
	top, err := filepath.Abs(m.options.Formulas)
	if err != nil {
		return nil, err
	}
	add := func(name, path string) {
		within := "service/" + name + "/"
		if !m.services[name] && !slices.ContainsFunc(folders, func(f *folder) bool { return f.within == within && f.path == path }) {
			folders = append(folders, &folder{path: path, within: within})
		}
	}
	if classes := filepath.Join(m.options.Formulas, "metadata/service"); m.isDir(classes) {
		add(m.formulaName(top), classes)
		return folders, nil
	}
	entries, err := m.readDir(m.options.Formulas)
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(m.options.Formulas, name)
		switch {
		case name[0] == '.' || !entry.IsDir() && !m.isDir(path):
		case m.isDir(path + "/metadata/service"):
			add(m.formulaName(path), path+"/metadata/service")
		case !strings.HasPrefix(name, "salt-formula-"): // A checkout need not have classes.
			add(name, path)
			add(strings.ReplaceAll(name, "-", "_"), path)
		}
	}
	return folders, err
}

// formulaName is the NAME of a checkout's service.NAME classes.
func (m *Model) formulaName(checkout string) string {
	name := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(checkout), "salt-formula-"), "-formula")
	if about, _, _ := m.readYAML(checkout+"/metadata.yml", new(diag.List)); about.Get("name") != nil {
		name = cmp.Or(about.Get("name").Text, name)
	}
	return strings.ReplaceAll(name, "-", "_")
}
