package pyyaml

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"cfgdrive/internal/diag"
)

// parseFull reads any document, through yaml.v3.
func parseFull(file, text string) (*Document, error) {
	const mostRetries = 20
	c := converter{file: file, anchors: map[string]anchor{}}
	masked := mask(text)
	top, problem := decode(file, masked)
	for retry, again := 0, true; problem != nil && again && retry < mostRetries; retry++ {
		masked, again = maskLeadingTab(masked, problem)
		if again {
			c.pureOnly = cmp.Or(c.pureOnly, problem)
			top, problem = decode(file, masked)
		}
	}
	if problem != nil && problem.Line == 0 { // past a limit
		return nil, problem
	}
	if problem != nil {
		// yaml.v3 reads ahead, and may trip on what follows the real mistake.
		lines := strings.SplitAfter(masked, "\n")
		_, earlier := decode(file, strings.Join(lines[:min(problem.Line-1, len(lines))], ""))
		if earlier != nil && earlier.Column > 0 && !strings.HasSuffix(earlier.Hint, neverClosed) {
			problem = earlier
		}
		return nil, cmp.Or(c.pureOnly, problem)
	}
	c.Root = &Node{Pos: diag.Pos{File: file, Line: 1, Column: 1}}
	c.lax = func() diag.List { return findLax(file, text, top) }
	if top.IsZero() {
		return &c.Document, nil
	}
	err := c.unmask(top, masked != text)
	if err == nil {
		c.Root, err = c.convert(top.Content[0], 0)
	}
	if err != nil {
		return nil, err
	}
	return &c.Document, nil
}

// FromYAML reads a value of a yaml.v3 tree as PyYAML would. Positions name file.
func FromYAML(file string, y *yaml.Node) (*Node, error) {
	c := converter{file: file, anchors: map[string]anchor{}}
	return c.convert(y, 0)
}

// decode gives the only document in text, or a zero node if there is none.
func decode(file, text string) (*yaml.Node, *diag.Problem) {
	input := &meteredText{text: text}
	decoder := yaml.NewDecoder(input)
	input.decoder = decoder
	var first, second yaml.Node
	err := decoder.Decode(&first)
	if err == nil {
		err = decoder.Decode(&second)
		if err == nil {
			return nil, diag.Errorf(diag.Pos{File: file, Line: second.Line, Column: second.Column},
				"a second YAML document starts here").Fix("remove the `---` line")
		}
	}
	if input.stopped {
		return nil, tooManyValues(diag.Pos{File: file})
	}
	if !errors.Is(err, io.EOF) {
		return nil, syntaxError(file, text, decoder, err)
	}
	return &first, nil
}

type anchor struct {
	node           *Node // nil while its own content is being read
	values, height int
	text           int // bytes, with aliases expanded
}

type converter struct {
	Document
	file    string
	anchors map[string]anchor
	values  int
	text    int // bytes, with aliases expanded
	aliased int // those that aliases gave
	deepest int
}

func (c *converter) pos(y *yaml.Node) diag.Pos {
	return diag.Pos{File: c.file, Line: y.Line, Column: y.Column}
}

// convert reads a value.
func (c *converter) convert(y *yaml.Node, depth int) (*Node, error) {
	node, err := c.convertKey(y, depth)
	if err == nil && node.Plain && (node.Text == "=" || node.Text == "<<") {
		return nil, diag.Errorf(c.pos(y), "a bare %s is not valid in YAML 1.1", node.Text).Fix("quote it")
	}
	return node, err
}

