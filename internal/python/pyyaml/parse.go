package pyyaml

import (
	"cfgdrive/internal/diag"
)

// Limits on one document. Values are counted with aliases expanded, so a tree
// that Parse returns is safe to walk.
const (
	MaxValues = 2_000_000
	MaxDepth  = 200

	MaxAliasedText = 64 << 20 // bytes that aliases may repeat
)

// Document is a parsed file.
type Document struct {
	Root    *Node // Null for an empty file
	Repeats []Repeat

	lax      func() diag.List
	pureOnly *diag.Problem
}

// Repeat is a key written twice in one map.
type Repeat struct{ First, Again *Node }

// RefuseRepeats reports each repeated key as an error.
func (d *Document) RefuseRepeats(problems *diag.List) {
	for _, r := range d.Repeats {
		problems.Errorf(r.Again.Pos, "key %q is already set on line %d, and only the last would count",
			r.Again.Text, r.First.Pos.Line).
			Fix("join the two, or remove one")
	}
}

// RefuseLaxSyntax reports what only PyYAML's C parser accepts, such as a tab
// after a value. reclass and Heat use that parser; cloud-init uses the one in Python.
func (d *Document) RefuseLaxSyntax(problems *diag.List) {
	if d.lax != nil {
		*problems = append(*problems, d.lax()...)
	}
}

// ForLibyaml gives an error for what only the parser in Python accepts: block text that starts with a tab.
func (d *Document) ForLibyaml() error {
	if d.pureOnly != nil {
		return d.pureOnly
	}
	return nil
}

// Parse reads the one document in data, which must be UTF-8. An error is a
// *diag.Problem in file, and quotes no value, since values may be secrets.
func Parse(file string, data []byte) (*Document, error) {
	text := string(data)
	simple, err := checkCharacters(file, text)
	if err != nil {
		return nil, err
	}
	if simple {
		if doc, err := parseCommon(file, text); doc != nil || err != nil {
			return doc, err
		}
	}
	return parseFull(file, text)
}

// setPairs fills a map as Python fills a dict: a later pair gives its value to
// an earlier one with an equal key. The first `merged` pairs came from merge keys.
func (d *Document) setPairs(node *Node, pairs []Pair, merged int) {
	node.Kind = Map
	index := make(map[Identity]int, len(pairs))
	own := make([]bool, len(pairs))
	node.Pairs = pairs[:0]
	for i, pair := range pairs {
		id := pair.Key.Identity()
		at, seen := index[id]
		if !seen {
			index[id] = len(node.Pairs)
			own[len(node.Pairs)] = i >= merged
			node.Pairs = append(node.Pairs, pair)
			continue
		}
		first := node.Pairs[at].Key
		if own[at] {
			d.Repeats = append(d.Repeats, Repeat{first, pair.Key})
		}
		if first.Kind != pair.Key.Kind {
			pair.Key = first
		}
		node.Pairs[at] = pair
		own[at] = i >= merged
	}
}

// checkScalar refuses what PyYAML parses but cannot build.
func checkScalar(n *Node) *diag.Problem {
	valid := true
	switch n.Kind {
	case Timestamp:
		_, valid = parseTimestamp(n.Text)
	case Binary:
		_, err := n.decodeBinary()
		valid = err == nil
	case Int:
		digits, _ := unsigned(n.Text)
		valid = digits != "0x" && digits != "0b" && len(digits) <= maxDigits
	default:
	}
	if !valid {
		return diag.Errorf(n.Pos, "this is read as %s, and is not a valid one", n.Kind).Fix("quote it if it is text")
	}
	return nil
}

// maxDigits is Python's limit on an integer.
const maxDigits = 4300
