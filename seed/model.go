package seed

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/model"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// startScans lists the model and the pipelines while the small inputs are read. The assembly reports their problems.
func (j *Job) startScans(ctx context.Context, d *Drive) {
	for _, key := range []spec.Key{spec.Model, spec.MkPipelines, spec.PipelineLibrary} {
		p := d.part(key)
		if p.Path == "" {
			continue
		}
		if j.OnScan != nil {
			j.OnScan()
		}
		go j.scanCheckout(ctx, &Drive{Drive: d.Drive}, p)
	}
}

// checkModel renders the node that the plan will ask reclass for. It gives nil if that is broken or not to be checked.
func (j *Job) checkModel(ctx context.Context, d *Drive) *model.Node {
	lacksFormulas := d.Has(spec.Formulas) && d.part(spec.Formulas).Path == ""
	if d.Plan == nil || d.part(spec.Model).Path == "" || d.Has(spec.NoModelCheck) || lacksFormulas {
		return nil
	}
	name := d.Plan.NodeToRender(d.env)
	if name == "" {
		return nil
	}
	opened := j.openModel(d, j.scan(ctx, d, d.part(spec.Model)))
	if opened == nil {
		return nil
	}
	node := opened.Render(name, &d.problems)
	if node == nil {
		return nil
	}
	if !slices.Contains(d.Texts(spec.Allow), model.RuleDeclared) {
		d.problems = append(d.problems, opened.CheckDeclared(node.Name)...)
	}
	if node.Unchecked != "" {
		d.problems.Notef(d.Get(spec.Model).Pos, "%s", node.Unchecked)
	}
	return node
}

// openModel opens a model once for all the drives that have it.
func (j *Job) openModel(d *Drive, scanned *tree.Entry) *model.Model {
	options := d.modelOptions()
	return j.inputs.models.get(fmt.Sprintf("%#v", options), &d.problems, func(problems *diag.List) *model.Model {
		if scanned != nil {
			options.Files = scannedModel{dir: filepath.Clean(options.Dir), root: scanned}
		}
		opened, err := model.Open(options)
		problems.Add(d.part(spec.Model).Pos, err)
		return opened
	})
}

// scannedModel is a model on the disk, which the scan has listed and mostly read.
type scannedModel struct {
	model.Disk
	dir  string
	root *tree.Entry
}

func (m scannedModel) ReadDir(path string) ([]fs.DirEntry, error) {
	if folder := m.lookup(path); folder != nil && folder.IsDir() {
		return folder.DirEntries(), nil
	}
	return m.Disk.ReadDir(path)
}

func (m scannedModel) ReadFile(path string) ([]byte, error) {
	if file := m.lookup(path); file != nil {
		if data, ok := file.Kept(); ok {
			return data, nil
		}
	}
	return m.Disk.ReadFile(path)
}

// lookup gives nil for what lies behind a link.
func (m scannedModel) lookup(path string) *tree.Entry {
	return m.root.Lookup(strings.TrimPrefix(path, m.dir+"/"))
}

func (d *Drive) modelOptions() model.Options {
	tree, formulas := d.part(spec.Model), d.part(spec.Formulas)
	return model.Options{
		Dir: tree.Path, Label: tree.Source.Address, Config: d.Get(spec.ReclassConfig).Path(),
		Formulas: formulas.Path, SkipServices: formulas.Path == "", Old: HasOldReclass(d.Guest),
	}
}

// HasOldReclass reports whether models are to be rendered with [model.Options.Old] for a guest, which may be nil.
func HasOldReclass(g *guest.Guest) bool { return g != nil && g.Reclass.Before("1.6") }

// FindModel fetches the request's model and formulas, and says how its build would open them.
// Call release when done with the model.
func FindModel(ctx context.Context, request Request) (options model.Options, release func(), problems diag.List) {
	job := &Job{Request: request}
	release = job.formulas.release
	job.readSpec(&problems)
	if problems.Blocked() {
		return options, release, problems
	}
	job.Drives = slices.DeleteFunc(job.Drives, func(d *Drive) bool { return !d.Has(spec.Model) })
	if len(job.Drives) == 0 {
		return options, release, diag.List{diag.Errorf(diag.Pos{File: request.Spec}, "the spec names no model")}
	}
	problems = nil // The rest of the spec is for `check` to judge.
	for _, d := range job.Drives {
		d.Settings = maps.Clone(d.Settings)
		for _, key := range []spec.Key{spec.MkPipelines, spec.PipelineLibrary, spec.Add} {
			delete(d.Settings, key)
		}
	}
	job.fetch(ctx, &problems)
	for _, d := range job.Drives {
		job.readFirstBoot(d)
		d.problems = nil
		job.readGuest(d)
		job.readFormulas(ctx, d)
		if d.problems.Blocked() {
			problems = append(problems, d.problems...)
		}
		if d.modelOptions() != job.Drives[0].modelOptions() {
			problems.Errorf(d.Pos, "this drive has another model, formulas or guest than the first").
				Fix("pick one with --drive NAME")
		}
	}
	return job.Drives[0].modelOptions(), release, problems
}
