package cloudinit

import (
	"fmt"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// A mergeRule is how cloud-init joins one cloud-config part to those before it:
// the options of each of its mergers. A type without a merger keeps the old value.
type mergeRule map[string][]string

const (
	replaceRule = "dict(replace)+list()+str()" // cloud-init's default
	// underRule puts a part beneath those before it: its list items go first, and its scalars lose.
	underRule = "list(prepend)+dict(no_replace,recurse_list)+str()"
	// besideRule adds to the lists of the parts before it.
	besideRule = "list(append)+dict(no_replace,recurse_list)+str()"
)

func parseMergeRule(text string) (mergeRule, error) {
	rule := mergeRule{}
	return rule, rule.addText(text)
}

func (m mergeRule) addText(text string) error {
	for merger := range strings.SplitSeq(strings.ReplaceAll(strings.ToLower(text), "-", "_"), "+") {
		merger = strings.TrimSpace(merger)
		if merger == "" {
			continue
		}
		name, options, _ := strings.Cut(merger, "(")
		options, closed := strings.CutSuffix(options, ")")
		if !closed {
			return fmt.Errorf("%q is not a merger such as list(append)", merger)
		}
		if err := m.add(name, strings.Fields(strings.ReplaceAll(options, ",", " "))); err != nil {
			return err
		}
	}
	return nil
}

func (m mergeRule) add(name string, options []string) error {
	name = strings.TrimPrefix(name, "m_")
	if name != "list" && name != "dict" && name != "str" {
		return fmt.Errorf("there is no merger %q, only list, dict and str", name)
	}
	if _, taken := m[name]; !taken {
		m[name] = options
	}
	return nil
}

// readMergeRule finds the rule that the part itself names, and takes that key out of its config.
func (p *part) readMergeRule(problems *diag.List) {
	rule := mergeRule{}
	for _, key := range []string{"merge_how", "merge_type"} {
		how := p.config.Get(key)
		if how == nil {
			continue
		}
		config := *p.config
		config.Pairs = slices.DeleteFunc(slices.Clone(config.Pairs), func(pair pyyaml.Pair) bool {
			return pair.Key.Text == key
		})
		p.config = &config
		err := rule.addText(how.Text)
		for _, merger := range how.Items {
			name := merger.Get("name")
			settings := merger.Get("settings").Elements()
			if len(merger.Items) > 0 {
				name = merger.Items[0]
				settings = merger.Items[1:]
			}
			var options []string
			for _, setting := range settings {
				options = append(options, setting.Text)
			}
			if name != nil && err == nil {
				err = rule.add(name.Text, options)
			}
		}
		if err != nil {
			problems.Errorf(how.Pos, "%s: %v; cloud-init would drop the whole part", key, err).Under("merge-rule")
		}
		break
	}
	if len(rule) > 0 {
		p.rule = rule
	}
	if _, err := parseMergeRule(p.mergeType); err != nil {
		problems.Errorf(p.pos, "Merge-Type: %v; cloud-init would drop the whole part", err).Under("merge-rule")
	}
}

// effectiveRule is the part's own mergers, then those of its header.
func (p *part) effectiveRule() mergeRule {
	rule := mergeRule{}
	for name, options := range p.rule {
		rule[name] = options
	}
	_ = rule.addText(p.mergeType) // readMergeRule has reported a bad one.
	if len(rule) == 0 {
		_ = rule.addText(replaceRule)
	}
	return rule
}

// apply gives the configuration after cloud-init has handled the part.
func (p *part) apply(config *pyyaml.Node) (*pyyaml.Node, error) {
	if p.patch == nil {
		if p.config == nil {
			return config, nil
		}
		return p.effectiveRule().merge(config, p.config), nil
	}
	text, err := p.patch.Apply("the cloud-config before it", marshalJSON(config))
	if err != nil {
		return config, err
	}
	doc, err := pyyaml.ParseJSON(p.pos.File+" (patched)", text)
	if err != nil {
		return config, err
	}
	// What the patch left alone keeps its types and places.
	for i, pair := range doc.Root.Pairs {
		if old := config.Get(pair.Key.Text); old != nil && slices.Equal(marshalJSON(old), marshalJSON(pair.Value)) {
			doc.Root.Pairs[i].Value = old
		}
	}
	return doc.Root, nil
}

func (m mergeRule) has(merger string, options ...string) bool {
	return slices.ContainsFunc(m[merger], func(option string) bool { return slices.Contains(options, option) })
}

func (m mergeRule) merge(old, next *pyyaml.Node) *pyyaml.Node {
	_, mergesMaps := m["dict"]
	_, mergesLists := m["list"]
	_, mergesText := m["str"]
	switch {
	case old.Kind == pyyaml.Map && mergesMaps && next.Kind == pyyaml.Map:
		return m.mergeMaps(old, next)
	case old.Kind == pyyaml.List && mergesLists:
		return m.mergeLists(old, next)
	case old.Kind == pyyaml.String && mergesText && m.has("str", "append"):
		return &pyyaml.Node{Kind: pyyaml.String, Pos: old.Pos, Text: old.Text + next.Text}
	case old.Kind == pyyaml.String && mergesText:
		return next
	}
	return old
}

// recurses reports whether a merger looks inside a value that both sides have.
func (m mergeRule) recurses(merger string, next *pyyaml.Node) bool {
	return next.Kind == pyyaml.List && m.has(merger, "recurse_array", "recurse_list") ||
		next.Kind == pyyaml.String && m.has(merger, "recurse_str") ||
		next.Kind == pyyaml.Map && (merger == "dict" || m.has(merger, "recurse_dict"))
}

func (m mergeRule) mergeMaps(old, next *pyyaml.Node) *pyyaml.Node {
	return joinMaps(old, next, func(_ string, old, next *pyyaml.Node) *pyyaml.Node {
		switch {
		case next.Kind == pyyaml.Null && m.has("dict", "allow_delete"):
			return nil
		case m.has("dict", "replace"):
			return next
		case m.recurses("dict", next):
			return m.merge(old, next)
		}
		return old
	})
}

func (m mergeRule) mergeLists(old, next *pyyaml.Node) *pyyaml.Node {
	merged := *old
	switch {
	case m.has("list", "append"):
		merged.Items = slices.Concat(old.Items, next.Items)
	case m.has("list", "prepend"):
		merged.Items = slices.Concat(next.Items, old.Items)
	case m.has("list", "no_replace") && !m.has("list", "replace"):
	case next.Kind != pyyaml.List:
		return next
	default:
		merged.Items = slices.Clone(old.Items)
		for i, item := range next.Items[:min(len(old.Items), len(next.Items))] {
			merged.Items[i] = item
			if m.recurses("list", item) {
				merged.Items[i] = m.merge(old.Items[i], item)
			}
		}
	}
	return &merged
}

// joinMaps makes a map of the keys of both. choose settles a shared key, and drops it with nil.
func joinMaps(old, next *pyyaml.Node, choose func(key string, old, next *pyyaml.Node) *pyyaml.Node) *pyyaml.Node {
	if len(old.Pairs) == 0 {
		return next
	}
	merged := *old
	index := indexOf(old)
	merged.Pairs = slices.Clone(old.Pairs)
	for _, pair := range next.Pairs {
		if at, shared := index[pair.Key.Text]; shared {
			merged.Pairs[at].Value = choose(pair.Key.Text, old.Pairs[at].Value, pair.Value)
		} else {
			merged.Pairs = append(merged.Pairs, pair)
		}
	}
	merged.Pairs = slices.DeleteFunc(merged.Pairs, func(pair pyyaml.Pair) bool { return pair.Value == nil })
	return &merged
}

func indexOf(n *pyyaml.Node) map[string]int {
	index := make(map[string]int, len(n.Pairs))
	for i, pair := range n.Pairs {
		index[pair.Key.Text] = i
	}
	return index
}

// overlay is the rule between user-data files: lists append, maps join, and later scalars win.
func overlay(path string, old, next *pyyaml.Node, problems *diag.List) *pyyaml.Node {
	switch {
	case old.Kind == pyyaml.Map && next.Kind == pyyaml.Map:
		return joinMaps(old, next, func(key string, old, next *pyyaml.Node) *pyyaml.Node {
			return overlay(strings.TrimPrefix(path+"."+key, "."), old, next, problems)
		})
	case old.Kind == pyyaml.List && next.Kind == pyyaml.List:
		merged := *next
		merged.Items = slices.Concat(old.Items, next.Items)
		return &merged
	case next.Kind == pyyaml.Null && !old.IsScalar():
		return old
	case old.Kind != pyyaml.Null && (!old.IsScalar() || !next.IsScalar()):
		problems.Errorf(next.Pos, "%s is %s here but %s at %s, so the two cannot be joined and one would be lost",
			path, next.Kind, old.Kind, old.Pos).
			Fix("write it in the same form in both files")
	}
	return next
}

func equal(a, b *pyyaml.Node) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	if a.Kind != b.Kind || a.Text != b.Text || len(a.Pairs) != len(b.Pairs) || !slices.EqualFunc(a.Items, b.Items, equal) {
		return false
	}
	return len(differingKeys(a, b)) == 0
}

// differingKeys lists the keys that two maps do not have alike.
func differingKeys(a, b *pyyaml.Node) (keys []string) {
	if len(a.Pairs)+len(b.Pairs) == 0 {
		return nil
	}
	inA := indexOf(a)
	inB := indexOf(b)
	for _, pair := range a.Pairs {
		if at, shared := inB[pair.Key.Text]; !shared || !equal(pair.Value, b.Pairs[at].Value) {
			keys = append(keys, pair.Key.Text)
		}
	}
	for _, pair := range b.Pairs {
		if _, shared := inA[pair.Key.Text]; !shared {
			keys = append(keys, pair.Key.Text)
		}
	}
	return keys
}
