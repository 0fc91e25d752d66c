package jinja

import (
	"errors"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyre"
	"cfgdrive/internal/python/pyyaml"
)

// failure is the panic that ends a parse or a rendering.
type failure struct {
	*diag.Problem
	cause     error
	undefined bool // an undefined value was used
}

func (f failure) Unwrap() []error {
	if f.cause == nil {
		return []error{f.Problem}
	}
	return []error{f.Problem, f.cause}
}

// failf makes a failure at the place being evaluated.
func failf(format string, args ...any) failure { return failAt(diag.Pos{}, format, args...) }

func failAt(pos diag.Pos, format string, args ...any) failure {
	return failure{Problem: diag.Errorf(pos, format, args...)}
}

func (f failure) fix(format string, args ...any) failure {
	f.Problem = f.Fix(format, args...)
	return f
}

func (f failure) suggest(word string, known []string) failure {
	f.Problem = f.Suggest(word, known)
	return f
}

// must fails with the error of code outside this package.
func must(err error) {
	if err == nil {
		return
	}
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		own := *problem
		panic(failure{Problem: &own, cause: err})
	}
	panic(failure{Problem: diag.Errorf(diag.Pos{}, "%v", err), cause: err})
}

// attempt gives the failure of work, or nil.
func attempt(work func()) (failed *failure) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			failed = &caught
		default:
			panic(caught)
		}
	}()
	work()
	return nil
}

// catch is deferred by the exported functions.
func catch(pos *diag.Pos, err *error) {
	switch caught := recover().(type) {
	case nil:
	case failure:
		if caught.Pos == (diag.Pos{}) {
			caught.Pos = *pos
		}
		*err = caught
	default:
		*err = diag.Errorf(*pos, "internal error in the template engine: %v", caught)
	}
}

// run is the state of one rendering.
type run struct {
	meter
	ctx      Context
	dialect  Dialect
	pos      diag.Pos
	out      *strings.Builder
	depth    int
	main     *Template
	place    *dict                   // Salt's tpldir and its kin
	nodes    map[string]*pyyaml.Node // what Lookup has answered
	rendered map[*pyyaml.Node]value  // Ansible's variables that are templates
	warned   map[diag.Pos]bool
	keptText map[str]bool     // what stays text in those
	variable *variable        // the one of those being rendered
	globals  map[string]value // what has been taken from ctx; nil for a name it lacks
	loaded   map[[2]string]*Template
	regexes  map[string]*pyre.Pattern
}

// scope is one level of a template's variables.
type scope struct {
	*run
	parent *scope
	vars   bindings
	page   *page
	sealed bool // the context's variables are out of sight
}

func newRun(t *Template, ctx Context) *scope {
	return &scope{run: &run{
		ctx: ctx, main: t, dialect: t.dialect, pos: t.pos,
		globals: map[string]value{}, regexes: map[string]*pyre.Pattern{},
		nodes: map[string]*pyyaml.Node{}, rendered: map[*pyyaml.Node]value{}, keptText: map[str]bool{},
		warned: map[diag.Pos]bool{},
	}}
}

func (s *scope) child() *scope { return &scope{run: s.run, parent: s, page: s.page, sealed: s.sealed} }

// bindings are a scope's own names, of which there are few.
type bindings []binding

type binding struct {
	name  string
	value value
}

func (b bindings) named(name string) value {
	for _, one := range b {
		if one.name == name {
			return one.value
		}
	}
	return nil
}

func (s *scope) set(name string, v value) {
	for i := range s.vars {
		if s.vars[i].name == name {
			s.vars[i].value = v
			return
		}
	}
	if s.vars == nil {
		s.vars = make(bindings, 0, 3) // room for a loop's or a macro's names
	}
	s.vars = append(s.vars, binding{name, v})
}

// scopeOf makes a scope with the names in vars, and no parent.
func (r *run) scopeOf(vars *dict) *scope {
	s := &scope{run: r}
	for name, v := range vars.all() {
		s.set(text(name), v)
	}
	return s
}

