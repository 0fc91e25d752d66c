package jinja

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
)

func listFilters() table {
	return table{
		"length":     {"", func(c *call) value { return integer(length(c.subject)) }},
		"list":       {"", func(c *call) value { return newList(slices.Clone(c.items())) }},
		"first":      endItem(0),
		"last":       endItem(-1),
		"min":        extreme(slices.MinFunc[[]value]),
		"max":        extreme(slices.MaxFunc[[]value]),
		"select":     selector(true, false),
		"reject":     selector(false, false),
		"selectattr": selector(true, true),
		"rejectattr": selector(false, true),
		"map":        {"* **", mapFilter},
		"batch":      {"linecount fill_with?", batch},
		"slice":      {"slices fill_with?", columns},
		"groupby":    {"attribute default? case_sensitive?", groupBy},
		"dictsort":   {"case_sensitive? by? reverse?", dictSort},
		"items":      {"", func(c *call) value { return c.lazy(as[*dict](c.subject).pairs()) }},
		"join": {"d? attribute?", func(c *call) value {
			return str(join(each(c.items(), c.getter(1)), text(c.or(0, str("")))))
		}},
		"sort":   {"reverse? case_sensitive? attribute?", sortFilter},
		"unique": {"case_sensitive? attribute?", func(c *call) value { return newList(unique(c.items(), c.pickKey())) }},
		"reverse": {"", func(c *call) value {
			if is[str](c.subject) {
				return str(reverseText(c.text()))
			}
			return c.lazy(reversed(c.items()))
		}},
		"sum": {"attribute? start?", func(c *call) value {
			total := c.or(1, integer(0))
			for _, item := range each(c.items(), c.getter(0)) {
				total = c.weigh(binary("+", total, item))
			}
			return total
		}},
	}.withAliases("count", "length")
}

func each(items []value, convert func(value) value) []value {
	result := make([]value, len(items))
	for i, item := range items {
		result[i] = convert(item)
	}
	return result
}

func keep(items []value, wanted func(value) bool) []value {
	return slices.DeleteFunc(slices.Clone(items), func(v value) bool { return !wanted(v) })
}

func reversed(items []value) []value {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

func sorted(items []value, key func(value) value, descending bool) []value {
	keys := each(items, key)
	places := make([]int, len(items))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int {
		if equal(keys[a], keys[b], walk{}) { // Equal keys are not compared: two nulls are equal, but cannot be put in order.
			return a - b
		}
		return order(keys[a], keys[b]) * choose(descending, -1, 1)
	})
	result := make([]value, len(items))
	for i, place := range places {
		result[i] = items[place]
	}
	return result
}

// getter follows the attribute that argument i names, if it is given.
func (c *call) getter(i int) func(value) value {
	return func(v value) value {
		if c.given(i) {
			v = c.follow(v, c.args[i])
		}
		return c.weigh(v)
	}
}

func foldCase(v value, sensitive bool) value {
	if s, ok := v.(str); ok && !sensitive {
		if folded := str(lower(string(s))); folded != s {
			return folded
		}
	}
	return v
}

// pickKey serves unique, min and max, which in Salt mind letter case.
func (c *call) pickKey() func(value) value {
	return func(v value) value { return foldCase(c.getter(1)(v), c.flagOr(0, c.dialect == Salt)) }
}

func sortFilter(c *call) value {
	keys := func(v value) value { return foldCase(defined(c.getter(2)(v)), c.flag(1)) }
	if paths, ok := c.args[2].(str); ok && strings.Contains(string(paths), ",") {
		keys = func(v value) value {
			return tuple(each(strList(strings.Split(string(paths), ",")).items, func(path value) value {
				return foldCase(defined(c.weigh(c.follow(v, path))), c.flag(1))
			})...)
		}
	}
	return newList(sorted(c.items(), keys, c.flag(0)))
}

