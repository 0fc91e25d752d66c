package model

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/parallel"
	"cfgdrive/internal/python/pyyaml"
)

// Difference is what changed from one model to another. It names only the nodes that change.
type Difference struct {
	Same    bool         `json:"same"`
	Nodes   []NodeChange `json:"nodes"`
	Changes []*Change    `json:"changes"`

	// Uncompared counts the nodes that are broken in both models.
	Uncompared int `json:"uncompared,omitempty"`
}

// Verb is what became of a node or a key.
type Verb string

// The verbs. Only a node is broken or mended, and its keys are then not compared.
const (
	Added   Verb = "added"
	Removed Verb = "removed"
	Changed Verb = "changed"
	Broken  Verb = "broken"
	Mended  Verb = "mended"
)

// NodeChange is one node that differs.
type NodeChange struct {
	Name   string `json:"name"`
	Change Verb   `json:"change"`
}

// Change is one key that changes in the same way, for the same causes, on some nodes.
type Change struct {
	Section string       `json:"section"`       // parameters, exports, classes, applications or environment
	Key     string       `json:"key,omitempty"` // of a parameter or export; else the class or application
	Change  Verb         `json:"change"`
	Old     *pyyaml.Node `json:"old,omitempty"`
	New     *pyyaml.Node `json:"new,omitempty"`
	Causes  []Cause      `json:"causes"`
	Nodes   []string     `json:"nodes"`

	// Unknown says that the value needs service classes that were left out, and that what it is made from changed.
	Unknown bool `json:"unknown,omitempty"`

	path    []string
	sources []*value // on both sides
}

// Cause is a line that is in one model and not in the other.
type Cause struct {
	diag.Pos
	Removed bool `json:"removed,omitempty"` // the line is in the old model
}

// Diff compares every node of two models, declared ones too. The report has the errors of the new model.
func Diff(before, after *Model, showSecrets bool) (*Difference, *Report) {
	return compareModels(before.sharing(after), after, showSecrets)
}

func compareModels(before, after *Model, showSecrets bool) (*Difference, *Report) {
	names := slices.Concat(after.NodesWithDeclared(), before.NodesWithDeclared())
	slices.Sort(names)
	names = slices.Compact(names)
	compared := make([]comparison, len(names))
	parallel.Each(len(names), func(i int) { compared[i] = compareNode(before, after, names[i]) })

	difference := &Difference{Nodes: []NodeChange{}, Changes: []*Change{}}
	var outcomes []outcome
	shared := map[string]*Change{}
	oldLabels := before.ownLabels()
	for i, c := range compared {
		if c.verb != "" {
			difference.Nodes = append(difference.Nodes, NodeChange{names[i], c.verb})
		}
		if c.uncompared {
			difference.Uncompared++
		}
		outcomes = append(outcomes, outcome{name: names[i], findings: c.errors})
		for _, change := range c.changes {
			change.relabel(oldLabels)
			identity := change.identity()
			if shared[identity] == nil {
				shared[identity] = change
				difference.Changes = append(difference.Changes, change)
			}
			shared[identity].Nodes = append(shared[identity].Nodes, names[i])
		}
	}
	if !showSecrets && len(difference.Changes) > 0 {
		findSecrets(before, after).hide(difference.Changes)
	}
	difference.Same = len(difference.Nodes)+difference.Uncompared == 0
	report := after.reportOn(outcomes)
	if mended := difference.named(Mended); len(mended) > 0 {
		var note diag.List
		note.Notef(diag.Pos{}, "the keys of a node that is broken in the old model are not compared").
			Fix("`cfgdrive model check %s` on that model says why it is broken", mended[0])
		report.Findings = append(report.Findings, &Finding{Problem: *note[0]})
	}
	return difference, report
}

// relabel makes the causes that are gone name the old model's files.
func (c *Change) relabel(oldLabels map[string]string) {
	for i, cause := range c.Causes {
		if cause.Removed {
			c.Causes[i].File = cmp.Or(oldLabels[cause.File], cause.File)
		}
	}
}

