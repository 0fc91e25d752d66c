package action

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	found, err := h.askPillar(ctx, args)
	if err == nil && isMasked(found) { // Only releases that mask take this argument.
		found, err = h.askPillar(ctx, append(args, "unmask=True"))
	}
	switch {
	case !isUnset(found.Get("_errors")):
		return nil, errors.New("the pillar did not render; the master's log says why")
	case err != nil:
		return nil, err
	case !found.Is(pyyaml.Map):
		return nil, errors.New("salt-call gave no pillar")
	case isMasked(found):
		return nil, Permanent(errors.New("the pillar's values are masked, even with unmask=True"))
	}
	return found, nil
}

func isMasked(value *pyyaml.Node) bool {
	return value.TextOrEmpty() == "**********" || slices.ContainsFunc(value.Elements(), isMasked) ||
		slices.ContainsFunc(value.Entries(), func(pair pyyaml.Pair) bool { return isMasked(pair.Value) })
}

// askPillar returns Salt's answer, which is nil if it is unreadable, even beside an error.
func (h *Host) askPillar(ctx context.Context, args []string) (*pyyaml.Node, error) {
	answer, callErr := h.saltCall(ctx, args...)
	if errors.Is(callErr, errUnprintable) {
		return h.askPillarInYAML(ctx, args)
	}
	document, err := pyyaml.ParseJSON("the pillar", answer)
	if err != nil {
		return nil, callErr
	}
	return document.Root, callErr
}

// askPillarInYAML can read any bytes, which YAML writes as binary data.
func (h *Host) askPillarInYAML(ctx context.Context, args []string) (*pyyaml.Node, error) {
	out, callErr := h.saltOutput(ctx, "yaml", args)
	_, answer, _ := strings.Cut("\n"+out, "\nlocal:") // Salt's modules may print before it.
	document, err := pyyaml.Parse("the pillar", []byte("local:"+answer))
	if err != nil { // Its message could quote a secret.
		return nil, callErr
	}
	binaryToText(document.Root)
	return document.Root.Get("local"), callErr
}

// binaryToText reads binary data as Latin-1, as Salt does with text that is not UTF-8.
func binaryToText(value *pyyaml.Node) {
	if value.Is(pyyaml.Binary) {
		data, _ := base64.StdEncoding.DecodeString(value.Text) // Parse has checked it.
		letters := make([]rune, len(data))
		for i, b := range data {
			letters[i] = rune(b)
		}
		*value = *pyyaml.NewString(string(letters))
	}
	for _, item := range value.Elements() {
		binaryToText(item)
	}
	for _, pair := range value.Entries() {
		binaryToText(pair.Key)
		binaryToText(pair.Value)
	}
}
