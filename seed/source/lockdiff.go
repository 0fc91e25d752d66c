package source

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Relock is what a lock file pins now, and what it pinned before.
type Relock struct {
	Pins     []Pin `json:"sources"`
	Previous []Pin `json:"previous,omitzero"` // nil if there was no lock file that could be read
}

// Lines describes each pin, with what has changed in it, and each pin that was dropped.
func (r Relock) Lines() (lines []string) {
	left := slices.Clone(r.Previous)
	take := func(matches func(old Pin) bool) (old Pin, found bool) {
		at := slices.IndexFunc(left, matches)
		if at < 0 {
			return Pin{}, false
		}
		old = left[at]
		left = slices.Delete(left, at, at+1)
		return old, true
	}
	for _, pin := range r.Pins {
		sameSource := func(old Pin) bool { return old.Address == pin.Address && old.Use == pin.Use }
		old, found := take(func(old Pin) bool { return sameSource(old) && old.Formulas == pin.Formulas && old.Arch == pin.Arch })
		if !found {
			old, found = take(sameSource)
		}
		switch {
		case !found && r.Previous != nil:
			lines = append(lines, pin.String()+", new")
		case found && old.short() != pin.short():
			lines = append(lines, pin.String()+", was "+old.short())
		default:
			lines = append(lines, pin.String())
		}
		if found {
			lines = append(lines, changes(old.parts(), pin.parts())...)
		}
	}
	for _, old := range left {
		lines = append(lines, old.Address+" dropped, was "+old.short())
	}
	return lines
}

// parts gives, by name, what a pin holds besides its one commit or checksum.
func (p Pin) parts() map[string]string {
	parts := map[string]string{}
	for _, pinned := range p.Packages {
		parts[pinned.Name] = fmt.Sprintf("%s (sha256:%.12s)", pinned.Version, pinned.SHA256)
	}
	for name, commit := range p.Submodules {
		parts["submodule "+name] = fmt.Sprintf("%.12s", commit)
	}
	for name, id := range p.Refs {
		if name != heads+p.Branch {
			parts[name] = fmt.Sprintf("%.12s", id)
		}
	}
	return parts
}

func changes(before, after map[string]string) (lines []string) {
	both := maps.Clone(before)
	maps.Copy(both, after)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if before[name] != after[name] {
			lines = append(lines, fmt.Sprintf("  %s: %s -> %s", name, cmp.Or(before[name], "none"), cmp.Or(after[name], "none")))
		}
	}
	return lines
}
