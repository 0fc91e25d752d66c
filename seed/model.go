package seed

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/model"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/spec"
)

// renderModel starts to render the node that the plan will ask reclass for. The
// function that it returns waits for the node, which is nil if it is broken or not to be checked.
func (j *Job) renderModel(d *Drive) func() *model.Node {
	var node *model.Node
	var problems diag.List
	var running sync.WaitGroup
	var declared func() diag.List
	if d.Plan != nil && d.part(spec.Model).Path != "" && !d.Has(spec.NoModelCheck) {
		running.Go(func() {
			// The later, full forecast reports the problems.
			first := d.Plan.Forecast(plan.Known{Env: d.env}, new(diag.List))
			if first.ReclassNode == "" || first.DriveFromURL || d.Has(spec.Formulas) && d.part(spec.Formulas).Path == "" {
				return
			}
			opened := j.openModel(d, &problems)
			if opened == nil {
				return
			}
			node = opened.Render(first.ReclassNode, &problems)
			if node != nil && !slices.Contains(d.Texts(spec.Allow), model.RuleDeclared) {
				declared = sync.OnceValue(func() diag.List { return opened.CheckDeclared(node.Name) })
				go declared()
			}
		})
	}
	return func() *model.Node {
		running.Wait()
		d.problems = append(d.problems, problems...)
		if declared != nil {
			d.problems = append(d.problems, declared()...)
		}
		if node != nil && node.Unchecked != "" {
			d.problems.Notef(d.Get(spec.Model).Pos, "%s", node.Unchecked)
		}
		return node
	}
}

// openModel opens a model once for all the drives that have it.
func (j *Job) openModel(d *Drive, problems *diag.List) *model.Model {
	options := d.modelOptions()
	return j.inputs.models.get(fmt.Sprintf("%#v", options), problems, func(problems *diag.List) *model.Model {
		opened, err := model.Open(options)
		problems.Add(d.part(spec.Model).Pos, err)
		return opened
	})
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