func (c *Change) identity() string {
	return fmt.Sprint(c.Section, c.path, c.Key, c.Change, c.Old.OrNull().Repr(), "\x00", c.New.OrNull().Repr(), c.Causes)
}

// A comparison is one node on both sides.
type comparison struct {
	verb       Verb // "" if nothing changed
	changes    []*Change
	uncompared bool
	errors     []*Finding // in the new model

	before, after *evaluator
}

func compareNode(before, after *Model, name string) comparison {
	was, is := before.anyNode(name), after.anyNode(name)
	if is == nil {
		return comparison{verb: Removed}
	}
	c := comparison{after: newEvaluator(after.lineageOf(is))}
	defer c.after.release()
	c.after.fleeting = true
	now := c.after.render()
	errors := c.after.errorsWithBrood()
	if was == nil {
		return comparison{verb: Added, errors: errors}
	}
	earlier := before.lineageOf(was)
	if len(errors) == 0 && c.after.hasSameInput(earlier) {
		return comparison{}
	}
	c.before = newEvaluator(earlier)
	defer c.before.release()
	c.before.fleeting = true
	old := c.before.render()
	brokenBefore, brokenNow := c.before.isBroken(), c.after.isBroken()
	excuseDeclared(errors, c.before.errorsWithBrood(), is.draft != nil)
	switch {
	case brokenBefore && brokenNow && slices.ContainsFunc(errors, (*Finding).isError):
		return comparison{uncompared: true, errors: errors}
	case brokenBefore && !brokenNow:
		return comparison{verb: Mended, errors: errors}
	case brokenNow && !brokenBefore:
		return comparison{verb: Broken, errors: errors}
	}
	c.compareNames("classes", old.Classes, now.Classes)
	c.compareNames("applications", old.Applications, now.Applications)
	if !isSame(old.Environment, now.Environment) {
		c.changes = append(c.changes, &Change{
			Section: "environment", Change: Changed, Old: old.Environment, New: now.Environment,
			Causes: causesAt(now.Environment.Pos, old.Environment.Pos),
		})
	}
	c.compare("parameters", make([]string, 0, 16), old.Parameters, now.Parameters)
	c.compare("exports", nil, old.Exports, now.Exports)
	if len(c.changes) == 0 {
		return comparison{errors: errors}
	}
	return comparison{verb: Changed, changes: c.changes, errors: errors}
}

// hasSameInput reports whether another lineage must render as this node did. Most changes reach few nodes.
func (e *evaluator) hasSameInput(other *lineage) bool {
	isAlike := func(a, b layer) bool { return a.via.name == b.via.name && bytes.Equal(a.text, b.text) }
	isSameName := func(a, b *pyyaml.Node) bool { return a.Text == b.Text }
	return !e.asked && e.readsLike(other.Model) && !other.incomplete &&
		slices.EqualFunc(e.layers, other.layers, isAlike) && slices.EqualFunc(e.classNames, other.classNames, isSameName)
}

func (e *evaluator) isBroken() bool { return slices.ContainsFunc(e.findings, (*Finding).isError) }

// errorsWithBrood lists the errors of a rendered node, and those that keep it from generating others.
func (e *evaluator) errorsWithBrood() []*Finding {
	errors := slices.DeleteFunc(slices.Clone(e.findings), func(f *Finding) bool { return !f.isError() })
	if e.node.draft == nil {
		errors = append(errors, e.broodOf(e.node).findings(e.node.name)...)
	}
	return errors
}

// excuseDeclared makes warnings of the errors that a declaration had before. Real models carry declared nodes that
// nobody deploys, and those must not stop every comparison.
func excuseDeclared(errors, earlier []*Finding, isDeclared bool) {
	for _, finding := range errors {
		isAlike := func(old *Finding) bool { return old.Rule == finding.Rule && gist(old) == gist(finding) }
		if (isDeclared || finding.Rule == RuleDeclared) && slices.ContainsFunc(earlier, isAlike) {
			finding.Severity = diag.Warning
		}
	}
}

