package heat

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

// listOf checks that args is a list whose items are of one kind, or null.
func listOf(args *node, kind pyyaml.Kind) error {
	if args.Kind != pyyaml.List ||
		slices.ContainsFunc(args.Items, func(item *node) bool { return item.Kind != kind && !item.IsNull() }) {
		return fmt.Errorf("it takes a list, each item of which is %s", kind)
	}
	return nil
}

func mapMerge(_ *stack, args *node) (*node, error) {
	var pairs []pyyaml.Pair
	for _, item := range args.Items {
		pairs = append(pairs, item.Pairs...)
	}
	return newMap(pairs), listOf(args, pyyaml.Map)
}

func mapReplace(s *stack, args *node) (*node, error) {
	if listOf(args, pyyaml.Map) != nil || len(args.Items) != 2 {
		return nil, errors.New("it takes [map, {keys: map, values: map}]")
	}
	in := args.Items[0]
	changes := args.Items[1]
	out := pyyaml.NewMap()
	checkKeys(changes, "map_replace", "keys values", &s.problems)
	for _, pair := range in.Pairs {
		if key := valueOf(changes.Get("keys"), pair.Key); !key.IsNull() && !key.Equal(pair.Key) {
			if valueOf(in, key) != nil || valueOf(out, key) != nil {
				return nil, fmt.Errorf("the new key %s collides with another", key.Str())
			}
			pair.Key = key
		}
		if value := valueOf(changes.Get("values"), pair.Value); value != nil {
			pair.Value = value
		}
		out.Pairs = append(out.Pairs, pair)
	}
	return out, nil
}

func listConcat(_ *stack, args *node) (*node, error) {
	out := pyyaml.NewList()
	for _, item := range args.Items {
		out.Items = append(out.Items, item.Items...)
	}
	return out, listOf(args, pyyaml.List)
}

func listConcatUnique(s *stack, args *node) (*node, error) {
	all, err := listConcat(s, args)
	out := pyyaml.NewList()
	for _, item := range all.Items {
		if !slices.ContainsFunc(out.Items, item.Equal) {
			out.Items = append(out.Items, item)
		}
	}
	return out, err
}

func filter(_ *stack, args *node) (*node, error) {
	if listOf(args, pyyaml.List) != nil || len(args.Items) != 2 {
		return nil, errors.New("it takes [values to drop, list]")
	}
	kept := *args.Items[1]
	kept.Items = slices.DeleteFunc(slices.Clone(kept.Items), func(item *node) bool {
		return slices.ContainsFunc(args.Items[0].Items, item.Equal)
	})
	return &kept, nil
}

func contains(_ *stack, args *node) (*node, error) {
	switch {
	case len(args.Items) != 2:
	case args.Items[1].Kind == pyyaml.List:
		return pyyaml.NewBool(slices.ContainsFunc(args.Items[1].Items, args.Items[0].Equal)), nil
	case args.Items[0].Kind == pyyaml.String && args.Items[1].Kind == pyyaml.String:
		return pyyaml.NewBool(strings.Contains(args.Items[1].Text, args.Items[0].Text)), nil
	}
	return nil, errors.New("it takes [value, list]")
}

func repeat(s *stack, args *node) (*node, error) {
	template := args.Get("template")
	loops := args.Get("for_each").Entries()
	if template == nil || len(loops) == 0 {
		return nil, errors.New("it takes a template, and for_each, which is a map of lists")
	}
	inStep := s.version >= pike && args.Get("permutations") != nil && !args.Get("permutations").Truth()
	lists := make([][]*node, len(loops))
	rounds := 1
	for i, loop := range loops {
		lists[i] = loop.Value.Items
		for _, pair := range loop.Value.Pairs {
			lists[i] = append(lists[i], pair.Key)
		}
		switch {
		case loop.Value.IsScalar() && !loop.Value.IsNull(), loop.Value.Kind == pyyaml.Map && (s.version < newton || inStep):
			return nil, errors.New("the values of for_each must be lists")
		case slices.ContainsFunc(lists[i], func(item *node) bool { return item.Kind != pyyaml.String }):
			return nil, errors.New("the lists of for_each must hold text; quote numbers")
		case inStep && len(lists[i]) != len(lists[0]):
			return nil, errors.New("without permutations, the lists of for_each must be equally long")
		case inStep:
			rounds = len(lists[0])
		default:
			rounds = min(rounds*len(lists[i]), maxValue)
		}
	}
	out := pyyaml.NewList()
	size := rounds * sizeOf(template, maxValue)
	for round := 0; round < rounds && size <= maxValue; round++ {
		out.Items = append(out.Items, replaceText(template, true, func(text string) string {
			stride := rounds
			for i, loop := range loops {
				at := round
				if !inStep {
					stride /= len(lists[i])
					at = round / stride % len(lists[i])
				}
				size += strings.Count(text, loop.Key.Text) * len(lists[i][at].Text)
				if size <= maxValue {
					text = strings.ReplaceAll(text, loop.Key.Text, lists[i][at].Text)
				}
			}
			return text
		}))
	}
	if size > maxValue {
		return nil, errTooLarge
	}
	return out, nil
}
