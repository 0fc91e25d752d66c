//go:build e2e

// Package pyyaml_test compares internal/python/pyyaml with Debian's PyYAML.
package pyyaml_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
	"cfgdrive/test/yamlgen"
)

type outcome struct {
	Repr, Dump, Error, Kind string
	Lines                   []int
}

type verdict struct{ C, Pure outcome }

func load(t *testing.T, texts []string) (verdicts []verdict) {
	t.Helper()
	input, err := json.Marshal(texts)
	testkit.Must(t, err)
	python := exec.Command("/usr/bin/python3", "load.py")
	python.Stdin = bytes.NewReader(input)
	python.Stderr = os.Stderr
	output, err := python.Output()
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(output, &verdicts))
	return verdicts
}

func documents() []string {
	texts := append(yamlgen.Documents(3, 30000),
		"", "# c", "---", "\ufeffa: 1\n", "a: 1\r\nb: |\r\n  x\r\n", "a:\t1\n", "a: |\n  \tb\n  \tc\nd: |\n\n \te\n",
		"a: 1\t\n", "a: 1\t# c\n", "a: b\tc\n", "\t\na: 1\n", "a: 1 # c\td\n",
		"%YAML 1.2\n---\na: 1\n", "a: [http://h/p?q=1]\n", "{a:1}", "{a:[1]}", `{"a":1}`, "[a:]", "[a: b]", "? a\n: b\n",
		"? [a]\n: b\n",
		"a: \"\\ud83d\\ude00\"\n", "a: \"\\U0001F600\"\n", "a: 😀\n", "a: \"\\'\"\n", "a: \x7f\n", "a: \x1b[0m\n",
		"a: b\u0085c: d\n", "a: b\u00a0\n",
		"a: &a.b 1\n", "a: ! 1\n", "a: !!null x\n", "a: !!float 1e3\n", "a: !!python/object:x {}\n", "a: !!seq {}\n",
		"a: !!str [b]\n",
		"{1: a, true: b, 1.0: c}", "b: &b {x: 1}\nc: {<<: *b, <<: {x: 2, y: 3}}\n", "a: 1\n...\n---\n",
		strings.Repeat("k", 1100)+": 1\n")
	for _, scalar := range yamlgen.Scalars() {
		texts = append(texts, "a: "+scalar+"\n", "- ["+scalar+"]\n", scalar+": a\n")
	}
	return texts
}

func TestParseAgreesWithPyYAML(t *testing.T) {
	texts := documents()
	faults, misplaced := map[string]int{}, 0
	fault := func(kind, text string, details ...any) {
		faults[kind]++
		if faults[kind] <= 6 {
			t.Errorf("%s: %q\n%q", kind, text, details)
		}
	}
	for i, theirs := range load(t, texts) {
		text := texts[i]
		doc, err := pyyaml.Parse("f", []byte(text))
		if err != nil {
			problem, _ := errors.AsType[*diag.Problem](err)
			switch {
			case strings.Contains(text, "!!int") && strings.Contains(problem.Message, "!!int"),
				strings.Contains(problem.Message, "binary data"):
				// Python overlooks stray characters after these two tags.
			case theirs.C.Error == "" && theirs.Pure.Error != "" &&
				(strings.Contains(text, "!!str,") || strings.Contains(text, "\n?")):
				// Only libyaml ends a tag at a comma, or carries a word in brackets on to a line that starts with ?.
			case theirs.C.Error == "":
				fault("we refuse", text, err, theirs.Pure.Error)
			case isSyntax(theirs.C) && !atLine(text, problem.Line, theirs.C) && !atLine(text, problem.Line, theirs.Pure):
				// Of several mistakes in a text, the parsers now and then meet another first.
				misplaced++
				if misplaced > len(texts)/1000 {
					fault("another line", text, err, theirs.C.Error)
				}
			}
			continue
		}
		var lax diag.List
		doc.RefuseLaxSyntax(&lax)
		switch got := doc.Root.Repr(); {
		case theirs.C.Error != "" && theirs.Pure.Error != "":
			fault("we accept", text, theirs.C.Error)
		case theirs.C.Error == "" && got != theirs.C.Repr:
			fault("another value", text, got, theirs.C.Repr)
		case strings.Contains(text, "?]"): // libyaml loses this bracket.
		case lax.Failed() != (theirs.Pure.Error != ""):
			fault("lax syntax", text, lax.Error(), theirs.Pure.Error)
		case !lax.Failed() && got != theirs.Pure.Repr:
			fault("another value than in pure Python", text, got, theirs.Pure.Repr)
		case (theirs.C.Error != "") != (doc.ForLibyaml() != nil):
			fault("libyaml", text, doc.ForLibyaml(), theirs.C.Error)
		}
	}
	t.Log(faults, misplaced, "errors are on another line")
}

func isSyntax(o outcome) bool { return o.Kind == "ScannerError" || o.Kind == "ParserError" }

// atLine allows the last line for an error that PyYAML puts past the end.
func atLine(text string, line int, o outcome) bool {
	last := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
	return slices.ContainsFunc(o.Lines, func(theirs int) bool { return min(theirs, last) == line })
}

func TestPyYAMLReadsWhatWeWrite(t *testing.T) {
	var texts, want, dumps []string
	add := func(n *pyyaml.Node) {
		written, err := pyyaml.Marshal(n)
		testkit.Must(t, err)
		texts = append(texts, string(written))
		want = append(want, n.Repr())
		dumps = append(dumps, string(n.AppendDump(nil)))
	}
	for _, text := range documents()[22000:] {
		if doc, err := pyyaml.Parse("f", []byte(text)); err == nil && !doc.Root.IsScalar() {
			add(doc.Root)
		}
		add(pyyaml.NewMap().Set(text, pyyaml.NewStrings(text, strings.Join(strings.Fields(text), " "),
			"a"+strings.NewReplacer(":", "", "#", "", "\n", " ").Replace(text)+"z")))
	}
	faults := 0
	for i, theirs := range load(t, texts) {
		if (theirs.C.Repr != want[i] || theirs.Pure.Repr != want[i]) && faults < 10 {
			faults++
			t.Errorf("wrote %q for %s\n%+v", texts[i], want[i], theirs)
		}
		if dumps[i] != theirs.C.Dump && !strings.Contains(dumps[i], "!!binary") && faults < 10 {
			faults++
			t.Errorf("dumped\n%q, want\n%q", dumps[i], theirs.C.Dump)
		}
	}
}
