package jinja_test

import (
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/test/testkit"
)

func TestJSONAndYAMLStopAtTheLimit(t *testing.T) {
	const doubled = "{% set n = namespace(v='x' * 1000) %}{% for i in range(60) %}{% set n.v = [n.v, n.v] %}{% endfor %}"
	for _, source := range []string{
		doubled + "{{ n.v | to_json }}",
		"{{ [[1]] | to_json(indent=10 ** 18) }}",
		doubled + "{{ n.v | to_nice_yaml }}",
		"{% set l = [] %}{% set _ = l.append(l) %}{{ l | to_yaml }}",
	} {
		template, err := jinja.Parse(diag.Pos{}, source, jinja.Ansible)
		testkit.Must(t, err)
		if _, err := template.Render(jinja.Context{}); err == nil || !strings.Contains(err.Error(), "past the limit") {
			t.Errorf("%s gives %v", source, err)
		}
	}
}
