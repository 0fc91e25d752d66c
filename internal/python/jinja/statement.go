package jinja

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
)

// body reads statements to the end of the template.
func (p *parser) body() body {
	statements, _ := p.until(diag.Pos{})
	return statements
}

// until reads statements up to one of the tags in enders, and takes its name.
// The last of enders is the closing tag, which the tag at opened must have.
func (p *parser) until(opened diag.Pos, enders ...string) (statements body, ender string) {
	defer p.nest()()
	for {
		pos := p.pos()
		switch t := p.next(); t.kind {
		case textToken:
			statements = append(statements, statement{pos, simply(func(s *scope) { s.write(t.text) })})
		case printStart:
			statements = append(statements, p.print())
		case tagStart:
			name := p.name()
			if slices.Contains(enders, name) {
				return statements, name
			}
			run := p.tag(pos, name)
			if run == nil {
				panic(unknownTag(pos, name, opened, enders))
			}
			statements = append(statements, statement{pos, run})
			p.endTag()
		default:
			if enders != nil {
				panic(failAt(opened, "this tag has no {%% %s %%}", enders[len(enders)-1]))
			}
			return statements, ""
		}
	}
}

// block reads the end of the opening tag, and the statements up to ender.
func (p *parser) block(opened diag.Pos, ender string) body {
	p.endTag()
	statements, _ := p.until(opened, ender)
	return statements
}

// captured is block for a body whose text is used as a value.
func (p *parser) captured(opened diag.Pos, ender string) func(*scope) value {
	loops := p.loops
	p.loops = 0
	statements := p.block(opened, ender)
	p.loops = loops
	return func(s *scope) value { return s.weigh(str(s.capture(func() { s.child().exec(statements) }))) }
}

func unknownTag(pos diag.Pos, name string, opened diag.Pos, enders []string) failure {
	f := failAt(pos, "the tag {%% %s %%} is not supported, or is out of place", name)
	if enders != nil {
		f = f.fix("the tag on line %d is still open, and needs {%% %s %%}", opened.Line, enders[len(enders)-1])
	}
	return f.suggest(name, enders)
}

func simply(run func(*scope)) func(*scope) flow {
	return func(s *scope) flow {
		run(s)
		return onward
	}
}

func (p *parser) print() statement {
	e := p.tuple(p.expression)
	p.endTag()
	p.template.whole = e
	return statement{e.pos, simply(func(s *scope) { s.write(s.printed(s.eval(e))) })}
}

// printed is the text of {{ v }}. Ansible prints nothing for null, and Salt has its own way with maps.
func (r *run) printed(v value) string {
	if r.variable != nil {
		r.variable.printed = v
	}
	switch {
	case r.dialect == Ansible && is[none](v):
		return ""
	case r.dialect == Ansible && is[binaryText](v):
		return string(as[binaryText](v))
	case r.dialect == Salt && (is[*dict](v) || is[*list](v)):
		var out strings.Builder
		writeRepr(&out, v, true, walk{})
		return out.String()
	}
	return text(v)
}

// tag reads a tag whose name has been taken, up to the end of its last part. It gives nil for an unknown one.
func (p *parser) tag(pos diag.Pos, name string) func(*scope) flow {
	switch name {
	case "if":
		return p.ifTag(pos)
	case "for":
		return p.forTag(pos)
	case "break", "continue":
		if p.loops == 0 {
			return nil
		}
		ended := map[string]flow{"break": breakLoop, "continue": continueLoop}[name]
		return func(*scope) flow { return ended }
	case "set":
		return p.setTag(pos)
	case "with":
		return p.withTag(pos)
	case "do":
		e := p.tuple(p.expression)
		return simply(func(s *scope) { s.eval(e) })
	case "filter":
		filters := p.filterChain(p.filter())
		content := p.captured(pos, "endfilter")
		return simply(func(s *scope) { s.write(text(filters(s, content(s)))) })
	case "macro":
		return p.macroTag(pos)
	case "call":
		return p.callTag(pos)
	}
	return p.fileTag(pos, name)
}

func (p *parser) filterChain(filters ...func(*scope, value) value) func(*scope, value) value {
	for p.accept("|") {
		filters = append(filters, p.filter())
	}
	return func(s *scope, v value) value {
		for _, filter := range filters {
			v = filter(s, v)
		}
		return v
	}
}

func (p *parser) ifTag(pos diag.Pos) func(*scope) flow {
	type branch struct {
		condition *expr
		body      body
	}
	var branches []branch
	var otherwise body
	ender := "elif"
	for ender == "elif" {
		b := branch{condition: p.tuple(p.or)}
		p.accept(":")
		p.endTag()
		b.body, ender = p.until(pos, "elif", "else", "endif")
		branches = append(branches, b)
	}
	if ender == "else" {
		p.accept(":")
		otherwise = p.block(pos, "endif")
	}
	return func(s *scope) flow {
		for _, b := range branches {
			s.pos = b.condition.pos
			if s.truth(s.eval(b.condition)) {
				return s.exec(b.body)
			}
		}
		return s.exec(otherwise)
	}
}

// target reads what a value is assigned to: a name, a namespace's attribute, or several to unpack into.
func (p *parser) target() func(*scope, value) {
	defer p.nest()()
	targets := []func(*scope, value){p.oneTarget()}
	if !p.sees(",") {
		return targets[0]
	}
	for p.accept(",") && !p.sees(")") {
		targets = append(targets, p.oneTarget())
	}
	return func(s *scope, v value) {
		items := iterate(v)
		if len(items) != len(targets) {
			panic(failf("cannot unpack %d values into %d names", len(items), len(targets)).
				fix("to loop over a map's keys and values, use .items()"))
		}
		for i, assign := range targets {
			assign(s, items[i])
		}
	}
}

func (p *parser) oneTarget() func(*scope, value) {
	if p.accept("(") {
		assign := p.target()
		p.expect(")")
		return assign
	}
	name := p.declare()
	if !p.accept(".") {
		return func(s *scope, v value) { s.set(name, v) }
	}
	field := p.name()
	return func(s *scope, v value) {
		space, ok := defined(s.lookup(name)).(namespace)
		if !ok {
			panic(failf("%s is not a namespace(), so its %s cannot be set", name, field).
				fix("change a map with {%% do %s.update({...}) %%}", name))
		}
		space.fields.set(str(field), v)
	}
}

func (p *parser) setTag(pos diag.Pos) func(*scope) flow {
	assign := p.target()
	if p.accept("=") {
		e := p.tuple(p.expression)
		return simply(func(s *scope) { assign(s, s.eval(e)) })
	}
	filters := p.filterChain()
	content := p.captured(pos, "endset")
	return simply(func(s *scope) { assign(s, filters(s, content(s))) })
}

func (p *parser) withTag(pos diag.Pos) func(*scope) flow {
	var bindings []func(outer, inner *scope)
	for !p.atTagEnd() {
		if bindings != nil {
			p.expect(",")
		}
		assign := p.target()
		p.expect("=")
		e := p.expression()
		bindings = append(bindings, func(outer, inner *scope) { assign(inner, outer.eval(e)) })
	}
	statements := p.block(pos, "endwith")
	return func(s *scope) flow {
		inner := s.child()
		for _, bind := range bindings {
			bind(s, inner)
		}
		return inner.exec(statements)
	}
}
