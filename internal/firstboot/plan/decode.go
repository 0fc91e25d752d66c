package plan

import (
	"encoding"
	"errors"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
)

// errUnknown is what rendering gives for a value that only the node will know.
var errUnknown = errors.New("not known yet")

// decoder fills structs from YAML by the tags that package action describes, rendering templates on the way.
type decoder struct {
	problems  *diag.List
	render    func(*jinja.Template, diag.Pos) (*pyyaml.Node, error)
	alsoKnown []string // further keys to suggest

	unknown []*pyyaml.Node // the values that were left as written
	texts   []*pyyaml.Node // every text that was filled in
}

// renderingDecoder renders templates with a scope in which everything is known.
func renderingDecoder(scope jinja.Context, problems *diag.List) *decoder {
	render := func(t *jinja.Template, _ diag.Pos) (*pyyaml.Node, error) { return t.Value(scope) }
	return &decoder{problems: problems, render: render}
}

// field is a struct field and its tag.
type field struct {
	label                   string // for messages
	value                   reflect.Value
	raw, required, absolute bool
	choices                 []string
}

func (d *decoder) action(step *Step) action.Action {
	filled := step.Kind.New()
	d.decode(step.fields, filled, step.label())
	return filled
}

// drive is action for a plan's first step, whose type is known.
func (d *decoder) drive(step *Step) *action.Drive {
	filled := new(action.Drive)
	d.decode(step.fields, filled, step.label())
	return filled
}

func (d *decoder) decode(node *pyyaml.Node, pointer any, label string) {
	d.fill(node, field{label: label, value: reflect.ValueOf(pointer).Elem()})
}

func (d *decoder) expect(node *pyyaml.Node, kind pyyaml.Kind, label string) bool {
	if node.Kind != kind {
		d.problems.Errorf(node.Pos, "%s must be %s, not %s", label, kind, node.Kind)
	}
	return node.Kind == kind
}

// rendered returns the value of a template, or any other node as it is.
func (d *decoder) rendered(node *pyyaml.Node) (value *pyyaml.Node, known bool) {
	if !isTemplate(node) {
		return node, true
	}
	template, err := jinja.Parse(node.Pos, node.Text, jinja.Plain)
	if err == nil {
		value, err = d.render(template, node.Pos)
	}
	if err != nil {
		if !errors.Is(err, errUnknown) {
			d.problems.Add(node.Pos, err)
		}
		d.unknown = append(d.unknown, node)
		return node, false
	}
	return placed(value, node.Pos), true
}

func isTemplate(node *pyyaml.Node) bool {
	return node.Kind == pyyaml.String && holdsTemplate(node.Text)
}

func holdsTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%")
}

// placed copies a value, so that messages about any part of it point to the template.
func placed(value *pyyaml.Node, pos diag.Pos) *pyyaml.Node {
	copied := mapChildren(value, func(child *pyyaml.Node) *pyyaml.Node { return placed(child, pos) })
	copied.Pos = pos
	return copied
}

func mapChildren(node *pyyaml.Node, change func(*pyyaml.Node) *pyyaml.Node) *pyyaml.Node {
	copied := *node
	copied.Items = nil
	copied.Pairs = nil
	for _, item := range node.Items {
		copied.Items = append(copied.Items, change(item))
	}
	for _, pair := range node.Pairs {
		copied.Pairs = append(copied.Pairs, pyyaml.Pair{Key: pair.Key, Value: change(pair.Value)})
	}
	return &copied
}

func (d *decoder) renderedDeeply(node *pyyaml.Node) *pyyaml.Node {
	if node.IsScalar() {
		value, _ := d.rendered(node)
		return value
	}
	return mapChildren(node, d.renderedDeeply)
}

func (d *decoder) fill(node *pyyaml.Node, f field) {
	if target, ok := f.value.Addr().Interface().(**pyyaml.Node); ok {
		*target = node
		if !f.raw {
			*target = d.renderedDeeply(node)
		}
		return
	}
	if f.value.Kind() == reflect.Pointer {
		f.value.Set(reflect.New(f.value.Type().Elem()))
		f.value = f.value.Elem()
	}
	if !f.raw && isTemplate(node) {
		value, known := d.rendered(node)
		if !known {
			leaveAsWritten(f.value, node.Text)
			return
		}
		node = value
		f.raw = true // What a template gives is never a template itself.
	}
	_, isText := f.value.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := f.value.Kind(); {
	case kind == reflect.Struct && !isText:
		d.fillStruct(node, f)
	case kind == reflect.Slice && !isText:
		d.fillList(node, f)
	case kind == reflect.Map:
		d.fillMap(node, f)
	case !node.IsScalar() || node.IsNull():
		d.problems.Errorf(node.Pos, "%s must be one value, not %s", f.label, node.Kind).
			Fix("put quotes around text that starts with a brace or holds a colon")
	default:
		if err := d.fillScalar(node, f); err != nil {
			d.problems.Errorf(node.Pos, "%s %v", f.label, err).Suggest(node.Text, f.choices)
		}
	}
}

// leaveAsWritten lets an action's Check see that the field is given.
func leaveAsWritten(value reflect.Value, text string) {
	if value.Kind() == reflect.Slice {
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		value = value.Index(0)
	}
	if value.Kind() == reflect.String {
		value.SetString(text)
	}
}

