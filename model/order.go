package model

import (
	"slices"
)

// reclass resolves values one by one, in place, and a reference to a map or list shares the members that are still
// pending. Some results thus depend on the order of keys. We give the result that has every member resolved
// first, and warn where reclass may give another.

const ruleOrder = "model-key-order"

// origin is the value that v was borrowed from, or else v.
func (v *value) origin() *value {
	for v.kind == borrowed {
		v = v.items[0]
	}
	return v
}

// isPending reports whether reclass works v out only when its turn comes. Plain layers of one kind merge beforehand.
func (v *value) isPending() bool {
	v = v.origin()
	return v.kind == expression || v.kind == stack && slices.ContainsFunc(v.items, func(layer *value) bool {
		return layer.isPending() || layer.prefixed() || layer.shape() != v.items[0].shape()
	})
}

// shape is the kind of a value that is not pending.
func (v *value) shape() kind {
	v = v.origin()
	if v.kind == stack {
		return v.items[0].shape()
	}
	return v.kind
}

func (v *value) hasPrefixedLayer() bool {
	v = v.origin()
	return v.prefixed() || v.kind == stack && slices.ContainsFunc(v.items, (*value).hasPrefixedLayer)
}

// isResolvedEarlier reports whether reclass is sure to have resolved v before it comes to the value at hand.
// Python 2 keeps keys in no useful order.
func (e *evaluator) isResolvedEarlier(v *value) bool {
	if e.options.Old || e.peer || len(e.active) == 0 {
		return false
	}
	theirs, ours := e.placesOf(v), e.placesOf(e.active[0])
	return theirs != nil && ours != nil && slices.Compare(theirs, ours) < 0
}

// placesOf numbers the keys that lead to v. It gives nil if v is below a pending value or in a list.
func (e *evaluator) placesOf(v *value) (places []int) {
	at := e.root
	for _, key := range e.settings.keysOf(v) {
		if at.isPending() {
			return nil
		}
		holder := e.force(at)
		if holder.kind != dict || holder.find(key) < 0 {
			return nil
		}
		places = append(places, holder.find(key))
		at = holder.items[holder.find(key)]
	}
	return places
}

// checkSharedLayers warns of a layer of at that came out of a referenced map, and that reclass may merge unresolved.
func (e *evaluator) checkSharedLayers(at *value) {
	for i, layer := range at.items {
		shared := layer.origin()
		if layer.kind != borrowed || !shared.isPending() {
			continue
		}
		takesLayers := i == 0 && shared.kind == stack && !e.isUnanimous(at)
		givesLayers := shared.hasPrefixedLayer() || shared.kind == stack && e.hasMixedLayers(shared)
		if !takesLayers && !givesLayers || e.isResolvedEarlier(shared) {
			continue
		}
		here, there := e.settings.pathOf(at), e.settings.pathOf(shared)
		if takesLayers {
			e.reportAt(warningf(at.items[1].origin().pos(),
				"reclass may give this value of %s to %s as well, depending on the order of keys", here, there).
				Fix("%s has layers of its own, and is merged into here by a reference to its map: "+
					"set it in one place, or refer to single keys", there).Under(ruleOrder))
			continue
		}
		e.reportAt(warningf(shared.pos(),
			"reclass may apply the layers and any prefix of %s to %s as well, depending on the order of keys", there, here).
			Fix("its map is merged into there by a reference: refer to single keys").Under(ruleOrder))
	}
}

// isUnanimous reports whether all layers of a stack come to one scalar, so that none can change another.
func (e *evaluator) isUnanimous(at *value) bool {
	first := e.peek(at.items[0])
	return first.kind == scalar && !slices.ContainsFunc(at.items, func(layer *value) bool {
		other := e.peek(layer)
		return layer.constant || other.kind != scalar || !isSame(first.node, other.node)
	})
}

// hasMixedLayers reports whether the layers of a stack come to several kinds, so that one may not merge by itself.
func (e *evaluator) hasMixedLayers(at *value) bool {
	merged := e.force(at)
	return slices.ContainsFunc(at.items, func(layer *value) bool {
		other := e.peek(layer)
		return other.kind != merged.kind
	})
}

// peek is force for a layer, whose missing references may be forgiven.
func (e *evaluator) peek(layer *value) *value {
	if layer.kind != expression {
		return e.force(layer)
	}
	out, _ := e.evaluate(layer)
	return out
}

// checkEmbedded warns if from takes a list or map into its text while reclass may have members of it unresolved.
func (e *evaluator) checkEmbedded(container, from *value) {
	if pending := e.pendingMember(container); pending != nil {
		e.warnUnresolved(pending, from)
	}
}

// pendingMember finds a value below v that reclass may not have resolved yet. v must hold no cycle.
func (e *evaluator) pendingMember(v *value) *value {
	for i := 0; v.node == nil && i < len(v.items); i++ {
		item := v.items[i]
		if item.isPending() && !e.isResolvedEarlier(item.origin()) {
			return item
		}
		if below := e.pendingMember(e.force(item)); below != nil {
			return below
		}
	}
	return nil
}

// checkListPath warns of a path that leads through a list to a pending value, which reclass does not resolve first.
func (e *evaluator) checkListPath(path []string, from *value) {
	isIndex := func(key string) bool { return key != "" && (key[0] == '-' || key[0] >= '0' && key[0] <= '9') }
	if !slices.ContainsFunc(path[:len(path)-1], isIndex) {
		return
	}
	at, inList := e.root, false
	for depth := range path {
		holder := e.force(at)
		inList = inList || holder.kind == list
		place := holder.place(path[depth], true)
		if place < 0 {
			return
		}
		at = holder.items[place]
		if inList && at.isPending() {
			e.warnUnresolved(at, from)
			return
		}
	}
}

func (e *evaluator) warnUnresolved(pending, from *value) {
	e.reportAt(warningf(from.pos(), "reclass may put %s into %s unresolved, depending on the order of keys",
		e.settings.pathOf(pending), e.settings.pathOf(from)).
		Fix("refer to the keys that it is made from").Under(ruleOrder))
}

// checkDoubledKeys warns of a file that has one key twice, as key and ~key. To answer a query reclass merges that
// file for several nodes, and the layers of one node stay on that key for the next.
func (e *evaluator) checkDoubledKeys(query *value) {
	var visit func(v *value)
	visit = func(v *value) {
		if v.kind == stack {
			e.reportAt(warningf(v.pos(), "this file sets %s twice, so the inventory query at %s may make reclass "+
				"give it another node's value", e.settings.pathOf(v), e.settings.pathOf(query)).
				Fix("set it once").Under(ruleOrder))
		}
		for i := 0; v.kind == dict && v.node == nil && i < len(v.items); i++ {
			visit(v.items[i])
		}
	}
	for _, layer := range e.layers {
		if layer.parameters != nil {
			visit(layer.parameters)
		}
	}
}
