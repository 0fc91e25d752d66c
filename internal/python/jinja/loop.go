package jinja

import "cfgdrive/internal/diag"

type forTag struct {
	assign          func(*scope, value)
	condition       *expr
	recursive       bool
	body, otherwise body
}

func (p *parser) forTag(pos diag.Pos) func(*scope) flow {
	p.declared["loop"] = true
	f := &forTag{assign: p.target()}
	p.expect("in")
	source := p.tuple(p.or)
	if p.accept("if") {
		f.condition = p.expression()
	}
	f.recursive = p.accept("recursive")
	p.accept(":")
	p.endTag()
	var ender string
	p.loops++
	f.body, ender = p.until(pos, "else", "endfor")
	p.loops--
	if ender == "else" {
		f.otherwise = p.block(pos, "endfor")
	}
	return func(s *scope) flow { return f.run(s, s.eval(source), 0) }
}

func (f *forTag) run(s *scope, source value, depth int) flow {
	l := &loop{tag: f, outer: s, pending: iterate(source), depth: depth}
	for ; l.reaches(l.index); l.index++ {
		s.spend(1)
		inner := s.child()
		inner.set("loop", l)
		f.assign(inner, l.items[l.index])
		if inner.exec(f.body) == breakLoop {
			break
		}
	}
	if len(l.items) == 0 {
		return s.child().exec(f.otherwise)
	}
	return onward
}

// loop is the variable of that name.
type loop struct {
	tag            *forTag
	outer          *scope
	items, pending []value // those that passed the loop's condition, and those not yet tried
	index, depth   int
	lastChanged    value
}

func (*loop) typeName() string { return "a loop" }

// reaches reports whether there is an item i. The condition runs as late as it
// can, as in Jinja2, since it may look at what the loop's body changes.
func (l *loop) reaches(i int) bool {
	if l.tag.condition == nil && l.pending != nil {
		l.items, l.pending = l.pending, nil
	}
	for len(l.items) <= i && len(l.pending) > 0 {
		item := l.pending[0]
		inner := l.outer.child()
		l.pending = l.pending[1:]
		l.tag.assign(inner, item)
		if inner.truth(inner.eval(l.tag.condition)) {
			l.items = append(l.items, item)
		}
	}
	return i < len(l.items)
}

func (l *loop) length() int {
	l.reaches(len(l.items) + len(l.pending))
	return len(l.items)
}

func (l *loop) field(name string) value {
	switch name {
	case "index":
		return integer(l.index + 1)
	case "index0":
		return integer(l.index)
	case "revindex":
		return integer(l.length() - l.index)
	case "revindex0":
		return integer(l.length() - l.index - 1)
	case "first":
		return boolean(l.index == 0)
	case "last":
		return boolean(!l.reaches(l.index + 1))
	case "length":
		return integer(l.length())
	case "depth":
		return integer(l.depth + 1)
	case "depth0":
		return integer(l.depth)
	case "previtem":
		if l.index > 0 {
			return l.items[l.index-1]
		}
	case "nextitem":
		if l.reaches(l.index + 1) {
			return l.items[l.index+1]
		}
	case "cycle":
		return builtin{"first *", func(c *call) value {
			choices := append([]value{c.args[0]}, c.rest...)
			return choices[l.index%len(choices)]
		}}.bound("loop.cycle", l)
	case "changed":
		return builtin{"*", func(c *call) value {
			before := l.lastChanged
			l.lastChanged = tuple(c.rest...)
			return boolean(before == nil || !equal(before, l.lastChanged, walk{}))
		}}.bound("loop.changed", l)
	}
	return nil
}

func (l *loop) call(s *scope, args arguments) value {
	if !l.tag.recursive || len(args.positional) != 1 {
		panic(failf("loop() takes one list, and only in a loop marked `recursive`"))
	}
	return str(s.capture(func() { l.tag.run(l.outer, args.positional[0], l.depth+1) }))
}
