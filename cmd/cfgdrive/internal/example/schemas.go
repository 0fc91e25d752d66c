package example

import (
	"encoding/json"
	"strings"

	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/textfile/jsonschema"
	"cfgdrive/seed/spec"
)

// addSchemas puts a schema beside the spec and the plan, and starts each with the line that has editors use it.
func (all files) addSchemas() error {
	for name, describe := range map[string]func() *jsonschema.Schema{SpecName: spec.Schema, planName: plan.Schema} {
		described, found := all[name]
		if !found {
			continue
		}
		schema, err := json.Marshal(describe())
		if err != nil {
			return err
		}
		schemaName := strings.TrimSuffix(name, ".yaml") + ".schema.json"
		all[schemaName] = file{data: append(schema, '\n')}
		line := "# yaml-language-server: $schema=" + schemaName + "\n"
		all[name] = file{data: append([]byte(line), described.data...)}
	}
	return nil
}
