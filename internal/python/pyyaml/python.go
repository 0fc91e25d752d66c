package pyyaml

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Str is what Python's str() gives: "True", "None", "420", "1e+16", "[1, 'a']".
func (n *Node) Str() string {
	switch n.Kind {
	case String:
		return n.Text
	case Null:
		return "None"
	case Bool:
		if n.Bool() {
			return "True"
		}
		return "False"
	case Int:
		if isDecimal(n.Text) {
			return n.Text
		}
		return n.Int().String()
	case Float:
		return FormatFloat(n.Float())
	case Timestamp:
		moment, _ := parseTimestamp(n.Text)
		return moment.str()
	default:
		return n.Repr()
	}
}

// Repr is what Python's repr() gives.
func (n *Node) Repr() string { return string(n.appendRepr(nil)) }

func (n *Node) appendRepr(out []byte) []byte {
	switch n.Kind {
	case String:
		return appendQuoted(out, []rune(n.Text), unicode.IsPrint)
	case Binary:
		data, _ := n.decodeBinary()
		runes := make([]rune, len(data))
		for i, b := range data {
			runes[i] = rune(b)
		}
		return appendQuoted(append(out, 'b'), runes, func(r rune) bool { return r >= ' ' && r <= '~' })
	case Timestamp:
		moment, _ := parseTimestamp(n.Text)
		return append(out, moment.repr()...)
	case List:
		out = append(out, '[')
		for i, item := range n.Items {
			out = item.appendRepr(appendComma(out, i))
		}
		return append(out, ']')
	case Map:
		out = append(out, '{')
		for i, pair := range n.Pairs {
			out = pair.Value.appendRepr(append(pair.Key.appendRepr(appendComma(out, i)), ": "...))
		}
		return append(out, '}')
	default:
		return append(out, n.Str()...)
	}
}

func appendComma(out []byte, index int) []byte {
	if index > 0 {
		return append(out, ", "...)
	}
	return out
}

func appendQuoted(out []byte, text []rune, printable func(rune) bool) []byte {
	quote := '\''
	if slices.Contains(text, '\'') && !slices.Contains(text, '"') {
		quote = '"'
	}
	out = append(out, byte(quote))
	for _, r := range text {
		switch short := strings.IndexRune("\n\r\t", r); {
		case r == quote || r == '\\':
			out = append(out, '\\', byte(r))
		case short >= 0:
			out = append(out, '\\', "nrt"[short])
		case printable(r):
			out = append(out, string(r)...)
		case r < 0x100:
			out = fmt.Appendf(out, `\x%02x`, r)
		case r < 0x10000:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = fmt.Appendf(out, `\U%08x`, r)
		}
	}
	return append(out, byte(quote))
}

// FormatFloat prints f as Python does.
func FormatFloat(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f), math.IsInf(f, 0):
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(f, 'g', -1, 64), "+"))
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// Truth is what Python's bool() gives. It accepts a nil node.
func (n *Node) Truth() bool {
	if n.IsNull() {
		return false
	}
	if number, ok := n.number(); ok {
		return number != "0"
	}
	return len(n.Text)+len(n.Items)+len(n.Pairs) > 0
}

// number spells a boolean, integer or float so that equal ones are spelt alike.
func (n *Node) number() (string, bool) {
	switch n.Kind {
	case Bool:
		if n.Bool() {
			return "1", true
		}
		return "0", true
	case Int:
		return n.Str(), true
	case Float:
		if f := n.Float(); f == math.Trunc(f) && !math.IsInf(f, 0) {
			whole, _ := big.NewFloat(f).Int(nil)
			return whole.String(), true
		}
		return n.Str(), true
	default:
		return "", false
	}
}

// Identity is a map key that is the same for scalars that Python holds equal, such as 1, 1.0 and true.
type Identity struct {
	kind Kind
	text string
}

// Identity gives that of a scalar.
func (n *Node) Identity() Identity {
	if number, ok := n.number(); ok {
		return Identity{Int, number}
	}
	return Identity{n.Kind, n.Str()}
}

// Equal is Python's ==.
func (n *Node) Equal(other *Node) bool {
	switch {
	case n.IsScalar() && other.IsScalar():
		return n.Identity() == other.Identity()
	case n.Kind != other.Kind || len(n.Pairs) != len(other.Pairs):
		return false
	}
	values := make(map[Identity]*Node, len(n.Pairs))
	for _, pair := range n.Pairs {
		values[pair.Key.Identity()] = pair.Value
	}
	for _, pair := range other.Pairs {
		if value := values[pair.Key.Identity()]; value == nil || !value.Equal(pair.Value) {
			return false
		}
	}
	return slices.EqualFunc(n.Items, other.Items, (*Node).Equal)
}

// Sorted copies n with the keys of every map in order, as sort_keys does. Keys that Python cannot compare keep their order.
func (n *Node) Sorted() *Node {
	out := *n
	out.Items = slices.Clone(n.Items)
	out.Pairs = slices.Clone(n.Pairs)
	for i, item := range out.Items {
		out.Items[i] = item.Sorted()
	}
	kinds := map[Kind]bool{}
	for i, pair := range out.Pairs {
		out.Pairs[i].Value = pair.Value.Sorted()
		kinds[pair.Key.Kind] = true
	}
	if len(kinds) == 1 {
		slices.SortFunc(out.Pairs, func(a, b Pair) int {
			if a.Key.Kind == Int {
				return a.Key.Int().Cmp(b.Key.Int())
			}
			return strings.Compare(a.Key.Str(), b.Key.Str())
		})
	}
	return &out
}
