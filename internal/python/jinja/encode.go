package jinja

import (
	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// encodeJSON is Python's json.dumps.
func encodeJSON(v value, style pyyaml.JSONStyle, sortKeys bool) string {
	style.Limit = maxText
	style.Indent = min(style.Indent, maxText)
	out := style.Append(nil, dataNode(v, func([]value) bool { return sortKeys }))
	limitText(len(out))
	return string(out)
}

// encodeYAML is PyYAML's dump, so that a file made with to_yaml is the one that Ansible or Salt would make.
func encodeYAML(v value, style pyyaml.DumpStyle, sortKeys bool) string {
	style.Limit = maxText
	style.Unicode = true
	out := style.Append(nil, dataNode(v, func(keys []value) bool {
		texts := len(keep(keys, is[str]))
		return sortKeys && (texts == 0 || texts == len(keys)) // PyYAML leaves mixed keys in their order.
	}))
	limitText(len(out))
	return string(out)
}

// flowStyle reads PyYAML's default_flow_style.
func flowStyle(v value) pyyaml.Flow {
	if is[none](v) {
		return pyyaml.FlowInnermost
	}
	return choose(truth(v), pyyaml.FlowAlways, pyyaml.FlowNever)
}

// dataNode is toNode for the writers: it sorts a map's keys if sorts says so, and refuses what is not data.
func dataNode(v value, sorts func(keys []value) bool) *pyyaml.Node {
	converted := map[value]*pyyaml.Node{} // A list that is held a million times takes memory once.
	var convert func(v value, level walk) *pyyaml.Node
	convert = func(v value, level walk) *pyyaml.Node {
		if !is[*list](v) && !is[*dict](v) {
			return scalarNode(v)
		}
		if n := converted[v]; n != nil {
			return n
		}
		level = level.deeper()
		n := pyyaml.NewList()
		if d, isMap := v.(*dict); isMap {
			n = pyyaml.NewMap()
			keys := d.keys
			if sorts(keys) {
				keys = sorted(keys, func(key value) value { return key }, false)
			}
			for _, key := range keys {
				n.Pairs = append(n.Pairs, pyyaml.Pair{Key: scalarNode(key), Value: convert(d.get(key), level)})
			}
		} else {
			for _, item := range iterate(v) {
				n.Items = append(n.Items, convert(item, level))
			}
		}
		converted[v] = n
		return n
	}
	return convert(v, walk{})
}

func scalarNode(v value) *pyyaml.Node {
	switch v.(type) {
	case str, none, boolean, integer, huge, float:
		return toNode(v, diag.Pos{}, walk{})
	}
	panic(failf("%s cannot be written as JSON here", defined(v).typeName()))
}
