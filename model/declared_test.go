package model

import (
	"strings"
	"testing"

	"cfgdrive/internal/diag"
)

func master(nodes string) files {
	return files{
		"classes/role.yml": "parameters: {_param: {ip02: b, ip03: c}}", "classes/other.yml": "",
		"nodes/cfg.yml": "parameters:\n  domain: lab\n  reclass:\n    storage:\n      node:\n        " + nodes,
	}
}

func TestDeclaredNodes(t *testing.T) {
	const rack = `r: {name: "n<<count>>", domain: "${domain}", classes: [role], params: {p: 1}, repeat: {count: 2, start: 0, digits: 2, `
	for _, c := range []struct{ nodes, name, key, want string }{
		{`a: {name: a, domain: "${domain}"}`, "a.lab", "linux:system", `{'name': 'a', 'domain': 'lab', 'cluster': 'default', 'environment': 'prd'}`},
		{`a: {name: a, domain: lab, params: {m: "0644", n: null, l: [x, 1]}}`, "a.lab", "_param", `{'m': 420, 'n': 'None', 'l': ['x', 1]}`},
		{`a: {name: a, domain: lab, kernel: bsd, parameters: {k: {x: true}}}`, "a.lab", "k", `{'x': True}`},
		{rack + `params: {v: {value: "10.0.0.<<count>>", start: 101}}}}`, "n01.lab", "_param:v", `'10.0.0.102'`},
		{rack + `params: {v: {value: "ip<<count>>", start: 2, digits: 2, interpolate: true}}}}`, "n01.lab", "_param:v", `'c'`},
		{rack + `ip_ranges: {a: "10.0.0.9-10.0.0.9,10.0.1.1-10.0.1.5"}, params: {v: {value: <<a>>}}}}`, "n01.lab", "_param:v", `'10.0.1.1'`},
		{rack + `network_ranges: {a: 10.0.0.7/24-10.0.9.1/24}, params: {v: {value: <<a>>}}}}`, "n01.lab", "_param:v", `'10.0.1.1'`},
		{rack + "params: {}}}\n        s: {name: n00, classes: [other], params: {p: 2}}", "n00.lab", "_param:ip02", `'b'`},
		{rack + "params: {}}}\n        s: {name: n00, params: {p: 2}}", "n01.lab", "_param:p", `2`},
	} {
		var problems diag.List
		node := open(t, "M", master(c.nodes)).Render(c.name, &problems)
		if node == nil || node.Parameters.Get(strings.Split(c.key, ":")...).OrNull().Repr() != c.want {
			t.Errorf("%v: %v %v", c, node, problems)
		}
	}
}

func TestBrokenDeclarations(t *testing.T) {
	for nodes, want := range map[string]string{
		`a: {name: a, domain: lab, classes: [gone]}`:     "class gone not found",
		`a: {name: a, domain: lab, params: {k: "x: y"}}`: "not valid YAML",
		`a: {name: a}`: "has no domain",
		`a: {name: a, domain: lab, repeat: {count: "2"}}`:                                              "count must be an integer",
		`a: {name: a, domain: lab, repeat: {count: 1}}`:                                                "no map of params",
		`a: {name: b, domain: lab}`:                                                                    "will collide with M/nodes/b.lab.yml",
		`a: {name: a, domain: lab, repeat: {count: 9999999, params: {}}}`:                              "over the limit",
		`a: {name: a, domain: lab, repeat: {count: 2, params: {}, ip_ranges: {x: 10.0.0.1-10.0.0.1}}}`: "1 address for 2 nodes",
	} {
		m := open(t, "M", master(nodes), files{"nodes/b.lab.yml": ""})
		errors, warnings := Check(m.options, nil).Problems(), m.CheckDeclared("cfg")
		for _, problems := range []diag.List{errors, warnings} {
			if text := problems.Error(); !strings.HasPrefix(text, "M/nodes/cfg.yml:6:") || !strings.Contains(text, want) {
				t.Errorf("%s: %s", nodes, text)
			}
		}
		if !errors.Failed() || warnings.Failed() {
			t.Errorf("%s: check must fail, and a build only warn", nodes)
		}
	}
}
