package pyyaml

import (
	"bytes"
	"strings"

	"gopkg.in/yaml.v3"
)

// Marshal writes n as YAML that PyYAML reads back to the same values.
func Marshal(n *Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(n.ToYAML()); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// ToYAML gives n as a tree of yaml.v3, with the quotes and tags that YAML 1.1 needs.
func (n *Node) ToYAML() *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch n.Kind {
	case Null:
		y.Value = "null"
	case Bool, Int:
		y.Value = strings.ToLower(n.Str())
	case Float:
		if KindOf(n.Text) != Float {
			y.Tag, y.Style = "!!float", yaml.TaggedStyle
		}
	case Binary:
		y.Tag, y.Style = "!!binary", yaml.TaggedStyle
	case String:
		y.Tag = "!!str"
		// yaml.v3 quotes by the rules of 1.2, and garbles a block that starts with white space.
		if !readsAsText(n.Text) || strings.TrimSpace(n.Text[:1]) == "" {
			y.Style = yaml.DoubleQuotedStyle
		}
	case List:
		y.Kind = yaml.SequenceNode
		for _, item := range n.Items {
			y.Content = append(y.Content, item.ToYAML())
		}
	case Map:
		y.Kind = yaml.MappingNode
		for _, pair := range n.Pairs {
			y.Content = append(y.Content, pair.Key.ToYAML(), pair.Value.ToYAML())
		}
	case Timestamp:
		y.Value = n.Str()
	}
	if !n.IsScalar() && len(y.Content) == 0 {
		y.Style = yaml.FlowStyle
	}
	return y
}

// readsAsText reports whether text, if written without quotes, would still be text.
func readsAsText(text string) bool { return KindOf(text) == String && text != "=" && text != "<<" }
