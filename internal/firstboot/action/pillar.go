package action

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"cfgdrive/internal/python/pyyaml"
)

// Pillar reads pillar values in one call, and names them for later steps.
type Pillar map[string]PillarKey

// PillarKey is one value to read. Absent, null and empty all mean unset.
type PillarKey struct {
	Key     string `plan:"key,required"`
	Type    string `plan:"type,oneof=text|boolean|present"`
	Default string `plan:"default"`
}

// Defines implements Definer.
func (p *Pillar) Defines() (names []Name) {
	for _, name := range slices.Sorted(maps.Keys(*p)) {
		kind := (*p)[name].Type
		names = append(names, Name{Name: name, Boolean: kind == "boolean" || kind == "present"})
	}
	return names
}

// PillarKey implements PillarReader.
func (p *Pillar) PillarKey(name string) PillarKey { return (*p)[name] }

// Run implements Action.
func (p *Pillar) Run(ctx context.Context, h *Host) error {
	var keys []string
	for _, wanted := range *p {
		keys = append(keys, wanted.Key)
	}
	slices.Sort(keys)
	answer, err := h.ReadPillar(ctx, slices.Compact(keys)...)
	if err != nil {
		return err
	}
	for name, wanted := range *p {
		if answer.Get(wanted.Key) == nil {
			return fmt.Errorf("the pillar's answer lacks %s", wanted.Key)
		}
		value, err := wanted.Value(answer.Get(wanted.Key))
		if err != nil {
			return Permanent(err)
		}
		h.Define(name, value)
	}
	return nil
}

func isUnset(value *pyyaml.Node) bool {
	return value.IsNull() || value.Text == "" && len(value.Items)+len(value.Pairs) == 0
}

// Value turns what the pillar holds, which may be nil, into what the plan sees.
func (k PillarKey) Value(found *pyyaml.Node) (*pyyaml.Node, error) {
	unset := isUnset(found)
	if k.Type == "present" {
		return pyyaml.NewBool(!unset && (found.Kind != pyyaml.Bool || found.Bool())), nil
	}
	text := k.Default
	if !unset {
		if !found.IsScalar() {
			return nil, fmt.Errorf("pillar %s is a list or map, not one value", k.Key)
		}
		text = found.Str()
	}
	if k.Type != "boolean" {
		return pyyaml.NewString(text), nil
	}
	value, ok := pyyaml.ParseBool(text)
	if !ok && text != "" {
		return nil, fmt.Errorf("pillar %s is neither true nor false", k.Key)
	}
	return pyyaml.NewBool(value), nil
}

// ReadPillar returns a map from each key, such as a:b, to its value. Without keys it returns the whole pillar.
// A pillar that did not render, or whose values are masked, is an error.
func (h *Host) ReadPillar(ctx context.Context, keys ...string) (*pyyaml.Node, error) {
	args := []string{"pillar.items"}
	if len(keys) > 0 {
		args = slices.Concat([]string{"pillar.item"}, keys, []string{"_errors"})
	}
	masked := func(answer []byte) bool { return bytes.Contains(answer, []byte(`"**********"`)) }
	answer, err := h.saltCall(ctx, args...)
	if err == nil && masked(answer) { // Only releases that mask take this argument.
		answer, err = h.saltCall(ctx, append(args, "unmask=True")...)
	}
	found := new(pyyaml.Node)
	if document, err := pyyaml.ParseJSON("the pillar", answer); err == nil {
		found = document.Root
	}
	switch {
	case !isUnset(found.Get("_errors")):
		return nil, errors.New("the pillar did not render; the master's log says why")
	case err != nil:
		return nil, err
	case found.Kind != pyyaml.Map:
		return nil, errors.New("salt-call gave no pillar")
	case masked(answer):
		return nil, Permanent(errors.New("the pillar's values are masked, even with unmask=True"))
	}
	return found, nil
}
