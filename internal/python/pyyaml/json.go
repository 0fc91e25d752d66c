package pyyaml

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSONStyle holds the options of Python's json.dumps.
type JSONStyle struct {
	Indent       int    // spaces for each level; negative for one line
	Comma, Colon string // if Comma is empty, both are Python's defaults
	ASCII        bool   // all other characters are escaped
	Limit        int    // if set, the output is cut short soon after it passes this many bytes
}

// MarshalJSON writes n as JSON, with keys in their order.
func (n *Node) MarshalJSON() ([]byte, error) { return n.AppendJSON(nil, -1), nil }

// AppendJSON appends n as JSON, indented as if it stood depth levels down, or
// without white space if depth is negative.
func (n *Node) AppendJSON(out []byte, depth int) []byte {
	style := JSONStyle{Indent: 2, Comma: ",", Colon: ": "}
	if depth < 0 {
		style = JSONStyle{Indent: -1, Comma: ",", Colon: ":"}
	}
	return style.appendValue(out, n, depth)
}

// Append appends n with keys in their order. Like Python, it writes Infinity and NaN.
func (style JSONStyle) Append(out []byte, n *Node) []byte {
	if style.Comma == "" {
		style.Comma, style.Colon = ",", ": "
		if style.Indent < 0 {
			style.Comma = ", "
		}
	}
	return style.appendValue(out, n, 0)
}

func (style *JSONStyle) appendValue(out []byte, n *Node, depth int) []byte {
	switch n.Kind {
	case List:
		return append(style.appendMembers(append(out, '['), n, depth), ']')
	case Map:
		return append(style.appendMembers(append(out, '{'), n, depth), '}')
	case Null, Bool, Int, Float:
		return append(out, n.jsonText()...)
	default:
		return style.appendText(out, n.jsonText())
	}
}

func (style *JSONStyle) appendMembers(out []byte, n *Node, depth int) []byte {
	count := len(n.Items) + len(n.Pairs)
	if count == 0 {
		return out
	}
	for i := range count {
		if style.Limit > 0 && len(out) > style.Limit {
			return out
		}
		if i > 0 {
			out = append(out, style.Comma...)
		}
		out = style.appendBreak(out, depth+1)
		if n.Kind == List {
			out = style.appendValue(out, n.Items[i], depth+1)
			continue
		}
		out = style.appendText(out, n.Pairs[i].Key.jsonText())
		out = append(out, style.Colon...)
		out = style.appendValue(out, n.Pairs[i].Value, depth+1)
	}
	return style.appendBreak(out, depth)
}

func (style *JSONStyle) appendBreak(out []byte, depth int) []byte {
	if style.Indent < 0 {
		return out
	}
	return appendLine(out, depth*style.Indent)
}

func appendLine(out []byte, indent int) []byte {
	return append(append(out, '\n'), strings.Repeat(" ", indent)...)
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

// appendText quotes text as Python does. encoding/json escapes other characters than Python.
func (style *JSONStyle) appendText(out []byte, text string) []byte {
	out = append(out, '"')
	if isPlainJSON(text) {
		return append(append(out, text...), '"')
	}
	copied := 0
	for i, r := range text {
		if r <= '~' && plainInJSON[r] {
			continue
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		isInvalid := r == utf8.RuneError && size == 1
		if r > '~' && !style.ASCII && !isInvalid {
			continue
		}
		out = appendJSONEscape(append(out, text[copied:i]...), r)
		copied = i + size
	}
	out = append(out, text[copied:]...)
	return append(out, '"')
}

// plainInJSON marks the bytes that every style writes as they are.
var plainInJSON = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// isPlainJSON spares most text the search for characters to escape.
func isPlainJSON(text string) bool {
	for i := range len(text) {
		if !plainInJSON[text[i]] {
			return false
		}
	}
	return true
}

func appendJSONEscape(out []byte, r rune) []byte {
	if short := strings.IndexRune("\"\\\n\r\t\b\f", r); short >= 0 {
		return append(out, '\\', `"\nrtbf`[short])
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		out = fmt.Appendf(out, `\u%04x`, unit)
	}
	return out
}
