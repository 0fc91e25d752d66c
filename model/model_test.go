package model

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
)

type files = map[string]string

// render writes a model and renders its node n. Problems call the model's folder M.
func render(t *testing.T, content files, options Options) (*Node, diag.List) {
	t.Helper()
	options.Dir, options.Label = t.TempDir(), "M"
	testkit.WriteFiles(t, options.Dir, files{"classes/README": ""})
	testkit.WriteFiles(t, options.Dir, content)
	var problems diag.List
	m, err := Open(options)
	if problems.Add(diag.Pos{}, err) {
		return nil, problems
	}
	return m.Render("n", &problems), problems
}

// layered is a node over one class.
func layered(config, below, above string) files {
	return files{"reclass-config.yml": config, "classes/a.yml": "parameters: " + below, "nodes/n.yml": "classes: [a]\nparameters: " + above}
}

func TestValues(t *testing.T) {
	for _, c := range []struct{ config, below, above, want string }{
		{"", `{k: {a: 1, l: [1]}}`, `{k: {b: no, l: [1], a: 0644}}`, `{'a': 420, 'l': [1, 1], 'b': False}`},
		{"", `{k: [1]}`, `{~k: {on: 1}}`, `{True: 1}`},
		{"", `{k: {on: 1, 010: 2}}`, `{k: {~8: [3]}}`, `{'True': 1, '8': [3]}`},
		{"", `{m: {~x: [1]}, k: {x: [0]}}`, `{k: "${m}"}`, `{'x': [0, 1]}`},
		{"", `{k: "${a:${b}}", b: x}`, `{a: {x: 1, y: 2.0}, b: y}`, `2.0`},
		{"", `{l: [{x: [a, ~]}]}`, `{k: '${l:-1:x} \${l} \\${l:0:x}'}`, `"['a', None] ${l} \\['a', None]"`},
		{"", `{k: "${gone}"}`, `{k: 1}`, `1`},
		{"", `{d: 2019-02-14}`, `{k: "${d}/${_reclass_:name:short}"}`, `'2019-02-14/n'`},
		{"", `{a: x}`, `{k: "ab\t${a}\n\tc"}`, `'ab      x\n        c'`},
		{"allow_list_over_scalar: yes", `{k: 1}`, `{k: [2]}`, `[1, 2]`},
		{"strict_constant_parameters: false", `{=k: 1}`, `{~k: 2}`, `1`},
		{"{delimiter: ., reference_sentinels: ['<<', '>>']}", `{a: {b: 1}}`, `{k: "<<a.b>>${c}"}`, `'1${c}'`},
		{"inventory_base_uri: /srv/m\nclasses_uri: /srv/m/classes", `{k: 1}`, `{}`, `1`},
	} {
		node, problems := render(t, layered(c.config, c.below, c.above), Options{})
		if node == nil {
			t.Errorf("%v: %v", c, problems)
		} else if got := node.Parameters.Get("k"); got.Repr() != c.want {
			t.Errorf("%v: got %s", c, got.Repr())
		}
	}
}

func TestProblems(t *testing.T) {
	for _, c := range []struct{ config, below, above, want string }{
		{"", `{k: {a: 1}}`, `{k: hunter2}`, "M/nodes/n.yml:2:14: error: cannot merge scalar over dictionary, at k; the dictionary is set at M/classes/a.yml:1:14"},
		{"", `{k: [hunter2]}`, `{k: }`, "allow_none_override"},
		{"", `{k: hunter2}`, `{k: [1]}`, "allow_list_over_scalar"},
		{"", `{=k: hunter2}`, `{k: 1}`, "strict_constant_parameters"},
		{"ignore_overwritten_missing_references: no", `{k: "${gone}"}`, `{k: 1}`, "ignore_overwritten_missing_references"},
		{"", `{k: "${p:pasword}"}`, `{p: {password: hunter2}}`, "at k [model-reference]\n  node: n -> a\n  hint: did you mean ${p:password}?"},
		{"", `{k: "${secret}"}`, `{_param: {secret: hunter2}}`, "did you mean ${_param:secret}?"},
		{"", `{k: "hunter2${"}`, `{}`, "cannot parse the value of k: ${ is never closed"},
		{"", `{k: "echo $[1+2] hunter2"}`, `{}`, `write \${ or \$[`},
		{"", `{k: *hunter2}`, `{}`, "quote text that starts with `*`"},
		{"", `{k: !hunter2 }`, `{}`, "quote text that starts with `!`"},
		{"", `{a: "${b}"}`, `{b: "${a}"}`, "reference cycle: a -> b -> a"},
		{"", `{a: {b: "${a}"}}`, `{}`, "reference cycle: a:b refers to a value that holds it"},
		{"", `{"": 1}`, `{}`, "a key is empty"},
		{"", `[a]`, `{}`, "parameters must be a map"},
		{"storage_type: yaml_git", `{}`, `{}`, "storage_type yaml_git is not supported"},
		{"class_mappings: ['/a b']", `{}`, `{}`, "every quote and slash closed"},
	} {
		node, problems := render(t, layered(c.config, c.below, c.above), Options{})
		if text := problems.Error(); node != nil || !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") {
			t.Errorf("%v:\n%s", c, text)
		}
	}
}

