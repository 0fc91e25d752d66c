package network

import (
	"cmp"
	"net/netip"
	"slices"

	"cfgdrive/internal/python/pyyaml"
)

// tidyNetplan rewrites forms at which netplan or cloud-init stops, into ones that mean the same.
func (r *reader) tidyNetplan() {
	for _, section := range r.root.Pairs {
		renderer := section.Value.Get("renderer")
		if !slices.Contains(v2Sections, section.Key.Text) || renderer == nil {
			continue
		}
		// cloud-init would take the section's renderer for a device.
		section.Value.Pairs = slices.DeleteFunc(section.Value.Pairs, func(pair pyyaml.Pair) bool { return pair.Value == renderer })
		r.changed = true
		for _, device := range section.Value.Pairs {
			if device.Value.Kind == pyyaml.Map && device.Value.Get("renderer") == nil {
				device.Value.Set("renderer", renderer)
			}
		}
	}
	if !r.onDrive {
		r.dropEmptyKeys(r.root, 0)
	}
}

// dropEmptyKeys removes settings without a value, which netplan would read as the word null.
func (r *reader) dropEmptyKeys(n *pyyaml.Node, depth int) {
	const devices = 1 // One without settings is a slip of indentation, and is reported.
	before := len(n.Pairs)
	if depth != devices {
		n.Pairs = slices.DeleteFunc(n.Pairs, func(pair pyyaml.Pair) bool { return pair.Value.IsNull() })
	}
	r.changed = r.changed || len(n.Pairs) < before
	for _, item := range n.Items {
		r.dropEmptyKeys(item, depth+1)
	}
	for _, pair := range n.Pairs {
		if pair.Key.Text == "access-points" {
			r.openNetworks(pair.Value)
		}
		r.dropEmptyKeys(pair.Value, depth+1)
	}
}

// openNetworks writes {} for an access point that has only its name.
func (r *reader) openNetworks(points *pyyaml.Node) {
	for _, point := range points.Pairs {
		if point.Value.IsNull() {
			point.Value.Kind = pyyaml.Map
			r.changed = true
		}
	}
}

// giveVia writes a route on the link in the form that every renderer takes: cloud-init's for ifupdown fails without a via.
func (r *reader) giveVia(n *pyyaml.Node, to netip.Prefix) {
	scope, kind := n.Get("scope").TextOrEmpty(), n.Get("type").TextOrEmpty()
	switch {
	case kind != "" && kind != "unicast":
		r.netplanOnly = append(r.netplanOnly, Value{"a route of type " + kind, n.Pos})
	case scope == "global":
		r.need("a route of scope global", n, "via")
	case r.onDrive:
		r.problems.Warnf(n.Pos, "without netplan, cloud-init fails at a route that has no via").
			Fix("add `via: %s` and `scope: link`", everywhere(to.Addr()).Addr())
	default:
		n.Set("via", text(everywhere(to.Addr()).Addr()))
		n.Set("scope", pyyaml.NewString(cmp.Or(scope, "link")))
		r.changed = true
	}
}
