package model

import (
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// A compiler turns parsed YAML into values.
type compiler struct {
	settings *settings
	problems *diag.List
	exports  bool
	literal  bool // the YAML is a result, so its text is not searched for references
	scanned  int  // bytes of text, which aliases can multiply
}

func (c *compiler) compile(n *pyyaml.Node) *value {
	v := &value{}
	c.fill(v, n)
	return v
}

func (c *compiler) fill(v *value, n *pyyaml.Node) {
	v.source = n
	v.result = result{node: n, size: valueSize + len(n.Text)}
	if n.IsScalar() {
		if n.Kind == pyyaml.String && !c.literal {
			c.fillText(v, n)
		}
		return
	}
	items := make([]value, len(n.Items)+len(n.Pairs))
	v.kind = list
	v.items = make([]*value, 0, len(items))
	if n.Kind == pyyaml.Map {
		v.kind = dict
	}
	for i := range items {
		item := &items[i]
		item.parent = v
		var written *pyyaml.Node
		if v.kind == dict {
			item.key, written = n.Pairs[i].Key, n.Pairs[i].Value
			v.add(item, nil)
		} else {
			written = n.Items[i]
			v.items = append(v.items, item)
		}
		c.fill(item, written)
		if c.settings.old && !c.literal {
			c.settings.refuseOldValues(item, c.problems)
		}
		v.include(item.result, item.key)
		if item.node != written {
			v.node = nil
		}
		if v.kind == dict && (item.rawKeys || !c.settings.isPlainKey(item.key)) {
			v.rawKeys = true
		}
	}
}

func (c *compiler) fillText(v *value, n *pyyaml.Node) {
	if c.scanned > maxSize {
		return
	}
	c.scanned += len(n.Text)
	if c.scanned > maxSize {
		c.problems.Errorf(v.pos(), "aliases expand past the limit of %d MiB", maxSize>>20)
	}
	if !c.settings.hasSentinel(n.Text) {
		return
	}
	t, err := c.settings.parseTemplate(n.Text)
	switch {
	case err != nil:
		c.problems.Errorf(n.Pos, "cannot parse the value of %s: %v", c.settings.pathOf(v), err).
			Fix("%s", c.settings.escapeHint())
		v.kind, v.result = gap, unknown.result
	case c.exports && t.hasQuery():
		c.problems.Errorf(n.Pos, "the export %s holds an inventory query", c.settings.pathOf(v)).
			Fix("queries belong in parameters")
		v.kind, v.result = gap, unknown.result
	case len(t.parts) == 1 && t.parts[0].isText():
		v.node = &pyyaml.Node{Kind: pyyaml.String, Pos: n.Pos, Text: t.parts[0].text}
	default:
		v.kind = expression
		v.template = t
		v.node = nil
	}
}

func (s *settings) isPlainKey(key *pyyaml.Node) bool {
	return key.Kind == pyyaml.String && key.Text != "" &&
		key.Text[:1] != s.overridePrefix && key.Text[:1] != s.constantPrefix
}

func (s *settings) withoutPrefixes(key *pyyaml.Node) string {
	return strings.TrimLeft(key.Str(), s.overridePrefix+s.constantPrefix)
}

// applyPrefixes gives the dict that reclass merges: keys are text, and ~ and =
// have become marks on their values. Like reclass, it looks neither into lists
// nor under a prefixed key. Those keys are applied later, if another map is merged with theirs.
func (s *settings) applyPrefixes(v *value, problems *diag.List) *value {
	if !v.rawKeys {
		return v
	}
	out := *v
	out.rawKeys = false
	out.node = nil
	out.index = nil
	out.items = make([]*value, 0, len(v.items))
	for _, item := range v.items {
		if s.isPlainKey(item.key) {
			out.put(s.applyPrefixes(item, problems), nil)
			continue
		}
		renamed := *item
		written := item.key.Str()
		name := s.withoutPrefixes(item.key)
		prefixes := written[:len(written)-len(name)]
		renamed.overwrite = strings.Contains(prefixes, s.overridePrefix)
		renamed.constant = strings.Contains(prefixes, s.constantPrefix)
		renamed.key = &pyyaml.Node{Kind: pyyaml.String, Pos: item.key.Pos, Text: name}
		switch {
		case name == "":
			problems.Errorf(item.key.Pos, "a key is empty, which reclass cannot merge").Fix("name the key, or remove it")
		case renamed.prefixed():
			out.put(&renamed, nil)
		default:
			out.put(s.applyPrefixes(&renamed, problems), nil)
		}
	}
	if s.old {
		s.warnOfDoubledKeys(&out, problems)
	}
	return &out
}
