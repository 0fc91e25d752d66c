package seed

import (
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/model"
	"cfgdrive/seed/spec"
)

// renderModel starts to render the node that the plan will ask reclass for. The
// function that it returns waits for the node, which is nil if it is broken or not to be checked.
func (j *Job) renderModel(d *Drive) func() *model.Node {
	var node *model.Node
	var problems diag.List
	var running sync.WaitGroup
	tree, formulas := d.part(spec.Model), d.part(spec.Formulas)
	if d.Plan != nil && tree.Path != "" && !d.Has(spec.NoModelCheck) {
		running.Go(func() {
			// The later, full forecast reports the problems.
			first := d.Plan.Forecast(plan.Known{Env: d.env}, new(diag.List))
			if first.ReclassNode == "" || first.DriveFromURL || d.Has(spec.Formulas) && formulas.Path == "" {
				return
			}
			config := d.Get(spec.ReclassConfig).Path()
			options := model.Options{
				Dir: tree.Path, Label: tree.Source.Address, Config: config,
				Formulas: formulas.Path, SkipServices: formulas.Path == "",
			}
			key := tree.Path + "\x00" + formulas.Path + "\x00" + config
			opened := j.inputs.models.get(key, &problems, func(problems *diag.List) *model.Model {
				opened, err := model.Open(options)
				problems.Add(tree.Pos, err)
				return opened
			})
			if opened != nil {
				node = opened.Render(first.ReclassNode, &problems)
			}
		})
	}
	return func() *model.Node {
		running.Wait()
		d.problems = append(d.problems, problems...)
		if node != nil && node.Unchecked != "" {
			d.problems.Notef(d.Get(spec.Model).Pos, "%s", node.Unchecked)
		}
		return node
	}
}
