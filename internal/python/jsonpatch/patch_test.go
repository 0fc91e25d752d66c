package jsonpatch_test

import (
	"strings"
	"testing"

	"cfgdrive/internal/python/jsonpatch"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

func apply(t *testing.T, file, text, operations string) string {
	t.Helper()
	document, err := pyyaml.Parse("plan", []byte(operations))
	testkit.Must(t, err)
	var out []byte
	patch, err := jsonpatch.Parse(document.Root)
	if err == nil {
		out, err = patch.Apply(file, []byte(text))
	}
	if err != nil {
		return err.Error()
	}
	return string(out)
}

func TestWhatAPatchLeavesAloneStaysAsWritten(t *testing.T) {
	for _, c := range []struct{ file, before, operations, after string }{
		{
			"a.yaml", "# top\nz: no\nmode: 0644\nat: 1:30\nport: 80 # why\n'1': {a: b}\n",
			"[{op: replace, path: /port, value: 443}, {op: add, path: /on, value: 'yes'}, {op: add, path: /1/a~1b, value: [1.0]}]",
			"# top\nz: no\nmode: 0644\nat: 1:30\nport: 443 # why\n'1': {a: b, a/b: [1.0]}\n\"on\": \"yes\"\n",
		},
		{
			"a.yaml", "base: &b {x: 1, y: 1}\nsame: *b\nmore:\n  <<: *b\n  y: 2\n",
			"[{op: replace, path: /base/x, value: 5}, {op: test, path: /more, value: {x: 1.0, y: 2}}, {op: remove, path: /more/x}]",
			"base: {x: 5, y: 1}\nsame: {x: 1, y: 1}\nmore:\n  y: 2\n",
		},
		{
			"a.yaml", "\ufeffl:\r\n- a\r\n- b\r\n",
			"[{op: move, from: /l/0, path: /l/-}, {op: copy, from: /l/1, path: /l/0}]",
			"l:\n  - a\n  - b\n  - a\n",
		},
		{
			"a.yaml", "a: >\n  one\n    two\nb: {c: }\n", "[{op: add, path: /d, value: null}]",
			"a: \"one\\n  two\\n\"\nb: {c: null}\nd: null\n",
		},
		{"empty.yaml", "", "[{op: add, path: /a, value: 1}]", "a: 1\n"},
		{
			"config", `{"z": "no", "big": 12345678901234567890, "a": "<\ud83d\ude00>"}`, "[{op: add, path: /l, value: []}]",
			"{\n  \"z\": \"no\",\n  \"big\": 12345678901234567890,\n  \"a\": \"<😀>\",\n  \"l\": []\n}\n",
		},
	} {
		if got := apply(t, c.file, c.before, c.operations); got != c.after {
			t.Errorf("%s on %q gives\n%s\nwant\n%s", c.operations, c.before, got, c.after)
		}
	}
}

func TestRefusals(t *testing.T) {
	for operations, want := range map[string]string{
		"- {op: add, path: /b, value: 1}\n- {op: replace, path: /c, value: 1}": `plan:2:3: error: replace /c: there is no key "c"`,
		"[{op: add, path: /a/2, value: 1}]":                                    "a list of 1 has no item 2",
		"[{op: remove, path: /a/00}]":                                          "has no item 00",
		"[{op: test, path: /a, value: [true]}]":                                "the file has another value",
		"[{op: move, from: /a, path: /a/0}]":                                   "into itself",
		"[{op: add, path: a, value: 1}]":                                       "not a JSON Pointer",
		"[{op: add, path: /a}]":                                                "add needs path and value",
		"[{op: set, path: /a}]":                                                `unknown op "set"`,
		"{op: remove, path: /a}":                                               "a patch is a list",
	} {
		if got := apply(t, "a.yaml", "a: [1]", operations); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", operations, got, want)
		}
	}
	got := apply(t, "a.yaml", "a: 1\n---\nb: 2\n", "[{op: remove, path: /a}]")
	if !strings.Contains(got, "a second YAML document") {
		t.Errorf("a file of two documents gives %s", got)
	}
}
