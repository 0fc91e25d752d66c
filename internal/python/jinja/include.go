package jinja

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"cfgdrive/internal/diag"
)

// page is a template being rendered, with those that it extends.
type page struct {
	top    *scope
	blocks map[string][]body // the most derived first
	parent *Template         // set by {% extends %}
	out    *strings.Builder  // the real output, while that of a child template is dropped
}

// reference is a file that a template includes, imports or extends.
type reference struct {
	pos      diag.Pos
	name     string
	optional bool
}

// template renders t in s, and then each template that it extends.
func (s *scope) template(t *Template) {
	s.page = &page{top: s}
	for generations := 0; t != nil; t, s.page.parent = s.page.parent, nil {
		generations++
		if generations > maxNesting {
			panic(failAt(t.pos, "the template extends itself"))
		}
		for name, block := range t.blocks {
			if s.page.blocks == nil {
				s.page.blocks = map[string][]body{}
			}
			s.page.blocks[name] = append(s.page.blocks[name], block)
		}
		s.exec(t.body)
		if s.page.parent != nil {
			s.out = s.page.out
		}
	}
}

// fileTag reads the tags that bring in other files.
func (p *parser) fileTag(pos diag.Pos, name string) func(*scope) flow {
	switch name {
	case "include":
		return p.includeTag()
	case "import":
		file := p.fileName()
		p.expect("as")
		alias := p.declare()
		shared := p.withContext(false)
		return simply(func(s *scope) { s.set(alias, s.module(s.eval(file), shared)) })
	case "from":
		return p.fromTag()
	case "extends":
		file := p.fileName()
		return simply(func(s *scope) {
			if s != s.page.top || s.page.parent != nil {
				panic(failf("a template extends one other, from its top level"))
			}
			s.page.parent = s.load(s.eval(file), false)
			s.page.out, s.out = s.out, &strings.Builder{}
		})
	case "block":
		return p.blockTag(pos)
	}
	if p.template.dialect == Salt {
		return p.saltTag(pos, name)
	}
	return nil
}

func (p *parser) fileName() *expr {
	e := p.expression()
	if name, ok := e.constant.(str); ok {
		p.template.files = append(p.template.files, reference{e.pos, string(name), p.sees("ignore", "missing")})
	}
	return e
}

func (p *parser) withContext(usual bool) bool {
	return p.accept("with", "context") || !p.accept("without", "context") && usual
}

func (p *parser) includeTag() func(*scope) flow {
	file := p.fileName()
	optional := p.accept("ignore", "missing")
	shared := p.withContext(true)
	return simply(func(s *scope) {
		if t := s.load(s.eval(file), optional); t != nil {
			s.forFile(shared).template(t)
		}
	})
}

func (p *parser) fromTag() func(*scope) flow {
	file := p.fileName()
	p.expect("import")
	var names, aliases []string
	for more := true; more; more = p.accept(",") && !p.sees("with", "context") && !p.sees("without", "context") {
		name := p.declare()
		alias := name
		if p.accept("as") {
			alias = p.declare()
		}
		names = append(names, name)
		aliases = append(aliases, alias)
	}
	shared := p.withContext(false)
	return simply(func(s *scope) {
		m := s.module(s.eval(file), shared)
		for i, name := range names {
			s.set(aliases[i], s.attribute(m, name))
		}
	})
}

func (p *parser) blockTag(pos diag.Pos) func(*scope) flow {
	p.declared["super"] = true
	name := p.name()
	loops := p.loops
	scoped := p.accept("scoped")
	p.loops = 0
	statements := p.block(pos, "endblock")
	p.loops = loops
	p.accept(name)
	if _, taken := p.template.blocks[name]; taken {
		panic(failAt(pos, "the block %q is defined twice", name))
	}
	if p.template.blocks == nil {
		p.template.blocks = map[string]body{}
	}
	p.template.blocks[name] = statements
	return simply(func(s *scope) {
		if s.page.parent != nil {
			return
		}
		if !scoped {
			s = s.page.top
		}
		s.block(s.page.blocks[name])
	})
}

func (s *scope) block(versions []body) {
	inner := s.child()
	if len(versions) > 1 {
		inner.set("super", &function{"super", func(*scope, arguments) value {
			return str(s.capture(func() { s.block(versions[1:]) }))
		}})
	}
	inner.exec(versions[0])
}

// forFile makes the top scope of an included or imported file. Salt shows its context to every file.
func (s *scope) forFile(shared bool) *scope {
	if shared {
		return s.child()
	}
	return &scope{run: s.run, parent: s.scopeOf(s.place), sealed: s.dialect == Ansible}
}

// noteFile sets the names by which Salt tells a file where it is. They stay so until it reads another.
func (r *run) noteFile(name string) {
	if r.dialect != Salt || strings.HasPrefix(name, ".") {
		return
	}
	folder := path.Dir(name)
	r.place = (&dict{}).set(str("tplfile"), str(name)).set(str("tpldir"), str(folder)).
		set(str("tpldot"), str(strings.Trim(strings.ReplaceAll(folder, "/", "."), ".")))
}

// load parses the named file, or the first of a list that exists.
func (s *scope) load(names value, optional bool) *Template {
	if s.ctx.Load == nil {
		panic(failf("no other file can be read here"))
	}
	choices := []value{names}
	if is[*list](names) {
		choices = iterate(names)
	}
	var err error
	for _, choice := range choices {
		key := [2]string{s.pos.File, string(as[str](choice))}
		if t := s.loaded[key]; t != nil {
			return t
		}
		var file, source string
		file, source, err = s.ctx.Load(key[0], key[1])
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		must(err)
		t, invalid := s.main.parseOther(file, source)
		must(invalid)
		if s.loaded == nil {
			s.loaded = map[[2]string]*Template{}
		}
		s.loaded[key] = t
		s.noteFile(key[1])
		return t
	}
	if !optional {
		must(err)
		panic(failf("the list of files is empty"))
	}
	return nil
}

// module is an imported template: the names that its top level sets.
type module struct {
	top  *scope
	text string
}

func (*module) typeName() string { return "an imported template" }

func (m *module) field(name string) value {
	if strings.HasPrefix(name, "_") {
		return nil
	}
	return m.top.vars.named(name)
}

func (s *scope) module(name value, shared bool) *module {
	t := s.load(name, false)
	m := &module{top: s.forFile(shared)}
	m.text = s.capture(func() { m.top.template(t) })
	return m
}
