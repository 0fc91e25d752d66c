package pyyaml

import (
	"fmt"
	"strings"
)

// AppendDump appends a map or list byte for byte as PyYAML's C dumper writes it,
// but with keys in their order. That is how reclass and Heat write YAML; Marshal
// is easier on the eye, and much slower.
func (n *Node) AppendDump(out []byte) []byte {
	d := dumper{out: out, lineStart: len(out)}
	d.value(n, 0, true)
	return append(d.out, '\n')
}

type dumper struct {
	out       []byte
	lineStart int
}

const (
	dumpWidth    = 80
	maxSimpleKey = 128
)

func (d *dumper) newLine(indent int) {
	d.lineStart = len(d.out) + 1
	d.out = appendLine(d.out, indent/2)
}

func (d *dumper) write(text string) { d.out = append(d.out, text...) }

// value writes n. Its further lines start at indent, and so does its first, unless it may start here.
func (d *dumper) value(n *Node, indent int, here bool) {
	if len(n.Items)+len(n.Pairs) == 0 {
		d.scalar(n, indent, true)
	}
	for i, item := range n.Items {
		if i > 0 || !here {
			d.newLine(indent)
		}
		d.write("- ")
		d.value(item, indent+2, true)
	}
	for i, pair := range n.Pairs {
		if i > 0 || !here {
			d.newLine(indent)
		}
		d.pair(pair, indent)
	}
}

func (d *dumper) pair(pair Pair, indent int) {
	key := pair.Key.Text
	if len(key) > maxSimpleKey || pair.Key.Kind == Binary || strings.ContainsFunc(key, isBreak) {
		d.write("? ")
		d.scalar(pair.Key, indent+2, true)
		d.newLine(indent)
		d.write(": ")
		d.value(pair.Value, indent+2, true)
		return
	}
	d.scalar(pair.Key, indent, false)
	switch d.write(":"); {
	case len(pair.Value.Items) > 0:
		d.value(pair.Value, indent, false)
	case len(pair.Value.Pairs) > 0:
		d.value(pair.Value, indent+2, false)
	default:
		d.write(" ")
		d.scalar(pair.Value, indent+2, true)
	}
}

func (d *dumper) scalar(n *Node, indent int, folds bool) {
	switch n.Kind {
	case String:
		d.text(n.Text, quoteFor(n.Text), indent, folds)
	case List:
		d.write("[]")
	case Map:
		d.write("{}")
	case Binary:
		d.write("!!binary " + n.base64())
	case Float:
		text := strings.NewReplacer("inf", ".inf", "nan", ".nan").Replace(n.Str())
		if !strings.Contains(text, ".") {
			text = strings.Replace(text, "e", ".0e", 1)
		}
		d.write(text)
	default:
		d.write(n.jsonText())
	}
}

// quoteFor gives the least quoting that keeps text as it is.
func quoteFor(text string) string {
	quote := ""
	for i := range len(text) {
		switch c := text[i]; {
		case c > ':' && c <= '~':
		case c == '\n' && (i > 0 && text[i-1] == ' ' || strings.HasPrefix(text[i+1:], " ")), c != '\n' && (c < ' ' || c > '~'):
			return `"`
		case c == '\n', c == ':' && (i+1 == len(text) || text[i+1] == ' '), c == '#' && i > 0 && text[i-1] == ' ':
			quote = "'"
		}
	}
	if !readsAsText(text) || strings.IndexByte(" #,[]{}&*!|>'\"%@`", text[0]) >= 0 || strings.HasSuffix(text, " ") ||
		(text[0] == '-' || text[0] == '?') && (len(text) == 1 || text[1] == ' ') || strings.HasPrefix(text, "---") || strings.HasPrefix(text, "...") {
		return "'"
	}
	return quote
}

func (d *dumper) text(text, quote string, indent int, folds bool) {
	if quote == "" && (!folds || len(d.out)-d.lineStart+len(text) <= dumpWidth) {
		d.write(text)
		return
	}
	d.write(quote)
	for i, r := range text {
		spaceNext := strings.HasPrefix(text[i+1:], " ")
		switch {
		case r == ' ' && folds && len(d.out)-d.lineStart > dumpWidth && i > 0 && i < len(text)-1 && text[i-1] != ' ' && (quote == `"` || !spaceNext):
			if d.newLine(indent); spaceNext {
				d.write(`\`)
			}
		case quote == `"`:
			d.escaped(r)
		case r == '\n':
			if d.write("\n"); !strings.HasPrefix(text[i+1:], "\n") {
				d.newLine(indent)
			}
		case r == '\'' && quote != "":
			d.write("''")
		default:
			d.out = append(d.out, byte(r))
		}
	}
	d.write(quote)
}

func (d *dumper) escaped(r rune) {
	const special, letters = "\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u00a0\u2028\u2029", `0abtnvfre"\N _ L  P` // spaced to match in bytes
	switch at := strings.IndexRune(special, r); {
	case at >= 0:
		d.out = append(d.out, '\\', letters[at])
	case r >= ' ' && r <= '~':
		d.out = append(d.out, byte(r))
	case r <= 0xff:
		d.out = fmt.Appendf(d.out, `\x%02X`, r)
	case r <= 0xffff:
		d.out = fmt.Appendf(d.out, `\u%04X`, r)
	default:
		d.out = fmt.Appendf(d.out, `\U%08X`, r)
	}
}
