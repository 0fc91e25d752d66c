package model

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// Limits on one node, which stop references that multiply each other.
const (
	maxSize  = 64 << 20
	maxChain = 2000
)

// An evaluator works out one node's values, on demand.
type evaluator struct {
	*lineage
	*scratch
	root *value // the merged parameters
	peer bool   // only exports are wanted, for another node's query

	fleeting bool // rendered maps are only good until release

	active   []*value
	spent    int
	exceeded bool

	misses, overridden []miss
	asked              bool // a query was met, so the result depends on other nodes
	unanswered         int  // queries that need the service classes
}

// A miss is a reference that found nothing.
type miss struct {
	from   *value
	path   []string
	holder *value // what path[:depth] is
	depth  int
	fatal  bool // no later value and no setting excuses it
	hidden bool // ignore_overwritten_missing_references would forgive it
}

func (m miss) isFatal() bool { return m.fatal }

// newEvaluator starts on a node. Call release when done.
func newEvaluator(l *lineage) *evaluator {
	e := &evaluator{lineage: l, scratch: scratches.Get().(*scratch)}
	e.root = e.section(func(c *content) *value { return c.parameters })
	return e
}

// section merges the parameters, or the exports, of all layers.
func (e *evaluator) section(of func(*content) *value) *value {
	run := make([]operand, 0, len(e.layers))
	for _, layer := range e.layers {
		if v := of(layer.content); v != nil {
			run = append(run, operand{v, v})
		}
	}
	if len(run) == 0 {
		return &value{kind: dict}
	}
	return e.join(&value{}, run)
}

// force settles the top of v: the result is a scalar, a list, a dict or a gap.
func (e *evaluator) force(v *value) *value {
	if v.kind < expression {
		return v
	}
	out, seen := e.settled[v]
	switch {
	case out != nil:
		return out
	case e.exceeded:
		return unknown
	case seen:
		return e.cycle(v)
	case len(e.active) >= maxChain:
		return e.exceed(v, "more than the limit of %d references lead one to another", maxChain)
	}
	e.settled[v] = nil
	e.active = append(e.active, v)
	switch v.kind {
	case stack:
		out = e.merge(v)
	case borrowed:
		out = e.borrow(v)
	default:
		var misses []miss
		out, misses = e.evaluate(v)
		if len(misses) > 0 {
			out = e.missed(misses)
		}
	}
	e.settled[v] = out
	e.active = e.active[:len(e.active)-1]
	return out
}

// evaluate works out an expression. Its caller decides what missing references mean.
func (e *evaluator) evaluate(v *value) (out *value, misses []miss) {
	parts := v.template.parts
	switch {
	case len(parts) == 1 && parts[0].query != nil:
		out = e.ask(v, parts[0].query, &misses)
	case len(parts) == 1:
		out = e.follow(v, &parts[0], &misses)
	case v.template.hasQuery():
		out = e.fail(diag.Errorf(v.pos(), "an inventory query is only part of the value of %s", e.settings.pathOf(v)).
			Fix("%s", e.settings.escapeHint()))
	default:
		out = unknown
		if text, known := e.spellOut(v, parts, &misses); known {
			out = newScalar(&pyyaml.Node{Kind: pyyaml.String, Pos: v.source.Pos, Text: text})
		}
	}
	return out, misses
}

// spellOut joins parts into text.
func (e *evaluator) spellOut(from *value, parts []part, misses *[]miss) (text string, known bool) {
	pieces := make([]string, 0, 8)
	known = true
	for i := range parts {
		piece := parts[i].text
		if !parts[i].isText() {
			target := e.follow(from, &parts[i], misses)
			found := e.finish(target, from, 0)
			if found.gaps || !e.spend(found.size, from) {
				known = false
				continue
			}
			e.checkEmbedded(target, from)
			piece = found.node.Str()
			if e.options.Old {
				piece = e.oldText(found.node, from)
			}
		}
		pieces = append(pieces, piece)
	}
	return strings.Join(pieces, ""), known
}

// target is the path that a reference names, or nil if that is not known.
func (e *evaluator) target(from *value, reference *part, misses *[]miss) []string {
	if reference.inner == nil {
		return reference.path
	}
	before := len(*misses)
	text, known := e.spellOut(from, reference.inner, misses)
	for i := before; i < len(*misses); i++ {
		(*misses)[i].fatal = true // reclass must know every path
	}
	if !known {
		return nil
	}
	return e.settings.split(text)
}

func (e *evaluator) follow(from *value, reference *part, misses *[]miss) *value {
	path := e.target(from, reference, misses)
	if path == nil {
		return unknown
	}
	found, depth := e.descend(e.root, path, false)
	if depth < len(path) {
		fatal := found.kind == list && depth < len(path)-1
		*misses = append(*misses, miss{from: from, path: path, holder: found, depth: depth, fatal: fatal})
		return unknown
	}
	e.checkListPath(path, from)
	return found
}

