package model

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// blame finds the causes of a change: of the lines that the key's value is made from, on either side and through
// any references, those that the other side does not have. A value that is not known may then have none.
func (c *comparison) blame(change *Change) {
	was, is := c.before.sourcesOf(change), c.after.sourcesOf(change)
	change.sources = slices.Concat(was, is)
	var replaced []*value
	for _, source := range is {
		if twin := c.before.twinOf(source, c.after, change.Section); !isWrittenAlike(source, twin) {
			replaced = append(replaced, twin)
			change.Causes = append(change.Causes, c.after.causeOf(source.pos(), c.before, false)...)
		}
	}
	for _, source := range was {
		twin := c.after.twinOf(source, c.before, change.Section)
		if !isWrittenAlike(source, twin) && !slices.Contains(replaced, source.outsideLists()) {
			change.Causes = append(change.Causes, c.before.causeOf(source.pos(), c.after, true)...)
		}
	}
	if len(change.Causes) == 0 && change.Unknown {
		return
	}
	if len(change.Causes) == 0 {
		change.Causes = c.reordering()
	}
	for i := 0; len(change.Causes) == 0 && i < len(is); i++ { // such as a query, whose answer changed
		change.Causes = causesAt(is[i].pos(), diag.Pos{})
	}
	unique := []Cause{}
	for _, cause := range change.Causes {
		if !slices.Contains(unique, cause) {
			unique = append(unique, cause)
		}
	}
	change.Causes = unique
}

// causesAt is the line in the new model, or else the one in the old. What reclass itself sets has none.
func causesAt(now, old diag.Pos) []Cause {
	switch {
	case now.File != "":
		return []Cause{{Pos: diag.Pos{File: now.File, Line: now.Line}}}
	case old.File != "":
		return []Cause{{Pos: diag.Pos{File: old.File, Line: old.Line}, Removed: true}}
	}
	return []Cause{}
}

// causeOf is a line of this side. If the other side lacks its class, the entry that brings that in comes first.
func (e *evaluator) causeOf(pos diag.Pos, other *evaluator, removed bool) []Cause {
	var entry diag.Pos
	for via := e.layers[e.placeOf(pos)].via; via.from != nil && other.layerNamed(via) == nil; via = via.from {
		entry = via.pos
	}
	causes := append(causesAt(entry, diag.Pos{}), causesAt(pos, diag.Pos{})...)
	for i := range causes {
		causes[i].Removed = removed
	}
	return causes
}

// reordering is the entry of the first class that merges in another place than before.
func (c *comparison) reordering() []Cause {
	isNotShared := func(other *evaluator) func(layer) bool {
		return func(l layer) bool { return l.via.from == nil || other.layerNamed(l.via) == nil }
	}
	was := slices.DeleteFunc(slices.Clone(c.before.layers), isNotShared(c.after))
	is := slices.DeleteFunc(slices.Clone(c.after.layers), isNotShared(c.before))
	for i := range min(len(was), len(is)) {
		if was[i].via.name != is[i].via.name {
			return causesAt(is[i].via.pos, was[i].via.pos)
		}
	}
	return []Cause{}
}

// layerNamed finds this side's file for a link of the other side.
func (l *lineage) layerNamed(via *link) *content {
	if via.from == nil {
		return l.node.content
	}
	if class := l.classes[via.name]; class != nil && l.marks[class.id].merged {
		return class.content
	}
	return nil
}

// twinOf finds what this side's file has under the key that source has on its own side, or nil.
func (e *evaluator) twinOf(source *value, own *evaluator, section string) *value {
	top := source
	for top.parent != nil {
		top = top.parent
	}
	holder := own.layers[own.placeOf(source.pos())]
	if node := own.node.parameters; node != nil && node.source == top.source { // A declared node has its master's places.
		holder = own.layers[len(own.layers)-1]
	}
	file := e.layerNamed(holder.via)
	if file == nil {
		return nil
	}
	twin := file.parameters
	if section == "exports" && holder.exports != nil && holder.exports.source == top.source {
		twin = file.exports
	}
	for _, key := range own.settings.keysOf(source.outsideLists()) {
		if twin != nil && twin.kind == stack {
			twin = twin.items[len(twin.items)-1]
		}
		if twin == nil || twin.kind != dict || twin.find(key) < 0 {
			return nil
		}
		twin = twin.items[twin.find(key)]
	}
	return twin
}

