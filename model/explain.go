package model

import (
	"fmt"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// Explanation is where one parameter's value came from.
type Explanation struct {
	Key    string       `json:"key"`
	Value  *pyyaml.Node `json:"value"`
	Steps  []Step       `json:"steps"`                   // in the order that they merge
	UsedBy []Step       `json:"referenced_by,omitempty"` // for the key that was asked about
	// Uses explains each key that the steps refer to, and those that these refer to.
	Uses []*Explanation `json:"references,omitempty"`
}

// Step is one line of the model that bears on a key.
type Step struct {
	diag.Pos
	Action string   `json:"action"` // sets, replaces, merges, appends, overrides, supplies or references
	Key    string   `json:"key"`
	Text   string   `json:"text,omitempty"` // a scalar as written
	Chain  []string `json:"chain"`
}

// Explain traces a key such as "_param:cluster_name". It adds the node's errors
// to the list, and explains what it can in spite of them; nil if nothing.
func (m *Model) Explain(name, key string, problems *diag.List) *Explanation {
	f, problem := m.nodeFile(name)
	if problem != nil {
		*problems = append(*problems, problem)
		return nil
	}
	e := newEvaluator(m.lineageOf(f))
	defer e.release()
	e.render()
	// A warning on the order of keys says that reclass may give another value than the one explained.
	errors := slices.DeleteFunc(e.findings, func(f *Finding) bool { return !f.isError() && f.Rule != ruleOrder })
	*problems = append(*problems, (&Report{Findings: group(errors)}).Problems()...)
	sentinels := m.settings.reference
	path := m.settings.split(strings.TrimSuffix(strings.TrimPrefix(key, sentinels.open), sentinels.close))
	if holder, depth := e.descend(e.root, path, true); depth < len(path) {
		problem := problems.Errorf(diag.Pos{}, "node %s has no parameter %s", name, key)
		if hint, slip := e.referenceHint(miss{path: path, holder: holder, depth: depth}); slip && holder.kind == dict {
			problem.Fix("%s", strings.NewReplacer(sentinels.open, "", sentinels.close, "").Replace(hint))
		}
		return nil
	}
	top, queue := e.explain(path)
	seen := map[string]bool{top.Key: true}
	for i := 0; i < len(queue) && !e.exceeded; i++ {
		if key := strings.Join(queue[i], m.settings.delimiter); !seen[key] {
			used, more := e.explain(queue[i])
			seen[key] = true
			top.Uses = append(top.Uses, used)
			queue = append(queue, more...)
		}
	}
	top.UsedBy = e.referencesTo(path)
	return top
}

// explain lists the layers of one key, and the paths that those refer to.
func (e *evaluator) explain(path []string) (out *Explanation, uses [][]string) {
	out = &Explanation{Key: strings.Join(path, e.settings.delimiter), Steps: []Step{}}
	if found, depth := e.descend(e.root, path, true); depth == len(path) {
		out.Value = withoutGaps(e.finish(found, found, 0).node)
	}
	for _, layer := range e.layers {
		var visit func(v *value, rest []string)
		visit = func(v *value, rest []string) {
			if action := e.action(v, rest, len(out.Steps) == 0); action != "" {
				out.Steps = append(out.Steps, e.step(layer, v, action))
				uses = append(uses, e.usedBy(v, rest)...)
			}
			if v.kind == stack {
				for _, item := range v.items {
					visit(item, rest)
				}
			} else if len(rest) > 0 && v.kind == dict && v.find(rest[0]) >= 0 {
				visit(v.items[v.find(rest[0])], rest[1:])
			}
		}
		if layer.parameters != nil {
			visit(layer.parameters, path)
		}
	}
	return out, uses
}

// action says what v does to a key, or "" for nothing. rest is the path from v down to that key.
func (e *evaluator) action(v *value, rest []string, first bool) string {
	if v.kind == stack {
		return ""
	}
	settled := e.force(v)
	_, depth := e.descend(settled, rest, true)
	switch {
	case v.overwrite && (len(rest) == 0 || !first):
		return "overrides"
	case len(rest) > 0 && (v.kind == list || v.kind == expression && depth == len(rest)):
		return "supplies"
	case len(rest) > 0:
		return ""
	case first:
		return "sets"
	case settled.kind == dict:
		return "merges"
	case settled.kind == list:
		return "appends"
	}
	return "replaces"
}

// usedBy lists the paths that v takes a key's value from. rest is the path from v down to that key.
func (e *evaluator) usedBy(v *value, rest []string) (paths [][]string) {
	if v.kind != expression && len(rest) > 0 {
		return nil
	}
	e.eachReference(v, func(from *value, path []string) {
		if from == v {
			path = slices.Concat(path, rest)
		}
		paths = append(paths, path)
	})
	return paths
}

// eachReference visits the references at and below v, inner ones too.
func (e *evaluator) eachReference(v *value, visit func(from *value, path []string)) {
	var visitParts func([]part)
	visitParts = func(parts []part) {
		for i, p := range parts {
			visitParts(p.inner)
			if path := e.target(v, &parts[i], new([]miss)); path != nil {
				visit(v, path)
			}
			for t := 0; p.query != nil && t < len(p.query.tests); t++ {
				if self := p.query.tests[t].self; self != nil {
					visit(v, self)
				}
			}
		}
	}
	if v.kind == expression {
		visitParts(v.template.parts)
	}
	for i := 0; v.node == nil && i < len(v.items); i++ {
		e.eachReference(v.items[i], visit)
	}
}

// referencesTo lists the values that refer to path, to a map that holds it, or to a part of it.
func (e *evaluator) referencesTo(path []string) (steps []Step) {
	for _, layer := range e.layers {
		for _, section := range []*value{layer.parameters, layer.exports} {
			var last *value
			if section == nil {
				continue
			}
			e.eachReference(section, func(from *value, target []string) {
				shared := min(len(path), len(target))
				if slices.Equal(path[:shared], target[:shared]) && from != last {
					steps = append(steps, e.step(layer, from, "references"))
					last = from
				}
			})
		}
	}
	return steps
}

func (e *evaluator) step(in layer, v *value, action string) Step {
	step := Step{Pos: v.pos(), Action: action, Key: e.settings.pathOf(v), Chain: in.via.chain()}
	if step.File == "" {
		step.File = "(reclass itself)"
	}
	if v.source.IsScalar() {
		step.Text = v.source.Text
	}
	return step
}

func (x *Explanation) String() string {
	var out strings.Builder
	x.print(&out)
	if len(x.Uses) > 0 {
		out.WriteString("\nIt refers to:\n")
	}
	for _, used := range x.Uses {
		used.print(&out)
	}
	if len(x.UsedBy) > 0 {
		out.WriteString("\nIt is referenced by:\n")
	}
	for _, step := range x.UsedBy {
		step.print(&out)
	}
	return out.String()
}

func (x *Explanation) print(out *strings.Builder) {
	if x.Value == nil {
		fmt.Fprintf(out, "%s has no value\n", x.Key)
	} else {
		fmt.Fprintf(out, "%s = %s\n", x.Key, x.Value.AppendJSON(nil, 0))
	}
	for _, step := range x.Steps {
		step.print(out)
	}
}

func (s Step) print(out *strings.Builder) {
	s.Column = 0
	what := s.Action + " " + s.Key
	if s.Action == "references" {
		what = s.Key
	}
	if line, _, more := strings.Cut(strings.TrimSpace(s.Text), "\n"); more {
		what += ": " + line + " ..."
	} else if line != "" {
		what += ": " + line
	}
	fmt.Fprintf(out, "  %s: %s\n", s.Pos, what)
}
