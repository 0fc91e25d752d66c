package jinja_test

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

func vars(t testing.TB, source string) *pyyaml.Node {
	t.Helper()
	document, err := pyyaml.Parse("vars", []byte(source))
	testkit.Must(t, err)
	return document.Root
}

func render(source string, dialect jinja.Dialect, ctx jinja.Context) (string, error) {
	template, err := jinja.Parse(diag.Pos{File: "t"}, source, dialect)
	if err != nil {
		return "", err
	}
	return template.Render(ctx)
}

func TestConditions(t *testing.T) {
	ctx := jinja.Context{Vars: vars(t, "env: {MODE: Fast, FLAG: 'yes', ODD: maybe}\nn: 3")}
	for source, want := range map[string]string{
		"env.MODE.lower() == 'fast'":   "true",
		"env.FLAG | bool and n > 5":    "false",
		"env.OTHER is defined":         "false",
		"env.A.B | default('') == ''":  "true",
		"env.MODE":                     "plan:7: error: the condition gives text",
		"evn is defined":               `plan:7: error: unknown name "evn"`,
		"env.MOED == 'x'":              `did you mean "MODE"?`,
		"not env.OTHER":                "'OTHER' is undefined",
		"env.ODD | bool":               "neither true nor false",
		"{{ n }}":                      "remove the {{ and }}",
		"n >":                          "expected an expression, found the end",
		"n > 1 and\n  n | nosuch == 1": `plan:8: error: the filter "nosuch"`,
	} {
		var holds bool
		template, err := jinja.ParseExpr(diag.Pos{File: "plan", Line: 7}, source)
		if err == nil {
			holds, err = template.Bool(ctx)
		}
		got := pyyaml.NewBool(holds).Text
		if err != nil {
			got = "failed: " + err.Error()
		}
		if !strings.Contains(got, want) || (err == nil) != (want == "true" || want == "false") {
			t.Errorf("%s gives %s, want %s", source, got, want)
		}
	}
}

