package jinja

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
)

// lookupFunction is Ansible's lookup, or with alwaysList its query.
func lookupFunction(alwaysList bool) builtin {
	return builtin{"name * **", func(c *call) value {
		name := c.strArg(0)
		name = strings.TrimPrefix(strings.TrimPrefix(name, "ansible.builtin."), "community.general.")
		plugin, known := lookupPlugins()[name]
		if !known {
			panic(failf("the lookup %q is not supported", name).
				fix("pass its answer as a variable; a `run` step with `save` can get it"))
		}
		options := c.named.clone()
		wantsList := alwaysList || truth(orElse(options.named("wantlist"), none{}))
		options.remove(str("wantlist"))
		terms := newList(each(c.rest, defined))
		found := iterate(namedBuiltin{name, plugin}.apply(c.scope, terms, arguments{named: options}))
		switch {
		case wantsList || len(found) == 0:
			return newList(found)
		case len(keep(found, is[str])) == len(found):
			return str(join(found, ","))
		}
		return choose[value](len(found) == 1, found[0], newList(found))
	}}
}

// lookupPlugins are those that need no more than the variables and the template's files. The subject is the list of terms.
func lookupPlugins() table {
	forEach := func(params string, find func(*call, value) value) builtin {
		return builtin{params, func(c *call) value {
			return newList(each(c.items(), func(term value) value { return find(c, term) }))
		}}
	}
	return table{
		"list":      {"", func(c *call) value { return c.subject }},
		"items":     {"", func(c *call) value { return newList(flatten(c.items(), 1, false, walk{})) }},
		"flattened": {"", func(c *call) value { return newList(flattenTerms(c.items(), walk{})) }},
		"vars": forEach("default?", func(c *call, name value) value {
			return defined(orElse(c.global(text(name)), c.or(0, &undefined{key: name})))
		}),
		"env": forEach("default?", lookUpEnv),
		"file": forEach("", func(c *call, name value) value {
			_, content := c.readFor("files/", text(name))
			return str(strings.TrimRightFunc(content, isSpace))
		}),
		"template": forEach("template_vars? convert_data?", func(c *call, name value) value {
			file, content := c.readFor("templates/", text(name))
			t, err := Parse(diag.Pos{File: file}, content, Ansible)
			must(err)
			return c.renderVariable(t, as[*dict](c.or(0, &dict{})), c.flagOr(1, true))
		}),
	}
}

// lookUpEnv answers from the variable env, which a plan fills from the drive's env file, and never from a process.
func lookUpEnv(c *call, name value) value {
	if v := itemOf(orElse(c.global("env"), none{}), as[str](name)); v != nil {
		return str(text(v))
	}
	if slices.Contains([]string{"HOME", "USER", "LOGNAME", "PATH", "PWD", "SHELL", "LANG"}, text(name)) {
		panic(failf("%s is set wherever Ansible runs, and is not known here", name).fix("give it in `env`"))
	}
	return c.or(0, str(""))
}

// readFor reads a file for a lookup, which tries a role's folder first.
func (r *run) readFor(folder, name string) (file, content string) {
	if r.ctx.Load == nil {
		panic(failf("no other file can be read here"))
	}
	file, content, err := r.ctx.Load(r.main.pos.File, choose(strings.HasPrefix(name, "/"), name, folder+name))
	if errors.Is(err, fs.ErrNotExist) {
		file, content, err = r.ctx.Load(r.main.pos.File, name)
	}
	must(err)
	return file, content
}

// flattenTerms keeps nulls, but stops at the word for one.
func flattenTerms(terms []value, level walk) (flat []value) {
	for _, term := range terms {
		for inner := level; is[*list](term) && length(term) == 1; inner = inner.deeper() {
			term = iterate(term)[0]
		}
		switch l, isList := term.(*list); {
		case slices.Contains([]value{str("None"), str("null")}, term):
			return flat
		case isList:
			flat = append(flat, flattenTerms(l.items, level.deeper())...)
		default:
			flat = append(flat, term)
		}
		limitItems(len(flat))
	}
	return flat
}