func TestBombsAreRefused(t *testing.T) {
	ladder := func(steps int, first, step string) string {
		var lines strings.Builder
		for i := range steps {
			lines.WriteString(strings.NewReplacer("NEW", fmt.Sprint("k", i+1), "OLD", fmt.Sprint("k", i)).Replace("\n  NEW: " + step))
		}
		return "\n  k0: " + first + lines.String()
	}
	for name, content := range map[string]files{
		"text":    layered("", ladder(60, "ab", "${OLD}${OLD}"), ""),
		"lists":   layered("", ladder(60, "[a]", `["${OLD}", "${OLD}"]`), ""),
		"appends": layered("", ladder(60, "[a]", "${OLD}"), ladder(60, "[a]", "${OLD}")),
		"merges":  layered("", ladder(60, "{}", `{a: "${OLD}", b: "${OLD}"}`), ladder(60, "{}", "${OLD}")),
		"aliases": layered("", ladder(60, "&k0 [a]", "&NEW [*OLD, *OLD]"), ""),
		"long":    layered("", ladder(12, "&k0 "+strings.Repeat("a", 1<<20), "&NEW [*OLD, *OLD]"), ""),
		"deep":    layered("", ladder(300, "a", `["${OLD}"]`), ""),
		"chain":   layered("", "\n  top: ${k5000}"+ladder(5000, "a", "${OLD}"), ""),
		"endless": layered("", `{a: {b: "${a}"}}`, `{a: {b: {b: {}}}}`),
		"nesting": layered("", `{k: "`+strings.Repeat("${", 100000)+`"}`, ""),
	} {
		t.Run(name, func(t *testing.T) {
			node, problems := render(t, content, Options{})
			if text := problems.Error(); node != nil || !strings.Contains(text, "limit") && !strings.Contains(text, "cycle") {
				t.Errorf("%.300s", text)
			}
		})
	}
}

func TestWithoutFormulas(t *testing.T) {
	withNode := func(text string) files {
		return files{
			"classes/a.yml": "parameters: {m: {x: 1}, ntp: {x: 1}, empty: null}", "classes/service/own/init.yml": "",
			"nodes/n.yml": text,
		}
	}
	node, problems := render(t, withNode("classes: [a, service.ntp.client, 'os.${_param:os}']\n"+
		"parameters: {k: 'a${_param:b}', m: '${empty}', ntp: [replaced], q: '$[ exports:a ]'}"), Options{SkipServices: true})
	if len(problems) > 0 || !strings.Contains(node.Unchecked, "2 service classes and 1 reference that only they could define (${_param:b}) and 1 inventory query") {
		t.Fatalf("%v, %+v", problems, node)
	}
	for key, want := range map[string]bool{"m:x": true, "k": false, "absent": false, "q": false} {
		if value := node.Parameters.Get(strings.Split(key, ":")...); (value != nil && !isUnknown(value)) != want {
			t.Errorf("%s is %v", key, value)
		}
	}
	for text, want := range map[string]string{
		"classes: [service.ntp, lost]":                     "class lost not found",
		"classes: [service.own.lost]":                      "takes the place of that formula",
		"classes: [a, service.ntp]\nparameters: {m: 1}":    "cannot merge scalar over dictionary",
		"classes: [service.ntp]\nparameters: {k: '${k}'}":  "reference cycle",
		"classes: [service.own]\nparameters: {k: '${no}'}": "cannot resolve ${no}",
	} {
		if _, problems := render(t, withNode(text), Options{SkipServices: true}); !problems.Failed() || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: %v", text, problems)
		}
	}
}

func TestLinks(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, files{
		"classes/service/README": "", "elsewhere/b.yml": "parameters: {b: 1}", "formulas/ntp/init.yml": "parameters: {ntp: 2}",
		"nodes/n.yml": "classes: [linked.b, service.ntp]", "nodes/other.yml": "classes: [dangling]",
	})
	for link, target := range map[string]string{"service/ntp": "/no/such/formula", "linked": "../elsewhere", "loop": ".", "dangling.yml": "none"} {
		testkit.Must(t, os.Symlink(target, filepath.Join(dir, "classes", link)))
	}
	for _, options := range []Options{{Dir: dir, SkipServices: true}, {Dir: dir, Formulas: filepath.Join(dir, "formulas")}} {
		report := Check(options, nil)
		if text := report.Problems().Error(); fmt.Sprint(report.Failed) != "[other]" || !strings.Contains(text, "dangling.yml: error: not a regular file") {
			t.Errorf("%+v: %v: %s", options, report.Failed, text)
		}
	}
}

func TestSavedForms(t *testing.T) {
	const text = "classes:\n- a\nparameters:\n  k: |\n    ${x}\n    b\n"
	for _, saved := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n")} {
		node, problems := render(t, files{"classes/a.yml": "parameters: {x: a}", "nodes/n.yml": saved}, Options{})
		if node == nil || node.Parameters.Get("k").Text != "a\nb\n" {
			t.Errorf("%q: %v", saved, problems)
		}
	}
	if _, problems := render(t, files{"nodes/n.yml": "\xff\xfea\x00:\x00"}, Options{}); !strings.Contains(problems.Error(), "save the file as UTF-8") {
		t.Errorf("UTF-16: %v", problems)
	}
}

func TestComposedNodeNames(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, files{
		"reclass-config.yml": "{compose_node_name: true, class_mappings_match_path: true, class_mappings: ['east/* a']}",
		"classes/a.yml":      "", "nodes/east/web.yml": "", "nodes/_made/db.yml": "",
	})
	m, err := Open(Options{Dir: dir})
	testkit.Must(t, err)
	nodes, _ := m.RenderAll(nil)
	if got := fmt.Sprint(m.Nodes(), " ", nodes[0].Classes.Repr(), " ", nodes[1].Classes.Repr()); got != "[db east.web] [] ['a']" {
		t.Error(got)
	}
}
