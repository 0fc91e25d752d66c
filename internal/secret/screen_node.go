package secret

import (
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

// Node copies a YAML value with what may be secret hidden, and says whether there was any. keys lead to it.
func (s *Screen) Node(keys []string, n *pyyaml.Node) (shown *pyyaml.Node, changed bool) {
	if n.IsScalar() {
		if text := s.Value(keys, n.Text); n.Kind != pyyaml.Null && n.Kind != pyyaml.Bool && text != n.Text {
			return pyyaml.NewString(text), true
		}
		return n, false
	}
	shown = &pyyaml.Node{Kind: n.Kind}
	for i, item := range n.Items {
		item, hidden := s.Node(keys, item)
		if !hidden && s.isSecretArgument(n.Items[:i+1]) {
			item, hidden = pyyaml.NewString(Hidden), true
		}
		shown.Items = append(shown.Items, item)
		changed = changed || hidden
	}
	for _, pair := range n.Pairs {
		below := append(slices.Clip(keys), pair.Key.Text)
		if name := n.Get("name"); pair.Key.Text == "value" && name != nil { // as in a list of variables
			below = append(below, name.Text)
		}
		value, hidden := s.Node(below, pair.Value)
		shown.Pairs = append(shown.Pairs, pyyaml.Pair{Key: pair.Key, Value: value})
		changed = changed || hidden
	}
	return shown, changed
}

// isSecretArgument judges the last word of a command by the first, and by the few before it.
func (s *Screen) isSecretArgument(words []*pyyaml.Node) bool {
	const lookBack = 3
	last := len(words) - 1
	if last == 0 || !words[last].IsScalar() || strings.ContainsAny(words[0].Text, " \n") || len(words[last-1].Text) > longestName {
		return false
	}
	line := words[0].Text
	for _, word := range words[max(last-lookBack, 1):last] {
		line += " " + word.Text
	}
	// Two ordinary words, as in a list of packages, are no name and value.
	isCommand := strings.Contains(line, " -") || strings.Contains(line, "_") || strings.HasSuffix(line, " attach")
	before := s.Text(line)
	return isCommand && !strings.HasSuffix(s.Text(line+" "+words[last].Text), words[last].Text) &&
		(!strings.HasSuffix(before, Hidden) || strings.HasPrefix(words[last-1].Text, "-") || strings.HasPrefix(words[last].Text, "-"))
}
