package jinja

import (
	"slices"
	"strings"
)

// valueSet holds values of any type, in buckets by their fingerprint.
type valueSet map[value][]value

// fingerprint is the same for equal values, and mostly differs for others. It looks one level into a list or map.
func fingerprint(v value) value {
	var parts []string
	switch v := defined(v).(type) {
	case *list:
		parts = scalarTexts(v.items)
	case *dict:
		parts = scalarTexts(v.values)
	default:
		return hashKey(v)
	}
	slices.Sort(parts)
	return tupleKey(strings.Join(parts, ","))
}

func scalarTexts(items []value) (texts []string) {
	for _, item := range items {
		if is[str](item) || isNumber(item) {
			texts = append(texts, text(hashKey(item)))
		}
	}
	return texts
}

func (s valueSet) has(v value) bool { return indexOf(s[fingerprint(v)], v) >= 0 }

// add reports whether v is new.
func (s valueSet) add(v value) bool {
	key := fingerprint(v)
	isNew := indexOf(s[key], v) < 0
	if isNew {
		s[key] = append(s[key], v)
	}
	return isNew
}

func unique(items []value, key func(value) value) []value {
	seen := valueSet{}
	return keep(items, func(v value) bool { return seen.add(key(v)) })
}

func setOf(items []value) valueSet {
	set := valueSet{}
	for _, item := range items {
		set.add(item)
	}
	return set
}

// setFilter keeps the order of first appearance.
func setFilter(wanted func(inA, inB bool) bool) builtin {
	return builtin{"other", func(c *call) value {
		a := c.items()
		b := iterate(c.args[0])
		inA := setOf(a)
		inB := setOf(b)
		seen := setOf(nil)
		return newList(keep(slices.Concat(a, b), func(v value) bool { return wanted(inA.has(v), inB.has(v)) && seen.add(v) }))
	}}
}

func without(items, unwanted []value) []value {
	set := setOf(unwanted)
	return keep(items, func(v value) bool { return !set.has(v) })
}
