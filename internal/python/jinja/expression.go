package jinja

import (
	"slices"

	"cfgdrive/internal/diag"
)

// The methods below go from the loosest binding to the tightest.

// tuple reads items separated by commas, which make a tuple without brackets.
func (p *parser) tuple(item func() *expr) *expr {
	pos := p.pos()
	items := []*expr{item()}
	if !p.sees(",") {
		return items[0]
	}
	for p.accept(",") && !p.atTagEnd() && !p.sees(")") {
		items = append(items, item())
	}
	return listOf(pos, tupleKind, items)
}

func listOf(pos diag.Pos, kind listKind, items []*expr) *expr {
	return &expr{pos: pos, run: func(s *scope) value {
		result := &list{kind: kind, items: make([]value, len(items))}
		for i, item := range items {
			result.items[i] = s.eval(item)
		}
		return result
	}}
}

func constant(pos diag.Pos, v value) *expr {
	return &expr{pos: pos, constant: v, run: func(*scope) value { return v }}
}

func (p *parser) expression() *expr {
	defer p.nest()()
	e := p.or()
	for p.accept("if") {
		then := e
		condition := p.or()
		otherwise := constant(e.pos, nothing{})
		if p.accept("else") {
			otherwise = p.expression()
		}
		e = &expr{pos: e.pos, run: func(s *scope) value {
			if s.truth(s.eval(condition)) {
				return s.eval(then)
			}
			return s.eval(otherwise)
		}}
	}
	return e
}

func (p *parser) or() *expr  { return p.logical("or", true, p.and) }
func (p *parser) and() *expr { return p.logical("and", false, p.not) }

func (p *parser) logical(word string, decisive bool, operand func() *expr) *expr {
	e := operand()
	for p.accept(word) {
		left := e
		right := operand()
		e = &expr{pos: e.pos, run: func(s *scope) value {
			if v := s.eval(left); s.truth(v) == decisive {
				return v
			}
			return s.eval(right)
		}}
	}
	return e
}

func (p *parser) not() *expr {
	if !p.accept("not") {
		return p.comparison()
	}
	defer p.nest()()
	return negated(p.not())
}

func negated(e *expr) *expr {
	return &expr{pos: e.pos, run: func(s *scope) value { return boolean(!s.truth(s.eval(e))) }}
}

func (p *parser) acceptOneOf(operators ...string) (string, bool) {
	i := slices.IndexFunc(operators, func(operator string) bool { return p.accept(operator) })
	if i < 0 {
		return "", false
	}
	return operators[i], true
}

func (p *parser) comparison() *expr {
	first := p.arithmetic(0)
	var operators []string
	var operands []*expr
	for {
		operator, found := p.acceptOneOf("==", "!=", "<", "<=", ">", ">=", "in")
		if !found && p.accept("not", "in") {
			operator = "not in"
		} else if !found {
			break
		}
		operators = append(operators, operator)
		operands = append(operands, p.arithmetic(0))
	}
	if operators == nil {
		return first
	}
	return &expr{pos: first.pos, run: func(s *scope) value {
		left := s.eval(first)
		for i, operator := range operators {
			right := s.eval(operands[i])
			if !s.compare(operator, left, right) {
				return boolean(false)
			}
			left = right
		}
		return boolean(true)
	}}
}

var arithmeticLevels = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

func (p *parser) arithmetic(level int) *expr {
	if level == len(arithmeticLevels) {
		return p.filtered(p.unary())
	}
	e := p.arithmetic(level + 1)
	for {
		pos := p.pos()
		operator, found := p.acceptOneOf(arithmeticLevels[level]...)
		if !found {
			return e
		}
		left := e
		right := p.arithmetic(level + 1)
		e = &expr{pos: pos, run: func(s *scope) value { return s.weigh(binary(operator, s.eval(left), s.eval(right))) }}
	}
}

func (p *parser) unary() *expr {
	sign, found := p.acceptOneOf("-", "+")
	if !found {
		return p.postfix(p.primary())
	}
	defer p.nest()()
	operand := p.unary()
	return &expr{pos: operand.pos, run: func(s *scope) value { return signed(sign, s.eval(operand)) }}
}

func namedConstant(name string) value {
	switch name {
	case "true", "True":
		return boolean(true)
	case "false", "False":
		return boolean(false)
	case "none", "None":
		return none{}
	}
	return nil
}

func (p *parser) primary() *expr {
	pos := p.pos()
	switch {
	case p.peek().kind == nameToken:
		name := p.name()
		if v := namedConstant(name); v != nil {
			return constant(pos, v)
		}
		p.used = append(p.used, name)
		return &expr{pos: pos, name: name, run: func(s *scope) value { return s.lookup(name) }}
	case p.peek().kind == literalToken:
		v := p.next().literal
		for is[str](v) && is[str](p.peek().literal) {
			v = binary("+", v, p.next().literal)
		}
		return constant(pos, v)
	case p.accept("(", ")"):
		return listOf(pos, tupleKind, nil)
	case p.accept("("):
		e := p.tuple(p.expression)
		p.expect(")")
		return e
	case p.accept("["):
		var items []*expr
		p.commaList("]", func() { items = append(items, p.expression()) })
		return listOf(pos, plainKind, items)
	case p.accept("{"):
		return p.dict(pos)
	}
	panic(p.unexpected("an expression"))
}

func (p *parser) dict(pos diag.Pos) *expr {
	var entries [][2]*expr
	p.commaList("}", func() {
		key := p.expression()
		p.expect(":")
		entries = append(entries, [2]*expr{key, p.expression()})
	})
	return &expr{pos: pos, run: func(s *scope) value {
		d := &dict{}
		for _, entry := range entries {
			d.set(s.eval(entry[0]), s.eval(entry[1]))
		}
		return d
	}}
}
