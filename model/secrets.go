package model

import (
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
)

// secrets knows the keys that are secret whatever their names, because a secret key takes its value from them.
type secrets struct {
	settings *settings
	aliases  map[string][]string // by the key that is referred to, the keys that are nothing but that reference
}

// findSecrets looks at all files that the models have read.
func findSecrets(models ...*Model) *secrets {
	s := &secrets{settings: models[0].settings, aliases: map[string][]string{}}
	var visit func(v *value)
	visit = func(v *value) {
		if v == nil || v.node != nil {
			return
		}
		if v.kind == expression && len(v.template.parts) == 1 && v.template.parts[0].path != nil {
			target := v.template.parts[0].text
			s.aliases[target] = append(s.aliases[target], s.settings.pathOf(v))
		}
		for _, item := range v.items {
			visit(item)
		}
	}
	for _, m := range models {
		for _, index := range []map[string]*file{m.classes, m.nodes, m.declared()} {
			for _, f := range index {
				if f.content != nil {
					visit(f.parameters)
					visit(f.exports)
				}
			}
		}
	}
	return s
}

// hide replaces both values of each change that shows a secret, or a value that takes one in.
func (s *secrets) hide(changes []*Change) {
	isSecretSource := func(v *value) bool { return v.kind == scalar && s.holds(s.settings.keysOf(v), v.source) }
	for _, change := range changes {
		if !s.holds(change.path, change.Old) && !s.holds(change.path, change.New) &&
			!slices.ContainsFunc(change.sources, isSecretSource) {
			continue
		}
		for _, side := range []**pyyaml.Node{&change.Old, &change.New} {
			if *side != nil {
				*side = pyyaml.NewString(secret.Hidden)
			}
		}
	}
}

// holds reports whether there is a secret in the value at path.
func (s *secrets) holds(path []string, n *pyyaml.Node) bool {
	switch {
	case n.IsNull():
		return false
	case n.IsScalar():
		return new(secret.Scanner).Text(n.Text) != n.Text || s.names(path, n.Text, map[string]bool{})
	}
	return slices.ContainsFunc(n.Items, func(item *pyyaml.Node) bool { return s.holds(path, item) }) ||
		slices.ContainsFunc(n.Pairs, func(pair pyyaml.Pair) bool {
			return s.holds(append(slices.Clip(path), pair.Key.Text), pair.Value)
		})
}

// names reports whether a key of path, or of a path that has the same value by reference, marks text as secret.
func (s *secrets) names(path []string, text string, seen map[string]bool) bool {
	for depth, key := range path {
		if secret.Holds(key, text) {
			return true
		}
		above := strings.Join(path[:depth+1], s.settings.delimiter)
		if seen[above] {
			continue
		}
		seen[above] = true
		for _, alias := range s.aliases[above] {
			if s.names(s.settings.split(alias), text, seen) {
				return true
			}
		}
	}
	return false
}
