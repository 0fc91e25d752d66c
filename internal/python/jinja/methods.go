package jinja

import (
	"slices"
	"sync"
)

var dictMethods = sync.OnceValue(func() table {
	method := func(params string, run func(*call, *dict) value) builtin {
		return builtin{params, func(c *call) value { return run(c, as[*dict](c.subject)) }}
	}
	// The views are lists, as in the Python 2 that many templates were written for.
	return table{
		"keys":   method("", func(_ *call, d *dict) value { return newList(slices.Clone(d.keys)) }),
		"values": method("", func(_ *call, d *dict) value { return newList(slices.Clone(d.values)) }),
		"items":  method("", func(_ *call, d *dict) value { return newList(d.pairs()) }),
		"copy":   method("", func(_ *call, d *dict) value { return d.clone() }),
		"get": method("key default?", func(c *call, d *dict) value {
			return orElse(d.get(c.tolerate(c.args[0])), c.or(1, none{}))
		}),
		"has_key": method("key", func(c *call, d *dict) value { return boolean(d.get(c.args[0]) != nil) }),
		"update": method("map? **", func(c *call, d *dict) value {
			d.update(c.dictOfArguments())
			return none{}
		}),
		"setdefault": method("key default?", func(c *call, d *dict) value {
			return d.set(c.args[0], orElse(d.get(c.args[0]), c.or(1, none{}))).get(c.args[0])
		}),
		"pop": method("key default?", func(c *call, d *dict) value {
			v := orElse(d.get(c.args[0]), c.args[1])
			if v == nil {
				panic(failf("the map has no key %s", repr(c.args[0])))
			}
			c.spend(len(d.keys))
			d.remove(c.args[0])
			return v
		}),
		"clear": method("", func(_ *call, d *dict) value {
			*d = dict{}
			return none{}
		}),
	}.withAliases("iterkeys", "keys", "itervalues", "values", "iteritems", "items")
})

func orElse(v, fallback value) value {
	if v == nil {
		return fallback
	}
	return v
}

var listMethods = sync.OnceValue(func() table {
	// A change makes a new slice, unless it only appends, so that a loop in progress keeps its items.
	change := func(params string, run func(c *call, items []value) []value) builtin {
		return builtin{params, func(c *call) value {
			l := as[*list](c.subject)
			l.items = run(c, l.items)
			limitItems(len(l.items))
			return none{}
		}}
	}
	return table{
		"append": change("item", func(c *call, items []value) []value { return append(items, c.args[0]) }),
		"extend": change("items", func(c *call, items []value) []value { return append(items, iterate(c.args[0])...) }),
		"clear":  change("", func(*call, []value) []value { return nil }),
		"insert": change("index item", func(c *call, _ []value) []value {
			items := c.items()
			i := toInt(c.args[0])
			return slices.Insert(items, max(0, min(len(items), choose(i < 0, i+len(items), i))), c.args[1])
		}),
		"remove": change("item", func(c *call, items []value) []value {
			i := mustIndex(c)
			return slices.Concat(items[:i], items[i+1:])
		}),
		"reverse": change("", func(c *call, _ []value) []value { return reversed(c.items()) }),
		"sort": change("reverse?", func(c *call, _ []value) []value {
			return sorted(c.items(), func(v value) value { return v }, c.flag(0))
		}),
		"copy":  {"", func(c *call) value { return newList(slices.Clone(c.items())) }},
		"index": {"item", func(c *call) value { return integer(mustIndex(c)) }},
		"count": {"item", func(c *call) value {
			return integer(len(keep(c.items(), func(v value) bool { return equal(v, c.args[0], walk{}) })))
		}},
		"pop": {"index?", func(c *call) value {
			l := as[*list](c.subject)
			i := c.intOr(0, -1)
			v := itemOf(l, integer(i))
			if v == nil {
				panic(failf("the list has no item %d", i))
			}
			i = (i + len(l.items)) % len(l.items)
			l.items = slices.Concat(l.items[:i], l.items[i+1:])
			return v
		}},
	}
})

func mustIndex(c *call) int {
	i := indexOf(iterate(c.weigh(c.subject)), c.args[0])
	if i < 0 {
		panic(failf("%s is not in the list", repr(c.args[0])))
	}
	return i
}