// convertKey reads a key, which may also be = or <<.
func (c *converter) convertKey(y *yaml.Node, depth int) (*Node, error) {
	var target anchor
	if y.Kind == yaml.AliasNode {
		target = c.anchors[y.Value]
		if target.node == nil {
			return nil, diag.Errorf(c.pos(y), "alias *%s is inside its own anchor", y.Value)
		}
	}
	c.values += max(target.values, 1)
	if c.values > MaxValues {
		return nil, diag.Errorf(c.pos(y), "aliases expand past the limit of %d values", MaxValues)
	}
	c.text += target.text
	c.aliased += target.text
	if c.aliased > MaxAliasedText {
		return nil, diag.Errorf(c.pos(y), "aliases expand past the limit of %d MiB of text", MaxAliasedText>>20)
	}
	c.deepest = max(c.deepest, depth+target.height)
	if c.deepest > MaxDepth {
		return nil, diag.Errorf(c.pos(y), "nested deeper than the limit of %d levels", MaxDepth)
	}
	if target.node != nil {
		return target.node, nil
	}
	node := &Node{Pos: c.pos(y)}
	text := c.text
	c.text += len(y.Value)
	if y.Anchor == "" {
		return node, c.fill(node, y, depth)
	}
	if _, taken := c.anchors[y.Anchor]; taken {
		return nil, diag.Errorf(c.pos(y), "anchor &%s is defined twice", y.Anchor).Fix("give it another name")
	}
	values, deepest := c.values, c.deepest
	c.anchors[y.Anchor], c.deepest = anchor{}, depth
	err := c.fill(node, y, depth)
	c.anchors[y.Anchor] = anchor{node, c.values - values + 1, c.deepest - depth, c.text - text}
	c.deepest = max(c.deepest, deepest)
	return node, err
}

func taggedKind(tag string) (kind Kind, known bool) {
	switch tag {
	case "!!python/unicode": // cloud-init adds this one.
		return String, true
	case "!!set":
		return Map, true
	case "!!omap", "!!pairs":
		return List, true
	}
	at := slices.Index([]string{
		"!!null", "!!bool", "!!int", "!!float", "!!str", "!!timestamp", "!!binary", "!!seq", "!!map",
	}, tag)
	return Kind(at), at >= 0
}

func (c *converter) fill(node *Node, y *yaml.Node, depth int) (err error) {
	tagged := y.Style&yaml.TaggedStyle != 0
	kind, known := taggedKind(y.Tag)
	if tagged && !known {
		return diag.Errorf(node.Pos, "unknown YAML tag").Fix("quote text that starts with `!`")
	}
	switch {
	case y.Kind == yaml.MappingNode:
		err = c.fillMap(node, y, depth)
	case y.Kind == yaml.SequenceNode:
		node.Kind = List
		node.Items = make([]*Node, len(y.Content))
		for i := 0; i < len(y.Content) && err == nil; i++ {
			node.Items[i], err = c.convert(y.Content[i], depth+1)
		}
	case tagged:
		node.Kind, node.Text = String, y.Value
		if fitsTag(y.Value, kind) {
			node.Kind = kind
		}
	case y.Style != 0:
		node.Kind, node.Text = String, y.Value
	default:
		node.Kind = KindOf(y.Value)
		node.Text = y.Value
		node.Plain = true
	}
	if err == nil && tagged && node.Kind != kind {
		return diag.Errorf(node.Pos, "the value after %s is not %s", y.Tag, kind)
	}
	if problem := checkScalar(node); problem != nil {
		return problem
	}
	return err
}

func fitsTag(text string, kind Kind) bool {
	written := KindOf(text)
	return kind == written || kind == Null || kind == String || kind == Binary || kind == Float && isPythonFloat(text) ||
		kind == Bool && KindOf(strings.ToLower(text)) == Bool
}

func (c *converter) fillMap(node *Node, y *yaml.Node, depth int) error {
	var merged []Pair
	own := make([]Pair, 0, len(y.Content)/2)
	for i := 0; i < len(y.Content); i += 2 {
		key, err := c.convertKey(y.Content[i], depth+1)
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
	c.setPairs(node, append(merged, own...), len(merged))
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

func (c *converter) invalid(y *yaml.Node, why string) *diag.Problem {
	return diag.Errorf(c.pos(y), "not valid YAML: %s", why)
}
