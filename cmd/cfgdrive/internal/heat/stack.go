package heat

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// A stack is a template with its parameters bound.
type stack struct {
	*pass
	*template
	name       string
	lineage    []string // of the templates from the top down to this one
	parameters map[string]*node
	members    []*resource
	byName     map[string]*resource
	memo       memo
}

// A memo remembers values by name. One that is being worked out is nil.
type memo map[string]*node

// once works out a value the first time, and refuses one that depends on itself.
func (p *pass) once(m memo, name string, pos diag.Pos, work func() *node) *node {
	value, seen := m[name]
	if seen && value == nil || p.depth > maxDepth {
		return p.fail(diag.Errorf(pos, "circular dependency: %s depends on itself, or on a chain of more than %d values",
			name, maxDepth))
	}
	if !seen {
		m[name] = nil
		p.depth++
		value = work().OrNull()
		p.depth--
		m[name] = value
	}
	return value
}

func (p *pass) topStack(t *template) *stack {
	base := filepath.Base(p.options.Template)
	name := cmp.Or(p.options.StackName, strings.TrimSuffix(base, filepath.Ext(base)))
	return p.newStack(t, name, []string{p.options.Template}, p.environment.parameters, nil)
}

func (p *pass) newStack(t *template, name string, files []string, given map[string]*node, caller *resource) *stack {
	s := &stack{pass: p, template: t, name: name, lineage: files, byName: map[string]*resource{}, memo: memo{}}
	s.parameters = map[string]*node{
		"OS::stack_name": pyyaml.NewString(name), "OS::stack_id": pyyaml.NewString(idOf(name)),
		"OS::project_id": p.fromCloud("OS::project_id", "OS::project_id"),
	}
	s.bind(given, caller)
	for _, pair := range t.root.Get("resources").Entries() {
		what, definition := "the resource "+pair.Key.Text, pair.Value
		checkKeys(definition, what,
			"type properties metadata depends_on deletion_policy update_policy description external_id condition", &p.problems)
		if condition := definition.Get("condition"); condition != nil && !s.holds(condition) {
			continue
		}
		r := s.newResource(pair.Key.Text, caller, pair.Key.Pos, definition.Get("type"), definition.Get("properties"))
		if definition.Get("external_id") != nil {
			r.kind = cloudKind
		}
		s.members = append(s.members, r)
		s.byName[r.name] = r
	}
	return s
}

// walk lists the resources in the template's order, each followed by those inside it.
func (s *stack) walk() []*resource { return appendResources(nil, s.members) }

func appendResources(all, resources []*resource) []*resource {
	for _, r := range resources {
		all = appendResources(append(all, r), r.inside())
	}
	return all
}

// resource finds the resource that a function names.
func (s *stack) resource(name *node) (*resource, error) {
	if r := s.byName[name.Text]; r != nil {
		return r, nil
	}
	if s.root.Get("resources", name.Text) != nil {
		return nil, diag.Errorf(diag.Pos{}, "the resource %s is left out by its condition", name.Text).
			Fix("refer to it inside an `if` with the same condition")
	}
	return nil, diag.Errorf(diag.Pos{}, "there is no resource %q", name.Text).
		Suggest(name.Text, slices.Collect(maps.Keys(s.byName)))
}

// output is the value of one of the stack's outputs, or nil if it has no such output.
func (s *stack) output(name string) *node {
	output := s.root.Get("outputs", name)
	if output == nil {
		return nil
	}
	return s.once(s.memo, "the output "+name, output.Pos, func() *node {
		if condition := output.Get("condition"); condition != nil && !s.holds(condition) {
			return nil
		}
		return s.eval(output.Get("value"))
	})
}

// holds decides a condition: a boolean, the name of one, or an expression.
func (s *stack) holds(condition *node) bool {
	value := s.evalAs(condition, true)
	if value.Kind == pyyaml.String && !isUnknown(value) {
		value = s.namedCondition(value.Text, condition.Pos)
	}
	if s.known(value, condition.Pos, "a condition") && value.Kind != pyyaml.Bool {
		s.problems.Errorf(condition.Pos, "a condition must come to true or false, not %s", value.Kind).
			Fix("use a boolean parameter, or `equals`")
	}
	return value.Kind == pyyaml.Bool && value.Bool()
}

func (s *stack) namedCondition(name string, pos diag.Pos) *node {
	definition := s.root.Get("conditions", name)
	if definition == nil {
		return s.fail(diag.Errorf(pos, "there is no condition %q", name).Suggest(name, s.root.Get("conditions").Keys()))
	}
	return s.once(s.memo, "the condition "+name, definition.Pos, func() *node { return pyyaml.NewBool(s.holds(definition)) })
}

// fromCloud is a value that only a cloud has, unless --attr supplies it under name.
func (p *pass) fromCloud(name, what string) *node {
	if given := p.attributes[name]; given != nil {
		return given
	}
	return p.unknown(what + ", which only a cloud can supply\ngive it a value with --attr " + name + "=VALUE")
}
