package heat

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyre"
	"cfgdrive/internal/python/pyyaml"
)

// bind gives each parameter of the stack its value. For a nested stack, caller is the resource that passes them.
func (s *stack) bind(given map[string]*node, caller *resource) {
	declared := s.root.Get("parameters")
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if declared.Get(name) == nil {
			s.problems.Errorf(caller.placeOf(given[name]), "the parameter %s is not defined in the template", name).
				Suggest(name, declared.Keys())
		}
	}
	for _, pair := range declared.Entries() {
		name, schema := pair.Key.Text, pair.Value
		hidden := schema.Get("hidden").Truth()
		candidates := slices.DeleteFunc([]*node{given[name], s.environment.defaults[name], schema.Get("default")},
			(*node).IsNull)
		if hidden {
			s.hide(pyyaml.NewList(candidates...))
		}
		switch {
		case !s.checkSchema(pair):
			s.parameters[name] = s.unknown("")
		case len(candidates) > 0:
			s.parameters[name] = s.accept(name, schema, candidates[0], caller, hidden || caller != nil)
			if fallback := schema.Get("default"); !fallback.IsNull() && fallback != candidates[0] {
				s.accept(name, schema, fallback, nil, hidden) // Heat refuses a bad default even if it is not used.
			}
		case caller != nil:
			s.parameters[name] = s.fail(diag.Errorf(caller.pos, "%s gives no value for the parameter %s", caller.name, name).
				Fix("pass it, or give it a default"))
		default:
			s.parameters[name] = s.fail(diag.Errorf(pair.Key.Pos, "the parameter %s was not provided", name).
				Fix("add -P %s=VALUE, or set it in a file given with -e", name))
		}
		if hidden {
			s.hide(s.parameters[name])
		}
	}
}

func (s *stack) checkSchema(parameter pyyaml.Pair) bool {
	what, schema := "the parameter "+parameter.Key.Text, parameter.Value
	if !checkKeys(schema, what, "type description default schema constraints hidden label immutable tags", &s.problems) {
		return false
	}
	types := []string{"string", "number", "boolean", "comma_delimited_list", "json"}
	if written := schema.Get("type").StrOrEmpty(); !slices.Contains(types, written) {
		s.problems.Errorf(parameter.Key.Pos, "%s needs a type", what).Fix("the types are %s", strings.Join(types, ", ")).
			Suggest(written, types)
		return false
	}
	constraints := schema.Get("constraints")
	good := constraints.IsNull() || constraints.Kind == pyyaml.List
	if !good {
		s.problems.Errorf(constraints.Pos, "the constraints of %s must be a list", what)
	}
	for _, constraint := range constraints.Elements() {
		good = checkKeys(constraint, "a constraint",
			"description length range modulo allowed_values allowed_pattern custom_constraint", &s.problems) &&
			checkKeys(constraint.Get("range"), "range", "min max", &s.problems) &&
			checkKeys(constraint.Get("length"), "length", "min max", &s.problems) &&
			checkKeys(constraint.Get("modulo"), "modulo", "step offset", &s.problems) && good
	}
	return good
}

// accept converts and checks a value. If discreet is set, its messages do not show the value.
func (s *stack) accept(name string, schema, written *node, caller *resource, discreet bool) *node {
	if isUnknown(written) {
		return written
	}
	shown := "the value"
	typeName := schema.Get("type").Text
	if !discreet {
		shown = fmt.Sprintf("%.80s", written.Str())
	}
	value, err := convert(typeName, written)
	if err != nil {
		err = fmt.Errorf("%s %w", shown, err)
	}
	for _, constraint := range schema.Get("constraints").Elements() {
		if err != nil || findUnknown(value) != nil {
			break
		}
		err = violation(constraint, typeName, value, shown)
		if err != nil && constraint.Get("description").Truth() {
			err = errors.New(strings.TrimSpace(constraint.Get("description").Str()))
		}
	}
	if err != nil {
		return s.fail(diag.Errorf(caller.placeOf(written), "Parameter '%s' is invalid: %v", name, err).
			Fix("it is declared at %s:%d", schema.Pos.File, schema.Pos.Line))
	}
	return value
}

