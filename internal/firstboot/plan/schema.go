package plan

import (
	"encoding"
	"reflect"
	"time"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile/jsonschema"
)

// Schema describes a plan to editors. It comes from the tags that the decoder reads.
func Schema() *jsonschema.Schema {
	steps := jsonschema.Defined("steps")
	group := schemaOf(new(groupOptions))
	group.Properties["steps"] = steps
	group.Properties["else"] = steps
	group.Required = []string{"steps"}

	step := schemaOf(new(stepOptions))
	step.Required = []string{"name"}
	defaults := map[string]*jsonschema.Schema{}
	definitions := map[string]*jsonschema.Schema{"steps": jsonschema.ListOf(jsonschema.Either(step, group))}
	for _, kind := range action.Kinds() {
		definitions[kind.Name] = schemaOf(kind.New())
		defaults[kind.Name] = jsonschema.Defined(kind.Name)
		step.Properties[kind.Name] = actionSchema(kind, definitions[kind.Name])
		step.OneOf = append(step.OneOf, &jsonschema.Schema{Required: []string{kind.Name}})
	}

	root := schemaOf(new(header))
	variable := jsonschema.Either(schemaOf(new(Variable)), jsonschema.Scalar())
	root.Properties["variables"] = jsonschema.Optional(jsonschema.MapOf(jsonschema.Optional(variable)))
	root.Properties["drive"] = jsonschema.Optional(schemaOf(new(action.Drive)))
	root.Properties["defaults"] = jsonschema.Optional(jsonschema.Keys(defaults))
	root.Properties["steps"] = steps
	root.Required = []string{"steps"}
	root.Dialect = jsonschema.Dialect
	root.Title = "A cfgdrive plan"
	root.Definitions = definitions
	return root
}

// actionSchema adds the short forms to an action's fields.
func actionSchema(kind action.Kind, fields *jsonschema.Schema) *jsonschema.Schema {
	forms := []*jsonschema.Schema{jsonschema.Defined(kind.Name), jsonschema.Of("null")}
	if kind.TakesTrue {
		forms = append(forms, jsonschema.Switch())
	}
	if kind.Short != "" {
		forms = append(forms, fields.Properties[kind.Short])
	}
	return jsonschema.Either(forms...)
}

func schemaOf[T any](pointer T) *jsonschema.Schema {
	return field{value: reflect.ValueOf(pointer).Elem()}.plainSchema()
}

func (f field) schema() *jsonschema.Schema {
	if f.raw {
		return f.plainSchema()
	}
	return jsonschema.Either(f.plainSchema(), jsonschema.Matching(`\{[{%]`))
}

// plainSchema describes the field when it is not written as a template.
func (f field) plainSchema() *jsonschema.Schema {
	switch f.value.Addr().Interface().(type) {
	case **pyyaml.Node:
		return new(jsonschema.Schema)
	case encoding.TextUnmarshaler:
		return jsonschema.Scalar()
	case *time.Duration:
		return jsonschema.Either(jsonschema.Matching(`^([0-9.]+[a-zµ]+)+$`), jsonschema.Of("integer"))
	case *bool:
		return jsonschema.Switch()
	case *int:
		return jsonschema.Either(jsonschema.Of("integer"), jsonschema.Matching(`^[-+]?[0-9]+$`))
	}
	switch kind := f.value.Kind(); {
	case kind == reflect.Pointer:
		return f.element().plainSchema()
	case kind == reflect.Slice:
		return jsonschema.OneOrMore(f.element().schema())
	case kind == reflect.Map:
		return jsonschema.MapOf(f.element().schema())
	case kind == reflect.Struct:
		return f.structSchema()
	case f.choices != nil:
		return &jsonschema.Schema{Enum: f.choices}
	}
	return jsonschema.Scalar()
}

func (f field) element() field {
	f.value = reflect.New(f.value.Type().Elem()).Elem()
	return f
}

// structSchema requires no key, since a plan's defaults may give any.
func (f field) structSchema() *jsonschema.Schema {
	keys := map[string]*jsonschema.Schema{}
	names, fields := fieldsOf(f.value)
	for i, name := range names {
		keys[name] = jsonschema.Optional(fields[i].schema())
	}
	return jsonschema.Keys(keys)
}
