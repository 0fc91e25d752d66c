package model

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// maxClassDepth limits classes that include classes.
const maxClassDepth = 1000

// A lineage is a node's files in the order that they merge.
type lineage struct {
	*Model
	node        *file
	environment *pyyaml.Node

	layers       []layer
	classNames   []*pyyaml.Node
	applications []*pyyaml.Node // with repeats
	skipped      []skip
	incomplete   bool // a class is missing or unreadable, and that has been reported
	findings     []*Finding

	marks    []mark // by file.id
	unlisted map[string]bool
	places   map[string]int // of files in layers; see placeOf
	finished int            // how many layers belong to the node's own classes that are done
}

// A layer is one file's place in the merge.
type layer struct {
	*content
	via *link
}

// A link is a step in the chain of classes that leads from a node to a file.
type link struct {
	name  string
	pos   diag.Pos // of the entry that names the class
	from  *link
	depth int
}

// A skip is a class that formulas would have supplied. Its place would have been before layers[at].
type skip struct {
	name string
	at   int
}

type mark struct{ entered, merged, listed bool }

// lineageOf walks a node's classes once. Each caller gets findings of its own, to add to and to change.
func (m *Model) lineageOf(node *file) *lineage {
	l := *remember(&m.lineages, node, func() *lineage { return m.walkFrom(node) })
	l.findings = slices.Clone(l.findings)
	for i, finding := range l.findings {
		l.findings[i] = new(*finding)
	}
	return &l
}

func (m *Model) walkFrom(node *file) *lineage {
	own := m.load(node)
	l := &lineage{
		Model: m, node: node, environment: m.environmentOf(own),
		layers: make([]layer, 0, 256), classNames: make([]*pyyaml.Node, 0, 256),
		marks: make([]mark, len(m.classes)), unlisted: map[string]bool{},
	}
	top := &link{name: node.name}
	l.walk(l.base(own), top, 0, 0)
	l.finished = len(l.layers)
	l.walk(own, top, 0, 0)
	return l
}

func (m *Model) environmentOf(node *content) *pyyaml.Node {
	if node.environment.IsNull() {
		return pyyaml.NewString(m.settings.defaultEnvironment)
	}
	return node.environment
}

// base is what reclass puts under every node: its mapped classes and automatic parameters.
func (l *lineage) base(own *content) *content {
	base := &content{}
	for _, name := range l.mappedClasses(l.node) {
		base.include(l.Model, name)
	}
	automatic := pyyaml.NewMap()
	if l.settings.automaticParameters {
		short, _, _ := strings.Cut(l.node.name, ".")
		name := pyyaml.NewMap().Set("full", pyyaml.NewString(l.node.name)).Set("short", pyyaml.NewString(short))
		automatic.Set("_reclass_", pyyaml.NewMap().Set("name", name).Set("environment", l.environment))
	}
	if key := l.settings.scalarParameters; key != "" {
		early := pyyaml.Pair{Key: pyyaml.NewString(key), Value: pyyaml.NewMap()}
		for i := 0; own.parameters != nil && i < len(own.parameters.source.Pairs); i++ {
			if pair := own.parameters.source.Pairs[i]; l.settings.withoutPrefixes(pair.Key) == key {
				early = pair
			}
		}
		automatic.Pairs = append(automatic.Pairs, early)
	}
	base.parameters = base.section(l.settings, pyyaml.NewMap().Set("parameters", automatic), "parameters")
	return base
}

// walk adds c after its classes. Its class names can refer to the layers from firstLayer on,
// and it can withdraw the applications from firstApplication on.
func (l *lineage) walk(c *content, via *link, firstLayer, firstApplication int) {
	for _, problem := range c.problems {
		l.report(via, problem)
	}
	l.incomplete = l.incomplete || c.unreadable
	for _, inc := range c.includes {
		if class := l.find(inc, via, firstLayer); class != nil {
			l.enter(class, inc.name.Pos, via)
		}
		if c == l.node.content {
			l.finished = len(l.layers)
		}
	}
	for _, inc := range c.includes {
		switch {
		case inc.class != nil && !l.marks[inc.class.id].listed:
			l.marks[inc.class.id].listed = true
		case inc.class == nil && !l.unlisted[inc.name.Text]:
			l.unlisted[inc.name.Text] = true
		default:
			continue
		}
		l.classNames = append(l.classNames, inc.name)
	}
	if len(c.withdrawn) > 0 {
		isWithdrawn := func(n *pyyaml.Node) bool { return slices.Contains(c.withdrawn, n.Text) }
		kept := slices.DeleteFunc(l.applications[firstApplication:], isWithdrawn)
		l.applications = l.applications[:firstApplication+len(kept)]
	}
	l.applications = append(l.applications, c.applications...)
	l.layers = append(l.layers, layer{c, via})
}

func (l *lineage) enter(class *file, pos diag.Pos, via *link) {
	switch mark := &l.marks[class.id]; {
	case mark.merged:
	case mark.entered:
		l.report(via, diag.Errorf(pos, "class cycle: %s includes itself", class.name).
			Fix("remove this entry, or another in the chain").Under(ruleClass))
	case via.depth >= maxClassDepth:
		l.report(via, diag.Errorf(pos, "classes are nested deeper than the limit of %d", maxClassDepth))
	default:
		mark.entered = true
		l.walk(l.load(class), &link{class.name, pos, via, via.depth + 1}, len(l.layers), len(l.applications))
		mark.merged = true
	}
}

// find gives the class that an entry means. A missing one is reported or skipped, and gives nil.
func (l *lineage) find(inc include, via *link, firstLayer int) *file {
	if inc.class != nil {
		return inc.class
	}
	name, pos := inc.name.Text, inc.name.Pos
	if inc.template != nil {
		var state nameState
		name, state = l.expandName(inc.template.parts, l.layers[firstLayer:])
		if state == nameUndefined {
			name, state = l.expandName(inc.template.parts, l.layers[:l.finished])
		}
		switch {
		case state == nameUndefined && len(l.skipped) > 0:
			l.skipped = append(l.skipped, skip{inc.name.Text, len(l.layers)})
			return nil
		case state == nameUndefined:
			return l.missing(via, diag.Errorf(pos, "class name %s is not resolvable", inc.name.Text).
				Fix("set the key in a class that is listed earlier; a file's own parameters come too late for its class list"))
		case state == nameGarbled && !l.settings.ignoresClass(name):
			return l.missing(via, diag.Errorf(pos, "class %s not found: reclass can build a class name only from a plain scalar that is set once", inc.name.Text).
				Fix("set the key in one earlier class, without references"))
		case l.classes[name] != nil:
			return l.classes[name]
		}
	}
	formula := formulaOf(name)
	switch {
	case l.options.SkipServices && formula != "" && !l.services[formula]:
		l.skipped = append(l.skipped, skip{name, len(l.layers)})
	case !l.settings.ignoresClass(name):
		return l.missing(via, diag.Errorf(pos, "class %s not found", name).Fix("%s", l.classHint(name)))
	case l.settings.warnMissingClass:
		l.report(via, warningf(pos, "class %s not found, and skipped", name).Under("model-class-skipped"))
	}
	return nil
}

func (l *lineage) missing(via *link, problem *diag.Problem) *file {
	l.incomplete = true
	l.report(via, problem.Under(ruleClass))
	return nil
}

// formulaOf gives NAME for service.NAME and the classes under it, else "".
func formulaOf(class string) string {
	rest, ok := strings.CutPrefix(class, "service.")
	if !ok {
		return ""
	}
	formula, _, _ := strings.Cut(rest, ".")
	return formula
}
