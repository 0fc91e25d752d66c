package pyyaml

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// Flow says which lists and maps are written in brackets.
type Flow uint8

// The values of PyYAML's default_flow_style.
const (
	FlowNever     Flow = iota // False
	FlowInnermost             // None: those that hold only scalars
	FlowAlways                // True
)

// DumpStyle holds the options of PyYAML's dump. The zero value is how reclass and Heat write YAML.
type DumpStyle struct {
	Indent  int // from 2 to 9; anything else means 2
	Width   int // where long lines fold: 0 means 80, and a negative width never
	Flow    Flow
	Unicode bool // printable characters beyond ASCII are not escaped
	Limit   int  // if set, the output is cut short soon after it passes this many bytes
}

// AppendDump appends n in the zero DumpStyle. Marshal is easier to read, and much slower.
func (n *Node) AppendDump(out []byte) []byte { return DumpStyle{}.Append(out, n) }

// Append appends n byte for byte as PyYAML's C dumper writes it, but keeps the order of keys
// and writes no "..." after a lone scalar.
func (style DumpStyle) Append(out []byte, n *Node) []byte {
	if style.Indent < 2 || style.Indent > 9 {
		style.Indent = 2
	}
	if style.Width < 0 {
		style.Width = math.MaxInt
	} else if style.Width <= 2*style.Indent {
		style.Width = 80
	}
	d := dumper{DumpStyle: style, out: out, lineStart: len(out)}
	if d.isBlock(n) {
		d.block(n, 0)
	} else {
		d.inline(n, style.Indent, place{})
	}
	return append(d.out, '\n')
}

// DoubleQuoted gives text as a YAML scalar of one line, in ASCII.
func DoubleQuoted(text string) string {
	var d dumper
	d.text(text, `"`, 0, place{isKey: true})
	return string(d.out)
}

type dumper struct {
	DumpStyle
	out       []byte
	lineStart int // moved on by each character of several bytes, so that a column counts characters
}

// place is where a value stands.
type place struct {
	inFlow bool // inside brackets
	isKey  bool // before a colon, where it must not fold
}

func (d *dumper) write(text string) { d.out = append(d.out, text...) }

func (d *dumper) column() int { return len(d.out) - d.lineStart }

func (d *dumper) full() bool { return d.Limit > 0 && len(d.out) > d.Limit }

func (d *dumper) newLine(indent int) {
	d.lineStart = len(d.out) + 1
	d.out = appendLine(d.out, indent)
}

// isBlock reports whether n is a list or map that takes a line for each member.
func (d *dumper) isBlock(n *Node) bool {
	if d.Flow == FlowInnermost {
		return slices.ContainsFunc(n.Items, func(item *Node) bool { return !item.IsScalar() }) ||
			slices.ContainsFunc(n.Pairs, func(pair Pair) bool { return !pair.Value.IsScalar() })
	}
	return d.Flow == FlowNever && len(n.Items)+len(n.Pairs) > 0
}

// block writes the first member of n here, and the others on lines that start at indent.
func (d *dumper) block(n *Node, indent int) {
	for i := 0; i < len(n.Items)+len(n.Pairs) && !d.full(); i++ {
		if i > 0 {
			d.newLine(indent)
		}
		if n.Kind == List {
			d.marked("-", n.Items[i], indent)
		} else {
			d.blockPair(n.Pairs[i], indent)
		}
	}
}

// marked writes n after one of the marks - ? and :, which stands at indent.
func (d *dumper) marked(mark string, n *Node, indent int) {
	d.write(mark)
	if d.isBlock(n) {
		d.write(strings.Repeat(" ", d.Indent-1))
		d.block(n, indent+d.Indent)
		return
	}
	d.write(" ")
	d.inline(n, indent+d.Indent, place{})
}

// isSimpleKey reports whether key can be written without a question mark before it.
func isSimpleKey(key *Node) bool {
	const longest = 128
	return len(key.Text) <= longest && key.Kind != Binary && !strings.ContainsFunc(key.Text, isBreak)
}

func (d *dumper) blockPair(pair Pair, indent int) {
	if !isSimpleKey(pair.Key) {
		d.marked("?", pair.Key, indent)
		d.newLine(indent)
		d.marked(":", pair.Value, indent)
		return
	}
	d.inline(pair.Key, indent, place{isKey: true})
	if !d.isBlock(pair.Value) {
		d.marked(":", pair.Value, indent)
		return
	}
	if pair.Value.Kind == Map { // A list's dashes stand right below the key.
		indent += d.Indent
	}
	d.write(":")
	d.newLine(indent)
	d.block(pair.Value, indent)
}

