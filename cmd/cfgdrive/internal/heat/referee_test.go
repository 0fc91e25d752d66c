//go:build e2e

// Package heat_test compares the user-data of an import with what Debian's Heat works out.
package heat_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cfgdrive/cmd/cfgdrive/internal/heat"
	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
)

type trial struct {
	Template   string
	Parameters map[string]string
}

const layout = `heat_template_version: %s
parameters:
  text: {type: string, default: True}
  number: {type: number, default: "3"}
  switch: {type: boolean, default: "y"}
  words: {type: comma_delimited_list, default: "a, b,"}
  data: {type: json, default: {list: [1, {k: v}], 7: seven}}
  %s
resources:
  s: {type: OS::Nova::Server, properties: {user_data_format: RAW, user_data: %s}}
  %s
`

func shown(value string) string {
	return "{str_replace: {template: '<V>', params: {V: " + value + "}}}"
}

func trials(t *testing.T) (all []trial) {
	t.Helper()
	for _, version := range []string{"2013-05-23", "2015-04-30", "2015-10-15", "newton", "2017-09-01", "wallaby"} {
		for value := range strings.Lines(testkit.ReadFile(t, "testdata/values.txt")) {
			value = strings.TrimSpace(value)
			all = append(all, trial{Template: fmt.Sprintf(layout, version, "", shown(value), "")},
				trial{Template: fmt.Sprintf(layout, version, "", "{get_resource: c}",
					"c: {type: OS::Heat::CloudConfig, properties: {cloud_config: {z: 1, v: "+value+"}}}")})
		}
	}
	for _, schema := range []string{
		"string", "number", "boolean", "json", "comma_delimited_list",
		"number, constraints: [{range: {min: 1, max: 7}}]", "number, constraints: [{modulo: {step: 2, offset: 1}}]",
		"number, constraints: [{allowed_values: ['7', 1.5]}]", "string, constraints: [{allowed_values: [7, yes, a]}]",
		"string, constraints: [{length: {min: 2}}]", "string, constraints: [{allowed_pattern: '(?=.*\\d)\\w+|a|a,b'}]",
		"comma_delimited_list, constraints: [{allowed_values: [a, b]}, {length: {max: 1}}]",
		"string, constraints: [{range: {min: 1}}]",
		"number, default: 9, constraints: [{range: {max: 8}}]", "text",
	} {
		for _, value := range []string{
			"", "7", "007", " 7 ", "-1", "1.50", "1e3", "0x7", "a", "a,b", "é", "True", "off", "null", `{"b": 1.0, "a": [null]}`,
		} {
			all = append(all, trial{fmt.Sprintf(layout, "rocky",
				"p: {type: "+schema+"}", shown("{get_param: p}"), ""), map[string]string{"p": value}})
		}
	}
	for _, parts := range []string{
		`[{config: "#!/bin/sh\necho a\n"}]`,
		`[{config: "#cloud-config\n{}", subtype: cloud-config, filename: 'a "b".yaml'}, {config: "#!/bin/sh\n# ` +
			strings.Repeat("é", 90) + `", filename: x-shellscript.sh}]`,
	} {
		all = append(all, trial{Template: fmt.Sprintf(layout, "rocky",
			"", "{get_resource: c}", "c: {type: OS::Heat::MultipartMime, properties: {parts: "+parts+"}}")})
	}
	return all
}

func TestUserDataEqualsHeats(t *testing.T) {
	all := trials(t)
	input, err := json.Marshal(all)
	testkit.Must(t, err)
	python := exec.Command("/usr/bin/python3", "referee.py")
	python.Env = append(os.Environ(), "PYTHONPATH="+testkit.Cache("heat-19", "usr/lib/python3/dist-packages"))
	python.Stdin = bytes.NewReader(input)
	python.Stderr = os.Stderr
	output, err := python.Output()
	testkit.Must(t, err)
	var outcomes []struct{ Text, Error string }
	testkit.Must(t, json.Unmarshal(output, &outcomes))

	boundary := regexp.MustCompile(`={15}\d+==`)
	refused := 0
	for i, theirs := range outcomes {
		ours, problems := userData(t, all[i])
		if theirs.Error != "" {
			refused++
		}
		if problems.Failed() != (theirs.Error != "") ||
			boundary.ReplaceAllString(ours, "") != boundary.ReplaceAllString(theirs.Text, "") {
			t.Errorf("%s%q\nHeat: %q %s\nours: %q %v", all[i].Template, all[i].Parameters, theirs.Text, theirs.Error, ours,
				problems)
		}
	}
	t.Logf("Heat refused %d of %d", refused, len(all))
	if refused == 0 || refused > len(all)/2 {
		t.Error("that tries one side too little")
	}
}

func userData(t *testing.T, one trial) (text string, problems diag.List) {
	t.Helper()
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"stack.yaml": one.Template})
	options := heat.Options{Template: filepath.Join(dir, "stack.yaml"), Subnet: "192.0.2.0/24"}
	for name, value := range one.Parameters {
		options.Parameters = append(options.Parameters, name+"="+value)
	}
	if result := heat.Import(options, &problems); result != nil {
		text = result.Servers[0].UserData
	}
	return text, problems
}
