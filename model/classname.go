package model

import "strings"

// nameState is how the references in a class name came out, best first.
type nameState int

const (
	nameFound   nameState = iota
	nameGarbled           // reclass would put its own internals into the name
	nameUndefined
)

// expandName fills in a class name from layers that are not merged yet.
func (l *lineage) expandName(parts []part, layers []layer) (string, nameState) {
	var name strings.Builder
	worst := nameFound
	for _, p := range parts {
		text, path := p.text, p.path
		state := nameFound
		if p.inner != nil {
			text, state = l.expandName(p.inner, layers)
			if state != nameFound {
				return "", nameUndefined
			}
			path = l.settings.split(text)
		}
		if !p.isText() {
			text, state = scalarAt(path, layers)
		}
		name.WriteString(text)
		worst = max(worst, state)
	}
	return name.String(), worst
}

func scalarAt(path []string, layers []layer) (string, nameState) {
	var found []*value
	for _, layer := range layers {
		if layer.parameters != nil {
			found = append(found, layer.parameters)
		}
	}
	for _, key := range path {
		var below []*value
		for _, v := range found {
			if v.kind != dict || v.prefixed() {
				return "", nameUndefined
			}
			if at := v.find(key); at >= 0 {
				below = appendLayers(below, v.items[at])
			}
		}
		found = below
	}
	switch {
	case len(found) == 0 || len(path) == 0:
		return "", nameUndefined
	case len(found) > 1 || found[0].kind != scalar:
		return "?", nameGarbled
	}
	return found[0].node.Str(), nameFound
}
