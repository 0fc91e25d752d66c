package jsonpatch

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// Apply gives the patched text of file. JSON stays JSON. If one operation fails, there is no result.
func (p Patch) Apply(file string, data []byte) ([]byte, error) {
	data = textfile.Clean(data)
	if strings.EqualFold(path.Ext(file), ".json") || json.Valid(data) {
		return p.applyToJSON(file, data)
	}
	// pyyaml places syntax errors, and refuses what would expand without bound.
	checked, err := pyyaml.Parse(file, data)
	if err != nil {
		return nil, err
	}
	var problems diag.List
	checked.RefuseRepeats(&problems)
	if problems.Failed() {
		return nil, problems
	}
	document := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	if !checked.Root.IsNull() {
		if err := yaml.Unmarshal(data, document); err != nil {
			return nil, err
		}
	}
	document = expanded(document)
	if err := p.apply(document); err != nil {
		return nil, err
	}
	return encode(document)
}

func (p Patch) applyToJSON(file string, data []byte) ([]byte, error) {
	parsed, err := pyyaml.ParseJSON(file, data)
	if err != nil {
		return nil, err
	}
	document := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{parsed.Root.ToYAML()}}
	if err := p.apply(document); err != nil {
		return nil, err
	}
	value, err := pyyaml.FromYAML(file, document.Content[0])
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(value)
	return out.Bytes(), err
}

func encode(node *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(node); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// expanded copies a tree with its aliases and merge keys written out, so that a change lands in one place only.
func expanded(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return expanded(node.Alias)
	}
	copied := *node
	copied.Anchor, copied.Content = "", nil
	for _, child := range node.Content {
		copied.Content = append(copied.Content, expanded(child))
	}
	switch {
	case node.Kind == yaml.MappingNode:
		merge(&copied)
	case node.Kind != yaml.ScalarNode:
	case node.Style&yaml.FoldedStyle != 0,
		node.Style&yaml.LiteralStyle != 0 && strings.TrimLeft(node.Value, " \t\n") != node.Value:
		copied.Style = yaml.DoubleQuotedStyle // yaml.v3 changes such a block's text when it writes it.
	case node.Style == 0 && node.Value == "":
		copied.Value = "null" // In flow style it would write ''.
	}
	return &copied
}

func merge(mapping *yaml.Node) {
	at := valueIndex(mapping, "<<")
	if at < 0 || mapping.Content[at-1].Tag != "!!merge" {
		return
	}
	sources := []*yaml.Node{mapping.Content[at]}
	if sources[0].Kind == yaml.SequenceNode {
		sources = sources[0].Content
	}
	place{mapping, at}.remove()
	for _, source := range sources {
		for pair := range slices.Chunk(source.Content, 2) {
			if valueIndex(mapping, pair[0].Value) < 0 {
				mapping.Content = append(mapping.Content, pair...)
			}
		}
	}
}