// convert gives a value the type of a parameter. Its errors read on from the value: "is not a number".
func convert(typeName string, value *node) (*node, error) {
	text := value.Str()
	if value.Kind == pyyaml.Timestamp {
		text = value.Text
	}
	switch typeName {
	case "number":
		return toNumber(value)
	case "boolean":
		truth := slices.Index([]string{"1", "t", "true", "on", "y", "yes", "0", "f", "false", "off", "n", "no"},
			strings.ToLower(strings.TrimSpace(text)))
		if truth < 0 {
			return nil, errors.New("is not a boolean, such as true or false")
		}
		return pyyaml.NewBool(truth < 6), nil
	case "comma_delimited_list":
		return toList(value)
	case "json":
		if value.Kind != pyyaml.String {
			text = string(value.AppendJSON(nil, -1))
		} else if text == "" {
			return value, nil
		}
		doc, err := pyyaml.ParseJSON("", []byte(text))
		if err != nil {
			return nil, errors.New("is not valid JSON")
		}
		return doc.Root, nil
	}
	return pyyaml.NewString(text), nil
}

func toNumber(value *node) (*node, error) {
	if value.Kind == pyyaml.Int || value.Kind == pyyaml.Float || value.Kind == pyyaml.Bool {
		return value, nil
	}
	text := strings.ReplaceAll(strings.TrimSpace(value.Text), "_", "")
	if whole, ok := new(big.Int).SetString(text, 10); ok {
		return &node{Kind: pyyaml.Int, Text: whole.String()}, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err != nil || strings.ContainsAny(text, "xX") {
		return nil, errors.New("is not a number")
	}
	return &node{Kind: pyyaml.Float, Text: text}, nil
}

func toList(value *node) (*node, error) {
	list := pyyaml.NewList()
	switch {
	case value.Kind == pyyaml.List:
		for _, item := range value.Items {
			list.Items = append(list.Items, pyyaml.NewString(item.Str()))
		}
	case value.Kind != pyyaml.String:
		return nil, errors.New("is not a list, or text with commas")
	case value.Text != "":
		list = pyyaml.NewStrings(strings.Split(value.Text, ",")...)
	}
	return list, nil
}

// floatOf is NaN for what is not a number, so that every comparison with it fails.
func floatOf(n *node) float64 {
	number, err := toNumber(n.OrNull())
	if err != nil {
		return math.NaN()
	}
	f, _ := strconv.ParseFloat(number.Str(), 64)
	return f
}

// violation says how value breaks a constraint, in Heat's words. Custom constraints ask the cloud, and count as met.
func violation(constraint *node, typeName string, value *node, shown string) error {
	outside := func(number float64, bounds *node, subject string) error {
		if low, high := bounds.Get("min"), bounds.Get("max"); number < floatOf(low) || number > floatOf(high) {
			return fmt.Errorf("%s is out of range (min: %s, max: %s)", subject, low.OrNull().Str(), high.OrNull().Str())
		}
		return nil
	}
	switch bounds, length, modulo := constraint.Get("range"), constraint.Get("length"), constraint.Get("modulo"); {
	case (bounds != nil || modulo != nil) && typeName != "number",
		length != nil && (typeName == "number" || typeName == "boolean"),
		constraint.Get("allowed_pattern") != nil && typeName != "string":
		return fmt.Errorf("its constraint does not apply to a %s", typeName)
	case bounds != nil:
		return outside(floatOf(value), bounds, shown)
	case length != nil:
		return outside(float64(utf8.RuneCountInString(value.Text)+len(value.Items)+len(value.Pairs)), length,
			"the length of "+shown)
	case modulo != nil:
		if math.Mod(floatOf(value)-floatOf(modulo.Get("offset")), floatOf(modulo.Get("step"))) != 0 {
			return fmt.Errorf("%s is not a multiple of %s with an offset of %s", shown, modulo.Get("step").StrOrEmpty(),
				modulo.Get("offset").StrOrEmpty())
		}
	case constraint.Get("allowed_values") != nil:
		if allowed := constraint.Get("allowed_values"); !isAllowed(value, typeName, allowed.Items) {
			return fmt.Errorf("%s is not an allowed value %s", shown, pythonJSON(allowed))
		}
	case constraint.Get("allowed_pattern") != nil:
		written := constraint.Get("allowed_pattern").Text
		pattern, err := pyre.Compile(written)
		if err != nil {
			return err
		}
		if match := pattern.Search(value.Text); match == nil || match.Text() != value.Text {
			return fmt.Errorf("%s does not match pattern %q", shown, written)
		}
	}
	return nil
}

func isAllowed(value *node, typeName string, allowed []*node) bool {
	if value.Kind == pyyaml.List {
		return !slices.ContainsFunc(value.Items, func(item *node) bool { return !slices.ContainsFunc(allowed, item.Equal) })
	}
	return slices.ContainsFunc(allowed, func(one *node) bool {
		typed, err := convert(typeName, one)
		return err == nil && typed.Equal(value)
	})
}