// outsideLists is the outermost list that holds v, or else v.
func (v *value) outsideLists() *value {
	for at := v; at.parent != nil; at = at.parent {
		if at.parent.kind == list {
			v = at.parent
		}
	}
	return v
}

// isWrittenAlike reports whether twin says what source does. An item of a list may have moved in it.
func isWrittenAlike(source, twin *value) bool {
	holder := source.outsideLists()
	switch {
	case twin == nil:
		return false
	case twin.kind == stack:
		return slices.ContainsFunc(twin.items, func(layer *value) bool { return isWrittenAlike(source, layer) })
	case twin == holder: // Both sides share the file.
		return true
	case holder != source:
		for source.parent != holder {
			source = source.parent
		}
		return slices.ContainsFunc(twin.source.Items, func(item *pyyaml.Node) bool { return isSame(item, source.source) })
	case source.overwrite != twin.overwrite || source.constant != twin.constant:
		return false
	case source.kind == list && twin.kind == list: // Its items answer for themselves, unless they only moved.
		return len(source.items) != len(twin.items) || isSame(source.source, twin.source) ||
			slices.ContainsFunc(source.items, func(item *value) bool { return !isWrittenAlike(item, twin) })
	}
	return source.kind == dict && twin.kind == dict || isSame(source.source, twin.source)
}

// sourcesOf lists the written values that bear on a change's key.
func (e *evaluator) sourcesOf(change *Change) []*value {
	t := tracer{evaluator: e}
	top := e.root
	if change.Section == "exports" {
		top = e.section(func(c *content) *value { return c.exports })
	}
	t.trace(top, change.path)
	return t.sources
}

type tracer struct {
	*evaluator
	sources  []*value
	followed map[string]bool
}

// trace gathers what bears on the key at rest, below v.
func (t *tracer) trace(v *value, rest []string) {
	v = v.origin()
	if v.kind == stack {
		t.traceLayers(v, rest)
		return
	}
	if v.source != nil && (v.kind != dict || v.prefixed() || len(v.items)+len(rest) == 0) {
		t.sources = append(t.sources, v)
	}
	switch {
	case v.kind == expression:
		t.traceReferences(v, rest)
	case len(rest) == 0:
		for _, item := range v.items {
			t.trace(item, nil)
		}
	case v.place(rest[0], true) >= 0:
		t.trace(v.items[v.place(rest[0], true)], rest[1:])
	}
}

// traceLayers passes over the layers that later ones have replaced.
func (t *tracer) traceLayers(at *value, rest []string) {
	merged := t.force(at)
	if !at.isPending() {
		t.trace(merged, rest)
		return
	}
	layers := at.items
	if constant := slices.IndexFunc(layers, func(layer *value) bool { return layer.constant }); constant >= 0 {
		layers = layers[:constant+1]
	}
	for _, layer := range slices.Backward(layers) {
		t.trace(layer, rest)
		if layer.overwrite || !merged.isContainer() {
			return
		}
	}
}

func (t *tracer) traceReferences(v *value, rest []string) {
	whole := t.target(v, &v.template.parts[0], new([]miss))
	t.eachReference(v, func(_ *value, path []string) {
		if len(v.template.parts) == 1 && slices.Equal(path, whole) {
			path = slices.Concat(path, rest)
		}
		key := strings.Join(path, "\x00")
		if t.followed[key] {
			return
		}
		if t.followed == nil {
			t.followed = map[string]bool{}
		}
		t.followed[key] = true
		t.trace(t.root, path)
	})
}
