package jinja

// These methods read what follows a value: attributes, items, calls, filters and tests.

func (p *parser) postfix(e *expr) *expr {
	for {
		switch owner, pos := e, p.pos(); {
		case p.accept("."):
			if index := p.peek().literal; is[integer](index) {
				p.next()
				e = &expr{pos: pos, run: func(s *scope) value { return s.item(s.eval(owner), index) }}
				continue
			}
			name := p.name()
			e = &expr{pos: pos, run: func(s *scope) value { return s.attribute(s.eval(owner), name) }}
		case p.accept("["):
			e = p.subscript(owner)
			p.expect("]")
		case p.sees("("):
			e = p.call(owner)
		default:
			return e
		}
	}
}

func (p *parser) subscript(owner *expr) *expr {
	pos := p.pos()
	bound := func() *expr {
		if p.sees(":") || p.sees("]") {
			return constant(pos, none{})
		}
		return p.expression()
	}
	if p.sees("]") {
		panic(p.unexpected("an expression"))
	}
	start := bound()
	if !p.accept(":") {
		if name, ok := start.constant.(str); ok && owner.name == "salt" && p.template.dialect == Salt {
			p.whenReached(func() namedBuiltin { return findSaltFunction(pos, string(name)) })
		}
		return &expr{pos: pos, run: func(s *scope) value { return s.item(s.eval(owner), s.eval(start)) }}
	}
	stop := bound()
	step := constant(pos, none{})
	if p.accept(":") {
		step = bound()
	}
	return &expr{pos: pos, run: func(s *scope) value {
		return s.weigh(slice(s.eval(owner), s.eval(start), s.eval(stop), s.eval(step)))
	}}
}

func (p *parser) call(callee *expr) *expr {
	pos := p.pos()
	args := p.arguments()
	return &expr{pos: pos, run: func(s *scope) value { return s.invoke(s.eval(callee), args(s)) }}
}

// arguments reads a call's brackets, if they are next.
func (p *parser) arguments() func(*scope) arguments {
	var adders []func(*scope, arguments) arguments
	if p.accept("(") {
		p.commaList(")", func() { adders = append(adders, p.argument()) })
	}
	return func(s *scope) (args arguments) {
		if adders != nil {
			args.positional = make([]value, 0, len(adders))
		}
		for _, add := range adders {
			args = add(s, args)
		}
		return args
	}
}

func (p *parser) argument() func(*scope, arguments) arguments {
	spread, _ := p.acceptOneOf("*", "**")
	name := p.peek().text
	named := spread == "" && p.accept(name, "=")
	e := p.expression()
	return func(s *scope, args arguments) arguments {
		switch v := s.eval(e); {
		case named:
			args.setNamed(name, v)
		case spread == "*":
			args.positional = append(args.positional, iterate(v)...)
		case spread == "**":
			for key, item := range as[*dict](v).all() {
				args.setNamed(string(as[str](key)), item)
			}
		default:
			args.positional = append(args.positional, v)
		}
		return args
	}
}

func (p *parser) filtered(e *expr) *expr {
	for {
		switch subject := e; {
		case p.accept("|"):
			pos := p.pos()
			filter := p.filter()
			e = &expr{pos: pos, run: func(s *scope) value { return filter(s, s.eval(subject)) }}
		case p.accept("is", "not"):
			e = negated(p.test(subject))
		case p.accept("is"):
			e = p.test(subject)
		case p.sees("("):
			e = p.call(subject)
		default:
			return e
		}
	}
}

func (p *parser) dottedName() string {
	name := p.name()
	for p.accept(".") {
		name += "." + p.name()
	}
	return name
}

func (p *parser) filter() func(*scope, value) value {
	pos := p.pos()
	name := p.dottedName()
	filter := p.whenReached(func() namedBuiltin { return findFilter(pos, p.template.dialect, name) })
	args := p.arguments()
	return func(s *scope, subject value) value { return filter.apply(s, subject, args(s)) }
}

func (p *parser) test(subject *expr) *expr {
	pos := p.pos()
	name := p.dottedName()
	test := p.whenReached(func() namedBuiltin { return findTest(pos, p.template.dialect, name) })
	bracketed := p.sees("(")
	args := p.arguments()
	startsValue := p.peek().kind == nameToken || p.peek().kind == literalToken || p.sees("[") || p.sees("{")
	if !bracketed && startsValue && !p.sees("else") && !p.sees("or") && !p.sees("and") {
		only := p.postfix(p.primary())
		args = func(s *scope) arguments { return positional(s.eval(only)) }
	}
	return &expr{pos: pos, run: func(s *scope) value { return test.apply(s, s.eval(subject), args(s)) }}
}
