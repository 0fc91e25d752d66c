package model

import (
	"net"
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
)

// secrets knows the keys that are secret whatever their names, because a secret key takes its value from them.
type secrets struct {
	settings *settings
	aliases  map[string][][]string // by the key that is referred to, the keys that are nothing but that reference
	logins   map[string]bool
	judged   map[*value]bool
}

// findSecrets looks at all files that the models have read.
func findSecrets(models ...*Model) *secrets {
	s := &secrets{
		settings: models[0].settings,
		aliases:  map[string][][]string{}, logins: map[string]bool{}, judged: map[*value]bool{},
	}
	visited := map[*value]bool{} // The models share most files.
	var visit func(v *value)
	visit = func(v *value) {
		if v == nil || v.node != nil {
			return
		}
		if v.kind == expression && len(v.template.parts) == 1 && v.template.parts[0].path != nil {
			target := v.template.parts[0].text
			s.aliases[target] = append(s.aliases[target], s.settings.keysOf(v))
		}
		for _, item := range v.items {
			visit(item)
		}
	}
	for _, m := range models {
		for _, index := range []map[string]*file{m.classes, m.nodes, m.declared()} {
			for _, f := range index {
				if f.content == nil {
					continue
				}
				for _, section := range []*value{f.parameters, f.exports} {
					if !visited[section] {
						visited[section] = true
						visit(section)
					}
				}
			}
		}
	}
	return s
}

// hide replaces both values of each change that shows a secret, or a value that takes one in.
func (s *secrets) hide(changes []*Change) {
	for _, change := range changes {
		s.gatherLogins(change.Old)
		s.gatherLogins(change.New)
	}
	for _, change := range changes {
		if !s.holds(change.path, change.Old) && !s.holds(change.path, change.New) &&
			!slices.ContainsFunc(change.sources, s.isSecretSource) {
			continue
		}
		for _, side := range []**pyyaml.Node{&change.Old, &change.New} {
			if *side != nil {
				*side = pyyaml.NewString(secret.Hidden)
			}
		}
	}
}

// gatherLogins notes the passwords in a value's URLs, which references may have brought from a key of any name.
func (s *secrets) gatherLogins(n *pyyaml.Node) {
	if n == nil {
		return
	}
	for _, credential := range secret.Credentials("", n.Text) {
		s.logins[credential] = true
	}
	for _, item := range n.Items {
		s.gatherLogins(item)
	}
	for _, pair := range n.Pairs {
		s.gatherLogins(pair.Value)
	}
}

func (s *secrets) isSecretSource(v *value) bool {
	if _, known := s.judged[v]; !known {
		s.judged[v] = v.kind == scalar && s.holds(s.settings.keysOf(v), v.source)
	}
	return s.judged[v]
}

// holds reports whether there is a secret in the value at path.
func (s *secrets) holds(path []string, n *pyyaml.Node) bool {
	switch {
	case n.IsNull():
		return false
	case n.IsScalar():
		return s.logins[n.Text] || new(secret.Screen).Value(path, n.Text) != n.Text || s.names(path, n.Text)
	}
	return slices.ContainsFunc(n.Items, func(item *pyyaml.Node) bool { return s.holds(path, item) }) ||
		slices.ContainsFunc(n.Pairs, func(pair pyyaml.Pair) bool {
			return s.holds(append(slices.Clip(path), pair.Key.Text), pair.Value)
		})
}

// Limits on the paths that lead to one value. References of different classes can form a loop that no node has.
const (
	mostAliases  = 10_000 // a value with more counts as secret
	deepestAlias = 32
)

// names reports whether a key of path, or of a path that has the same value by reference, marks text as secret.
// For an IP address only the last key counts, or the server of a volume named for keys would hide it everywhere.
func (s *secrets) names(path []string, text string) bool {
	isAddress := net.ParseIP(text) != nil
	queue := [][]string{path}
	queued, asked := map[string]bool{}, map[string]bool{}
	for i := 0; i < len(queue) && len(queue) <= mostAliases; i++ {
		for depth, key := range queue[i] {
			counts := !asked[key] && (!isAddress || depth == len(queue[i])-1)
			if counts && secret.Holds(key, text) {
				return true
			}
			asked[key] = asked[key] || counts
			for _, alias := range s.aliases[strings.Join(queue[i][:depth+1], s.settings.delimiter)] {
				other := slices.Concat(alias, queue[i][depth+1:])
				if spelt := strings.Join(other, "\x00"); !queued[spelt] && len(other) <= max(deepestAlias, len(alias)) {
					queued[spelt] = true
					queue = append(queue, other)
				}
			}
		}
	}
	return len(queue) > mostAliases
}
