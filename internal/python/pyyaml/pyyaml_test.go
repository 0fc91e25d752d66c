package pyyaml

import (
	"encoding/json"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/yamlgen"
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
		text, err = Marshal(doc.Root)
		if err != nil {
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

func TestSyntaxErrorsNameTheirLineAndCause(t *testing.T) {
	for source, want := range map[string][2]string{
		"a:\n  b: 1\n  c: 2\n d: 3\n":   {"t.yaml:4:2:", "line this up"},
		"a: 1\nb: 'x\nc: 2\n":           {"t.yaml:2:4:", "never closed"},
		"a: 1\nb: [x,\n":                {"t.yaml:2:", "never closed"},
		"a: 1\nb\nc: 2\n":               {"t.yaml:2:1:", "a key needs"},
		"a:\n\tb: 1\n":                  {"t.yaml:2:1:", "not tabs"},
		"a: 1\nb:\u00a02\nc: 3\n":       {"t.yaml:2:", "no-break space"},
		"a: 1\nb: \"\\'\"\n":            {"t.yaml:2:4:", "backslash"},
		"a:\n  b: |\n    x\n  \tc: 1\n": {"t.yaml:4:3:", "not tabs"},
		"a: 1\nb: \xe9\n":               {"t.yaml:2:4:", "UTF-8"},
		"a: 1\nb: 2019-02-30\n":         {"t.yaml:2:4:", "a date"},
	} {
		_, err := Parse("t.yaml", []byte(source))
		if err == nil || !strings.HasPrefix(err.Error(), want[0]) || !strings.Contains(err.Error(), want[1]) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func TestSyntaxThatOnlyLibyamlAccepts(t *testing.T) {
	for source, wantLax := range map[string]bool{
		"a:\tb\n": true, "a: b\t\n": true, "a: [http://h/?q]\n": true, "a: |#\n  b\n": true,
		"a: 'b\tc' # \t\n": false, "a: |\n  \tb\n": false, "a: \"\\/\"\n": false, "%YAML 1.2\n---\na: b?\n": false,
	} {
		doc, err := Parse("t.yaml", []byte(source))
		if err != nil {
			t.Fatalf("%q: %v", source, err)
		}
		var problems diag.List
		doc.RefuseLaxSyntax(&problems)
		if problems.Failed() != wantLax {
			t.Errorf("%q: %v", source, problems)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range yamlgen.Documents(4, 40) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := Parse("f", []byte(text))
		if err != nil {
			return
		}
		doc.RefuseLaxSyntax(new(diag.List))
		list := NewList(doc.Root)
		if again, err := Parse("dump", list.AppendDump(nil)); err == nil && again.Root.Repr() != list.Repr() {
			t.Errorf("%s came back as %s", list.Repr(), again.Root.Repr())
		} else if err != nil && !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s: %v", list.AppendDump(nil), err)
		}
	})
}

func TestJSONTextWithAnOddCharacterAnywhere(t *testing.T) {
	for _, odd := range []string{`"`, `\`, "\n", "\x00", "\x1f", "é", "\x7f"} {
		for length := range 26 {
			for at := range length + 1 {
				var got string
				want := strings.Repeat("a", at) + odd + strings.Repeat("!", length-at)
				if err := json.Unmarshal(NewString(want).AppendJSON(nil, 0), &got); err != nil || got != want {
					t.Fatalf("%q came back as %q, %v", want, got, err)
				}
			}
		}
	}
}
