package pyyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"cfgdrive/internal/diag"
)

// PosAt is the place of a byte in a file.
func PosAt(file string, data []byte, offset int) diag.Pos {
	before := string(data[:min(max(offset, 0), len(data))])
	return posAt(file, before, len(before))
}

// ParseJSON reads strict JSON into Nodes.
func ParseJSON(file string, data []byte) (*Document, error) {
	if !utf8.Valid(data) {
		return nil, diag.Errorf(PosAt(file, data, bytes.IndexRune(data, utf8.RuneError)), "this is not UTF-8 text").
			Fix("save the file as UTF-8")
	}
	if !json.Valid(data) {
		failure, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage)))
		return nil, diag.Errorf(PosAt(file, data, int(failure.Offset)-1), "not valid JSON: %v", failure).
			Fix("JSON takes no comments, no comma after a last item, and only double quotes")
	}
	reader := jsonReader{rest: string(data), pos: diag.Pos{File: file, Line: 1, Column: 1}}
	root, err := reader.value(0)
	return &Document{Root: root, Repeats: reader.repeats}, err
}

// jsonReader walks text that is known to be valid. With json.Decoder's tokens in its
// place, rendering a template over 20,000 hosts takes 497 ms of CPU, not 376.
type jsonReader struct {
	rest    string
	pos     diag.Pos
	repeats []Repeat
	values  int
}

func (r *jsonReader) take(n int) (text string) {
	text = r.rest[:n]
	r.rest = r.rest[n:]
	r.pos.Column += utf8.RuneCountInString(text)
	return text
}

// peek moves to where the next token starts, and gives its first byte.
func (r *jsonReader) peek() byte {
	for ; ; r.rest = r.rest[1:] {
		switch r.rest[0] {
		case '\n':
			r.pos.Line, r.pos.Column = r.pos.Line+1, 1
		case ' ', '\t', '\r', ',', ':':
			r.pos.Column++
		default:
			return r.rest[0]
		}
	}
}

func (r *jsonReader) value(depth int) (*Node, error) {
	first := r.peek()
	node := &Node{Pos: r.pos}
	if depth > MaxDepth {
		return nil, diag.Errorf(node.Pos, "nested deeper than the limit of %d levels", MaxDepth)
	}
	r.values++
	if r.values > MaxValues {
		return nil, tooManyValues(node.Pos)
	}
	switch first {
	case '{':
		return node, r.members(node, depth)
	case '[':
		return node, r.items(node, depth)
	case '"':
		return node, r.text(node)
	}
	end := strings.IndexAny(r.rest, " \t\r\n,]}")
	if end < 0 {
		end = len(r.rest)
	}
	switch word := r.take(end); {
	case first == 'n':
	case first == 't' || first == 'f':
		node.Kind, node.Text = Bool, word
	case strings.ContainsAny(word, ".eE"):
		node.Kind, node.Text = Float, word
	default:
		node.Kind, node.Text = Int, word
	}
	return node, nil
}

func (r *jsonReader) text(node *Node) error {
	end, escaped := 1, false
	for ; r.rest[end] != '"'; end++ {
		if r.rest[end] == '\\' {
			end++
			escaped = true
		}
	}
	quoted := r.take(end + 1)
	node.Kind, node.Text = String, quoted[1:end]
	if escaped {
		return json.Unmarshal([]byte(quoted), &node.Text)
	}
	return nil
}

func (r *jsonReader) items(node *Node, depth int) error {
	node.Kind = List
	for r.take(1); r.peek() != ']'; {
		item, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		node.Items = append(node.Items, item)
	}
	r.take(1)
	return nil
}

func (r *jsonReader) members(node *Node, depth int) error {
	node.Kind = Map
	r.take(1)
	for index := map[string]int{}; r.peek() != '}'; {
		key, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		value, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		if at, seen := index[key.Text]; seen {
			r.repeats = append(r.repeats, Repeat{node.Pairs[at].Key, key})
			node.Pairs[at] = Pair{key, value}
		} else {
			index[key.Text] = len(node.Pairs)
			node.Pairs = append(node.Pairs, Pair{key, value})
		}
	}
	r.take(1)
	return nil
}