func dictSort(c *call) value {
	by := slices.Index([]string{"key", "value"}, c.strOr(1, "key"))
	if by < 0 {
		panic(failf("dictsort sorts by key or by value"))
	}
	key := func(pair value) value { return foldCase(iterate(pair)[by], c.flag(0)) }
	return newList(sorted(as[*dict](c.subject).pairs(), key, c.flag(2)))
}

func noItem(c *call) value {
	return &undefined{owner: c.subject, key: integer(0), hint: "the list is empty; give a fallback with `| default(...)`"}
}

func endItem(index integer) builtin {
	return builtin{"", func(c *call) value { return orElse(itemOf(newList(iterate(c.subject)), index), noItem(c)) }}
}

func extreme(pick func([]value, func(a, b value) int) value) builtin {
	return builtin{"case_sensitive? attribute?", func(c *call) value {
		items := c.items()
		key := c.pickKey()
		if len(items) == 0 {
			return noItem(c)
		}
		return pick(items, func(a, b value) int { return order(key(a), key(b)) })
	}}
}

// itemsOrNone is items for the filters that take any false value as an empty list.
func (c *call) itemsOrNone() []value {
	if !truth(c.subject) {
		return nil
	}
	return c.items()
}

func selector(wanted, byAttribute bool) builtin {
	return builtin{choose(byAttribute, "attribute * **", "* **"), func(c *call) value {
		passes := c.truth
		if len(c.rest) > 0 {
			test := findTest(diag.Pos{}, c.dialect, string(as[str](c.rest[0])))
			passes = func(v value) bool { return truth(test.apply(c.scope, v, arguments{c.rest[1:], c.named})) }
		}
		return c.lazy(keep(c.itemsOrNone(), func(v value) bool {
			if byAttribute {
				v = c.follow(v, c.args[0])
			}
			return passes(v) == wanted
		}))
	}}
}

func mapFilter(c *call) value {
	if len(c.rest) > 0 {
		filter := findFilter(diag.Pos{}, c.dialect, string(as[str](c.rest[0])))
		return c.lazy(each(c.itemsOrNone(), func(v value) value {
			return filter.apply(c.scope, v, arguments{c.rest[1:], c.named})
		}))
	}
	c.bind("map", "attribute default?", arguments{named: c.named})
	return c.lazy(each(c.itemsOrNone(), c.attributeOrDefault))
}

// attributeOrDefault serves the filters whose first two parameters are attribute and default.
func (c *call) attributeOrDefault(v value) value {
	v = c.weigh(c.follow(v, c.args[0]))
	if isUndefined(v) && c.given(1) {
		return c.args[1]
	}
	return v
}

func groupBy(c *call) value {
	key := func(v value) value { return foldCase(c.attributeOrDefault(v), c.flag(2)) }
	var groups []value
	var members *list
	var current value
	for _, item := range sorted(c.items(), key, false) {
		if next := key(item); members == nil || !equal(current, next, walk{}) {
			members = &list{}
			current = next
			groups = append(groups, &list{tupleKind, []value{c.attributeOrDefault(item), members}, []string{"grouper", "list"}})
		}
		members.items = append(members.items, item)
	}
	return newList(groups)
}

func (c *call) count(i int) int {
	n := toInt(c.args[i])
	if n < 1 || n > maxItems {
		panic(failf("expected a count from 1 to %d, found %d", maxItems, n))
	}
	return n
}

func batch(c *call) value {
	var rows []value
	size := c.count(0)
	for row := range slices.Chunk(slices.Clone(c.items()), size) {
		for c.given(1) && len(row) < size {
			row = append(row, c.args[1])
		}
		rows = append(rows, newList(row))
	}
	return c.lazy(rows)
}

func columns(c *call) value {
	items := c.items()
	result := make([]value, c.count(0))
	size, longer := len(items)/len(result), len(items)%len(result)
	for i := range result {
		taken := size + choose(i < longer, 1, 0)
		column := slices.Clone(items[:taken])
		if c.given(1) && i >= longer {
			column = append(column, c.args[1])
		}
		result[i] = newList(column)
		items = items[taken:]
	}
	return c.lazy(result)
}
