//go:build e2e

// Package schema holds the schemas to Python's jsonschema, and to what cfgdrive itself takes.
package schema

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// validate prints the files that the schema refuses.
const validate = `
import json, sys, jsonschema, yaml
schema = json.load(open(sys.argv[1]))
jsonschema.Draft7Validator.check_schema(schema)
for name in sys.argv[2:]:
    if not jsonschema.Draft7Validator(schema).is_valid(yaml.safe_load(open(name))):
        print(name)`

func refused(t *testing.T, kind string, files map[string]string) []string {
	t.Helper()
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, files)
	testkit.WriteFiles(t, dir, map[string]string{"schema.json": testkit.Cfgdrive(t, dir, "schema", kind)})
	command := append([]string{"/usr/bin/python3", "-c", validate, "schema.json"}, slices.Sorted(maps.Keys(files))...)
	return strings.Fields(testkit.Run(t, dir, command...))
}

// ourFiles gives the plans and specs that we ship, and those in the manual.
func ourFiles(t *testing.T) (specs, plans map[string]string) {
	t.Helper()
	specs, plans = map[string]string{}, map[string]string{}
	isPlan, isSpec := regexp.MustCompile(`(?m)^steps:`), regexp.MustCompile(`(?m)^(plan|drives|layout|model|ip):`)
	sort := func(name, text string) {
		name = strings.ReplaceAll(name, "/", "-")
		switch {
		case isPlan.MatchString(text):
			plans[name] = text
		case isSpec.MatchString(text):
			specs[name] = text
		}
	}
	block := regexp.MustCompile("(?ms)^```yaml[^\n]*\n(.*?)^```$")
	for _, pattern := range []string{"assets/plans/*.yaml", "assets/examples/*/*.yaml", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(testkit.Root(), pattern))
		testkit.Must(t, err)
		for _, path := range paths {
			name, text := strings.TrimPrefix(path, testkit.Root()+"/"), testkit.ReadFile(t, path)
			if filepath.Ext(path) == ".yaml" {
				sort(name, text)
			}
			for i, match := range block.FindAllStringSubmatch(text, -1) {
				sort(fmt.Sprintf("%s#%d", name, i+1), match[1])
			}
		}
	}
	return specs, plans
}

func TestOurFilesAreValid(t *testing.T) {
	specs, plans := ourFiles(t)
	for kind, files := range map[string]map[string]string{"spec": specs, "plan": plans} {
		if len(files) < 5 {
			t.Errorf("only %d files were found for the %s schema", len(files), kind)
		}
		if names := refused(t, kind, files); len(names) > 0 {
			t.Errorf("the %s schema refuses %q", kind, names)
		}
	}
}

func TestMistakesAreRefused(t *testing.T) {
	for kind, files := range map[string]map[string]string{
		"spec": {
			"key":       "hostnam: a",
			"choice":    "layout: config-3",
			"list":      "hostname: [a, b]",
			"switch":    "skip-network: maybe",
			"drive-key": "drives: [{hostname: a, gatewya: 192.0.2.1}]",
			"nested":    "drives: [{drives: []}]",
			"env":       "env: {A: [1]}",
		},
		"plan": {
			"no-steps":    "name: a",
			"no-action":   "steps: [{name: a}]",
			"no-name":     "steps: [{run: ls}]",
			"two-actions": "steps: [{name: a, run: ls, reboot: true}]",
			"field":       "steps: [{name: a, file: {pth: /a}}]",
			"choice":      "steps: [{name: a, service: {name: a, state: running}}]",
			"duration":    "steps: [{name: a, run: ls, timeout: soon}]",
			"in-group":    "steps: [{steps: [{name: a, rnu: ls}]}]",
			"variable":    "{variables: {A: {type: number}}, steps: [{name: a, run: ls}]}",
		},
	} {
		got := refused(t, kind, files)
		if want := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) {
			t.Errorf("the %s schema refuses %q, want %q", kind, got, want)
		}
	}
}
