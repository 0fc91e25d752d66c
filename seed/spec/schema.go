package spec

import (
	"maps"
	"strings"

	"cfgdrive/internal/textfile/jsonschema"
)

// Schema describes a spec to editors.
func Schema() *jsonschema.Schema {
	definitions := map[string]*jsonschema.Schema{}
	driveKeys := map[string]*jsonschema.Schema{}
	for _, section := range Sections {
		for _, definition := range section.Keys {
			key := string(definition.Key)
			definitions[key] = jsonschema.Optional(definition.schema())
			definitions[key].Description = strings.ReplaceAll(definition.Usage, "`", "")
			driveKeys[key] = jsonschema.Defined(key)
		}
	}
	topKeys := maps.Clone(driveKeys)
	topKeys[versionKey] = jsonschema.Of("integer")
	topKeys[drivesKey] = jsonschema.Optional(jsonschema.ListOf(layerSchema(driveKeys)))

	root := layerSchema(topKeys)
	root.Dialect = jsonschema.Dialect
	root.Title = "A cfgdrive spec"
	root.Definitions = definitions
	return root
}

func layerSchema(keys map[string]*jsonschema.Schema) *jsonschema.Schema {
	layer := jsonschema.Keys(keys)
	layer.PatternProperties = map[string]*jsonschema.Schema{"^" + ignoredPrefix: {}}
	return layer
}

func (d Definition) schema() *jsonschema.Schema {
	scalar := jsonschema.Scalar()
	switch {
	case d.Choices != nil:
		return &jsonschema.Schema{Enum: d.Choices}
	case d.Shape == Switch:
		return jsonschema.Switch()
	case d.Shape == List:
		return jsonschema.OneOrMore(scalar)
	case d.Shape == Variables:
		return jsonschema.Either(jsonschema.MapOf(jsonschema.Optional(scalar)), jsonschema.OneOrMore(scalar))
	}
	return scalar
}
