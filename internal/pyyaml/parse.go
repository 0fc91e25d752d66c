package pyyaml

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"cfgdrive/internal/diag"
)

// Limits on one document. Values are counted with aliases expanded, so a tree
// that Parse returns is safe to walk.
const (
	MaxValues = 2_000_000
	MaxDepth  = 200
)

// Document is a parsed file.
type Document struct {
	Root    *Node // Null for an empty file
	Repeats []Repeat
}

// Repeat is a key written twice in one map.
type Repeat struct{ First, Again *Node }

// RefuseRepeats reports each repeated key as an error.
func (d *Document) RefuseRepeats(problems *diag.List) {
	for _, r := range d.Repeats {
		problems.Errorf(r.Again.Pos, "key %q is already set on line %d, and only the last would count", r.Again.Text, r.First.Pos.Line).
			Fix("join the two, or remove one")
	}
}

// Parse reads the one document in data. An error is a *diag.Problem in file.
func Parse(file string, data []byte) (*Document, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var first, second yaml.Node
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return &Document{Root: &Node{Pos: diag.Pos{File: file, Line: 1, Column: 1}}}, nil
	} else if err != nil {
		return nil, syntaxError(file, err)
	}
	c := converter{file: file, anchors: map[string]anchor{}}
	if err := decoder.Decode(&second); err == nil {
		return nil, diag.Errorf(c.pos(&second), "a second YAML document starts here").Fix("remove the `---` line")
	} else if !errors.Is(err, io.EOF) {
		return nil, syntaxError(file, err)
	}
	root, err := c.convert(first.Content[0], 0)
	if err != nil {
		return nil, err
	}
	return &Document{Root: root, Repeats: c.repeats}, nil
}

func syntaxError(file string, err error) error {
	pos, message := diag.Pos{File: file, Line: 1}, strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(message, "line "); ok {
		var number string
		number, message, _ = strings.Cut(rest, ": ")
		pos.Line, _ = strconv.Atoi(number)
	}
	return diag.Errorf(pos, "not valid YAML: %s", message).
		Fix("check indentation (spaces, not tabs) and quotes from this line on; text that holds `: ` needs quotes")
}

type anchor struct {
	node   *Node // nil while its own content is being read
	values int
}

type converter struct {
	file    string
	anchors map[string]anchor
	values  int
	repeats []Repeat
}

func (c *converter) pos(y *yaml.Node) diag.Pos {
	return diag.Pos{File: c.file, Line: y.Line, Column: y.Column}
}

func (c *converter) convert(y *yaml.Node, depth int) (*Node, error) {
	if depth > MaxDepth {
		return nil, diag.Errorf(c.pos(y), "nested deeper than the limit of %d levels", MaxDepth)
	}
	if y.Kind == yaml.AliasNode {
		target := c.anchors[y.Value]
		if target.node == nil {
			return nil, diag.Errorf(c.pos(y), "alias *%s is inside its own anchor", y.Value)
		}
		if c.values += target.values; c.values > MaxValues {
			return nil, diag.Errorf(c.pos(y), "aliases expand past the limit of %d values", MaxValues)
		}
		return target.node, nil
	}
	if y.Anchor != "" {
		if _, taken := c.anchors[y.Anchor]; taken {
			return nil, diag.Errorf(c.pos(y), "anchor &%s is defined twice", y.Anchor).Fix("give it another name")
		}
		c.anchors[y.Anchor] = anchor{}
	}
	before := c.values
	c.values++
	node := &Node{Pos: c.pos(y)}
	err := c.fill(node, y, depth)
	if y.Anchor != "" {
		c.anchors[y.Anchor] = anchor{node, c.values - before}
	}
	return node, err
}

var taggedKinds = map[string]Kind{
	"!!null": Null, "!!bool": Bool, "!!int": Int, "!!float": Float, "!!str": String, "!!python/unicode": String,
	"!!timestamp": Timestamp, "!!binary": Binary, "!!seq": List, "!!map": Map,
}

func (c *converter) fill(node *Node, y *yaml.Node, depth int) (err error) {
	tagged := y.Style&yaml.TaggedStyle != 0
	kind, known := taggedKinds[y.Tag]
	if tagged && !known {
		return diag.Errorf(node.Pos, "unknown YAML tag %s", y.Tag).Fix("quote text that starts with `!`")
	}
	switch {
	case y.Kind == yaml.MappingNode:
		node.Kind = Map
		return c.fillMap(node, y, depth)
	case y.Kind == yaml.SequenceNode:
		node.Kind, node.Items = List, make([]*Node, len(y.Content))
		for i := 0; i < len(y.Content) && err == nil; i++ {
			node.Items[i], err = c.convert(y.Content[i], depth+1)
		}
	case tagged:
		node.Kind, node.Text = kind, y.Value
		if written := KindOf(y.Value); kind != written && kind != String && kind != Binary && (kind != Float || written != Int) {
			return diag.Errorf(node.Pos, "the value after %s is not %s", y.Tag, kind)
		}
	case y.Style != 0:
		node.Kind, node.Text = String, y.Value
	case y.Value == "=":
		return diag.Errorf(node.Pos, "a bare = is not valid in YAML 1.1").Fix("quote it")
	default:
		node.Kind, node.Text, node.Plain = KindOf(y.Value), y.Value, true
	}
	return err
}

type keyIdentity struct {
	kind Kind
	text string
}

func (c *converter) fillMap(node *Node, y *yaml.Node, depth int) error {
	var merged []Pair
	own := make([]Pair, 0, len(y.Content)/2)
	for i := 0; i < len(y.Content); i += 2 {
		key, err := c.convert(y.Content[i], depth+1)
		if err != nil {
			return err
		}
		value, err := c.convert(y.Content[i+1], depth+1)
		switch {
		case err != nil:
			return err
		case !key.IsScalar():
			return diag.Errorf(key.Pos, "%s is used as a key", key.Kind).Fix("quote text that starts with `{` or `[`")
		case key.Plain && key.Text == "<<":
			pairs, err := mergedPairs(key, value)
			if err != nil {
				return err
			}
			merged = append(merged, pairs...)
		default:
			own = append(own, Pair{key, value})
		}
	}
	all, index := append(merged, own...), map[keyIdentity]int{}
	written := map[keyIdentity]*Node{}
	for i, pair := range all {
		id := keyIdentity{pair.Key.Kind, pair.Key.Str()}
		if i >= len(merged) {
			if first, repeated := written[id]; repeated {
				c.repeats = append(c.repeats, Repeat{first, pair.Key})
			}
			written[id] = pair.Key
		}
		if at, seen := index[id]; seen {
			node.Pairs[at] = pair
		} else {
			index[id], node.Pairs = len(node.Pairs), append(node.Pairs, pair)
		}
	}
	return nil
}

// mergedPairs lists what a merge key brings in, the winning pairs last.
func mergedPairs(key, value *Node) (pairs []Pair, err error) {
	sources := []*Node{value}
	if value.Kind == List {
		sources = value.Items
	}
	for _, source := range slices.Backward(sources) {
		if source.Kind != Map {
			return nil, diag.Errorf(key.Pos, "<< takes a map or a list of maps, not %s", source.Kind)
		}
		pairs = append(pairs, source.Pairs...)
	}
	return pairs, nil
}
