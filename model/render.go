package model

import (
	"fmt"
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/parallel"
	"cfgdrive/internal/python/pyyaml"
)

// Node is a rendered node.
type Node struct {
	Name                  string
	Classes, Applications *pyyaml.Node // lists
	Parameters, Exports   *pyyaml.Node // maps
	Environment           *pyyaml.Node

	// Unchecked says in one line what Options.SkipServices left out, or is "".
	// A value that only a service class could give is then null.
	Unchecked string
}

// Tree is the node as reclass prints it, less its bookkeeping and any empty exports.
func (n *Node) Tree() *pyyaml.Node {
	tree := pyyaml.NewMap().Set("classes", n.Classes).Set("applications", n.Applications).
		Set("parameters", n.Parameters).Set("environment", n.Environment)
	if len(n.Exports.Pairs) > 0 {
		tree.Set("exports", n.Exports)
	}
	return tree
}

// Render works out one node and adds all its problems to the list. It gives nil if the node is missing or broken.
func (m *Model) Render(name string, problems *diag.List) *Node {
	nodes, report := m.RenderAll([]string{name})
	*problems = append(*problems, report.Problems()...)
	return nodes[0]
}

// Report is the outcome of rendering some nodes.
type Report struct {
	Nodes     int               `json:"nodes"`
	Failed    []string          `json:"failed"`
	Unchecked map[string]string `json:"unchecked,omitempty"` // by node
	Findings  []*Finding        `json:"problems"`
}

// Problems gives the findings for printing.
func (r *Report) Problems() (problems diag.List) {
	for _, finding := range r.Findings {
		problems = append(problems, finding.asProblem())
	}
	return problems
}

// Summary counts the nodes that render and those that do not.
func (r *Report) Summary() string {
	if len(r.Failed) > 0 {
		return fmt.Sprintf("%d of %s failed: %s", len(r.Failed), count(r.Nodes, "node", "nodes"), some(r.Failed))
	}
	summary := count(r.Nodes, "node is", "nodes are") + " good"
	if len(r.Unchecked) > 0 {
		summary += fmt.Sprintf(", but for the service classes of %d and what those could define", len(r.Unchecked))
	}
	return summary
}

// RenderAll works out the named nodes, or all if none is named. One that is missing or broken is nil.
func (m *Model) RenderAll(names []string) ([]*Node, *Report) {
	if len(names) == 0 {
		names = m.names
		m.loadAll()
	}
	nodes := make([]*Node, len(names))
	return nodes, m.each(names, func(i int, node *Node) { nodes[i] = node })
}

// Check opens a model and reports on the named nodes, or else on all, with those that masters declare.
func Check(options Options, names []string) *Report {
	m, err := Open(options)
	var problems diag.List
	problems.Add(diag.Pos{}, err)
	if err == nil && len(m.names) == 0 {
		problems.Errorf(diag.Pos{File: m.label(m.settings.nodesDir)}, "the model has no nodes").
			Fix("add a file NAME.yml for each")
	}
	if problems.Failed() {
		return newReport(0, problems)
	}
	if len(names) > 0 {
		return m.each(names, func(int, *Node) {})
	}
	// A master writes the files of its nodes anew, so the declaration counts even where there is a file.
	var all []*file
	for _, name := range m.names {
		all = append(all, m.nodes[name])
	}
	for _, b := range m.allBroods() {
		all = append(all, b.nodes...)
	}
	outcomes := make([]outcome, len(all))
	parallel.Each(len(all), func(i int) { outcomes[i] = m.checkFile(all[i]) })
	for i, b := range m.allBroods() {
		outcomes[i].findings = append(outcomes[i].findings, b.findings(m.names[i])...)
	}
	return m.reportOn(outcomes)
}

func newReport(nodes int, problems diag.List) *Report {
	report := &Report{Nodes: nodes, Failed: []string{}, Unchecked: map[string]string{}, Findings: []*Finding{}}
	for _, problem := range problems {
		report.Findings = append(report.Findings, &Finding{Problem: *problem})
	}
	return report
}

// An outcome is what a report keeps of one node.
type outcome struct {
	name, unchecked string
	findings        []*Finding
}

// each renders nodes on all cores, and passes on the good ones.
func (m *Model) each(names []string, use func(int, *Node)) *Report {
	outcomes := make([]outcome, len(names))
	parallel.Each(len(names), func(i int) {
		f, problem := m.nodeFile(names[i])
		if problem != nil {
			outcomes[i] = outcome{name: names[i], findings: []*Finding{{Problem: *problem, Nodes: []string{names[i]}}}}
			return
		}
		node, findings := m.renderFile(f)
		outcomes[i] = outcome{node.Name, node.Unchecked, findings}
		if !slices.ContainsFunc(findings, (*Finding).isError) {
			use(i, node)
		}
	})
	return m.reportOn(outcomes)
}

// reportOn counts the outcomes of one name as one node.
func (m *Model) reportOn(outcomes []outcome) *Report {
	report := newReport(0, m.warnings)
	var findings []*Finding
	failed := map[string]bool{}
	for _, o := range outcomes {
		fails := slices.ContainsFunc(o.findings, (*Finding).isError)
		if fails && !failed[o.name] {
			report.Failed = append(report.Failed, o.name)
		}
		failed[o.name] = failed[o.name] || fails
		if o.unchecked != "" {
			report.Unchecked[o.name] = o.unchecked
		}
		findings = append(findings, o.findings...)
	}
	report.Nodes = len(failed)
	report.Findings = append(report.Findings, group(findings)...)
	return report
}

func (m *Model) renderFile(f *file) (*Node, []*Finding) {
	e := newEvaluator(m.lineageOf(f))
	defer e.release()
	node := e.render()
	return node, e.findings
}

// checkFile is renderFile for those who want only the findings.
func (m *Model) checkFile(f *file) outcome {
	e := newEvaluator(m.lineageOf(f))
	defer e.release()
	e.fleeting = true
	unchecked := e.render().Unchecked
	return outcome{f.name, unchecked, e.findings}
}

func (e *evaluator) render() *Node {
	node := &Node{
		Name: e.node.name, Environment: e.environment,
		Classes: pyyaml.NewList(e.classNames...), Applications: pyyaml.NewList(),
	}
	listed := map[string]bool{}
	for _, application := range e.applications {
		if !listed[application.Text] {
			listed[application.Text] = true
			node.Applications.Items = append(node.Applications.Items, application)
		}
	}
	node.Parameters = e.finish(e.root, e.root, 0).node
	exports := e.section(func(c *content) *value { return c.exports })
	node.Exports = e.finish(exports, exports, 0).node
	if len(e.skipped) == 0 {
		e.reportMisses()
		e.misses = nil
	}
	node.Unchecked = e.unchecked()
	return node
}
