// Package jsonpatch applies JSON Patch (RFC 6902) to a YAML or JSON file.
//
// It works on yaml.v3's own tree and not through JSON, so that what a patch
// leaves alone keeps its comments, order and spelling: `no`, 0644 and 1:30 mean
// different things to different programs.
package jsonpatch

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// Patch is a checked list of operations.
type Patch []operation

type operation struct {
	pos        diag.Pos
	verb       string
	target     string
	path, from []string
	value      *pyyaml.Node
}

// needs names the member that each operation has beside op and path.
func needs(verb string) (member string, known bool) {
	member, known = map[string]string{
		"add": "value", "replace": "value", "test": "value", "move": "from", "copy": "from", "remove": "",
	}[verb]
	return member, known
}

// Parse reads a list of operations. Its error is a diag.List.
func Parse(list *pyyaml.Node) (Patch, error) {
	var problems diag.List
	if list.Kind != pyyaml.List || len(list.Items) == 0 {
		problems.Errorf(list.Pos, "a patch is a list of one or more operations").
			Fix("write each as {op: replace, path: /a/b, value: 1}")
	}
	var patch Patch
	for _, item := range list.Items {
		verb := item.Get("op")
		if verb == nil {
			problems.Errorf(item.Pos, "an operation is a map with `op` and `path`")
			continue
		}
		member, known := needs(verb.Text)
		if !known {
			problems.Errorf(verb.Pos, "unknown op %q", verb.Text).Fix("the ops are add, remove, replace, move, copy and test")
			continue
		}
		if item.Get("path") == nil || member != "" && item.Get(member) == nil {
			problems.Errorf(item.Pos, "%s needs %s", verb.Text, strings.TrimSuffix("path and "+member, " and "))
			continue
		}
		op := operation{
			item.Pos, verb.Text, item.Get("path").Text, pointer(item.Get("path"), &problems), nil, item.Get("value"),
		}
		if member == "from" {
			op.from = pointer(item.Get("from"), &problems)
		}
		patch = append(patch, op)
	}
	return patch, problems.Err()
}

// pointer reads a JSON Pointer. Its first token is "0", the place of the root in a YAML document.
func pointer(node *pyyaml.Node, problems *diag.List) []string {
	text := node.Text
	if node.Kind != pyyaml.String || text != "" && text[0] != '/' ||
		strings.Count(text, "~") != strings.Count(text, "~0")+strings.Count(text, "~1") {
		problems.Errorf(node.Pos, "%q is not a JSON Pointer", text).
			Fix("write /key/0/key, with ~1 for a slash in a key and ~0 for a tilde")
	}
	tokens := strings.Split("0"+text, "/")
	for i, token := range tokens {
		tokens[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(token)
	}
	return tokens
}

func (p Patch) apply(document *yaml.Node) error {
	for _, op := range p {
		if err := op.apply(document); err != nil {
			return diag.Errorf(op.pos, "%s %s: %v", op.verb, op.target, err)
		}
	}
	return nil
}

func (op operation) apply(document *yaml.Node) (err error) {
	var value *yaml.Node
	if op.from != nil {
		value, err = op.take(document)
	} else if op.value != nil {
		value = op.value.ToYAML()
	}
	if err != nil {
		return err
	}
	inserts := op.verb == "add" || op.from != nil
	at, err := find(document, op.path, inserts)
	switch {
	case err != nil:
		return err
	case op.verb == "test":
		return test(at.node(), op.value)
	case op.verb == "remove" && at.parent == document:
		return errors.New("the whole document cannot be removed")
	case op.verb == "remove":
		at.remove()
	case at.index < 0:
		key := pyyaml.NewString(op.path[len(op.path)-1]).ToYAML()
		at.parent.Content = append(at.parent.Content, key, value)
	case inserts && at.parent.Kind == yaml.SequenceNode:
		at.parent.Content = slices.Insert(at.parent.Content, at.index, value)
	default:
		if old := at.node(); value.Kind == yaml.ScalarNode {
			value.HeadComment, value.LineComment = old.HeadComment, old.LineComment
		}
		at.parent.Content[at.index] = value
	}
	return nil
}

// take gives the value of a copy or a move.
func (op operation) take(document *yaml.Node) (*yaml.Node, error) {
	at, err := find(document, op.from, false)
	if err != nil {
		return nil, fmt.Errorf("from: %w", err)
	}
	value := expanded(at.node())
	if op.verb == "move" && len(op.from) < len(op.path) && slices.Equal(op.from, op.path[:len(op.from)]) {
		return nil, errors.New("a value cannot be moved into itself")
	}
	if op.verb == "move" && at.parent != document {
		at.remove()
	}
	return value, nil
}

// test never quotes the values, which may be secret.
func test(found *yaml.Node, want *pyyaml.Node) error {
	got, err := pyyaml.FromYAML("the patched value", found)
	if err == nil && !sameValue(got, want) {
		return errors.New("the file has another value")
	}
	return err
}

// sameValue is JSON's equality, which unlike Python's keeps true apart from 1.
func sameValue(a, b *pyyaml.Node) bool {
	return a.Equal(b) && (a.Kind == pyyaml.Bool) == (b.Kind == pyyaml.Bool) &&
		slices.EqualFunc(a.Items, b.Items, sameValue) &&
		!slices.ContainsFunc(a.Pairs, func(pair pyyaml.Pair) bool {
			other := b.Get(pair.Key.Text)
			return other != nil && !sameValue(pair.Value, other)
		})
}

// place is an index into a node's Content. It is -1 for a key that a map does not have yet.
type place struct {
	parent *yaml.Node
	index  int
}

func (p place) node() *yaml.Node { return p.parent.Content[p.index] }

func (p place) remove() {
	first := p.index
	if p.parent.Kind == yaml.MappingNode {
		first--
	}
	p.parent.Content = slices.Delete(p.parent.Content, first, p.index+1)
}

// find follows a path. If mayBeNew, its last step may be a new key, or the end of a list.
func find(document *yaml.Node, path []string, mayBeNew bool) (place, error) {
	at := place{document, 0}
	for i, token := range path[1:] {
		parent := at.node()
		isNew := mayBeNew && i == len(path)-2
		switch size := len(parent.Content); parent.Kind {
		case yaml.MappingNode:
			at = place{parent, valueIndex(parent, token)}
			if at.index < 0 && !isNew {
				return at, fmt.Errorf("there is no key %q", token)
			}
		case yaml.SequenceNode:
			if token == "-" {
				token = strconv.Itoa(size)
			}
			index, _ := strconv.Atoi(token)
			at = place{parent, index}
			if strconv.Itoa(index) != token || index < 0 || index > size || index == size && !isNew {
				return at, fmt.Errorf("a list of %d has no item %s", size, token)
			}
		default:
			return at, fmt.Errorf("%q is looked for in a value that is neither a map nor a list", token)
		}
	}
	return at, nil
}

func valueIndex(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i + 1
		}
	}
	return -1
}
