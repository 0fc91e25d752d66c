// Package jinjacases reads the templates in internal/python/jinja/testdata, each kept
// with what Jinja2 makes of it. The engine's tests check that it agrees with
// them, and the end-to-end tests that Jinja2 does.
//
// A line of a file is TEMPLATE ⇒ TEXT, with ⏎ for a newline and ✗ for an error.
// DIALECT.cases holds one dialect's own features, and jinja.cases what both have.
package jinjacases

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/textfile"
	"cfgdrive/test/testkit"
)

// Refused stands for the text of a template that fails.
const Refused = "✗"

// Dir holds the cases, their context.json and the files that they include.
func Dir() string { return filepath.Join(testkit.Root(), "internal/python/jinja/testdata") }

// Read gives a dialect's templates and their texts.
func Read(t testing.TB, dialect jinja.Dialect) (templates, texts []string) {
	t.Helper()
	all := testkit.ReadFile(t, Dir(), "jinja.cases") + testkit.ReadFile(t, Dir(), dialect.String()+".cases")
	for line := range strings.Lines(all) {
		template, text, _ := strings.Cut(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "⏎", "\n"), " ⇒ ")
		templates = append(templates, template)
		texts = append(texts, text)
	}
	return templates, texts
}

// Renderer gives a function that renders with our engine, in the cases' context.
func Renderer(t testing.TB, dialect jinja.Dialect) func(source string) (string, error) {
	t.Helper()
	read := jinja.Reader(textfile.ReadBytes)
	vars, err := read.Vars(filepath.Join(Dir(), "context.json"))
	testkit.Must(t, err)
	return func(source string) (text string, err error) {
		template, err := jinja.Parse(diag.Pos{File: filepath.Join(Dir(), "case")}, source, dialect)
		if err == nil {
			text, err = template.Render(jinja.Context{Vars: vars, Load: read.Load})
		}
		if err != nil {
			return Refused, err
		}
		return text, nil
	}
}