// fillScalar never quotes the value in its error, as it may be a secret.
func (d *decoder) fillScalar(node *pyyaml.Node, f field) (err error) {
	switch target := f.value.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(node.Text))
	case *time.Duration:
		*target, err = time.ParseDuration(node.Text)
		if err != nil || *target < 0 {
			return errors.New("must be a time with its unit, such as 30s, 5m or 1h30m")
		}
	case *bool:
		var ok bool
		*target, ok = pyyaml.ParseBool(node.Text)
		if !ok {
			return errors.New("must be true or false")
		}
	case *int:
		*target, err = strconv.Atoi(node.Text)
		if err != nil {
			return errors.New("must be a whole number")
		}
	default:
		f.value.SetString(node.Text)
		d.texts = append(d.texts, node)
		switch {
		case node.Text == "" && f.required:
			return errors.New("is empty")
		case node.Text != "" && f.absolute && !path.IsAbs(node.Text):
			return errors.New("must be an absolute path; one on the drive starts with {{ drive }}/")
		case f.choices != nil && !slices.Contains(f.choices, node.Text):
			return errors.New("must be one of " + strings.Join(f.choices, ", "))
		}
	}
	return nil
}

// fillList takes a lone value for a list of one. A template that gives a list adds all its items.
func (d *decoder) fillList(node *pyyaml.Node, f field) {
	items := []*pyyaml.Node{node}
	if node.Kind == pyyaml.List {
		items = node.Items
	}
	if len(items) == 0 && f.required {
		d.problems.Errorf(node.Pos, "%s is empty", f.label)
	}
	for _, item := range items {
		one := field{label: "an item of " + f.label, raw: f.raw, absolute: f.absolute, choices: f.choices}
		if !f.raw && isTemplate(item) {
			one.value = reflect.New(f.value.Type()).Elem()
			one.label = f.label
			d.fill(item, one)
			f.value.Set(reflect.AppendSlice(f.value, one.value))
			continue
		}
		one.value = reflect.New(f.value.Type().Elem()).Elem()
		d.fill(item, one)
		f.value.Set(reflect.Append(f.value, one.value))
	}
}

func (d *decoder) fillMap(node *pyyaml.Node, f field) {
	if !d.expect(node, pyyaml.Map, f.label) {
		return
	}
	f.value.Set(reflect.MakeMap(f.value.Type()))
	for _, pair := range node.Pairs {
		one := field{label: "`" + pair.Key.Text + "`", raw: f.raw, value: reflect.New(f.value.Type().Elem()).Elem()}
		d.fill(pair.Value, one)
		f.value.SetMapIndex(reflect.ValueOf(pair.Key.Text), one.value)
	}
}

func (d *decoder) fillStruct(node *pyyaml.Node, f field) {
	if !d.expect(node, pyyaml.Map, f.label) {
		return
	}
	reported := len(*d.problems)
	names, fields := fieldsOf(f.value)
	var unknown, misspelt []string
	for _, pair := range node.Pairs {
		name := pair.Key.Text
		i := slices.Index(names, name)
		if i < 0 {
			known := slices.Concat(names, d.alsoKnown)
			d.problems.Errorf(pair.Key.Pos, "%s has no key %q", f.label, name).
				Fix("its keys are %s", strings.Join(known, ", ")).Suggest(name, known)
			misspelt = append(misspelt, diag.Nearest(name, names))
			continue
		}
		if pair.Value.IsNull() {
			continue
		}
		before := len(d.unknown)
		fields[i].raw = fields[i].raw || f.raw
		d.fill(pair.Value, fields[i])
		if len(d.unknown) > before {
			unknown = append(unknown, name)
		}
	}
	for i, name := range names {
		if fields[i].required && node.Get(name).IsNull() && !slices.Contains(misspelt, name) {
			d.problems.Errorf(node.Pos, "%s needs `%s`", f.label, name)
		}
	}
	if checker, ok := f.value.Addr().Interface().(action.Checker); ok && len(*d.problems) == reported {
		d.report(checker.Check(), node, f.label, unknown)
	}
}

// report places an action's complaint at the field that it is about.
func (d *decoder) report(err error, fields *pyyaml.Node, label string, unknown []string) {
	mistake, isField := errors.AsType[*action.FieldError](err)
	_, isPlaced := errors.AsType[*diag.Problem](err)
	_, isList := errors.AsType[diag.List](err)
	switch {
	case err == nil, isField && slices.Contains(unknown, mistake.Field):
	case isField && fields.Get(mistake.Field) != nil:
		d.problems.Errorf(fields.Get(mistake.Field).Pos, "`%s`: %s", mistake.Field, mistake.Message)
	case isPlaced || isList:
		d.problems.Add(fields.Pos, err)
	default:
		d.problems.Errorf(fields.Pos, "%s: %v", label, err)
	}
}

func fieldsOf(parent reflect.Value) (names []string, fields []field) {
	for _, declared := range reflect.VisibleFields(parent.Type()) {
		tag, ok := declared.Tag.Lookup("plan")
		if !ok {
			continue
		}
		options := strings.Split(tag, ",")
		f := field{
			label:    "`" + options[0] + "`",
			value:    parent.FieldByIndex(declared.Index),
			raw:      slices.Contains(options[1:], "raw"),
			required: slices.Contains(options[1:], "required"),
			absolute: slices.Contains(options[1:], "absolute"),
		}
		for _, option := range options[1:] {
			if choices, ok := strings.CutPrefix(option, "oneof="); ok {
				f.choices = strings.Split(choices, "|")
			}
		}
		names = append(names, options[0])
		fields = append(fields, f)
	}
	return names, fields
}