// descend follows path from v as far as it leads. The path's last part may index a list only if lastIndex is set.
func (e *evaluator) descend(v *value, path []string, lastIndex bool) (found *value, depth int) {
	for depth, key := range path {
		if v.kind == gap {
			return v, len(path)
		}
		at := v.place(key, lastIndex || depth < len(path)-1)
		if at < 0 {
			return v, depth
		}
		v = e.force(v.items[at])
	}
	return v, len(path)
}

// finish gives the final form of a settled value, which was reached through from.
func (e *evaluator) finish(v, from *value, depth int) result {
	if v.node != nil {
		return v.result
	}
	if v == from {
		return e.finishItems(v, depth)
	}
	out, seen := e.results[v]
	switch {
	case out.node != nil:
		return out
	case seen:
		return e.fail(diag.Errorf(from.pos(), "reference cycle: %s refers to a value that holds it", e.settings.pathOf(from))).result
	}
	e.results[v] = result{}
	out = e.finishItems(v, depth)
	e.results[v] = out
	return out
}

func (e *evaluator) finishItems(v *value, depth int) result {
	if !e.spend(len(v.items)*valueSize, v) {
		return unknown.result
	}
	out := result{node: e.blank(v), size: valueSize}
	for i, item := range v.items {
		done := item.result
		if done.node == nil && depth <= pyyaml.MaxDepth {
			done = e.finish(e.force(item), item, depth+1)
		}
		out.include(done, item.key)
		switch {
		case depth+int(out.height) > pyyaml.MaxDepth:
			return e.exceed(item, "references nest values deeper than the limit of %d levels", pyyaml.MaxDepth).result
		case out.size > maxSize:
			return e.exceed(item, tooLarge, maxSize>>20).result
		case v.kind == dict:
			out.node.Pairs[i] = pyyaml.Pair{Key: item.key, Value: done.node}
		default:
			out.node.Items[i] = done.node
		}
	}
	return out
}

// blank makes the final form of a list or dict, with its items still to be filled in.
func (e *evaluator) blank(v *value) *pyyaml.Node {
	switch {
	case v.kind != dict:
		return &pyyaml.Node{Kind: pyyaml.List, Pos: v.pos(), Items: make([]*pyyaml.Node, len(v.items))}
	case e.fleeting:
		n := &e.trees.take(1)[0]
		*n = pyyaml.Node{Kind: pyyaml.Map, Pos: v.pos(), Pairs: e.pairs.take(len(v.items))}
		return n
	}
	return &pyyaml.Node{Kind: pyyaml.Map, Pos: v.pos(), Pairs: make([]pyyaml.Pair, len(v.items))}
}

const tooLarge = "references and aliases expand past the limit of %d MiB for one node"

// spend counts work done on behalf of at, and reports whether it is within the limit.
func (e *evaluator) spend(bytes int, at *value) bool {
	e.spent += bytes
	if e.spent > maxSize {
		e.exceed(at, tooLarge, maxSize>>20)
	}
	return !e.exceeded
}

// exceed ends the evaluation.
func (e *evaluator) exceed(at *value, format string, limit int) *value {
	if !e.exceeded {
		e.exceeded = true
		e.fail(diag.Errorf(at.pos(), format, limit))
	}
	return unknown
}

func (e *evaluator) cycle(v *value) *value {
	var keys []string
	for _, step := range append(slices.Clone(e.active[slices.Index(e.active, v):]), v) {
		if step.kind != borrowed {
			keys = append(keys, e.settings.pathOf(step))
		}
	}
	if len(keys) > 12 {
		keys = slices.Replace(keys, 6, len(keys)-5, "...")
	}
	last := e.active[len(e.active)-1]
	if at := slices.IndexFunc(last.items, func(layer *value) bool { return layer.kind == expression }); at >= 0 {
		last = last.items[at]
	}
	return e.fail(diag.Errorf(last.pos(), "reference cycle: %s", strings.Join(keys, " -> ")).
		Fix("give one of these keys a plain value in place of its reference; reclass follows even a reference that is overridden").
		Under(ruleReference))
}

// missed records references that found nothing, and gives what stands in for them.
func (e *evaluator) missed(misses []miss) *value {
	if e.peer && len(e.active) > 1 && !slices.ContainsFunc(misses, miss.isFatal) {
		return newScalar(&pyyaml.Node{}) // reclass exports null for a parameter that it could not resolve.
	}
	e.misses = append(e.misses, misses...)
	return unknown
}

func (e *evaluator) fail(problem *diag.Problem) *value {
	e.reportAt(problem)
	return unknown
}
