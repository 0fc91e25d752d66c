package action

import (
	"context"
	"maps"
	"slices"

	"cfgdrive/internal/python/pyyaml"
)

// Set names values. They stay the same for the rest of the run, even if what they were computed from changes.
type Set map[string]*pyyaml.Node

// Defines implements Definer.
func (s *Set) Defines() (names []Name) {
	for _, name := range slices.Sorted(maps.Keys(*s)) {
		names = append(names, Name{Name: name})
	}
	return names
}

// Run implements Action.
func (s *Set) Run(_ context.Context, h *Host) error {
	for name, value := range *s {
		h.Define(name, value)
	}
	return nil
}
