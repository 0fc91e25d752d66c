package model

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// mergeCost is the memory that a merge takes besides its items, in bytes.
const mergeCost = 512

// An operand is a layer of a key, and what that layer came to.
type operand struct{ layer, value *value }

// merge settles a stack. It looks only at the top of each layer: what is in
// merged maps becomes further stacks.
func (e *evaluator) merge(at *value) *value {
	run := slices.Grow(make([]operand, 0, 8), len(at.items)) // the layers that the result is made of
	var constant *value
	var forgiven []miss
	if e.options.Old {
		e.refuseOldLayers(at)
	}
	for i, layer := range at.items {
		next := operand{layer, layer}
		switch layer.kind {
		case borrowed:
			next.value = e.force(layer)
		case expression:
			var misses []miss
			next.value, misses = e.evaluate(layer)
			hidden := i < len(at.items)-1 && (len(run) == 0 || !run[0].value.isContainer())
			if len(misses) > 0 && e.forgives(misses, hidden) {
				next.value = newScalar(&pyyaml.Node{})
				forgiven = append(forgiven, misses...)
			} else if len(misses) > 0 {
				return e.missed(misses)
			}
		}
		if constant != nil {
			if e.settings.strictConstants {
				return e.fail(diag.Errorf(layer.pos(), "cannot change the constant %s, set at %s",
					e.settings.pathOf(at), constant.pos()).
					Fix("remove one of the two; with reclass's setting strict_constant_parameters off, this one would be dropped").
					Under(ruleMerge))
			}
			continue
		}
		run = e.mergeOver(at, run, next)
		if layer.constant {
			constant = layer
		}
	}
	merged := e.join(at, run)
	e.checkSharedLayers(at)
	if len(forgiven) > 0 && merged.isContainer() {
		return e.missed(forgiven)
	}
	e.overridden = append(e.overridden, forgiven...)
	return merged
}

// forgives reports whether a layer's missing references may count as null.
func (e *evaluator) forgives(misses []miss, hidden bool) bool {
	hidden = hidden && !slices.ContainsFunc(misses, miss.isFatal)
	for i := range misses {
		misses[i].hidden = hidden && !e.settings.ignoreOverwrittenMissing
	}
	return hidden && e.settings.ignoreOverwrittenMissing
}

// mergeOver puts next over the run of layers that count so far.
func (e *evaluator) mergeOver(at *value, run []operand, next operand) []operand {
	if len(run) == 0 || next.layer.overwrite {
		return append(run[:0], next)
	}
	last := run[len(run)-1]
	below, above := last.value, next.value
	s := e.settings
	if len(e.skipped) > 0 && above.isNull() && next.layer != above && below.isContainer() {
		above = unknown // A formula may fill in what is referred to.
	}
	var setting string
	switch {
	case below.isContainer() && above.kind == below.kind:
		return append(run, next)
	case below.isContainer() && above.kind == gap && !s.noneOverride && !s.scalarOverMap && !s.scalarOverList:
		return run // The unknown layer can only be another container of this kind.
	case below.isNull() || below.kind == gap || above.kind == gap || below.kind == scalar && above.kind == scalar:
		return append(run[:0], operand{next.layer, above})
	case below.kind == scalar && above.kind == list:
		setting = "allow_list_over_scalar"
		if s.listOverScalar {
			return append(run[:0], operand{last.layer, &value{kind: list, items: []*value{below}}}, next)
		}
	case below.kind == scalar && s.mapOverScalar, above.isNull() && s.noneOverride,
		above.kind == scalar && (below.kind == dict && s.scalarOverMap || below.kind == list && s.scalarOverList):
		return append(run[:0], next)
	case below.kind == scalar:
		setting = "allow_dict_over_scalar"
	case above.isNull():
		setting = "allow_none_override"
	case above.kind == scalar && below.kind == dict:
		setting = "allow_scalar_over_dict"
	case above.kind == scalar:
		setting = "allow_scalar_over_list"
	}
	e.mismatch(at, last, next, setting)
	return run
}

func (e *evaluator) mismatch(at *value, below, above operand, setting string) {
	path := e.settings.pathOf(at)
	names := [...]string{scalar: "scalar", list: "list", dict: "dictionary"}
	if e.formulaBetween(path, below.layer.pos(), above.layer.pos()) {
		return
	}
	problem := diag.Errorf(above.layer.pos(), "cannot merge %s over %s, at %s",
		names[above.value.kind], names[below.value.kind], path).
		Fix("give both one type, or write %s%s to replace the earlier value", e.settings.overridePrefix, at.key.Text)
	if above.value.isNull() {
		problem.Fix("a key with nothing after it is null: remove it")
	}
	if earlier := below.layer.pos(); earlier.File != "" {
		problem.Message += "; the " + names[below.value.kind] + " is set at " + earlier.String()
	}
	if setting != "" {
		problem.Hint += "; reclass's setting " + setting + " would allow it"
	}
	e.fail(problem.Under(ruleMerge))
}

// formulaBetween reports whether the formula that owns a key was left out between two of the key's
// layers. The formula might have replaced the lower one.
func (e *evaluator) formulaBetween(path string, below, above diag.Pos) bool {
	top, _, _ := strings.Cut(path, e.settings.delimiter)
	return slices.ContainsFunc(e.skipped, func(s skip) bool {
		return formulaOf(s.name) == top && e.placeOf(below) < s.at && s.at <= e.placeOf(above)
	})
}

// borrow settles an item of a map that was referred to and then merged.
// reclass merges such a map again at every depth, which applies any raw keys.
func (e *evaluator) borrow(v *value) *value {
	settled := e.force(v.items[0])
	if settled.kind != dict {
		return settled
	}
	return e.join(v, []operand{{v, settled}, {v, &value{kind: dict}}})
}

// join makes one value of a run of lists or of maps.
func (e *evaluator) join(at *value, run []operand) *value {
	if len(run) == 1 {
		return run[0].value
	}
	total := 0
	for _, o := range run {
		total += len(o.value.items)
	}
	if !e.spend(mergeCost+total*valueSize, at) {
		return unknown
	}
	out := e.container(run[0].value.kind, at.parent, at.key, total)
	for _, o := range run {
		if out.kind == list {
			out.items = append(out.items, o.value.items...)
			continue
		}
		// The keys of a raw map are applied now, even if it was referred to.
		cooked := o.value
		if cooked.rawKeys {
			var problems diag.List
			cooked = e.settings.applyPrefixes(cooked, &problems)
			for _, problem := range problems {
				e.fail(problem)
			}
		}
		for _, item := range cooked.items {
			if o.layer != o.value && cooked == o.value && (item.prefixed() || item.kind > list) {
				item = &value{kind: borrowed, parent: out, key: item.key, items: []*value{item}}
			}
			out.put(item, e.scratch)
		}
	}
	return out
}
