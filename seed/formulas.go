package seed

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/source"
	"cfgdrive/seed/source/apt"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// formulaInputs holds the packages and keys that the drives of a job may share.
type formulaInputs struct {
	sets shared[*formulaSet]
	keys shared[*apt.Key]

	mutex    sync.Mutex
	releases []func()
}

// release removes what was unpacked only for the checks.
func (in *formulaInputs) release() {
	for _, release := range in.releases {
		release()
	}
}

// formulaSet is the packages of a drive.
type formulaSet struct {
	*source.Catalog
	root       string      // FORMULAS_PATH
	choice     apt.Choice  // what FORMULAS installs
	repository *tree.Entry // as it goes on the drive
	packed     []manifest.Package
}

// formulaSettings are the plan's variables that decide what becomes of the packages.
type formulaSettings struct {
	source.Wanted
	root    string   // FORMULAS_PATH
	pos     diag.Pos // of FORMULAS
	fromURL bool     // the plan takes its formulas from another drive
}

// formulaSettings needs the plan and the env. If they are broken, problems says so and the words are nil.
func (d *Drive) formulaSettings(problems *diag.List) formulaSettings {
	settings := formulaSettings{pos: d.Get(spec.FormulaPackages).Pos}
	settings.Arch = d.Choice(spec.Arch)
	if d.Plan == nil {
		return settings
	}
	scope := d.Plan.Scope(d.env, emptyNode{}, problems)
	if problems.Blocked() {
		return settings
	}
	values := map[string]string{"FORMULAS": formulaPrefix + "*", "FORMULAS_PATH": "/usr/share/salt-formulas"}
	for _, variable := range d.env.Vars() {
		if variable.Name == "FORMULAS" {
			values[variable.Name] = variable.Value
			settings.pos = variable.Pos
		}
	}
	for name := range values {
		if declared := scope.Vars.Get(name); declared != nil {
			values[name] = declared.Text
		}
	}
	settings.Words = strings.Fields(values["FORMULAS"])
	settings.root = values["FORMULAS_PATH"]
	drive, err := d.Plan.Drive(scope)
	settings.fromURL = err == nil && drive.URL != ""
	return settings
}

// emptyNode stands in for the node where only the plan's variables are wanted.
type emptyNode struct{}

func (emptyNode) Ask(string, []string) (bool, error) { return false, nil }

func (emptyNode) Lookup(string) (*pyyaml.Node, error) { return nil, nil }

func (j *Job) formulaKey(d *Drive, problems *diag.List) *apt.Key {
	parse := func(name string, raw []byte, problems *diag.List) *apt.Key {
		key, err := apt.ParseKey(raw)
		problems.Add(diag.Pos{File: name, Line: 1}, err)
		return key
	}
	return j.formulas.keys.file(&j.inputs, d.Get(spec.FormulaKey), problems, parse)
}

// askForPackages completes the request for formula-packages, and reports whether there is anything to ask for.
func (j *Job) askForPackages(d *Drive, request *source.Request, problems *diag.List) bool {
	if !source.IsApt(request.Address) {
		if key := d.Get(spec.FormulaKey); key.IsSet() {
			d.problems.Warnf(key.Pos, "formula-key verifies an apt repository, and formula-packages names a folder").
				Fix("remove formula-key, or write apt::URL SUITE COMPONENT").Under("formula-key-unused")
		}
		return true
	}
	// Sources are fetched before the drive's other inputs are read, so a copy of the drive reads these two early.
	early := &Drive{Drive: d.Drive}
	early.env = j.readEnv(early)
	early.Plan = j.readPlan(early)
	if early.Plan != nil {
		early.Plan.SetDriveDefaults(early.env, d.Seed.Hostname, d.address(), &early.problems)
	}
	settings := early.formulaSettings(&early.problems)
	request.Use = source.Packages
	request.Wanted = settings.Wanted
	request.Key = j.formulaKey(d, problems)
	if len(settings.Words) == 0 || early.problems.Blocked() {
		*problems = append(*problems, early.problems...)
		return false
	}
	return request.Key != nil || !d.Has(spec.FormulaKey)
}

// readFormulas reads the packages, and puts their service classes in the place of `formulas`.
func (j *Job) readFormulas(ctx context.Context, d *Drive) {
	p := d.part(spec.FormulaPackages)
	if p.Path == "" {
		return
	}
	settings := d.formulaSettings(new(diag.List)) // The forecast reports the problems.
	key := fmt.Sprintf("%q", []any{p.Path, settings.Wanted, settings.root})
	folder := j.scan(ctx, d, p)
	if folder == nil {
		return
	}
	d.formulas = j.formulas.sets.get(key, &d.problems, func(problems *diag.List) *formulaSet {
		return j.readPackages(ctx, p, folder, settings, problems)
	})
	if d.formulas == nil || len(settings.Words) == 0 || settings.fromURL {
		return
	}
	d.checkChoice(settings)
	if len(d.formulas.choice.Unmatched) > 0 {
		return // The classes that are missing for that reason would bury it.
	}
	classes := part{key: spec.Formulas, Request: p.Request, Result: source.Result{Path: d.formulas.Classes}}
	d.parts = slices.Insert(d.parts, 0, classes)
}

