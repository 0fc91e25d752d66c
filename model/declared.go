package model

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/parallel"
	"cfgdrive/internal/python/pyyaml"
)

// A Salt master declares nodes under reclass:storage:node, and salt-formula-reclass writes a file for each into
// nodes/_generated. We write the same text, since the formula quotes nothing and reclass reads that text as YAML.

// RuleDeclared names the findings on declarations, and all those of CheckDeclared.
const RuleDeclared = "declared-node"

// A declaration is what the formula has gathered for one node.
type declaration struct {
	pos      diag.Pos
	name     string
	fields   *pyyaml.Node
	repeated []pyyaml.Pair // the parameters that its repeat gives it
}

// A brood is the nodes that one master declares.
type brood struct {
	nodes    []*file
	problems diag.List // that would stop the formula
}

func (b *brood) findings(master string) (findings []*Finding) {
	for _, problem := range b.problems {
		findings = append(findings, &Finding{Problem: *problem, Nodes: []string{master}})
	}
	return findings
}

// broodOf gives the nodes that a node's pillar declares.
func (m *Model) broodOf(master *file) *brood {
	return remember(&m.broods, master, func() *brood {
		l := m.lineageOf(master)
		if !slices.ContainsFunc(l.layers, layer.declares) {
			return &brood{}
		}
		e := newEvaluator(l)
		defer e.release()
		found, depth := e.descend(e.root, []string{"reclass", "storage"}, false)
		if depth < 2 {
			return &brood{}
		}
		return m.declare(e.finish(found, found, 0).node)
	})
}

func (l layer) declares() bool { return l.parameters != nil && l.parameters.find("reclass") >= 0 }

func (m *Model) declare(storage *pyyaml.Node) *brood {
	b := &brood{}
	if enabled := storage.Get("enabled"); enabled != nil && !isUnknown(enabled) && !enabled.Truth() {
		return b
	}
	symbol := "<<count>>"
	if own := storage.Get("repeat_count_replace_symbol"); own != nil {
		symbol = own.Str()
	}
	var gathered []*declaration
	byName := map[string]*declaration{}
	for _, entry := range storage.Get("node").Entries() {
		for _, next := range declarationsOf(entry, symbol, &b.problems) {
			if earlier := byName[next.name]; earlier != nil {
				earlier.takeIn(next)
				continue
			}
			byName[next.name] = next
			gathered = append(gathered, next)
		}
	}
	for _, d := range gathered {
		if f := m.generate(d, &b.problems); f != nil {
			b.nodes = append(b.nodes, f)
		}
	}
	for _, problem := range b.problems {
		problem.Under(RuleDeclared)
	}
	return b
}

// declarationsOf reads one entry. It passes over one that needs a value which could not be worked out.
func declarationsOf(entry pyyaml.Pair, symbol string, problems *diag.List) []*declaration {
	fields, name := copyMaps(entry.Value), entry.Value.Get("name")
	switch {
	case hasGaps(fields):
		return nil
	case fields.Get("repeat") != nil:
		declarations, err := repeat(entry.Key.Pos, fields, symbol)
		if err != nil {
			problems.Errorf(entry.Key.Pos, "the reclass formula cannot repeat %s: %v", entry.Key.Text, err)
		}
		return declarations
	case name == nil: // Clusters often give parameters to a node that they do not have.
		return nil
	}
	return []*declaration{{pos: entry.Key.Pos, name: name.Str(), fields: fields}}
}

func hasGaps(n *pyyaml.Node) bool {
	return isUnknown(n) || slices.ContainsFunc(n.Items, hasGaps) ||
		slices.ContainsFunc(n.Pairs, func(pair pyyaml.Pair) bool { return hasGaps(pair.Value) })
}

func copyMaps(n *pyyaml.Node) *pyyaml.Node {
	if n.Kind != pyyaml.Map {
		return n
	}
	out := &pyyaml.Node{Kind: pyyaml.Map, Pos: n.Pos, Pairs: slices.Clone(n.Pairs)}
	for i := range out.Pairs {
		out.Pairs[i].Value = copyMaps(out.Pairs[i].Value)
	}
	return out
}

// takeIn merges a later declaration of the same name. The nodes of one repeat share their maps, as they do in the
// formula, so parameters that are given to one of them reach all.
func (d *declaration) takeIn(later *declaration) {
	if classes := d.fields.Get("classes"); classes != nil && later.fields.Get("repeat") == nil {
		later.fields.Set("classes", pyyaml.NewList(slices.Concat(classes.Items, later.fields.Get("classes").Elements())...))
	}
	updateMap(d.fields, later.fields)
	d.repeated = append(d.repeated, later.repeated...)
}

func updateMap(old, update *pyyaml.Node) {
	for _, pair := range update.Pairs {
		if below := old.Get(pair.Key.Text); below.Is(pyyaml.Map) && pair.Value.Is(pyyaml.Map) {
			updateMap(below, pair.Value)
		} else {
			old.Set(pair.Key.Text, pair.Value)
		}
	}
}

