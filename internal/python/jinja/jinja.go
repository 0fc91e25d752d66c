// Package jinja renders Jinja templates and evaluates Jinja expressions, giving
// what Salt, Ansible or bare Jinja2 gives, or an error with its line.
//
// Parse compiles a template once, into closures. Render, Value and Bool then run it against a Context, as
// often as needed and from any goroutine. A Dialect picks the white space
// rules, the extra filters and how strict undefined values are.
//
// Inside the package, values follow Python (value.go), and a failure is a panic
// that the exported functions turn back into an error (run.go). That keeps
// each of the many builtins down to its rule.
package jinja

import (
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// Dialect is the program whose Jinja a template is written in.
type Dialect uint8

// The dialects. In Plain, the dialect of plans, only `default` and `is defined`
// take an undefined value. In the others it may also be tested and compared.
const (
	Plain Dialect = iota
	Salt
	Ansible
	CloudInit // bare Jinja2 with trim_blocks. Ansible's filters are not refused.
)

func (d Dialect) String() string { return [...]string{"plain", "salt", "ansible", "cloud-init"}[d] }

// Func is a Go function that templates may call. Its error comes back from
// Render, Value or Bool, intact for errors.Is and errors.As.
type Func func(args []*pyyaml.Node) (*pyyaml.Node, error)

// Context is what a template can see. Rendering never changes it.
type Context struct {
	Vars  *pyyaml.Node // a map, or nil
	Funcs map[string]Func
	// Files names the files that Vars was read from. In Ansible's dialect, text from a YAML one is itself a template.
	Files []string
	// Lookup, if set, is asked once for a name that is in neither Vars nor
	// Funcs. It returns nil for a name it does not know. Its error is kept as a Func's is.
	Lookup func(name string) (*pyyaml.Node, error)
	// Warnings, if set, gets each place where Salt or Ansible would stop at an undefined value, and we go on.
	Warnings *diag.List
	Load     Loader // nil if no other file may be read
}

// Loader reads a file that the template in the file from includes or imports.
// It returns the file's own name, for messages and as the next from.
type Loader func(from, name string) (file, text string, err error)

// Template is a parsed template or expression.
type Template struct {
	pos     diag.Pos
	dialect Dialect
	body    body
	whole   *expr // set if the template is one expression and nothing else
	blocks  map[string]body
	names   []string
	files   []reference

	settings     settings
	lastNewlines int
	unsupported  []failure // what stops a rendering only if it is reached
}

// Parse reads a template whose text starts at pos. An error is a *diag.Problem.
func Parse(pos diag.Pos, text string, dialect Dialect) (t *Template, err error) {
	defer catch(&pos, &err)
	l := newLexer(pos, text)
	l.header(dialect)
	return parse(l, dialect), nil
}

// parseOther reads a file that t brings in.
func (t *Template) parseOther(file, text string) (other *Template, err error) {
	pos := diag.Pos{File: file}
	defer catch(&pos, &err)
	l := newLexer(pos, text)
	l.settings = t.settings
	return parse(l, t.dialect), nil
}

func parse(l *lexer, dialect Dialect) *Template {
	newlines := lastNewlines(l.source)
	t := newParser(l.start, dialect, l.template()).wholeTemplate()
	t.settings = l.settings
	t.lastNewlines = newlines
	return t
}

// ParseExpr reads a bare expression, in the Plain dialect.
func ParseExpr(pos diag.Pos, text string) (t *Template, err error) {
	defer catch(&pos, &err)
	p := newParser(pos, Plain, lexExpression(pos, text))
	p.template.body = body{p.print()}
	return p.finish(), nil
}

// Names lists the variables and functions that the template needs from its context.
func (t *Template) Names() []string { return slices.Clone(t.names) }

// Render gives the template's text.
func (t *Template) Render(ctx Context) (text string, err error) {
	s := newRun(t, ctx)
	defer catch(&s.pos, &err)
	return t.withLastNewlines(s.capture(func() { s.template(t) })), nil
}

// Value gives the typed value of an expression, or of a template that is one
// whole "{{ expression }}". For any other template it gives the text.
func (t *Template) Value(ctx Context) (node *pyyaml.Node, err error) {
	s := newRun(t, ctx)
	defer catch(&s.pos, &err)
	return toNode(s.value(t), t.pos, walk{}), nil
}

func (s *scope) value(t *Template) value {
	if t.whole != nil {
		return s.eval(t.whole)
	}
	return str(s.capture(func() { s.template(t) }))
}

// Bool is Value for a condition, which must give true or false.
func (t *Template) Bool(ctx Context) (bool, error) {
	node, err := t.Value(ctx)
	if err != nil {
		return false, err
	}
	if node.Kind != pyyaml.Bool {
		return false, diag.Errorf(t.pos, "the condition gives %s, not true or false", node.Kind).
			Fix("compare it, as in `x != ''`, or convert it with `| bool`")
	}
	return node.Bool(), nil
}