func TestValueKeepsTheTypeOfAWholeExpression(t *testing.T) {
	for source, want := range map[string]string{
		"{{ [n, 1e20, none] }}": "[3,1e+20,null]", "{{ n }}": "3", "{{ n }} ": `"3 "`, "{{ n }}{{ n }}": `"33"`, "3": `"3"`,
		"":                             `""`,
		"{% if n %}{{ n }}{% endif %}": `"3"`, "{{ {'b': 1, 'a': true} }}": `{"b":1,"a":true}`,
	} {
		template, err := jinja.Parse(diag.Pos{}, source, jinja.Plain)
		testkit.Must(t, err)
		node, err := template.Value(jinja.Context{Vars: vars(t, "n: 3")})
		testkit.Must(t, err)
		if got, _ := node.MarshalJSON(); string(got) != want {
			t.Errorf("%s gives %s, want %s", source, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	template, err := jinja.Parse(diag.Pos{},
		"{% for x in range(a.b) %}{{ x | default(f(a, k=c)) ~ loop.index }}{% endfor %}", jinja.Plain)
	testkit.Must(t, err)
	if got := template.Names(); !slices.Equal(got, []string{"a", "f", "c"}) {
		t.Errorf("names are %v", got)
	}
}

func TestErrorsOfGoCodeComeBackIntact(t *testing.T) {
	errLater := errors.New("decided later")
	ctx := jinja.Context{
		Funcs:  map[string]jinja.Func{"later": func([]*pyyaml.Node) (*pyyaml.Node, error) { return nil, errLater }},
		Lookup: func(string) (*pyyaml.Node, error) { return nil, errLater },
	}
	for _, source := range []string{"\n{{ later('a') | default(1) }}", "\n{{ lazy is defined }}"} {
		_, err := render(source, jinja.Plain, ctx)
		if problem, ok := errors.AsType[*diag.Problem](err); !errors.Is(err, errLater) || !ok || problem.Line != 2 {
			t.Errorf("%q gives %v", source, err)
		}
	}
	if got, err := render("{{ true or later() }}", jinja.Plain, ctx); got != "True" {
		t.Errorf("or does not stop early: %v", err)
	}
}

func TestRenderingLeavesTheContextAlone(t *testing.T) {
	ctx := jinja.Context{Vars: vars(t, "l: [1]")}
	for range 2 {
		if got, err := render("{% do l.append(2) %}{{ l }}", jinja.Salt, ctx); got != "[1, 2]" {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	const doubling = "{% set n = namespace(a=[], b=[]) %}{% for i in range(99) %}{% set n.a = [n.a] * 2 %}{% set n.b = [n.b] * 2 %}{% endfor %}{{ n.a == n.b }}"
	const manyLongTexts = "{% set l = [] %}{% for i in range(999) %}{% do l.append('x' * 9000000 ~ i) %}{% endfor %}"
	files := map[string]string{"self": "{% include 'self' %}", "bad": "\n\n{{ nope }}", "child": "{% extends 'child' %}"}
	ctx := jinja.Context{Vars: vars(t, "d: {name: x}"), Load: func(_, name string) (string, string, error) {
		if text, ok := files[name]; ok {
			return name, text, nil
		}
		return "", "", fs.ErrNotExist
	}}
	for source, want := range map[string]string{
		"a\n{{ nope }}":                             "t:2: error: 'nope' is undefined",
		"{% set a = nope %}\n\n{{ [a] }}":           "t:3: error: 'nope' is undefined",
		"{{ 'a' ~ d.nmae }}":                        `did you mean "name"?`,
		"{% for x in nope %}{% endfor %}":           "'nope' is undefined",
		"{{ nope | length }}":                       "'nope' is undefined",
		"{{ [] | first }}":                          "the list is empty",
		"{% if 0 %}\n{% elif 1 < 'a' %}{% endif %}": "t:2: error: an integer and text cannot be put in order",
		"{{ d.items }}":                             "items is a function",
		"{{ 'a'.nosuch() }}":                        "text has no method 'nosuch'",
		manyLongTexts:                               "limit of 256 MiB in all",
		"{{ [1] | map('string') }}":                 "add `| list`",
		"\n{% if 1 %}\n":                            "t:2: error: this tag has no {% endif %}",
		"{% for a in b %}\n{% endif %}":             "needs {% endfor %}",
		"{% autoescape true %}":                     "{% autoescape %} is not supported",
		"{% break %}":                               "out of place",
		"\n${#list}":                                "t:2: error: this comment has no #}",
		"{{ a\n\n":                                  "t:1: error: this tag has no }}",
		"{{ 0644 }}":                                "not a number",
		"{% if 1 %}\n{{ salt['cmd.run']() }}{% endif %}": "t:2: error: the Salt function cmd.run is not supported",
		"{{ salt.cmd.run('id') }}":                       "cmd.run is not supported",
		"{{ salt['mine.get']('*', 'x') }}":               "mine.get has no answer",
		"{{ 'ab' | regex_replace('a(', '') }}":           "not a regular expression",
		"{% include 'bad' %}":                            "bad:3: error: 'nope' is undefined",
		"\n{% include 'gone' %}":                         "t:2: error: file does not exist",
		"{% include 'self' %}":                           "without end",
		"{% extends 'child' %}":                          "extends itself",
		"{% macro m() %}{{ m() }}{% endmacro %}{{m()}}":  "without end",
		"{% set l = [] %}{% do l.append(l) %}{{ l }}":    "holds itself",
		doubling:                                   "5000000 parts",
		"{{ 2 ** 64 }}":                            "past 64 bits",
		"{{ 'ab' * 10 ** 12 }}":                    "limit of 64 MiB",
		"{{ range(10 ** 12) | length }}":           "limit of 1048576 items",
		"{{ " + strings.Repeat("(", 9999):          "this tag has no }}",
		"{{ " + strings.Repeat("-", 9999) + "1 }}": "nested deeper",
	} {
		if got, err := render(source, jinja.Salt, ctx); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %q, %v; want %s", source, got, err, want)
		}
	}
}

func TestBareDialectsKeepJinjasOwnText(t *testing.T) {
	for dialect, want := range map[jinja.Dialect]string{jinja.Plain: "#jinja2: x\nNone\n", jinja.CloudInit: "#jinja2: x\nNone"} {
		if got, err := render("#jinja2: x\n{% if 1 %}{{ none }}{% endif %}\n", dialect, jinja.Context{}); got != want {
			t.Errorf("%s gives %q, %v", dialect, got, err)
		}
	}
}

func TestCheckFilesReportsWhatTheNodeMayReach(t *testing.T) {
	template, err := jinja.Parse(diag.Pos{File: "t"}, "{% if grains.x %}\n{{ salt['cmd.run']('id') }}{% endif %}", jinja.Salt)
	testkit.Must(t, err)
	problems, _ := errors.AsType[diag.List](template.CheckFiles(nil))
	if len(problems) != 1 || problems[0].Line != 2 || problems[0].Rule != "template-unsupported" {
		t.Errorf("got %v", problems)
	}
}

func TestEnvLookupReadsTheVariableAndNoProcess(t *testing.T) {
	t.Setenv("OWN", "leak")
	ctx := jinja.Context{Vars: vars(t, "env: {PORT: 80}")}
	if got, err := render("{{ lookup('env', 'PORT', 'OWN') }}", jinja.Ansible, ctx); got != "80," {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := render("{{ lookup('env', 'HOME') }}", jinja.Ansible, ctx); err == nil {
		t.Errorf("HOME gives %q", got)
	}
}
