package model

import (
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

type kind uint8

// The first four kinds are settled. The evaluator turns the others into one of those.
const (
	scalar kind = iota
	list
	dict
	gap // what could not be worked out

	expression // text with references, or a query
	stack      // the layers of one key, lowest first
	borrowed   // items[0], from a referenced map, where its prefixes have had their effect
)

// A value is part of a parameter tree. Once built it never changes.
type value struct {
	kind                kind
	overwrite, constant bool // written ~key, =key
	rawKeys             bool // of a dict: some key below still has a prefix, or is not text

	parent *value
	key    *pyyaml.Node // if parent is a dict
	source *pyyaml.Node

	items    []*value
	index    map[string]int32 // of a large dict's keys
	template *template

	result // if the value is the same for every node
}

// A result is a value in its final form.
type result struct {
	node   *pyyaml.Node
	size   int // roughly the bytes it takes to print
	height int32
	gaps   bool
}

const (
	valueSize    = 32 // counted for each value, besides its text
	indexedAbove = 16 // keys in a dict
)

var unknown = &value{kind: gap, result: result{node: &pyyaml.Node{}, gaps: true}}

func newScalar(n *pyyaml.Node) *value {
	return &value{source: n, result: result{node: n, size: valueSize + len(n.Text)}}
}

// isUnknown reports whether a rendered value depends on a service class that was left out.
func isUnknown(n *pyyaml.Node) bool { return n == unknown.node }

func (v *value) isNull() bool      { return v.kind == scalar && v.node.Kind == pyyaml.Null }
func (v *value) isContainer() bool { return v.kind == list || v.kind == dict }
func (v *value) prefixed() bool    { return v.overwrite || v.constant }

// find gives the place of key among a dict's items, or -1.
func (v *value) find(key string) int {
	if v.index != nil {
		if at, ok := v.index[key]; ok {
			return int(at)
		}
		return -1
	}
	for i, item := range v.items {
		if item.key.Text == key && item.key.Kind == pyyaml.String {
			return i
		}
	}
	return -1
}

// add appends an item to a dict under construction.
func (v *value) add(item *value, room *scratch) {
	v.items = append(v.items, item)
	first := len(v.items) - 1
	if v.index == nil && len(v.items) > indexedAbove {
		v.index = room.index(cap(v.items))
		first = 0
	}
	for at := first; v.index != nil && at < len(v.items); at++ {
		if key := v.items[at].key; key.Kind == pyyaml.String {
			v.index[key.Text] = int32(at)
		}
	}
}

// put lays an item over any that has its key in v, a dict under construction.
func (v *value) put(item *value, room *scratch) {
	at := v.find(item.key.Text)
	if at < 0 {
		v.add(item, room)
		return
	}
	below := v.items[at]
	if below.kind == scalar && item.kind == scalar && !below.prefixed() && !item.prefixed() {
		v.items[at] = item
		return
	}
	if below.kind != stack || below.parent != v {
		first := below
		below = room.container(stack, v, item.key, 4)
		below.items = appendLayers(below.items, first)
		v.items[at] = below
	}
	below.items = appendLayers(below.items, item)
}

func appendLayers(layers []*value, v *value) []*value {
	if v.kind == stack {
		return append(layers, v.items...)
	}
	return append(layers, v)
}

func (v *value) keys() []string {
	keys := make([]string, len(v.items))
	for i, item := range v.items {
		keys[i] = item.key.Text
	}
	return keys
}

// pos is where v was written.
func (v *value) pos() diag.Pos {
	switch {
	case v.key != nil && v.kind != expression:
		return v.key.Pos
	case v.source != nil:
		return v.source.Pos
	}
	return diag.Pos{}
}

// pathOf spells the keys that lead to v.
func (s *settings) pathOf(v *value) string { return strings.Join(s.keysOf(v), s.delimiter) }

func (s *settings) keysOf(v *value) (parts []string) {
	for ; v.parent != nil; v = v.parent {
		if v.key != nil {
			parts = append(parts, s.withoutPrefixes(v.key))
		} else {
			parts = append(parts, strconv.Itoa(slices.Index(v.parent.items, v)))
		}
	}
	slices.Reverse(parts)
	return parts
}

// include counts an item's result into its container's.
func (r *result) include(item result, key *pyyaml.Node) {
	r.size += item.size
	if key != nil {
		r.size += len(key.Text)
	}
	r.height = max(r.height, item.height+1)
	r.gaps = r.gaps || item.gaps
}

// place finds the item of v that a key of a path names, or gives -1.
func (v *value) place(key string, mayIndex bool) int {
	if v.kind == dict {
		return v.find(key)
	}
	i, err := strconv.Atoi(strings.TrimSpace(key))
	switch {
	case v.kind != list || !mayIndex || err != nil || i >= len(v.items):
		return -1
	case i < 0:
		return i + len(v.items)
	}
	return i
}
