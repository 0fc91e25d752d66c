package pyyaml

import (
	"strings"
	"unicode/utf8"

	"cfgdrive/internal/diag"
)

// parseCommon reads the YAML that most files keep to: block maps and lists, block
// text, and scalars and brackets that end on their line. For anything else, syntax
// errors included, it gives nil and parseFull decides. A fuzz test holds the two to the same result.
//
// It is here for speed: a real model renders in 136 ms of CPU with it, and 248 ms without.
func parseCommon(file, text string) (*Document, error) {
	r := commonReader{file: file, text: text}
	if rest, ok := strings.CutPrefix(text, "---\n"); ok {
		r.at, r.line = len(text)-len(rest), 1
	}
	r.nextLine()
	if r.indent < 0 {
		return nil, nil
	}
	r.Root = r.block(-1, 0)
	if r.values > MaxValues {
		return nil, tooManyValues(diag.Pos{File: file, Line: r.line})
	}
	if r.failed || r.indent >= 0 {
		return nil, nil
	}
	return &Document{Root: r.Root, Repeats: r.Repeats}, nil
}

type commonReader struct {
	Document
	file, text          string
	at, line, lineStart int
	indent              int // of the line that at is on; -1 at the end
	failed              bool
	values              int
}

func (r *commonReader) giveUp() *Node {
	r.failed, r.at, r.indent = true, len(r.text), -1
	return &Node{}
}

// peek gives a byte ahead, and a line feed past the end.
func (r *commonReader) peek(ahead int) byte {
	if r.at+ahead < len(r.text) {
		return r.text[r.at+ahead]
	}
	return '\n'
}

// sees reports whether the next thing is the indicator c, with white space after it.
func (r *commonReader) sees(c byte) bool { return r.peek(0) == c && r.peek(1) <= ' ' }

func (r *commonReader) skipSpaces() {
	for r.at < len(r.text) && r.text[r.at] == ' ' {
		r.at++
	}
}

func (r *commonReader) restOfLine() string {
	line, _, _ := strings.Cut(r.text[r.at:], "\n")
	return line
}

func (r *commonReader) passLine() { r.at = min(r.at+len(r.restOfLine())+1, len(r.text)) }

// nextLine moves from the start of a line to the next content.
func (r *commonReader) nextLine() {
	for r.indent = -1; r.at < len(r.text); r.passLine() {
		r.line, r.lineStart = r.line+1, r.at
		r.skipSpaces()
		if r.peek(0) != '\n' && r.peek(0) != '#' {
			r.indent = r.at - r.lineStart
			if r.indent == 0 && (strings.HasPrefix(r.text[r.at:], "---") || strings.HasPrefix(r.text[r.at:], "...")) {
				r.giveUp()
			}
			return
		}
	}
}

// endsLine skips spaces, and reports whether only a comment is left on the line.
func (r *commonReader) endsLine() bool {
	r.skipSpaces()
	return r.peek(0) == '\n' || r.peek(0) == '#' && r.text[r.at-1] == ' '
}

func (r *commonReader) newNode(kind Kind) *Node {
	r.values++
	if r.values > MaxValues {
		return r.giveUp()
	}
	return &Node{Kind: kind, Pos: diag.Pos{File: r.file, Line: r.line, Column: r.at - r.lineStart + 1}}
}

// block reads a value that may be a block map or list, inside one indented by outer.
func (r *commonReader) block(outer, depth int) *Node {
	column := r.at - r.lineStart
	switch c := r.peek(0); {
	case depth >= MaxDepth:
		return r.giveUp()
	case r.sees('-'):
		return r.list(column, depth)
	case c == '|' || c == '>' || c == '[' || c == '{':
		return r.inline(outer, depth)
	}
	first := r.scalar(false)
	if !r.sees(':') {
		return r.finishLine(first)
	}
	node := r.newNode(Map)
	node.Pos = first.Pos
	for key := first; ; key = r.scalar(false) {
		if !r.sees(':') || !r.fitsKey() {
			return r.giveUp()
		}
		value := r.entry(column, depth, true)
		node.Pairs = append(node.Pairs, Pair{key, value})
		if r.indent != column {
			break
		}
	}
	return r.finishMap(node, column)
}

// fitsKey reports whether the line so far is short enough for a key, and has one byte for each column.
func (r *commonReader) fitsKey() bool {
	line := r.text[r.lineStart:r.at]
	return len(line) < 1000 && utf8.RuneCountInString(line) == len(line)
}

func (r *commonReader) finishMap(node *Node, column int) *Node {
	if r.failed || r.indent > column {
		return r.giveUp()
	}
	r.setPairs(node, node.Pairs, 0)
	return node
}

func (r *commonReader) list(column, depth int) *Node {
	node := r.newNode(List)
	for more := true; more; more = r.indent == column && r.sees('-') {
		node.Items = append(node.Items, r.entry(column, depth, false))
	}
	if r.indent > column {
		return r.giveUp()
	}
	return node
}

// entry reads what follows the `:` or `-` at hand, in a map or list at column.
func (r *commonReader) entry(column, depth int, inMap bool) *Node {
	r.at++
	empty := diag.Pos{File: r.file, Line: r.line, Column: r.at - r.lineStart + 1}
	if !r.endsLine() {
		if inMap {
			return r.inline(column, depth+1)
		}
		return r.block(column, depth+1)
	}
	r.passLine()
	r.nextLine()
	if r.indent > column || inMap && r.indent == column && r.sees('-') {
		return r.block(column, depth+1)
	}
	node := r.newNode(Null)
	node.Pos, node.Plain = empty, true
	return node
}

// inline reads a value that starts on this line and is not a block map or list.
func (r *commonReader) inline(outer, depth int) *Node {
	switch r.peek(0) {
	case '|', '>':
		return r.blockText(outer)
	case '[', '{':
		return r.finishLine(r.flow(depth))
	}
	return r.finishLine(r.scalar(false))
}

func (r *commonReader) finishLine(node *Node) *Node {
	if r.failed || !r.endsLine() {
		return r.giveUp()
	}
	r.passLine()
	r.nextLine()
	return node
}

// flow reads a value inside brackets, or the brackets themselves.
func (r *commonReader) flow(depth int) *Node {
	open := r.peek(0)
	if depth >= MaxDepth || !r.fitsKey() {
		return r.giveUp()
	}
	if open != '[' && open != '{' {
		return r.scalar(true)
	}
	node := r.newNode(List)
	end := open + 2 // ] and } come two after [ and {.
	r.at++
	for r.skipSpaces(); r.peek(0) != end && !r.failed; r.skipSpaces() {
		item := r.flow(depth + 1)
		if open == '[' {
			node.Items = append(node.Items, item)
		} else if item.IsScalar() && r.sees(':') {
			r.at++
			r.skipSpaces()
			value := r.flow(depth + 1)
			node.Pairs = append(node.Pairs, Pair{item, value})
		} else {
			return r.giveUp()
		}
		r.skipSpaces()
		if r.peek(0) == ',' {
			r.at++
		} else if r.peek(0) != end {
			return r.giveUp()
		}
	}
	if r.failed {
		return node
	}
	r.at++
	if open == '{' {
		return r.finishMap(node, r.indent)
	}
	return node
}