func (j *Job) readPackages(
	ctx context.Context, p part, folder *tree.Entry, settings formulaSettings, problems *diag.List,
) *formulaSet {
	label := p.Path
	if p.Fetched {
		label = p.Source.Address
	}
	debs := findDebs(folder, label)
	if len(debs) == 0 {
		problems.Errorf(p.Pos, "%s holds no .deb file", label).
			Fix("name a folder of packages, or apt::URL SUITE COMPONENT; `formulas` takes checkouts, only to check the model")
		return nil
	}
	var files []*tree.Entry
	var size int64
	for _, deb := range debs {
		files = append(files, deb.File)
		size += deb.File.Size
	}
	if err := tree.Load(ctx, files, j.inputs.reserve(size)); problems.Add(p.Pos, err) {
		return nil
	}
	catalog, release, err := source.ReadCatalog(ctx, j.Sources.Cache, debs, settings.Wanted, settings.root)
	j.formulas.mutex.Lock()
	j.formulas.releases = append(j.formulas.releases, release)
	j.formulas.mutex.Unlock()
	if problems.Add(p.Pos, err) {
		return nil
	}
	set := &formulaSet{Catalog: catalog, root: settings.root}
	set.choice = apt.Choose(catalog.Packages, settings.Words, settings.Arch)
	set.makeRepository(debs, problems)
	return set
}

// findDebs gives copies of the entries, since other drives may be reading the scanned ones.
func findDebs(folder *tree.Entry, label string) (debs []source.Deb) {
	add := func(name string, entry *tree.Entry) {
		// A name that starts with a dot is a file manager's, or a download that is not finished.
		if entry.IsFile() && strings.EqualFold(path.Ext(entry.Name), ".deb") && entry.Name[0] != '.' {
			debs = append(debs, source.Deb{Name: name, File: withPerm(entry, 0o644)})
		}
	}
	add(label, folder)
	for at, entry := range folder.All() {
		add(label+"/"+at, entry)
	}
	return debs
}

// makeRepository packs every package, but for other versions of the chosen ones: apt would take the newest.
func (s *formulaSet) makeRepository(debs []source.Deb, problems *diag.List) {
	chosen := map[string]string{}
	for _, p := range s.choice.Packages {
		chosen[p.Name] = p.FileName()
	}
	s.repository = tree.NewDir(0o755)
	add := func(name string, file *tree.Entry) {
		file.Name = name
		s.repository.Children = append(s.repository.Children, file)
	}
	first := map[string]int{}
	var packed []apt.Package
	for i, p := range s.Packages {
		name := p.FileName()
		twin, seen := first[name]
		switch {
		case seen && s.Packages[twin].SHA256 != p.SHA256:
			problems.Errorf(diag.Pos{File: debs[i].Name}, "this and %s are both %s %s, but differ", debs[twin].Name, p.Name, p.Version).
				Fix("remove one of them")
		case !seen && (chosen[p.Name] == "" || chosen[p.Name] == name):
			first[name] = i
			packed = append(packed, p)
			add(name, debs[i].File)
		}
	}
	slices.SortFunc(packed, func(a, b apt.Package) int { return strings.Compare(a.FileName(), b.FileName()) })
	for _, p := range packed {
		s.packed = append(s.packed, p.Package)
	}
	index, release := apt.WriteIndex(packed)
	add("Packages", tree.NewFile(0o644, index))
	add("Release", tree.NewFile(0o644, release))
	slices.SortFunc(s.repository.Children, func(a, b *tree.Entry) int { return strings.Compare(a.Name, b.Name) })
}

// addFormulas puts the packages on the drive, or else the key of the repository that the node will fetch them from.
func (j *Job) addFormulas(a *assembly) {
	p, keySetting := a.part(spec.FormulaPackages), a.Get(spec.FormulaKey)
	switch {
	case a.formulas != nil:
		p.Source.Packages = a.formulas.packed
		a.addPart(p, a.formulas.repository)
	case p.key != "":
		a.whole = false
	case keySetting.IsSet() && !a.Has(spec.FormulaPackages):
		var file *tree.Entry
		if key := j.formulaKey(a.Drive, &a.problems); key != nil {
			file = tree.NewFile(0o644, key.File)
		}
		a.add(keySetting.Pos, manifest.FormulaKeyPath, file)
	}
}
