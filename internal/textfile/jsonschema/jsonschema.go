// Package jsonschema describes YAML files to editors, in draft 7 of JSON Schema, which they all read.
//
// Editors type values by YAML 1.2, where we take the text as written. So a
// schema from here is strict about keys and choices, and loose about types.
package jsonschema

import "encoding/json"

// Dialect is the "$schema" of a root.
const Dialect = "http://json-schema.org/draft-07/schema#"

// Schema describes a value. The zero Schema takes any.
type Schema struct {
	Dialect     string `json:"$schema,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Ref         string `json:"$ref,omitempty"`

	Type    []string  `json:"type,omitempty"`
	Enum    []string  `json:"enum,omitempty"`
	Pattern string    `json:"pattern,omitempty"`
	AnyOf   []*Schema `json:"anyOf,omitempty"`
	OneOf   []*Schema `json:"oneOf,omitempty"`
	Items   *Schema   `json:"items,omitempty"`

	Properties        map[string]*Schema `json:"properties,omitempty"`
	PatternProperties map[string]*Schema `json:"patternProperties,omitempty"`
	Others            json.RawMessage    `json:"additionalProperties,omitempty"`
	Required          []string           `json:"required,omitempty"`

	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

// Of takes the values of these JSON types.
func Of(types ...string) *Schema { return &Schema{Type: types} }

// Scalar takes one value.
func Scalar() *Schema { return Of("string", "number", "boolean") }

// Matching takes the texts in which the pattern is found.
func Matching(pattern string) *Schema { return &Schema{Type: []string{"string"}, Pattern: pattern} }

// Switch takes true and false, and their other spellings.
func Switch() *Schema {
	return Either(Of("boolean", "integer"), &Schema{Enum: []string{"yes", "no", "on", "off", "true", "false"}})
}

// Either takes what any of the choices takes.
func Either(choices ...*Schema) *Schema {
	either := new(Schema)
	for _, choice := range choices {
		if choice.AnyOf != nil {
			either.AnyOf = append(either.AnyOf, choice.AnyOf...)
		} else {
			either.AnyOf = append(either.AnyOf, choice)
		}
	}
	return either
}

// Optional also takes null.
func Optional(value *Schema) *Schema { return Either(value, Of("null")) }

// ListOf takes a list.
func ListOf(item *Schema) *Schema { return &Schema{Type: []string{"array"}, Items: item} }

// OneOrMore takes a list, or its one item.
func OneOrMore(item *Schema) *Schema { return Either(item, ListOf(item)) }

// MapOf takes a map with any keys.
func MapOf(value *Schema) *Schema {
	return &Schema{Type: []string{"object"}, PatternProperties: map[string]*Schema{"": value}}
}

// Keys takes a map that has no keys but these.
func Keys(properties map[string]*Schema) *Schema {
	return &Schema{Type: []string{"object"}, Properties: properties, Others: json.RawMessage("false")}
}

// Defined refers to one of the root's Definitions.
func Defined(name string) *Schema { return &Schema{Ref: "#/definitions/" + name} }