// gist is a message less any file that it names, since the two models lie in different places.
func gist(finding *Finding) string {
	gist, _, _ := strings.Cut(finding.Message, ";")
	return gist
}

// compareNames lists the entries that came and went. The order counts only for applications, which Salt runs in turn.
func (c *comparison) compareNames(section string, old, now *pyyaml.Node) {
	if isSame(old, now) {
		return
	}
	known := len(c.changes)
	for _, name := range lacking(now.Items, old.Items) {
		causes := c.after.causeOf(name.Pos, c.before, false)
		c.changes = append(c.changes, &Change{Section: section, Key: name.Text, Change: Added, Causes: causes})
	}
	for _, name := range lacking(old.Items, now.Items) {
		causes := c.before.causeOf(name.Pos, c.after, true)
		c.changes = append(c.changes, &Change{Section: section, Key: name.Text, Change: Removed, Causes: causes})
	}
	if len(c.changes) == known && section == "applications" {
		c.changes = append(c.changes, &Change{Section: section, Change: Changed, Old: old, New: now, Causes: c.reordering()})
	}
}

// lacking lists the names that others does not have.
func lacking(names, others []*pyyaml.Node) []*pyyaml.Node {
	return slices.DeleteFunc(slices.Clone(names), func(name *pyyaml.Node) bool {
		return slices.ContainsFunc(others, func(other *pyyaml.Node) bool { return other.Text == name.Text })
	})
}

// compare goes down through maps. A list is one value, and nil is a key that is absent.
func (c *comparison) compare(section string, path []string, old, now *pyyaml.Node) {
	if old == now && !isUnknown(now) { // Both sides have it from one file.
		return
	}
	isBranch := func(n *pyyaml.Node) bool { return n == nil || n.Kind == pyyaml.Map }
	if isBranch(old) && isBranch(now) && len(old.Entries())+len(now.Entries()) > 0 {
		eachKey(old, now, func(key string, old, now *pyyaml.Node) { c.compare(section, append(path, key), old, now) })
		return
	}
	change := Change{Section: section, Change: Changed, Old: old, New: now}
	switch {
	case old == nil:
		change.Change = Added
	case now == nil:
		change.Change = Removed
	case !isSame(old, now):
	case len(c.after.skipped) > 0 && hasGaps(now):
		change = Change{Section: section, Change: Changed, Unknown: true}
	default:
		return
	}
	c.record(change, path)
}

func (c *comparison) record(change Change, path []string) {
	change.Old, change.New = lasting(change.Old), lasting(change.New)
	change.path = slices.Clone(path)
	change.Key = strings.Join(path, c.after.settings.delimiter)
	c.blame(&change)
	if len(change.Causes) > 0 || !change.Unknown {
		c.changes = append(c.changes, &change)
	}
}

// lasting copies a value out of its evaluator's memory.
func lasting(n *pyyaml.Node) *pyyaml.Node {
	if n == nil || n.IsScalar() {
		return n
	}
	out := &pyyaml.Node{Kind: n.Kind, Pos: n.Pos}
	for _, item := range n.Items {
		out.Items = append(out.Items, lasting(item))
	}
	for _, pair := range n.Pairs {
		out.Pairs = append(out.Pairs, pyyaml.Pair{Key: pair.Key, Value: lasting(pair.Value)})
	}
	return out
}