// generate makes the file that the formula would write. Its lines have the places of what they were made from.
func (m *Model) generate(d *declaration, problems *diag.List) *file {
	domain, params := d.fields.Get("domain"), d.fields.Get("params")
	switch {
	case domain == nil:
		problems.Errorf(d.pos, "the declared node %s has no domain, and the reclass formula fails on that", d.name).
			Fix("add `domain` beside its `name`")
		return nil
	case !params.Is(pyyaml.Map) && (params != nil || len(d.repeated) > 0):
		problems.Errorf(d.pos, "the declared node %s has no map of params, and the reclass formula fails on that", d.name).
			Fix("add `params` beside its `name`")
		return nil
	}
	name := d.name + "." + domain.Str()
	f := &file{name: name, path: filepath.Join(m.settings.nodesDir, "_generated", name+".yml"), draft: d.write()}
	if other := m.nodes[name]; other != nil && other.path != f.path {
		problems.Errorf(d.pos, "the declared node %s will collide with %s, and reclass will then refuse every node",
			name, m.label(other.path)).Fix("remove one of the two")
		return nil
	}
	return f
}

// A draft is the text of a generated file, with the place in the model that each line comes from.
type draft struct {
	text   []byte
	places []diag.Pos
}

func (t *draft) line(pos diag.Pos, format string, args ...any) {
	line := fmt.Sprintf(format+"\n", args...)
	t.text = append(t.text, line...)
	t.places = append(t.places, slices.Repeat([]diag.Pos{pos}, strings.Count(line, "\n"))...)
}

func (d *declaration) write() *draft {
	t := &draft{}
	field := func(key, fallback string) string {
		if given := d.fields.Get(key); given != nil {
			return given.Str()
		}
		return fallback
	}
	t.line(d.pos, "classes:")
	for _, class := range d.fields.Get("classes").Elements() {
		t.line(class.Pos, "- %s", class.Str())
	}
	t.line(d.pos, "parameters:")
	if params := d.fields.Get("params"); params != nil {
		t.line(d.pos, "  _param:")
		for _, pair := range slices.Concat(params.Pairs, d.repeated) {
			text := pair.Value.Str()
			if pair.Value.Kind == pyyaml.String {
				text = strings.ReplaceAll(text, "u'", "'")
			}
			t.line(pair.Value.Pos, "    %s: %s", pair.Key.Str(), text)
		}
	}
	t.line(d.pos, "  %s:\n    system:\n      name: %s", field("kernel", "linux"), d.name)
	t.line(d.fields.Get("domain").Pos, "      domain: %s", field("domain", ""))
	t.line(d.pos, "      cluster: %s\n      environment: %s", field("cluster", "default"), field("environment", "prd"))
	for _, pair := range d.fields.Get("parameters").Entries() {
		t.line(pair.Value.Pos, "  %s: %s", pair.Key.Str(), pair.Value.Str())
	}
	return t
}

func (t *draft) placeOf(pos diag.Pos) diag.Pos {
	return t.places[min(max(pos.Line, 1), len(t.places))-1]
}

// parse reads the draft, and moves its values and problems to their places in the model.
func (t *draft) parse(old bool, problems *diag.List) *pyyaml.Node {
	var found diag.List
	root, err := parseYAML("", t.text, old, &found)
	found.Add(diag.Pos{}, err)
	for _, problem := range found {
		problem.Pos = t.placeOf(problem.Pos)
		problem.Fix("the reclass formula writes this value into the node's file without quotes: put quotes inside it")
	}
	*problems = append(*problems, found...)
	var move func(n *pyyaml.Node)
	move = func(n *pyyaml.Node) {
		if n.Pos.File == "" { // An alias is met twice.
			n.Pos = t.placeOf(n.Pos)
		}
		for _, item := range n.Items {
			move(item)
		}
		for _, pair := range n.Pairs {
			move(pair.Key)
			move(pair.Value)
		}
	}
	if root != nil {
		move(root)
	}
	return root
}

// allBroods gives what each node with a file declares, in the order of m.names.
func (m *Model) allBroods() []*brood {
	m.loadAll()
	broods := make([]*brood, len(m.names))
	parallel.Each(len(broods), func(i int) { broods[i] = m.broodOf(m.nodes[m.names[i]]) })
	return broods
}

// findDeclared gives the declared nodes that have no file yet, by name. Of two masters the first counts.
func (m *Model) findDeclared() map[string]*file {
	declared := map[string]*file{}
	for _, b := range m.allBroods() {
		for _, f := range b.nodes {
			if m.nodes[f.name] == nil && declared[f.name] == nil {
				declared[f.name] = f
			}
		}
	}
	return declared
}

// NodesWithDeclared is Nodes, with those that Salt masters declare and that have no file yet.
func (m *Model) NodesWithDeclared() []string {
	names := slices.AppendSeq(m.Nodes(), maps.Keys(m.declared()))
	slices.Sort(names)
	return names
}

// CheckDeclared gives a warning for each error in the nodes that a master declares. It works on one core.
func (m *Model) CheckDeclared(master string) (warnings diag.List) {
	if m.nodes[master] == nil {
		return nil
	}
	b := m.broodOf(m.nodes[master])
	findings := b.findings(master)
	for _, f := range b.nodes {
		findings = append(findings, m.checkFile(f).findings...)
	}
	for _, finding := range group(slices.DeleteFunc(findings, func(f *Finding) bool { return !f.isError() })) {
		problem := finding.asProblem().Under(RuleDeclared)
		problem.Severity = diag.Warning
		if finding.Rule != RuleDeclared {
			problem.Message = "a node that " + master + " will generate is broken: " + problem.Message
		}
		warnings = append(warnings, problem)
	}
	return warnings
}
