package jinja

import (
	"errors"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyre"
)

// Limits on one rendering, so that a runaway template ends in an error.
const (
	maxText    = 64 << 20 // bytes in one text
	maxItems   = 1 << 20  // items in one list
	maxSteps   = 20_000_000
	maxParts   = 5_000_000 // in one value, counting a list each time that it is held
	maxDepth   = 5000      // expressions and statements being evaluated inside one another
	maxNesting = 200       // levels of brackets or tags in a template, or of lists and maps in a value
)

// failure is the panic that ends a parse or a rendering.
type failure struct {
	*diag.Problem
	cause error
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
		panic(failure{&own, err})
	}
	panic(failure{diag.Errorf(diag.Pos{}, "%v", err), err})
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

func limitText(size int) {
	if size > maxText || size < 0 {
		panic(failf("text grows past the limit of %d MiB", maxText>>20))
	}
}

func limitItems(count int) {
	if count > maxItems || count < 0 {
		panic(failf("a list grows past the limit of %d items", maxItems))
	}
}

// walk bounds a walk through a value, which may hold itself, or one list many times over. The zero walk is at the top.
type walk struct {
	depth  int
	visits *int
}

func (w walk) deeper() walk {
	if w.visits == nil {
		w.visits = new(int)
	}
	*w.visits++
	if w.depth >= maxNesting || *w.visits > maxParts {
		panic(failf("a value holds itself, or is past the limit of %d levels or %d parts", maxNesting, maxParts))
	}
	return walk{w.depth + 1, w.visits}
}

// run is the state of one rendering.
type run struct {
	ctx          Context
	dialect      Dialect
	pos          diag.Pos
	out          *strings.Builder
	steps, depth int
	globals      map[string]value // what has been taken from ctx; nil for a name it lacks
	loaded       map[[2]string]*Template
	regexes      map[string]*pyre.Pattern
}

// scope is one level of a template's variables.
type scope struct {
	*run
	parent *scope
	vars   dict
	page   *page
	sealed bool // the context's variables are out of sight
}

func newRun(t *Template, ctx Context) *scope {
	return &scope{run: &run{
		ctx: ctx, dialect: t.dialect, pos: t.pos, globals: map[string]value{}, regexes: map[string]*pyre.Pattern{},
	}}
}

func (s *scope) child() *scope { return &scope{run: s.run, parent: s, page: s.page, sealed: s.sealed} }

func (s *scope) set(name string, v value) { s.vars.set(str(name), v) }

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
	node := r.ctx.Vars.Get(name)
	if supplied := r.ctx.Funcs[name]; supplied != nil {
		v = goFunction(name, supplied)
	} else if node == nil && r.ctx.Lookup != nil {
		var err error
		node, err = r.ctx.Lookup(name)
		must(err)
	}
	if v == nil && node != nil {
		v = fromTree(node, r.variable)
	}
	r.globals[name] = v
	return v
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

func (r *run) spend(steps int) {
	r.steps += steps
	if r.steps > maxSteps {
		panic(failf("the template runs past the limit of %d steps", maxSteps))
	}
}

// weigh charges for a value that was just made, by its size.
func (r *run) weigh(v value) value {
	switch v := v.(type) {
	case str:
		limitText(len(v))
		r.spend(len(v) >> 8)
	case *list:
		limitItems(len(v.items))
		r.spend(len(v.items) >> 6)
	}
	return v
}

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
	return v
}

func (r *run) truth(v value) bool { return truth(r.tolerate(v)) }
