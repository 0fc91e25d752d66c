package pyyaml

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestTypesSurviveParseAndMarshal(t *testing.T) {
	const source = `{a: [no, y, 0644, 0o644, 089, "1:30", 1e3, 1.0e+3, ~, "on", 2019.2.0], b: &b {x: 1, y: 2}, c: {y: 3, <<: *b}, d: 1:30}`
	const want = `{"a":[false,"y",420,"0o644","089","1:30","1e3",1000.0,null,"on","2019.2.0"],"b":{"x":1,"y":2},"c":{"x":1,"y":3},"d":90}`
	text := []byte(source)
	for range 2 {
		doc, err := Parse("t.yaml", text)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := json.Marshal(doc.Root); string(got) != want {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
		if text, err = Marshal(doc.Root); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for source, want := range map[string]string{
		"a: 1\n---\nb: 2\n":  "t.yaml:2:1: error: a second YAML document",
		"a: !vault x\n":      "t.yaml:1:4: error: unknown YAML tag",
		"a: &x [*x]\n":       "t.yaml:1:8: error: alias *x is inside its own anchor",
		"a: 1\nb: c: d\n":    "t.yaml:2:5: error: not valid YAML",
		"a: &x 1\nb: &x 2\n": "t.yaml:2:4: error: anchor &x is defined twice",
	} {
		if _, err := Parse("t.yaml", []byte(source)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", source, err, want)
		}
	}
}
