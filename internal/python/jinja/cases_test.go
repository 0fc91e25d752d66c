package jinja_test

import (
	"errors"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/test/jinjacases"
)

func TestRecordedCases(t *testing.T) {
	for _, dialect := range []jinja.Dialect{jinja.Salt, jinja.Ansible} {
		render := jinjacases.Renderer(t, dialect)
		templates, texts := jinjacases.Read(t, dialect)
		for i, template := range templates {
			if got, err := render(template); got != texts[i] {
				t.Errorf("%s: %s\n got %q (%v)\nwant %q", dialect, template, got, err, texts[i])
			}
		}
	}
}

func FuzzEveryFailureIsAProblemWithALine(f *testing.F) {
	var renderers []func(string) (string, error)
	for _, dialect := range []jinja.Dialect{jinja.Salt, jinja.Ansible} {
		renderers = append(renderers, jinjacases.Renderer(f, dialect))
		templates, _ := jinjacases.Read(f, dialect)
		for _, template := range templates {
			f.Add(template)
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		if strings.Contains(source, "'/") || strings.Contains(source, `"/`) || strings.Contains(source, "../") {
			return // It might include a file from outside the test's folder.
		}
		for _, render := range renderers {
			_, err := render(source)
			problem, ok := errors.AsType[*diag.Problem](err)
			if err != nil && (!ok || problem.Line == 0 || strings.HasPrefix(problem.Message, "internal error")) {
				t.Fatal(err)
			}
		}
	})
}