// inline writes a scalar, or a list or map in brackets. If it folds, its further lines start at indent.
func (d *dumper) inline(n *Node, indent int, at place) {
	switch n.Kind {
	case String:
		d.text(n.Text, d.quoteFor(n.Text, at), indent, at)
	case List:
		d.write("[")
		d.flowMembers(n, indent)
		d.write("]")
	case Map:
		d.write("{")
		d.flowMembers(n, indent)
		d.write("}")
	case Binary:
		d.write("!!binary " + n.base64())
	case Float:
		d.write(NewFloat(n.Float()).Text)
	default:
		d.write(n.jsonText())
	}
}

func (d *dumper) flowMembers(n *Node, indent int) {
	for i := 0; i < len(n.Items)+len(n.Pairs) && !d.full(); i++ {
		gap := ""
		if i > 0 {
			d.write(",")
			gap = " "
		}
		d.foldOrWrite(gap, indent)
		if n.Kind == List {
			d.inline(n.Items[i], indent+d.Indent, place{inFlow: true})
		} else {
			d.flowPair(n.Pairs[i], indent)
		}
	}
}

func (d *dumper) flowPair(pair Pair, indent int) {
	if isSimpleKey(pair.Key) {
		d.inline(pair.Key, indent, place{inFlow: true, isKey: true})
	} else {
		d.write("? ")
		d.inline(pair.Key, indent+d.Indent, place{inFlow: true})
		d.foldOrWrite(" ", indent)
	}
	d.write(": ")
	d.inline(pair.Value, indent+d.Indent, place{inFlow: true})
}

// foldOrWrite starts a new line in place of gap if this one is too long.
func (d *dumper) foldOrWrite(gap string, indent int) {
	if d.column() > d.Width {
		d.newLine(indent)
	} else {
		d.write(gap)
	}
}

func (d *dumper) isPrintable(r rune) bool {
	if r <= '~' {
		return r >= ' '
	}
	return d.Unicode && r >= 0xa0 && r <= 0xfffd && r != 0x2028 && r != 0x2029 && r != 0xfeff
}

// quoteFor gives the least quoting that keeps text as it is.
func (d *dumper) quoteFor(text string, at place) string {
	quote := ""
	for i, r := range text {
		switch {
		case r == '\n':
			if strings.HasSuffix(text[:i], " ") || strings.HasPrefix(text[i+1:], " ") {
				return `"`
			}
			quote = "'"
		case !d.isPrintable(r):
			return `"`
		case r == ':' && endsWord(text, i), r == '#' && strings.HasSuffix(text[:i], " "):
			quote = "'"
		}
	}
	if !readsAsText(text) || startsWithMark(text) || strings.HasSuffix(text, " ") ||
		at.inFlow && strings.ContainsAny(text, ",?[]{}:") {
		return "'"
	}
	return quote
}

// endsWord reports whether the byte at i is the last of text, or has a space after it.
func endsWord(text string, i int) bool { return i+1 == len(text) || text[i+1] == ' ' }

func startsWithMark(text string) bool {
	if text[0] == '-' || text[0] == '?' {
		return endsWord(text, 0) || strings.HasPrefix(text, "---")
	}
	return strings.IndexByte(" #,[]{}&*!|>'\"%@`", text[0]) >= 0 || strings.HasPrefix(text, "...")
}

func (d *dumper) text(text, quote string, indent int, at place) {
	d.write(quote)
	for i, r := range text {
		switch {
		case r == ' ' && !at.isKey && d.column() > d.Width && canFold(text, i, quote):
			d.newLine(indent)
			if text[i+1] == ' ' {
				d.write(`\`)
			}
		case quote == `"` && (r == '"' || r == '\\' || !d.isPrintable(r)):
			d.out = appendEscape(d.out, r)
		case r == '\n':
			d.write("\n")
			if !strings.HasPrefix(text[i+1:], "\n") {
				d.newLine(indent)
			}
		case r == '\'' && quote == "'":
			d.write("''")
		default:
			d.out = utf8.AppendRune(d.out, r)
			d.lineStart += utf8.RuneLen(r) - 1
		}
		if d.full() {
			return
		}
	}
	d.write(quote)
}

// canFold reports whether a line break in place of the space at i would be read back as that space.
func canFold(text string, i int, quote string) bool {
	return i > 0 && i < len(text)-1 && text[i-1] != ' ' && (quote == `"` || text[i+1] != ' ')
}

func appendEscape(out []byte, r rune) []byte {
	const special, letters = "\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u00a0\u2028\u2029", `0abtnvfre"\N_LP`
	switch at := slices.Index([]rune(special), r); {
	case at >= 0:
		return append(out, '\\', letters[at])
	case r <= 0xff:
		return fmt.Appendf(out, `\x%02X`, r)
	case r <= 0xffff:
		return fmt.Appendf(out, `\u%04X`, r)
	default:
		return fmt.Appendf(out, `\U%08X`, r)
	}
}
