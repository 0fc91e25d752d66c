package jinja

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// In Ansible a variable's text is itself a template. Rendering it gives text,
// which is then read as a Python literal if it looks like a list, a map or a boolean.

// variable is the state of one such rendering.
type variable struct {
	printed value // the last value that was printed
}

// fromContext converts one of the context's values. In Ansible, one whose template uses an undefined value is undefined.
func (r *run) fromContext(name string, node *pyyaml.Node) (v value) {
	if r.dialect != Ansible {
		return fromNode(node)
	}
	before := *r
	failed := attempt(func() { v = fromTree(node, r.fromVariable) })
	if failed == nil {
		return v
	}
	if !failed.undefined {
		panic(*failed)
	}
	if failed.File == "" {
		failed.Pos = r.pos
	}
	r.pos, r.depth, r.out, r.globals, r.variable = before.pos, before.depth, before.out, before.globals, before.variable
	return &undefined{key: str(name), reason: failed}
}

func (r *run) fromVariable(n *pyyaml.Node) value {
	isTemplate := n.Kind == pyyaml.String && nextTag(n.Text) < len(n.Text)
	if !isTemplate || isJSON(n.Pos.File) || !slices.Contains(r.ctx.Files, n.Pos.File) {
		return fromScalar(n)
	}
	if r.rendered[n] == nil {
		l := newLexer(n.Pos, n.Text)
		l.settings = usualSettings(Ansible)
		l.keepBackslashes = true
		r.rendered[n] = r.renderVariable(parse(l, Ansible), nil, true)
	}
	return deepCopy(r.rendered[n], walk{})
}

// renderVariable gives t its own copy of the context, so that it cannot change another variable.
func (r *run) renderVariable(t *Template, extra *dict, converts bool) value {
	if t.whole != nil && t.whole.name != "" {
		n := r.ctx.Vars.Get(t.whole.name)
		if n != nil && n.Kind < pyyaml.String {
			return fromNode(n) // Only this way do a number and null keep their type.
		}
	}
	globals := r.globals
	outer := r.variable
	own := &variable{}
	r.globals = map[string]value{}
	r.variable = own
	text := r.capture(func() { r.scopeOf(extra).template(t) })
	r.globals = globals
	r.variable = outer
	if converts && (own.printed != str(text) || !r.keptText[str(text)]) {
		if v := literal(text); v != nil {
			return v
		}
	}
	return str(t.withLastNewlines(text))
}

// keepingText marks what a filter gives as text, even if it looks like a literal.
func keepingText(filter builtin) builtin {
	return builtin{filter.params, func(c *call) value {
		result := filter.run(c)
		if c.variable != nil {
			c.keptText[as[str](result)] = true
		}
		return result
	}}
}

// literal reads a list, map or boolean as Python or JSON writes it. It gives nil for any other text.
func literal(text string) (v value) {
	if !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{") && text != "True" && text != "False" {
		return nil
	}
	failed := attempt(func() {
		l := newLexer(diag.Pos{}, text)
		l.pythonComments = true
		l.inside("")
		l.emit(endOfFile, 0, nil)
		p := newParser(l.start, Ansible, l.tokens)
		v = p.literal()
		p.endTag()
	})
	return choose(failed == nil, v, nil)
}

func (p *parser) literal() value {
	defer p.nest()()
	var items []value
	item := func() { items = append(items, p.literal()) }
	sign, found := p.acceptOneOf("-", "+")
	switch {
	case found:
		return signed(sign, p.literal())
	case p.peek().kind == literalToken:
		return p.primary().constant
	case p.accept("["):
		p.commaList("]", item)
		return newList(items)
	case p.accept("("):
		p.commaList(")", item)
		if len(items) == 1 && p.tokens[p.at-2].text != "," {
			return items[0]
		}
		return tuple(items...)
	case p.accept("{"):
		d := &dict{}
		p.commaList("}", func() {
			key := p.literal()
			p.expect(":")
			d.set(key, p.literal())
		})
		return d
	case p.accept("null"):
		return none{}
	case p.sees("none") || namedConstant(p.peek().text) == nil:
		panic(p.unexpected("a literal"))
	}
	return namedConstant(p.name())
}

func deepCopy(v value, level walk) value {
	inner := func(item value) value { return deepCopy(item, level.deeper()) }
	switch v := v.(type) {
	case *list:
		return &list{v.kind, each(v.items, inner), v.fields}
	case *dict:
		copied := v.clone()
		copied.values = each(v.values, inner)
		return copied
	}
	return v
}
