package model

import (
	"maps"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func open(t *testing.T, label string, contents ...files) *Model {
	t.Helper()
	dir := t.TempDir()
	all := files{"classes/README": ""}
	for _, content := range contents {
		maps.Copy(all, content)
	}
	testkit.WriteFiles(t, dir, all)
	m, err := Open(Options{Dir: dir, Label: label})
	testkit.Must(t, err)
	return m
}

func TestDiff(t *testing.T) {
	const base = "parameters:\n  port: 80\n  url: h:${port}\n  list:\n  - x\n  - y\n"
	model := files{
		"classes/base.yml": base, "classes/extra.yml": "applications: [x]\nparameters:\n  more: 1\n",
		"classes/one.yml": "parameters:\n  k: 1\n", "classes/two.yml": "parameters:\n  k: 2\n",
		"nodes/a.yml": "classes: [base]", "nodes/b.yml": "classes: [base]",
		"nodes/c.yml": "classes: [base]\nparameters:\n  port: 443\n", "nodes/d.yml": "classes:\n- one\n- two\n",
	}
	edit := func(from, to string) files { return files{"classes/base.yml": strings.Replace(base, from, to, 1)} }
	for want, change := range map[string]files{
		"no node changes": edit("port: 80", "# moved\n  port: 0120"),
		`a, b: changed port: 80 -> 81 by N/classes/base.yml:2 changed url: "h:80" -> "h:81" by N/classes/base.yml:2 ` +
			"2 nodes changed (a, b)": edit("80", "81"),
		`a, b: changed port: 80 -> "80" by N/classes/base.yml:2 2 nodes changed (a, b)`:                    edit("80", "'80'"),
		`a, b, c: changed list: ["x","y"] -> ["y"] without O/classes/base.yml:5 3 nodes changed (a, b, c)`: edit("  - x\n", ""),
		`a, b, c: changed list: ["x","y"] -> ["x","z"] by N/classes/base.yml:6 ` +
			"3 nodes changed (a, b, c)": edit("- y", "- z"),
		`c: changed port: 443 -> 80 without O/nodes/c.yml:3 changed url: "h:443" -> "h:80" without O/nodes/c.yml:3 ` +
			"1 node changed (c)": {"nodes/c.yml": "classes: [base]"},
		"a: added class extra by N/nodes/a.yml:1 added application x by N/nodes/a.yml:1 by N/classes/extra.yml:1 " +
			"added more: 1 by N/nodes/a.yml:1 by N/classes/extra.yml:3 1 node changed (a)": {"nodes/a.yml": "classes: [base, extra]"},
		"d: changed k: 2 -> 1 by N/nodes/d.yml:2 1 node changed (d)": {"nodes/d.yml": "classes:\n- two\n- one\n"},
		"added: e 1 node added (e)":                                  {"nodes/e.yml": ""},
		"broken: a 1 node broken (a)":                                {"nodes/a.yml": "classes: [gone]"},
	} {
		difference, report := Diff(open(t, "O", model), open(t, "N", model, change), false)
		if got := strings.Join(strings.Fields(difference.String()), " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if report.Problems().Failed() != strings.Contains(want, "broken") {
			t.Errorf("%s: %v", want, report.Problems())
		}
	}
}

func TestDiffFollowsQueries(t *testing.T) {
	model := files{"nodes/a.yml": "parameters: {all: '$[ exports:x ]'}", "nodes/b.yml": "exports: {x: 1}"}
	difference, _ := Diff(open(t, "O", model), open(t, "N", model, files{"nodes/b.yml": "exports: {x: 2}"}), false)
	if got := difference.Summary(); got != "2 nodes changed (a, b)" {
		t.Error(difference)
	}
}

func TestDiffHidesSecrets(t *testing.T) {
	for _, parameters := range []string{
		`{db_password: VALUE}`,
		`{db_password: VALUE, command: "run -p${db_password}", copy: "${db_password}"}`,
		`{word: VALUE, other: "${word}", db: {password: "${other}"}}`,
		`{users: [{name: a, password: VALUE}]}`,
		`{secret: {first: VALUE}, copy: "${secret}"}`,
		`{url: "https://u:VALUE@host/"}`,
		`{login: {word: VALUE}, copy: "${login}", db: {password: "${copy:word}"}}`,
		`{word: VALUE, url: "mysql://u:${word}@host/"}`,
		`{db_password: hunter0, command: "VALUE ${db_password}"}`,
	} {
		with := func(value string) files {
			return files{"nodes/n.yml": "parameters: " + strings.Replace(parameters, "VALUE", value, 1)}
		}
		before, after := open(t, "O", with("hunter1")), open(t, "N", with("hunter2"))
		hidden, _ := Diff(before, after, false)
		shown, _ := Diff(before, after, true)
		if hidden.Same || strings.Contains(hidden.String(), "hunter") || !strings.Contains(shown.String(), "hunter2") {
			t.Errorf("%s:\n%s\n%s", parameters, hidden, shown)
		}
	}
}

func TestDiffShowsAnAddressBelowASecretName(t *testing.T) {
	with := func(address string) files {
		return files{"nodes/n.yml": "parameters: {vip: " + address + ", credential-keys: {server: '${vip}'}}"}
	}
	difference, _ := Diff(open(t, "O", with("192.0.2.1")), open(t, "N", with("192.0.2.2")), false)
	if strings.Count(difference.String(), "192.0.2.2") != 2 {
		t.Error(difference)
	}
}

func TestDiffOfValuesThatNeedServiceClasses(t *testing.T) {
	with := func(label, path string) *Model {
		options := open(t, label, files{
			"classes/web.yml": "classes: [service.web]\nparameters:\n  url: ${port}/" + path + "\n  same: ${port}${p}\n" +
				"  reclass: {storage: {node: {d: {name: d, domain: lab, classes: [web], params: {p: 1}}}}}\n  p: ${_param:p}",
			"nodes/n.yml": "classes: [web]",
		}).options
		options.SkipServices = true
		m, err := Open(options)
		testkit.Must(t, err)
		return m
	}
	difference, _ := Diff(with("O", "old"), with("N", "new"), false)
	want := "d.lab, n: changed url, whose value needs the service classes by N/classes/web.yml:3 2 nodes changed (d.lab, n)"
	if got := strings.Join(strings.Fields(difference.String()), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestDiffOfNodesThatStayBroken(t *testing.T) {
	model := master(`a: {name: a, domain: lab, classes: [gone]}`)
	difference, report := Diff(open(t, "O", model), open(t, "N", model), false)
	if problems := report.Problems(); !difference.Same || problems.Failed() || len(problems) != 1 {
		t.Errorf("a declared node: %s%v", difference, problems)
	}
	model = files{"nodes/a.yml": "classes: [gone]"}
	difference, report = Diff(open(t, "O", model), open(t, "N", model), false)
	if difference.Same || !report.Problems().Failed() {
		t.Errorf("a node with a file: %s%v", difference, report.Problems())
	}
}
