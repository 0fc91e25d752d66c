// Package jinjacases reads the templates in internal/python/jinja/testdata, each kept
// with what Salt or Ansible makes of it. The engine's tests check that it agrees with
// them, and the end-to-end tests that those do.
//
// A line of a file is TEMPLATE ⇒ TEXT, with ⏎ for a newline and ✗ for an error.
// A text that starts with ⚠ is ours alone: the real program stops, and we warn.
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

// Warned is put before a text that comes with a warning.
const Warned = "⚠"

// Dir holds the cases, their context.json, each dialect's further variables, and the files that they include.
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
	own := filepath.Join(Dir(), dialect.String()+".yaml")
	vars, err := read.Vars(filepath.Join(Dir(), "context.json"), own)
	testkit.Must(t, err)
	return func(source string) (text string, err error) {
		var warnings diag.List
		template, err := jinja.Parse(diag.Pos{File: filepath.Join(Dir(), "case")}, source, dialect)
		if err == nil {
			text, err = template.Render(jinja.Context{Vars: vars, Files: []string{own}, Load: read.Load, Warnings: &warnings})
		}
		if err != nil {
			return Refused, err
		}
		if len(warnings) > 0 {
			return Warned + text, nil
		}
		return text, nil
	}
}
