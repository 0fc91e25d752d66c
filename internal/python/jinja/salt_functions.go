package jinja

import (
	"maps"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
)

// saltModules is the variable salt, or with a name and a dot one of its modules, as in salt.pillar.get.
type saltModules string

func (saltModules) typeName() string { return "Salt's functions" }

func (m saltModules) field(name string) value {
	name = string(m) + name
	if !strings.Contains(name, ".") {
		return saltModules(name + ".")
	}
	return findSaltFunction(diag.Pos{}, name).bound(name, none{})
}

func findSaltFunction(pos diag.Pos, name string) namedBuiltin {
	found, known := saltFunctions()[name]
	if !known && strings.Contains(name, ".") {
		panic(failAt(pos, "the Salt function %s is not supported", name).
			fix("there are %s", strings.Join(slices.Sorted(maps.Keys(saltFunctions())), ", ")))
	}
	return namedBuiltin{name, found}
}

var saltFunctionTable lateTable

func saltFunctions() table { return saltFunctionTable.get(makeSaltFunctions) }

func makeSaltFunctions() table {
	get := func(c *call, delimiter int, sources ...string) value {
		for _, source := range sources {
			if v := traverse(c.saltData(source), c.args[0], c.strOr(delimiter, ":")); v != nil {
				return v
			}
		}
		return c.or(1, str(""))
	}
	item := func(source string) builtin {
		return builtin{"*", func(c *call) value {
			found := &dict{}
			for _, key := range c.rest {
				found.set(key, orElse(traverse(c.saltData(source), key, ":"), str("")))
			}
			return found
		}}
	}
	return merged(saltHelpers(), table{
		"grains.item": item("grains"),
		"pillar.item": item("pillar"),
		"grains.get":  {"key default? delimiter?", func(c *call) value { return get(c, 2, "grains") }},
		"config.get": {"key default? delimiter? merge?", func(c *call) value {
			if !c.given(3) {
				return get(c, 2, "opts", "grains", "pillar")
			}
			if c.strArg(3) == "overwrite" {
				panic(failf("config.get cannot merge by overwrite here"))
			}
			all := &dict{}
			for _, source := range []string{"pillar", "grains", "opts"} {
				all = merge(all, c.saltData(source), true, replaceList, walk{})
			}
			return orElse(traverse(all, c.args[0], c.strOr(2, ":")), c.or(1, str("")))
		}},
		"pillar.get": {"key default? merge? merge_nested_lists? delimiter?", func(c *call) value {
			return mergeDefault(c, get(c, 4, "pillar"))
		}},
		"grains.items":     {"", func(c *call) value { return c.saltData("grains") }},
		"pillar.items":     {"", func(c *call) value { return c.saltData("pillar") }},
		"grains.filter_by": {"lookup_dict grain? merge? default? base?", func(c *call) value { return filterBy(c, "grains") }},
		"pillar.filter_by": {"lookup_dict pillar merge? default? base?", func(c *call) value { return filterBy(c, "pillar") }},
		"mine.get":         {"tgt fun tgt_type? expr_form?", mineGet},
	})
}

func (r *run) saltData(name string) *dict { return as[*dict](orElse(r.global(name), &dict{})) }

// traverse follows a path such as "disks:0:name". It gives nil if that leads nowhere.
func traverse(v, path value, delimiter string) value {
	for _, part := range split(text(path), str(delimiter), -1) {
		key := value(str(part))
		if number, numeric := parseInt(part, 10); numeric && (!is[*dict](v) || itemOf(v, key) == nil) {
			key = number
		}
		if l, ok := v.(*list); ok {
			i := slices.IndexFunc(l.items, func(item value) bool { return is[*dict](item) && itemOf(item, key) != nil })
			if i >= 0 {
				v = l.items[i]
			}
		}
		v = choose(is[str](v), nil, itemOf(v, key))
		if v == nil {
			return nil
		}
	}
	return v
}

func extendList(base, over []value) []value { return slices.Concat(base, without(over, base)) }

func mergeDefault(c *call, found value) value {
	switch fallback := c.args[1]; {
	case c.flag(2) && is[*dict](fallback) && is[*dict](found):
		return merge(as[*dict](fallback), as[*dict](found), true, choose(c.flag(3), extendList, replaceList), walk{})
	case c.flag(2) && is[*list](fallback) && is[*list](found):
		return newList(extendList(iterate(fallback), iterate(found)))
	}
	return found
}

func matchesGlob(pattern, name string) bool {
	// Unlike a shell's, Salt's * matches a slash, and [! negates.
	plain := strings.NewReplacer("/", "\x00", "[!", "[^", `\`, `\\`)
	matched, _ := path.Match(plain.Replace(pattern), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

func filterBy(c *call, source string) value {
	choices := as[*dict](c.args[0])
	result := value(none{})
	for _, actual := range flatten([]value{orElse(traverse(c.saltData(source), c.or(1, str("os_family")), ":"), &list{})},
		1, false, walk{}) {
		i := slices.IndexFunc(choices.keys, func(key value) bool { return matchesGlob(text(key), text(actual)) })
		if i >= 0 && is[none](result) {
			result = choices.values[i]
		}
	}
	if is[none](result) {
		result = orElse(choices.get(c.or(3, str("default"))), result)
	}
	overlay := func(base, over value) value {
		if is[none](base) || is[none](over) {
			return choose(is[none](base), over, base)
		}
		return updateDeeply(as[*dict](base), as[*dict](over), false, walk{})
	}
	if base := choices.get(c.or(4, none{})); c.given(4) && base != nil {
		result = overlay(choose(is[none](result), base, deepCopy(base, walk{})), result)
	}
	if c.flag(2) {
		// This changes the chosen entry itself, and formulas count on that.
		result = overlay(result, deepCopy(as[*dict](c.args[2]), walk{}))
	}
	return result
}

// mineGet gives the context's mine. Without one it answers from the inventory, whose groups are the roles.
func mineGet(c *call) value {
	if mine := c.global("mine"); mine != nil {
		return mine
	}
	target := c.strArg(0)
	kind := c.strOr(2, c.strOr(3, "glob"))
	if kind == "compound" && !strings.Contains(target, " ") {
		kind = choose(strings.HasPrefix(target, "G@"), "grain", "glob")
		target = strings.TrimPrefix(target, "G@")
	}
	role, byRole := strings.CutPrefix(target, "roles:")
	answerable := kind == "grain" && byRole || kind == "glob" && !strings.Contains(target, "@")
	if c.global("hostvars") == nil || c.strArg(1) != "network.ip_addrs" || !answerable {
		panic(failf("mine.get has no answer for %s of %q", c.strArg(1), c.strArg(0)).
			fix("give its answer as `mine`; the spec's drives answer only network.ip_addrs, by hostname or by roles:GROUP"))
	}
	found := &dict{}
	for name, host := range c.saltData("hostvars").all() {
		names := choose[value](byRole, c.item(host, str("group_names")), tuple(name))
		if slices.ContainsFunc(iterate(names), func(v value) bool { return matchesGlob(role, text(v)) }) {
			address := itemOf(host, str("ansible_host"))
			if address == nil {
				panic(failf("mine.get cannot tell the address of %s", name).fix("give that drive an `ip` in the spec"))
			}
			found.set(name, newList([]value{address}))
		}
	}
	return found
}
