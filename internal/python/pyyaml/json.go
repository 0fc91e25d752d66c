package pyyaml

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf8"
)

// MarshalJSON writes n as JSON, with keys in their order.
func (n *Node) MarshalJSON() ([]byte, error) { return n.AppendJSON(nil, -1), nil }

// AppendJSON appends n as JSON, indented as if it stood depth levels down, or on
// one line if depth is negative. Like Python, it writes Infinity and NaN.
func (n *Node) AppendJSON(out []byte, depth int) []byte {
	inner := depth
	if depth >= 0 {
		inner++
	}
	switch n.Kind {
	case List:
		out = append(out, '[')
		for _, item := range n.Items {
			out = append(item.AppendJSON(appendLine(out, inner), inner), ',')
		}
		return closeJSON(out, depth, ']')
	case Map:
		out = append(out, '{')
		for _, pair := range n.Pairs {
			if out = append(appendJSONText(appendLine(out, inner), pair.Key.jsonText()), ':'); depth >= 0 {
				out = append(out, ' ')
			}
			out = append(pair.Value.AppendJSON(out, inner), ',')
		}
		return closeJSON(out, depth, '}')
	case Null, Bool, Int, Float:
		return append(out, n.jsonText()...)
	default:
		return appendJSONText(out, n.jsonText())
	}
}

func closeJSON(out []byte, depth int, bracket byte) []byte {
	if last := len(out) - 1; out[last] == ',' {
		out = appendLine(out[:last], depth)
	}
	return append(out, bracket)
}

// appendLine starts a line at depth, unless that is negative.
func appendLine(out []byte, depth int) []byte {
	const margin = "\n                                "
	if depth < 0 {
		return out
	}
	width := min(2*depth, len(margin)-1)
	out = append(out, margin[:1+width]...)
	for ; width < 2*depth; width++ {
		out = append(out, ' ')
	}
	return out
}

func (n *Node) jsonText() string {
	switch n.Kind {
	case String, Binary:
		return n.Text
	case Null:
		return "null"
	case Bool:
		if n.Bool() {
			return "true"
		}
		return "false"
	case Float:
		return strings.Replace(strings.Replace(n.Str(), "inf", "Infinity", 1), "nan", "NaN", 1)
	default:
		return n.Str()
	}
}

// appendJSONText quotes text. encoding/json would take most of the time of a large render.
func appendJSONText(out []byte, text string) []byte {
	out = append(out, '"')
	start := 0
	for i := plainPrefix(text); i < len(text); i++ {
		c := text[i]
		if c-' ' < 0x60 && c != '"' && c != '\\' {
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if size > 1 {
			i += size - 1
			continue
		}
		out, start = append(out, text[start:i]...), i+1
		if short := strings.IndexByte("\"\\\n\r\t\b\f", c); short >= 0 {
			out = append(out, '\\', `"\nrtbf`[short])
		} else {
			out = fmt.Appendf(out, `\u%04x`, r)
		}
	}
	return append(append(out, text[start:]...), '"')
}

// plainPrefix gives a length of text that needs no escapes, looking at eight bytes at a time.
func plainPrefix(text string) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for at := 0; len(text) >= 8; at += 8 {
		last := at+8 >= len(text)
		if last {
			at = len(text) - 8
		}
		word := binary.LittleEndian.Uint64([]byte(text[at : at+8]))
		// A byte's high bit is set if it is not ASCII, or by the borrow if it is a control character, " or \.
		if (word|(word-ones*' ')|((word^ones*'"')-ones)|((word^ones*'\\')-ones))&highs != 0 {
			return at
		} else if last {
			return len(text)
		}
	}
	return 0
}
