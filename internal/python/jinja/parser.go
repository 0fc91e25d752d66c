package jinja

import (
	"slices"
	"strconv"

	"cfgdrive/internal/diag"
)

// parser turns tokens into closures. Its methods that read expressions are in
// expression.go and postfix.go, and those that read tags in statement.go, loop.go, macro.go and include.go.
type parser struct {
	template       *Template
	tokens         []token
	at             int
	nesting, loops int
	used           []string // each name read, in order
	declared       map[string]bool
}

func newParser(pos diag.Pos, dialect Dialect, tokens []token) *parser {
	return &parser{template: &Template{pos: pos, dialect: dialect}, tokens: tokens, declared: map[string]bool{}}
}

func (p *parser) wholeTemplate() *Template {
	p.template.body = p.body()
	if !p.isOneExpression() {
		p.template.whole = nil
	}
	return p.finish()
}

func (p *parser) finish() *Template {
	for _, name := range p.used {
		if !p.declared[name] && builtinGlobal(p.template.dialect, name) == nil {
			p.declared[name] = true
			p.template.names = append(p.template.names, name)
		}
	}
	return p.template
}

func (p *parser) isOneExpression() bool {
	end := slices.IndexFunc(p.tokens, func(t token) bool { return t.kind == tagEnd })
	return p.tokens[0].kind == printStart && end == len(p.tokens)-2
}

func (p *parser) peek() token   { return p.tokens[p.at] }
func (p *parser) pos() diag.Pos { return lineAt(p.template.pos, p.peek().line) }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != endOfFile {
		p.at++
	}
	return t
}

// sees reports whether the next tokens are these names or operators.
func (p *parser) sees(words ...string) bool {
	for i, word := range words {
		if t := p.tokens[p.at+i]; t.text != word || t.kind != nameToken && t.kind != operatorToken {
			return false
		}
	}
	return true
}

func (p *parser) accept(words ...string) bool {
	found := p.sees(words...)
	if found {
		p.at += len(words)
	}
	return found
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		panic(p.unexpected(strconv.Quote(word)))
	}
}

func (p *parser) name() string {
	if p.peek().kind != nameToken {
		panic(p.unexpected("a name"))
	}
	return p.next().text
}

// declare reads a name that the template gives a value.
func (p *parser) declare() string {
	name := p.name()
	if namedConstant(name) != nil {
		panic(failAt(p.pos(), "%s cannot be assigned to", name))
	}
	p.declared[name] = true
	return name
}

func (p *parser) atTagEnd() bool { return p.peek().kind == tagEnd }

func (p *parser) endTag() {
	if !p.atTagEnd() {
		panic(p.unexpected("the end of the tag"))
	}
	p.next()
}

func (p *parser) unexpected(wanted string) failure {
	found := strconv.Quote(p.peek().text)
	if p.peek().text == "" {
		found = "the end"
	}
	return failAt(p.pos(), "expected %s, found %s", wanted, found)
}

// whenReached runs find, which looks up a name. Like Jinja, it lets an unknown one fail only
// the rendering that reaches it, so it gives a builtin that does so. Plans fail at once.
func (p *parser) whenReached(find func() namedBuiltin) (found namedBuiltin) {
	if p.template.dialect.isBare() {
		return find()
	}
	unknown := attempt(func() { found = find() })
	if unknown == nil {
		return found
	}
	p.template.unsupported = append(p.template.unsupported, *unknown)
	return namedBuiltin{builtin: builtin{"!* **", func(*call) value { panic(*unknown) }}}
}

// nest counts a level of recursion. Defer what it returns.
func (p *parser) nest() func() {
	p.nesting++
	if p.nesting > maxNesting {
		panic(failAt(p.pos(), "nested deeper than the limit of %d levels", maxNesting))
	}
	return func() { p.nesting-- }
}

// commaList calls item for each entry up to closer. A last comma is allowed.
func (p *parser) commaList(closer string, item func()) {
	for !p.accept(closer) {
		item()
		if !p.sees(closer) && !p.accept(",") {
			panic(p.unexpected(`"," or ` + strconv.Quote(closer)))
		}
	}
}
