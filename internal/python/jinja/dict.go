package jinja

import (
	"iter"
)

// dict keeps its keys in the order they were set. A nil one is empty.
type dict struct {
	keys, values []value
	index        map[value]int // nil while the keys are few and all text
}

// fewKeys are searched one by one. That is quicker than making an index for each small map.
const fewKeys = 8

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

// find gives the place of a key, or -1.
func (d *dict) find(key value) int {
	if name, ok := key.(str); ok && d.index == nil {
		return d.findNamed(name)
	}
	if i, ok := d.index[hashKey(key)]; ok {
		return i
	}
	return -1
}

// named is get for a key that is text.
func (d *dict) named(name string) value {
	if d != nil {
		if i := d.findNamed(str(name)); i >= 0 {
			return d.values[i]
		}
	}
	return nil
}

func (d *dict) findNamed(name str) int {
	if d.index == nil {
		for i, key := range d.keys {
			if key, _ := key.(str); key == name {
				return i
			}
		}
		return -1
	}
	if i, ok := d.index[name]; ok {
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
	if d.index == nil && (len(d.keys) == fewKeys || !is[str](key)) {
		d.index = make(map[value]int, cap(d.keys))
		for i, earlier := range d.keys {
			d.index[earlier] = i
		}
	}
	if d.index != nil {
		d.index[hashKey(key)] = len(d.keys)
	}
	d.keys = append(d.keys, key)
	d.values = append(d.values, v)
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

func (d *dict) size() int {
	if d == nil {
		return 0
	}
	return len(d.keys)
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