func (s *scope) lookup(name string) value {
	for level := s; level != nil; level = level.parent {
		if v := level.vars.named(name); v != nil {
			return v
		}
	}
	if !s.sealed {
		if v := s.global(name); v != nil {
			return v
		}
	}
	if v := builtinGlobal(s.dialect, name); v != nil {
		return v
	}
	if s.dialect == Plain {
		panic(failf("unknown name %q", name))
	}
	missing := &undefined{key: str(name)}
	if s.sealed && s.global(name) != nil {
		missing.hint = "import the file `with context`"
	} else {
		missing.siblings = s.contextNames
	}
	return missing
}

func (r *run) contextNames() (names []string) {
	if r.ctx.Vars != nil {
		for _, pair := range r.ctx.Vars.Pairs {
			names = append(names, pair.Key.Text)
		}
	}
	return names
}

// global copies a name out of the context, once, so that changes to it last through the rendering.
func (r *run) global(name string) value {
	v, known := r.globals[name]
	if known {
		return v
	}
	if supplied := r.ctx.Funcs[name]; supplied != nil {
		v = goFunction(name, supplied)
	} else if node := r.node(name); node != nil {
		v = r.fromContext(name, node)
	}
	r.globals[name] = v
	return v
}

func (r *run) node(name string) *pyyaml.Node {
	if node := r.ctx.Vars.Get(name); node != nil || r.ctx.Lookup == nil {
		return node
	}
	node, asked := r.nodes[name]
	if !asked {
		var err error
		node, err = r.ctx.Lookup(name)
		must(err)
		r.nodes[name] = node
	}
	return node
}

// expr is a compiled expression.
type expr struct {
	pos      diag.Pos
	run      func(*scope) value
	name     string // if it is a bare name
	constant value  // if it is a literal
}

// flow says how a statement ended.
type flow uint8

const (
	onward flow = iota
	breakLoop
	continueLoop
)

// statement is a compiled tag or stretch of text.
type statement struct {
	pos diag.Pos
	run func(*scope) flow
}

type body []statement

func (r *run) enter(pos diag.Pos) (outer diag.Pos) {
	outer = r.pos
	r.pos = pos
	r.depth++
	if r.depth > maxDepth {
		panic(failf("a macro, file or variable uses itself without end"))
	}
	r.spend(1)
	return outer
}

func (r *run) leave(outer diag.Pos) { r.pos, r.depth = outer, r.depth-1 }

func (s *scope) eval(e *expr) value {
	outer := s.enter(e.pos)
	v := e.run(s)
	s.leave(outer)
	return v
}

func (s *scope) exec(b body) flow {
	for _, statement := range b {
		outer := s.enter(statement.pos)
		ended := statement.run(s)
		s.leave(outer)
		if ended != onward {
			return ended
		}
	}
	return onward
}

func (r *run) write(text string) {
	limitText(r.out.Len() + len(text))
	r.spend(len(text) >> 8)
	r.out.Grow(len(text)) // It doubles, where WriteString would add a quarter.
	r.out.WriteString(text)
}

// capture returns what render writes.
func (r *run) capture(render func()) string {
	outer := r.out
	r.out = &strings.Builder{}
	render()
	text := r.out.String()
	r.out = outer
	return text
}

// tolerate lets an undefined value into a condition or comparison, if the dialect does.
func (r *run) tolerate(v value) value {
	if r.dialect == Plain {
		return defined(v)
	}
	if u, ok := v.(*undefined); ok && r.ctx.Warnings != nil && !r.warned[r.pos] {
		r.warned[r.pos] = true
		r.ctx.Warnings.Warnf(r.pos, "%s is undefined, and %s would stop here; it counts as false, and equal to nothing",
			repr(u.key), capitalize(r.dialect.String())).
			Under("template-undefined-test").Fix("set it, or use `is defined` or `| default(...)`")
	}
	return v
}

func (r *run) truth(v value) bool { return truth(r.tolerate(v)) }
