// Package pyyaml reads and writes YAML 1.1 as PyYAML does, since that is what
// cloud-init, reclass and Heat run on: `no` is false, `0644` is 420, `1:30` is
// 90, merge keys are expanded and the last of two equal keys wins.
//
// Parse gives a tree of Nodes that know their type and position. An alias is
// the same *Node as its anchor, so treat parsed trees as read-only. yaml.v3 is
// the parser (full.go); plain block YAML takes a shorter way (common.go).
package pyyaml

import (
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
)

// Kind is a value's Python type.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Bool
	Int
	Float
	String
	Timestamp
	Binary
	List
	Map
)

// String names the kind for use in a message.
func (k Kind) String() string {
	return [...]string{"null", "a boolean", "an integer", "a number", "text", "a date", "binary data", "a list", "a map"}[k]
}

// Node is one value.
type Node struct {
	Kind  Kind
	Plain bool // a scalar written without quotes, block style or tag
	Pos   diag.Pos
	Text  string // a scalar as written, less quoting: "0644", "yes"
	Items []*Node
	Pairs []Pair
}

// Pair is one entry of a map.
type Pair struct{ Key, Value *Node }

// Get follows keys down through maps. It returns nil if one is absent, and accepts a nil node.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if n == nil {
			break
		}
		pairs := n.Pairs
		n = nil
		for _, pair := range pairs {
			if pair.Key.Text == key {
				n = pair.Value
			}
		}
	}
	return n
}

// IsNull reports whether n is absent or null.
func (n *Node) IsNull() bool { return n == nil || n.Kind == Null }

// Is reports whether n is present and of that kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// OrNull gives n, or a null if n is absent.
func (n *Node) OrNull() *Node {
	if n == nil {
		return &Node{}
	}
	return n
}

// Elements gives the items of a list. Any other node has none, nor has an absent one.
func (n *Node) Elements() []*Node { return n.OrNull().Items }

// Entries gives the pairs of a map. Any other node has none, nor has an absent one.
func (n *Node) Entries() []Pair { return n.OrNull().Pairs }

// Keys gives the keys of Entries, as written.
func (n *Node) Keys() (keys []string) {
	for _, pair := range n.Entries() {
		keys = append(keys, pair.Key.Text)
	}
	return keys
}

// TextOrEmpty gives a scalar as written, or "" if n is absent or null.
func (n *Node) TextOrEmpty() string {
	if n.IsNull() {
		return ""
	}
	return n.Text
}

// StrOrEmpty is Str, or "" if n is absent or null.
func (n *Node) StrOrEmpty() string {
	if n.IsNull() {
		return ""
	}
	return n.Str()
}

// IsScalar reports whether n is neither a list nor a map.
func (n *Node) IsScalar() bool { return n.Kind < List }

// Set gives key a value in a map under construction, and returns the map.
func (n *Node) Set(key string, value *Node) *Node {
	for i, pair := range n.Pairs {
		if pair.Key.Text == key {
			n.Pairs[i].Value = value
			return n
		}
	}
	n.Pairs = append(n.Pairs, Pair{NewString(key), value})
	return n
}

// NewString makes a node that stays text whatever it looks like.
func NewString(s string) *Node { return &Node{Kind: String, Text: s} }

// NewBool makes a boolean.
func NewBool(b bool) *Node { return &Node{Kind: Bool, Text: strconv.FormatBool(b)} }

// NewInt makes an integer.
func NewInt(i int) *Node { return &Node{Kind: Int, Text: strconv.Itoa(i)} }

// NewFloat makes a number, spelt so that YAML 1.1 reads it as a float.
func NewFloat(f float64) *Node {
	text := FormatFloat(f)
	switch {
	case strings.Contains(text, "n"):
		text = strings.NewReplacer("inf", ".inf", "nan", ".nan").Replace(text)
	case !strings.Contains(text, "."):
		text = strings.Replace(text, "e", ".0e", 1)
	}
	return &Node{Kind: Float, Text: text}
}

// NewList makes a list.
func NewList(items ...*Node) *Node { return &Node{Kind: List, Items: items} }

// NewStrings makes a list of texts.
func NewStrings(texts ...string) *Node {
	list := NewList()
	for _, s := range texts {
		list.Items = append(list.Items, NewString(s))
	}
	return list
}

// NewMap makes an empty map, to be filled with Set.
func NewMap() *Node { return &Node{Kind: Map} }
