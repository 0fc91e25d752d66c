package model

import (
	"strings"
	"testing"
)

// The expectations are what reclass 1.5.6 gave on Python 2.7 with PyYAML 3.11.
func TestOldReclass(t *testing.T) {
	node := func(parameters string) files {
		return files{"nodes/n.yml": "exports: {a: 1}\nparameters:\n  " + parameters}
	}
	for _, c := range []struct {
		content       files
		problem, want string
	}{
		{content: node("k: [salt://x]"), problem: "n.yml:3:7: error: the node's PyYAML 3.11"},
		{content: node("k: &a {\n    x: [a?b]}"), problem: "n.yml:4:9: error: the node's PyYAML 3.11"},
		{content: node("a: &a salt://x\n  k: [*a, 'b:c', {d: e}]"), want: `['salt://x', 'b:c', {'d': 'e'}]`},
		{content: node("k:\n  - a:b [c:d]"), want: `['a:b [c:d]']`},
		{content: node("a: 1\n  k: é ${a}"), problem: "outside ASCII"},
		{content: node("a: é\n  k: x${a}"), problem: "outside ASCII"},
		{content: node(`k: é \${a}`), problem: "outside ASCII"},
		{content: node("~k: 1\n  k: 2"), problem: "in any order"},
		{content: node("k: {é: 1}"), problem: "outside ASCII"},
		{content: node("a: [{é: é $a}]\n  k: ${a}"), want: `[{'é': 'é $a'}]`},
		{content: node(`k: "$a\tb"`), want: `'$a      b'`},
		{content: node("a: 0.1234567890123456\n  b: 1.0e+11\n  k: ${a} ${b}"), want: `'0.123456789012 1e+11'`},
		{content: node("a: {x: 1, y: 2}\n  k: x${a}"), problem: "warning: the node's reclass 1.5.6 spells this map"},
		{content: node("k: $[ exports:a ]"), want: `{'n': 1}`},
		{content: node("k: $[ if exports:a == 1 ]"), problem: "query with `if`"},
		{content: layered("", "{k: {}}", "{k: '$[ exports:a ]'}"), problem: "set twice"},
		{content: files{"nodes/n.yml": "classes: [a]", "classes/a.yaml": ""}, problem: "rename M/classes/a.yaml"},
		{content: files{"nodes/n.yaml": ""}, problem: "rename M/nodes/n.yaml"},
		{content: files{"nodes/n.yml": "classes: [.a]", "classes/a.yml": ""}, problem: "no relative class names"},
		{content: files{
			"nodes/n.yml": "", "classes/a.yml": "parameters: {k: [a]}", "classes/b.yml": "parameters: {k: [b]}",
			"reclass-config.yml": "class_mappings: [n a, ./n b]",
		}, want: `['b']`},
	} {
		if _, problems := render(t, c.content, Options{}); len(problems) > 0 {
			t.Errorf("%q is good for reclass 1.7: %v", c.content, problems)
		}
		got, problems := render(t, c.content, Options{Old: true})
		if !strings.Contains(problems.Error(), c.problem) ||
			c.problem == "" && (len(problems) > 0 || got.Parameters.Get("k").Repr() != c.want) {
			t.Errorf("%q: %v", c.content, problems)
		}
	}
}

func TestResultsThatDependOnKeyOrder(t *testing.T) {
	for _, c := range []struct {
		below, above string
		warns        bool
	}{
		{`{v: 1, base: {h: a}, db: "${base}", app: "${db}"}`, `{db: {h: "${v}"}, app: {h: b}}`, true},
		{`{v: 1, app: "${db}", db: {h: a}}`, `{db: {h: "${v}"}, app: {h: b}}`, true},
		{`{v: 1, db: {h: "${v}"}}`, `{text: "x${db}"}`, false},
		{`{v: 1, app: "${db}", db: {h: a}}`, `{db: {h: "${v}"}, app: "${db}"}`, false},
		{`{v: [1], app: {l: [0]}, db: {~l: "${v}"}}`, `{app: "${db}"}`, true},
		{`{v: 1, text: "x${l}"}`, `{l: ["${v}"]}`, true},
		{`{v: 1, text: "x${l}"}`, `{l: [1]}`, false},
		{`{v: 1, text: "x${l:0:a}"}`, `{l: [{a: "${v}"}]}`, true},
	} {
		node, problems := render(t, layered("", c.below, c.above), Options{})
		if node == nil || strings.Contains(problems.Error(), ruleOrder) != c.warns {
			t.Errorf("%v: %v", c, problems)
		}
	}
}
