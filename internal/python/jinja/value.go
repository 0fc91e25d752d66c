package jinja

import (
	"cmp"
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
	// binaryText is Python's bytes, which encode() gives.
	binaryText string
	// nothing is what `a if b` gives when b is false: undefined, yet printed as empty text.
	nothing struct{}
)

func (none) typeName() string       { return "null" }
func (boolean) typeName() string    { return "a boolean" }
func (integer) typeName() string    { return "an integer" }
func (float) typeName() string      { return "a number" }
func (str) typeName() string        { return "text" }
func (huge) typeName() string       { return "an integer past 64 bits" }
func (binaryText) typeName() string { return "bytes" }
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
	reason   *failure // for a variable whose own template uses an undefined value
}

func (u *undefined) failure() failure {
	if u.reason != nil {
		return *u.reason
	}
	f := failf("%s is undefined", repr(u.key))
	if u.owner != nil {
		f = failf("%s is undefined: it is looked up in %s that does not have it", repr(u.key), u.owner.typeName())
	}
	f.undefined = true
	f = f.fix("%s", cmp.Or(u.hint, "set it, or give a fallback with `| default(...)`"))
	if u.siblings != nil {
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
	case binaryText:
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
