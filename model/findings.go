package model

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
)

// The rules of errors. Any other error that reclass would stop at has ruleInvalid.
const (
	ruleClass     = "model-class"
	ruleReference = "model-reference"
	ruleMerge     = "model-merge"
	ruleInvalid   = "model-invalid"
)

// Finding is a problem, and the nodes that have it.
type Finding struct {
	diag.Problem
	Chain []string `json:"chain,omitempty"` // from the first of Nodes, through its classes, to the file
	Nodes []string `json:"nodes,omitempty"`
}

func (f *Finding) isError() bool { return f.Severity == diag.Error }

// asProblem folds the chain and the nodes into the message.
func (f *Finding) asProblem() *diag.Problem {
	problem := f.Problem
	if len(f.Chain) > 0 {
		problem.Message += "\n  node: " + strings.Join(f.Chain, " -> ")
	}
	if len(f.Nodes) > 1 {
		problem.Message += "\n  also: " + some(f.Nodes[1:])
	}
	return &problem
}

func warningf(pos diag.Pos, format string, args ...any) *diag.Problem {
	var one diag.List
	return one.Warnf(pos, format, args...)
}

func (l *lineage) report(via *link, problem *diag.Problem) {
	finding := &Finding{Problem: *problem, Chain: via.chain(), Nodes: []string{l.node.name}}
	if finding.isError() && finding.Rule == "" {
		finding.Under(ruleInvalid)
	}
	l.findings = append(l.findings, finding)
}

func (via *link) chain() (names []string) {
	for ; via != nil; via = via.from {
		names = append(names, via.name)
	}
	slices.Reverse(names)
	return names
}

// reportAt reports a problem in one of the node's files, or else places it in the node's own.
func (l *lineage) reportAt(problem *diag.Problem) {
	if problem.File == "" {
		problem.Pos = diag.Pos{File: l.node.label, Line: 1}
	}
	l.report(l.layers[l.placeOf(problem.Pos)].via, problem)
}

// placeOf is the layer that holds pos; the node's own if none does.
func (l *lineage) placeOf(pos diag.Pos) int {
	if l.places == nil {
		l.places = make(map[string]int, len(l.layers))
		for i, layer := range l.layers {
			l.places[layer.label] = i
		}
	}
	if at, ok := l.places[pos.File]; ok {
		return at
	}
	return len(l.layers) - 1
}

// Limits on the different keys that one node misses.
const (
	mostSuggestions = 300 // more would cost too much
	mostAfterLoss   = 10  // with more, a class that did not load is the likely cause, and they are only counted
)

func (e *evaluator) reportMisses() {
	type advice struct {
		hint string
		slip bool
	}
	advised := map[string]advice{}
	for _, m := range e.misses {
		if reference := e.settings.spell(m.path); len(advised) < mostSuggestions && advised[reference].hint == "" {
			hint, slip := e.referenceHint(m)
			advised[reference] = advice{hint, slip}
		}
	}
	held := 0
	for _, m := range e.misses {
		reference := e.settings.spell(m.path)
		if e.incomplete && len(advised) > mostAfterLoss && !advised[reference].slip {
			held++
			continue
		}
		problem := diag.Errorf(m.from.pos(), "cannot resolve %s, at %s", reference, e.settings.pathOf(m.from)).
			Fix("%s", advised[reference].hint).Under(ruleReference)
		if e.incomplete && !advised[reference].slip {
			problem.Hint += "; or it is set in a class that did not load"
		}
		if m.hidden {
			problem.Hint += "; reclass's setting ignore_overwritten_missing_references would allow it"
		}
		e.reportAt(problem)
	}
	if held > 0 {
		var note diag.List
		e.reportAt(note.Notef(diag.Pos{}, "%s may need the classes that did not load",
			count(held, "unresolved reference", "unresolved references")))
	}
	for _, m := range e.overridden {
		if !e.incomplete {
			e.reportAt(warningf(m.from.pos(), "%s is undefined, but a later value overrides it, at %s",
				e.settings.spell(m.path), e.settings.pathOf(m.from)).Under("model-overridden-reference"))
		}
	}
}

// unchecked says what the service classes that were left out might change.
func (e *evaluator) unchecked() string {
	var classes, references, what []string
	for _, s := range e.skipped {
		classes = append(classes, s.name)
	}
	for _, m := range e.misses {
		references = append(references, e.settings.spell(m.path))
	}
	slices.Sort(classes)
	slices.Sort(references)
	classes = slices.Compact(classes)
	if len(classes) > 0 {
		what = append(what, count(len(classes), "service class", "service classes"))
	}
	references = slices.Compact(references)
	if len(references) > 0 {
		what = append(what, count(len(references), "reference", "references")+" that only they could define ("+some(references)+")")
	}
	if e.unanswered > 0 {
		what = append(what, count(e.unanswered, "inventory query", "inventory queries"))
	}
	if len(what) == 0 {
		return ""
	}
	return "left unchecked without formulas: " + strings.Join(what, " and ")
}

// group joins the findings that differ only in their node.
func group(findings []*Finding) (grouped []*Finding) {
	type identity struct {
		pos     diag.Pos
		message string
	}
	type member struct {
		of   *Finding
		node string
	}
	seen := map[identity]*Finding{}
	listed := map[member]bool{}
	for _, f := range findings {
		first := seen[identity{f.Pos, f.Message}]
		if first == nil {
			first = f
			seen[identity{f.Pos, f.Message}] = f
			grouped = append(grouped, f)
		}
		if len(f.Nodes) == 0 || listed[member{first, f.Nodes[0]}] {
			continue
		}
		listed[member{first, f.Nodes[0]}] = true
		if first != f {
			first.Nodes = append(first.Nodes, f.Nodes[0])
		}
	}
	return grouped
}
