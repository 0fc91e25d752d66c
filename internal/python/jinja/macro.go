package jinja

import (
	"slices"

	"cfgdrive/internal/diag"
)

type macro struct {
	name     string
	params   []string
	defaults []*expr // nil where there is none
	content  func(*scope) value
	// A macro takes further arguments only if its body names the variable that would hold them.
	takesVarargs, takesKwargs, takesCaller bool
}

func (p *parser) macroTag(pos diag.Pos) func(*scope) flow {
	m := &macro{name: p.declare()}
	p.expect("(")
	p.parameters(m)
	p.macroBody(m, pos, "endmacro")
	return simply(func(s *scope) { s.set(m.name, m.closure(s)) })
}

func (p *parser) callTag(pos diag.Pos) func(*scope) flow {
	caller := &macro{name: "caller"}
	if p.accept("(") {
		p.parameters(caller)
	}
	callee := p.primary()
	for p.accept(".") {
		owner := callee
		name := p.name()
		callee = &expr{pos: pos, run: func(s *scope) value { return s.attribute(s.eval(owner), name) }}
	}
	if !p.sees("(") {
		panic(p.unexpected("a call"))
	}
	given := p.arguments()
	p.macroBody(caller, pos, "endcall")
	return simply(func(s *scope) {
		args := given(s)
		args.setNamed("caller", caller.closure(s))
		s.write(text(s.invoke(s.eval(callee), args)))
	})
}

func (p *parser) parameters(m *macro) {
	p.commaList(")", func() {
		var fallback *expr
		m.params = append(m.params, p.declare())
		if p.accept("=") {
			fallback = p.expression()
		}
		m.defaults = append(m.defaults, fallback)
	})
}

func (p *parser) macroBody(m *macro, pos diag.Pos, ender string) {
	p.declared["caller"], p.declared["varargs"], p.declared["kwargs"] = true, true, true
	before := len(p.used)
	m.content = p.captured(pos, ender)
	m.takesVarargs = slices.Contains(p.used[before:], "varargs")
	m.takesCaller = slices.Contains(p.used[before:], "caller")
	m.takesKwargs = slices.Contains(p.used[before:], "kwargs")
}

func (m *macro) closure(home *scope) value {
	return &function{m.name, func(_ *scope, args arguments) value {
		inner := home.child()
		m.bind(inner, args)
		return m.content(inner)
	}}
}

func (m *macro) bind(s *scope, args arguments) {
	taken := min(len(args.positional), len(m.params))
	if m.takesVarargs {
		s.set("varargs", tuple(args.positional[taken:]...))
	} else if len(args.positional) > taken {
		panic(failf("%s takes %d arguments at most", m.name, taken))
	}
	for i, v := range args.positional[:taken] {
		s.set(m.params[i], v)
	}
	var extra *dict
	if m.takesKwargs {
		extra = &dict{}
		s.set("kwargs", extra)
	}
	for key, v := range args.named.all() {
		switch name := text(key); {
		case slices.Index(m.params, name) >= taken || name == "caller":
			s.set(name, v)
		case m.takesKwargs:
			extra.set(key, v)
		default:
			panic(failf("%s takes no further argument %q", m.name, name).suggest(name, m.params[taken:]))
		}
	}
	if m.takesCaller && s.vars.named("caller") == nil {
		s.set("caller", &undefined{key: str("caller")})
	}
	for i, name := range m.params {
		switch {
		case s.vars.named(name) != nil:
		case m.defaults[i] != nil:
			s.set(name, s.eval(m.defaults[i]))
		default:
			s.set(name, &undefined{key: str(name), hint: "pass it to " + m.name})
		}
	}
}
