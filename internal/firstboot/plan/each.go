package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
)

// itemName is what the fields of a step with `each` call the list's current item.
const itemName = "item"

// maxItems bounds the work of checking one step.
const maxItems = 10000

// readRepeated is readAction for a step with `each`.
func (p *parser) readRepeated(step *Step) {
	p.items(step)
	for _, node := range scalars(step.each) {
		p.sawDrive = p.sawDrive || strings.Contains(node.Text, action.DriveDir)
	}
	outside := slices.Clip(p.names)
	p.define(itemName, step.each.Pos)
	p.readAction(step, false)
	p.names = outside
	if _, stops := step.Kind.New().(action.Stopper); stops || step.Kind.Reboots || len(step.Defines) > 0 {
		p.problems.Errorf(step.each.Pos, "step %q cannot be repeated, as it defines a name or ends the run", step.Name).
			Fix("remove `each`")
	}
}

// items renders the step's list. It reports false if that is wrong, or only the node can render it.
func (d *decoder) items(step *Step) (items []*pyyaml.Node, ok bool) {
	unknown := len(d.unknown)
	list := d.renderedDeeply(step.each)
	switch {
	case len(d.unknown) > unknown:
	case list.Kind != pyyaml.List:
		d.problems.Errorf(step.each.Pos, "`each` must be a list, not %s", list.Kind).
			Fix(`for the words of a variable, write "{{ NAME.split() }}"`)
	case len(list.Items) > maxItems:
		d.problems.Errorf(step.each.Pos, "`each` has more than the limit of %d items", maxItems)
	default:
		return list.Items, true
	}
	return nil, false
}

// withItem adds the item to a scope. It is nil if only the node will know it.
func withItem(scope jinja.Context, item *pyyaml.Node) jinja.Context {
	outer := scope.Lookup
	scope.Lookup = func(name string) (*pyyaml.Node, error) {
		switch {
		case name == itemName && item == nil:
			return nil, errUnknown
		case name == itemName:
			return item, nil
		case outer == nil:
			return nil, nil
		}
		return outer(name)
	}
	return scope
}

// repeated is the action of a step with `each`.
type repeated struct {
	items []*pyyaml.Node
	works []action.Action
	done  int // so that a retry starts at the item that failed
}

// repeat renders the action for every item, so that a mistake in the last stops the step before the first runs.
func (s *Step) repeat(scope jinja.Context, problems *diag.List) *repeated {
	var r repeated
	r.items, _ = renderingDecoder(scope, problems).items(s)
	for _, item := range r.items {
		r.works = append(r.works, renderingDecoder(withItem(scope, item), problems).action(s))
	}
	return &r
}

// Run implements action.Action.
func (r *repeated) Run(ctx context.Context, h *action.Host) error {
	outer := h.Scope
	defer func() { h.Scope = outer }()
	for ; r.done < len(r.works); r.done++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		h.Scope = withItem(outer, r.items[r.done])
		if err := r.works[r.done].Run(ctx, h); err != nil {
			return fmt.Errorf("item %d of %d: %w", r.done+1, len(r.works), err)
		}
		h.Note = ""
	}
	return nil
}

// rehearseEach rehearses a step once or, with `each`, once for every item.
func (f *forecaster) rehearseEach(step *Step, certain bool) (rehearsals []Rehearsal) {
	if step.each == nil {
		return []Rehearsal{f.rehearse(step, certain)}
	}
	items, known := f.decoder().items(step)
	if !known {
		items = []*pyyaml.Node{nil}
	}
	outer := f.scope
	for _, item := range items {
		f.scope = withItem(outer, item)
		rehearsals = append(rehearsals, f.rehearse(step, certain && known))
	}
	f.scope = outer
	return rehearsals
}
