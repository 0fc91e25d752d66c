package jinja

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

type arguments struct {
	positional []value
	named      *dict
}

func positional(values ...value) arguments { return arguments{positional: values} }

func (a *arguments) setNamed(name string, v value) {
	if a.named == nil {
		a.named = &dict{}
	}
	if a.named.get(str(name)) != nil {
		panic(failf("the argument %s is given twice", name))
	}
	a.named.set(str(name), v)
}

type function struct {
	name string
	run  func(*scope, arguments) value
}

func (*function) typeName() string { return "a function" }

func (s *scope) invoke(callee value, args arguments) value {
	switch callee := callee.(type) {
	case *function:
		return callee.run(s, args)
	case *loop:
		return callee.call(s, args)
	case *undefined:
		if callee.owner != nil {
			panic(failf("%s has no method %s, or it is not supported", callee.owner.typeName(), repr(callee.key)))
		}
		panic(failf("%s is undefined, or is a function that is not supported", repr(callee.key)))
	}
	panic(failf("%s cannot be called", callee.typeName()))
}

func goFunction(name string, supplied Func) value {
	return builtin{"*", func(c *call) value {
		result, err := supplied(toNode(newList(c.rest), c.pos, walk{}).Items)
		must(err)
		return fromNode(result)
	}}.bound(name, none{})
}

// builtin is a filter, test, method or global function.
type builtin struct {
	// params names the parameters after the subject, as Python does. One that
	// ends in "?" is optional; "*" takes the remaining positional arguments and
	// "**" the remaining named ones. A leading "!" lets the subject be undefined.
	params string
	run    func(*call) value
}

type table map[string]builtin

// lateTable is made on first use. It stands in for sync.OnceValue where a
// table's entries look into the table, which Go would call an initialisation cycle.
type lateTable struct {
	once  sync.Once
	table table
}

func (l *lateTable) get(build func() table) table {
	l.once.Do(func() { l.table = build() })
	return l.table
}

func merged(tables ...table) table {
	all := table{}
	for _, t := range tables {
		maps.Copy(all, t)
	}
	return all
}

// withAliases adds other names for entries, given as pairs of alias and name.
func (t table) withAliases(pairs ...string) table {
	for pair := range slices.Chunk(pairs, 2) {
		t[pair[0]] = t[pair[1]]
	}
	return t
}

type namedBuiltin struct {
	name string
	builtin
}

func (t table) find(pos diag.Pos, kind, name string) namedBuiltin {
	short := name
	for _, collection := range []string{"ansible.builtin.", "ansible.utils.", "ansible.netcommon."} {
		short = strings.TrimPrefix(short, collection)
	}
	b, ok := t[short]
	if !ok {
		panic(failAt(pos, "the %s %q is unknown or not supported", kind, name).suggest(short, slices.Collect(maps.Keys(t))))
	}
	return namedBuiltin{short, b}
}

func (b builtin) bound(name string, subject value) *function {
	return &function{name, func(s *scope, args arguments) value { return namedBuiltin{name, b}.apply(s, subject, args) }}
}

// call is one use of a builtin.
type call struct {
	*scope
	subject value
	args    []value // by parameter; nil where not given
	rest    []value
	named   *dict
}

func (b namedBuiltin) apply(s *scope, subject value, args arguments) value {
	params, lenient := strings.CutPrefix(b.params, "!")
	if !lenient {
		defined(subject)
	}
	if is[str](subject) && !lenient {
		s.weigh(subject)
	}
	c := &call{scope: s, subject: subject}
	if params != "" || args.positional != nil || args.named != nil {
		c.bind(b.name, params, args)
	}
	return s.weigh(b.run(c))
}

func (c *call) bind(name string, params string, args arguments) {
	c.rest, c.named = args.positional, nil
	if args.named != nil {
		c.named = args.named.clone()
	}
	c.args = slices.Grow(c.args, strings.Count(params, " ")+1)
	var takesRest, takesNamed bool
	for param := range strings.SplitSeq(params, " ") {
		if param == "" {
			break
		}
		if param[0] == '*' {
			takesRest = takesRest || param == "*"
			takesNamed = param == "**"
			continue
		}
		param, optional := strings.CutSuffix(param, "?")
		v := c.named.named(param)
		switch {
		case len(c.rest) > 0:
			v = c.rest[0]
			c.rest = c.rest[1:]
		case v != nil:
			c.named.remove(str(param))
		case !optional:
			panic(failf("%s needs the argument %s", name, param))
		}
		c.args = append(c.args, v)
	}
	if len(c.rest) > 0 && !takesRest {
		panic(failf("%s takes %d arguments at most", name, len(c.args)))
	}
	if c.named.size() > 0 && !takesNamed {
		panic(failf("the argument %s of %s is unknown, given twice or not supported", c.named.keys[0], name))
	}
}

// text is the subject as text, converted as Jinja's own filters convert it.
func (c *call) text() string { return text(c.subject) }

// str is the subject, which must be text.
func (c *call) str() string { return string(as[str](c.subject)) }

func (c *call) items() []value {
	items := iterate(c.subject)
	c.spend(len(items))
	return items
}

// given reports whether argument i is there and not null.
func (c *call) given(i int) bool { return c.args[i] != nil && !is[none](c.args[i]) }

func (c *call) or(i int, fallback value) value {
	if c.args[i] == nil {
		return fallback
	}
	return c.args[i]
}

func (c *call) strArg(i int) string { return string(as[str](c.args[i])) }

func (c *call) strOr(i int, fallback string) string {
	if !c.given(i) {
		return fallback
	}
	return c.strArg(i)
}

func (c *call) intOr(i, fallback int) int {
	if !c.given(i) {
		return fallback
	}
	return toInt(c.args[i])
}

func (c *call) flag(i int) bool { return c.flagOr(i, false) }

func (c *call) flagOr(i int, fallback bool) bool { return truth(defined(c.or(i, boolean(fallback)))) }

// parsed reads the subject as YAML or JSON.
func (c *call) parsed(parse func(file string, data []byte) (*pyyaml.Document, error)) *pyyaml.Node {
	document, err := parse("", []byte(c.text()))
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		panic(failf("line %d of the text to read: %s", problem.Line, problem.Message))
	}
	must(err)
	return document.Root
}
