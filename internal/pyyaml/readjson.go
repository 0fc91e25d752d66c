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
		return nil, diag.Errorf(PosAt(file, data, bytes.IndexRune(data, utf8.RuneError)), "this is not UTF-8 text").Fix("save the file as UTF-8")
	}
	if failure, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return nil, diag.Errorf(PosAt(file, data, int(failure.Offset)-1), "not valid JSON: %v", failure).
			Fix("JSON takes no comments, no comma after a last item, and only double quotes")
	}
	reader := jsonReader{data: data, decoder: json.NewDecoder(bytes.NewReader(data)), pos: diag.Pos{File: file, Line: 1, Column: 1}}
	reader.decoder.UseNumber()
	root, err := reader.value(0)
	return &Document{Root: root, Repeats: reader.repeats}, err
}

type jsonReader struct {
	data    []byte
	decoder *json.Decoder
	offset  int
	pos     diag.Pos
	repeats []Repeat
}

// nextPos moves to where the next token starts.
func (r *jsonReader) nextPos() diag.Pos {
	end := int(r.decoder.InputOffset())
	for ; r.offset < end || strings.IndexByte(" \t\r\n,:", r.data[r.offset]) >= 0; r.offset++ {
		if r.data[r.offset] == '\n' {
			r.pos.Line, r.pos.Column = r.pos.Line+1, 1
		} else if utf8.RuneStart(r.data[r.offset]) {
			r.pos.Column++
		}
	}
	return r.pos
}

func (r *jsonReader) value(depth int) (*Node, error) {
	node := &Node{Pos: r.nextPos()}
	if depth > MaxDepth {
		return nil, diag.Errorf(node.Pos, "nested deeper than the limit of %d levels", MaxDepth)
	}
	token, err := r.decoder.Token()
	switch token := token.(type) {
	case string:
		node.Kind, node.Text = String, token
	case bool:
		node.Kind, node.Text = Bool, NewBool(token).Text
	case json.Number:
		if node.Kind, node.Text = Int, token.String(); strings.ContainsAny(node.Text, ".eE") {
			node.Kind = Float
		}
	case json.Delim:
		if token == '{' {
			return node, r.members(node, depth)
		}
		for node.Kind = List; r.decoder.More(); {
			item, err := r.value(depth + 1)
			if err != nil {
				return nil, err
			}
			node.Items = append(node.Items, item)
		}
		_, err = r.decoder.Token()
	}
	return node, err
}

func (r *jsonReader) members(node *Node, depth int) error {
	node.Kind = Map
	for index := map[string]int{}; r.decoder.More(); {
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
			index[key.Text], node.Pairs = len(node.Pairs), append(node.Pairs, Pair{key, value})
		}
	}
	_, err := r.decoder.Token()
	return err
}