// eachKey visits the keys of two maps, with nil for the side that lacks one.
func eachKey(old, now *pyyaml.Node, visit func(key string, old, now *pyyaml.Node)) {
	was, is := old.Entries(), now.Entries()
	for len(was) > 0 && len(is) > 0 && was[0].Key.Text == is[0].Key.Text {
		visit(is[0].Key.Text, was[0].Value, is[0].Value)
		was, is = was[1:], is[1:]
	}
	if len(was)+len(is) == 0 {
		return
	}
	left := make(map[string]*pyyaml.Node, len(was))
	for _, pair := range was {
		left[pair.Key.Text] = pair.Value
	}
	for _, pair := range is {
		visit(pair.Key.Text, left[pair.Key.Text], pair.Value)
		delete(left, pair.Key.Text)
	}
	for _, pair := range was {
		if left[pair.Key.Text] != nil {
			visit(pair.Key.Text, pair.Value, nil)
		}
	}
}

// isSame is stricter than Python's ==, for which 1, 1.0 and true are one. The order of keys does not count.
func isSame(a, b *pyyaml.Node) bool {
	switch {
	case a == b || a == nil || b == nil || a.Kind != b.Kind:
		return a == b
	case a.IsScalar():
		return a.Text == b.Text || a.Str() == b.Str()
	}
	same := slices.EqualFunc(a.Items, b.Items, isSame)
	eachKey(a, b, func(_ string, a, b *pyyaml.Node) { same = same && isSame(a, b) })
	return same
}

// Summary says in one line which nodes change.
func (d *Difference) Summary() string {
	var parts []string
	if len(d.Nodes) == 0 {
		parts = append(parts, "no node changes")
	}
	for _, verb := range []Verb{Changed, Added, Removed, Broken, Mended} {
		if names := d.named(verb); len(names) > 0 {
			parts = append(parts, fmt.Sprintf("%s %s (%s)", count(len(names), "node", "nodes"), verb, some(names)))
		}
	}
	if d.Uncompared > 0 {
		parts = append(parts, count(d.Uncompared, "node", "nodes")+" broken in both, and not compared")
	}
	return strings.Join(parts, ", ")
}

func (d *Difference) named(verb Verb) (names []string) {
	for _, node := range d.Nodes {
		if node.Change == verb {
			names = append(names, node.Name)
		}
	}
	return names
}

// String prints each change once, under the nodes that share it.
func (d *Difference) String() string {
	var out strings.Builder
	for _, verb := range []Verb{Added, Removed, Broken, Mended} {
		if names := d.named(verb); len(names) > 0 {
			fmt.Fprintf(&out, "%s: %s\n\n", verb, strings.Join(names, ", "))
		}
	}
	var headings []string
	under := map[string][]*Change{}
	for _, change := range d.Changes {
		heading := strings.Join(change.Nodes, ", ")
		if under[heading] == nil {
			headings = append(headings, heading)
		}
		under[heading] = append(under[heading], change)
	}
	for _, heading := range headings {
		fmt.Fprintf(&out, "%s:\n", heading)
		for _, change := range under[heading] {
			change.print(&out)
		}
		out.WriteString("\n")
	}
	return out.String() + d.Summary() + "\n"
}

func (c *Change) print(out *strings.Builder) {
	what := c.Key
	switch {
	case c.Key == "" && c.Section != "parameters":
		what = c.Section
	case c.Section == "classes":
		what = "class " + c.Key
	case c.Section != "parameters":
		what = strings.TrimSuffix(c.Section, "s") + " " + c.Key
	}
	if c.Unknown {
		what += ", whose value needs the service classes"
	}
	var values []string
	for _, value := range []*pyyaml.Node{c.Old, c.New} {
		if value != nil {
			values = append(values, string(value.AppendJSON(nil, -1)))
		}
	}
	if values != nil {
		what += ": " + strings.Join(values, " -> ")
	}
	fmt.Fprintf(out, "  %-8s%s\n", c.Change, what)
	for _, cause := range c.Causes {
		if cause.Removed {
			fmt.Fprintf(out, "          without %s\n", cause.Pos)
		} else {
			fmt.Fprintf(out, "          by %s\n", cause.Pos)
		}
	}
}
