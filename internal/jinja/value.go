package jinja

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// value is a Python value.
type value interface {
	typeName() string
}

type (
	none    struct{}
	boolean bool
	integer int64
	float   float64
	str     string
	// huge is an integer from the context that does not fit 64 bits. It can be printed, not computed with.
	huge string
	// nothing is what `a if b` gives when b is false: undefined, yet printed as empty text.
	nothing struct{}
)

func (none) typeName() string       { return "null" }
func (boolean) typeName() string    { return "a boolean" }
func (integer) typeName() string    { return "an integer" }
func (float) typeName() string      { return "a number" }
func (str) typeName() string        { return "text" }
func (huge) typeName() string       { return "an integer past 64 bits" }
func (nothing) typeName() string    { return "an `if` without `else`" }
func (*undefined) typeName() string { return "an undefined value" }
func (*list) typeName() string      { return "a list" }
func (*dict) typeName() string      { return "a map" }

// undefined stands for a missing name, key or item, until something needs its value.
type undefined struct {
	owner    value // nil for a name
	key      value
	siblings func() []string
	hint     string
}

func (u *undefined) failure() failure {
	f := failf("%s is undefined", repr(u.key))
	if u.owner != nil {
		f = failf("%s is undefined: it is looked up in %s that does not have it", repr(u.key), u.owner.typeName())
	}
	if f = f.fix("%s", cmp.Or(u.hint, "set it, or give a fallback with `| default(...)`")); u.siblings != nil {
		return f.suggest(text(u.key), u.siblings())
	}
	return f
}

// defined fails if v is undefined.
func defined(v value) value {
	if u, ok := v.(*undefined); ok {
		panic(u.failure())
	}
	return v
}

func isUndefined(v value) bool { return is[*undefined](v) || is[nothing](v) }

func is[T value](v value) bool {
	_, ok := v.(T)
	return ok
}

// as fails unless v is a T.
func as[T value](v value) T {
	t, ok := defined(v).(T)
	if !ok {
		panic(failf("expected %s, found %s", t.typeName(), v.typeName()))
	}
	return t
}

type listKind uint8

const (
	plainKind listKind = iota
	tupleKind
	lazyKind  // Python's generator: always true, and not for printing
	rangeKind // not for printing either
)

type list struct {
	kind   listKind
	items  []value
	fields []string // names of a tuple's items
}

func newList(items []value) *list { return &list{items: items} }
func tuple(items ...value) *list  { return &list{kind: tupleKind, items: items} }

func strList(texts []string) *list {
	l := &list{items: make([]value, len(texts))}
	for i, s := range texts {
		l.items[i] = str(s)
	}
	return l
}

// lazy is the result of a filter such as map. Ansible and plans turn it into a list.
func (r *run) lazy(items []value) *list {
	if r.dialect == Salt {
		return &list{kind: lazyKind, items: items}
	}
	return newList(items)
}

// dict keeps its keys in the order they were set. A nil one is empty.
type dict struct {
	keys, values []value
	index        map[value]int
}

// tupleKey is a tuple in a form that Go can hash.
type tupleKey string

func (tupleKey) typeName() string { return "a tuple" }

// hashKey gives the same value for keys that Python holds equal.
func hashKey(key value) value {
	switch key := key.(type) {
	case boolean:
		return integer(toInt(key))
	case float:
		if key == float(integer(key)) {
			return integer(key)
		}
	case *list:
		if key.kind == tupleKind {
			return tupleKey(repr(key))
		}
		panic(failf("a list cannot be a key"))
	case *dict:
		panic(failf("a map cannot be a key"))
	}
	return key
}

// smallDict is the most keys that are searched for, not indexed. Most maps of a context are that small.
const smallDict = 8

func (d *dict) find(key value) int {
	if name, ok := key.(str); ok && d.index == nil {
		return slices.IndexFunc(d.keys, func(k value) bool { text, ok := k.(str); return ok && text == name })
	}
	hashed := hashKey(key)
	if d.index == nil {
		return slices.IndexFunc(d.keys, func(k value) bool { return hashKey(k) == hashed })
	}
	if i, ok := d.index[hashed]; ok {
		return i
	}
	return -1
}

// get gives nil for a missing key.
func (d *dict) get(key value) value {
	if d != nil {
		if i := d.find(key); i >= 0 {
			return d.values[i]
		}
	}
	return nil
}

func (d *dict) set(key, v value) *dict {
	if i := d.find(defined(key)); i >= 0 {
		d.values[i] = v
		return d
	}
	d.keys, d.values = append(d.keys, key), append(d.values, v)
	if len(d.keys) > smallDict {
		if d.index == nil {
			d.index = map[value]int{}
		}
		for i := len(d.index); i < len(d.keys); i++ {
			d.index[hashKey(d.keys[i])] = i
		}
	}
	return d
}

func (d *dict) remove(key value) {
	old := *d
	*d = dict{}
	for k, v := range old.all() {
		if hashKey(k) != hashKey(key) {
			d.set(k, v)
		}
	}
}

func (d *dict) all() iter.Seq2[value, value] {
	return func(yield func(value, value) bool) {
		for i := 0; d != nil && i < len(d.keys) && yield(d.keys[i], d.values[i]); {
			i++
		}
	}
}

func (d *dict) update(from *dict) *dict {
	for key, v := range from.all() {
		d.set(key, v)
	}
	return d
}

func (d *dict) clone() *dict { return (&dict{}).update(d) }

func (d *dict) pairs() (items []value) {
	for key, v := range d.all() {
		items = append(items, tuple(key, v))
	}
	return items
}

func (d *dict) names() (names []string) {
	for key := range d.all() {
		names = append(names, text(key))
	}
	return names
}

// toDict reads a map, or a list of pairs, as Python's dict() does.
func toDict(v value) *dict {
	if d, ok := v.(*dict); ok {
		return d
	}
	d := &dict{}
	for _, item := range iterate(v) {
		pair := iterate(item)
		if len(pair) != 2 {
			panic(failf("expected a map, or a list of pairs"))
		}
		d.set(pair[0], pair[1])
	}
	return d
}

func truth(v value) bool {
	switch v := v.(type) {
	case none, nothing, *undefined:
		return false
	case boolean:
		return bool(v)
	case integer:
		return v != 0
	case float:
		return v != 0
	case str:
		return v != ""
	case *list:
		return len(v.items) > 0 || v.kind == lazyKind
	case *dict:
		return len(v.keys) > 0
	}
	return true
}

func isIterable(v value) bool { return is[str](v) || is[*list](v) || is[*dict](v) }

// iterate gives what a loop over v visits. The caller must not change the slice.
func iterate(v value) []value {
	switch v := defined(v).(type) {
	case *list:
		return slices.Clip(v.items)
	case *dict:
		return slices.Clip(v.keys)
	case str:
		limitItems(len(v))
		return strList(strings.Split(string(v), "")).items
	case nothing:
		return nil
	}
	panic(failf("cannot loop over %s", v.typeName()))
}

func length(v value) int {
	if s, ok := v.(str); ok {
		return utf8.RuneCountInString(string(s))
	}
	if !isIterable(defined(v)) && !is[nothing](v) {
		panic(failf("%s has no length", v.typeName()))
	}
	return len(iterate(v))
}
