package plan

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
)

// planOf makes a plan of steps that are written in flow style, without their braces and names.
func planOf(head string, steps ...string) string {
	text := head + "\nsteps:\n"
	for i, step := range steps {
		text += fmt.Sprintf("  - {name: s%d, %s}\n", i+1, step)
	}
	return text
}

func forecastOf(text string, known Known) (Forecast, diag.List) {
	var problems diag.List
	p := Parse("plan.yaml", []byte(text), &problems)
	if p == nil {
		return Forecast{}, problems
	}
	forecast := p.Forecast(known, &problems)
	return forecast, problems
}

// wantFindings compares the severity and rule of each problem.
func wantFindings(t *testing.T, label string, problems diag.List, want string) {
	t.Helper()
	var got []string
	for _, problem := range problems {
		got = append(got, strings.TrimSpace(string(problem.Severity)+" "+problem.Rule))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("%s: want %q, got\n%v", label, want, problems)
	}
}

func TestVariablesAreJudgedByTheirUse(t *testing.T) {
	const sum = "\nMCP_SALT_REPO_KEY_SHA256=0000000000000000000000000000000000000000000000000000000000000000"
	for _, c := range []struct{ env, packed, want string }{
		{"FORMULAS=a,b", "", "error bad-package-list"},
		{"FORMULAS='a=1:2 b/xenial c:amd64 ?and(~na,~nb) salt-*'", "", ""},
		{"MCP_VERSION='2019.2.0 '", "", "error bad-apt-source"},
		{"MCP_VERSION='2019.2.0 '", "mcp/formulas/Packages", "warning bad-variable"},
		{"MK_PIPELINES_URL='not a url'", "", "warning bad-variable"},
		{"MK_PIPELINES_URL='not a url'\nPIPELINES_FROM_ISO=no", "", "error bad-url"},
		{"MK_PIPELINES_URL=git@git.test:a.git\nPIPELINE_LIB_URL=/srv/b\nPIPELINES_FROM_ISO=no", "", ""},
		{"CFG_BOOTSTRAP_DRIVE_URL=htp://192.0.2.14/x.iso", "", "error bad-url"},
		{"CFG_BOOTSTRAP_DRIVE_URL=drive.test/x.iso", "", ""},
		{"MCP_SALT_REPO_KEY=none" + sum, "", "error bad-url"},
		{"https_proxy='192.0.2.1 3128'", "", "error bad-variable"},
		{"http_proxy='192.0.2.1 3128'", "", "warning bad-variable"},
		{"http_proxy=me:word@proxy.test:3128\nhttps_proxy=http://[2001:db8::1]:3128/", "", ""},
		{"MCP_SALT_REPO_URL=http://mirror.test", "", "error"},
		{"MCP_SALT_REPO_URL=http://mirror.test" + sum, "", ""},
		{"MCP_SALT_REPO_URL=http://mirror.test", "mcp/formula-key", ""},
		{"MCP_SALT_REPO_URL=http://mirror.test", "mcp/formulas/Packages", ""},
		{"MCP_SALT_REPO_URL=http://mirror.test\nFORMULAS=", "", ""},
	} {
		drive := fullDrive()
		if c.packed != "" {
			drive[c.packed] = new(fstest.MapFile)
		}
		_, problems := forecastOf(string(Builtin("cfg01")), Known{Env: envOf(t, c.env), Drive: drive})
		wantFindings(t, c.env, problems, c.want)
		name, _, _ := strings.Cut(c.env, "=")
		if len(problems) > 0 && (problems[0].File != "site.env" || !strings.Contains(problems[0].Message, name)) {
			t.Errorf("%s is not blamed in: %v", name, problems)
		}
	}
}

func TestAnOlderCopyOfAPlanIsCheckedToo(t *testing.T) {
	text := planOf("name: cfg01\nvariables: {FORMULAS: x}", `packages: "{{ FORMULAS }}"`)
	env := envOf(t, "FORMULAS=a,b\nPIPELINE_REPO_URL=http://git.test\nhttp_proxy='a b'")
	_, problems := forecastOf(text, Known{Env: env})
	wantFindings(t, "", problems, "warning unknown-variable, error bad-package-list, warning bad-variable")
}

func TestScriptsAreChecked(t *testing.T) {
	file := func(mode fs.FileMode, text string) *fstest.MapFile {
		return &fstest.MapFile{Mode: mode, Data: []byte(text)}
	}
	drive := fstest.MapFS{
		"plain": file(0o644, "#!/bin/sh\ntrue\n"), "good": file(0o755, "#!/usr/bin/env bash\na=(1)\n"),
		"bare": file(0o755, "true\n"), "crlf": file(0o755, "#!/bin/sh\r\n"), "broken": file(0o755, "#!/bin/sh\nif\n"),
		"python": file(0o755, "#!/usr/bin/python3\nif x: pass\n"),
	}
	for steps, want := range map[string]string{
		`run: {shell: "if true; then echo"}`:                   "error shell-syntax",
		`run: {shell: "if true; then echo"}, on-failure: warn`: "warning shell-syntax",
		`run: {shell: "a=(1 2)"}`:                              "warning shell-syntax",
		`run: {shell: "cat <<END\nx"}`:                         "",
		`run: [bash, -ec, "a=(1 2)"]`:                          "",
		`run: [/bin/bash, -o, pipefail, -c, "echo 'a"]`:        "error shell-syntax",
		`wait: {command: [sh, -c, "done"]}`:                    "error shell-syntax",
		`run: [sh, "{{ drive }}/plain"]`:                       "",
		`run: [sh, "{{ drive }}/broken"]`:                      "error shell-syntax",
		`run: ["{{ drive }}/broken"]`:                          "error shell-syntax",
		`run: ["{{ drive }}/good"]`:                            "",
		`run: ["{{ drive }}/python"]`:                          "",
		`run: ["{{ drive }}/plain"]`:                           "error not-executable",
		`run: ["{{ drive }}/bare"]`:                            "error not-executable",
		`run: ["{{ drive }}/crlf"]`:                            "error not-executable",

		`run: [chmod, +x, "{{ drive }}/plain"] | run: ["{{ drive }}/plain"]`:           "",
		`file: {path: "{{ drive }}/plain", mode: "0755"} | run: ["{{ drive }}/plain"]`: "",
		`run: [id] | run: ["{{ drive }}/plain"]`:                                       "warning not-executable",
		`run: {shell: 'ls "$drive"'}`:                                                  "warning unset-drive",
		`run: {shell: 'for drive in a b; do ls "$drive"; done'}`:                       "",
	} {
		_, problems := forecastOf(planOf("", strings.Split(steps, " | ")...), Known{Drive: drive})
		wantFindings(t, steps, problems, want)
	}
}

func TestTheHintForAScriptLeadsToAPlanThatReadsTheDrive(t *testing.T) {
	_, problems := forecastOf(planOf("", `run: {shell: "ls {{ drive }}"}`), Known{})
	const advice = `env: {drive: "{{ drive }}"}`
	forecast, followed := forecastOf(planOf("", `run: {shell: 'ls "$drive"', `+advice+`}`), Known{})
	if !strings.Contains(problems.Error(), advice) || len(followed) > 0 || forecast.Steps[0].Outcome != Run {
		t.Errorf("%v led to %+v, %v", problems, forecast.Steps, followed)
	}
}

func TestTheImageIsTrustedOnlyWhileNothingHasChangedIt(t *testing.T) {
	image := driveWith("etc/a", "lib/systemd/system/web.service", "lib/systemd/system/getty@.service",
		"etc/init.d/old", "usr/bin/id")
	const asksFile, asksUnit = `when: "exists('/opt/b')", run: [id]`, `when: "has_unit('db')", run: [id]`
	for steps, want := range map[string]Outcome{
		`when: "exists('/etc/a') and has_unit('web') and has_unit('old') and has_unit('getty@tty1')", run: [id]`: Run,

		`when: "exists('/run/a')", run: [id]`:                                                          OnTheNode,
		`when: "has_unit('srv.mount')", run: [id]`:                                                     OnTheNode,
		`file: {path: /opt/c} | ` + asksFile:                                                           Skip,
		`file: {path: /opt/b/c} | ` + asksFile:                                                         OnTheNode,
		`copy: {from: /etc/a, to: /opt} | ` + asksFile:                                                 OnTheNode,
		`run: [id] | ` + asksFile:                                                                      OnTheNode,
		`when: false, run: [id] | ` + asksFile:                                                         Skip,
		`service: {name: web, state: started} | ` + asksFile:                                           OnTheNode,
		`service: {name: web, state: started} | ` + asksUnit:                                           Skip,
		`file: {path: /usr/lib/systemd/system/db.service} | ` + asksUnit:                               OnTheNode,
		`file: {path: /etc/a, state: absent} | when: "exists('/etc/a')", run: [id]`:                    OnTheNode,
		`when: "not exists('/opt/b')", steps: [{name: a, file: {path: /opt/b}}, {name: b, run: [id]}]`: Run,
	} {
		forecast, problems := forecastOf(planOf("", strings.Split(steps, " | ")...), Known{Image: image})
		if len(problems) > 0 || forecast.Steps[len(forecast.Steps)-1].Outcome != want {
			t.Errorf("%s: got %+v, %v", steps, forecast.Steps, problems)
		}
	}
	for steps, want := range map[string]string{
		`service: {name: db, state: started}`:                   "error image-lacks",
		`file: {path: /etc/b, from: /root/b}`:                   "error image-lacks",
		`run: [nothing]`:                                        "error image-lacks",
		`service: {name: db, state: started, if-present: true}`: "",
		`run: [nothing], on-failure: warn`:                      "",
		`run: [id] | service: {name: db, state: started}`:       "",
		`copy: {from: "{{ drive }}/a", to: /a}`:                 "",
	} {
		text := planOf("", strings.Split(steps, " | ")...)
		_, problems := forecastOf(text, Known{Image: image})
		wantFindings(t, steps, problems, want)
		_, problems = forecastOf(text, Known{Image: image, Before: action.Footprint{Anything: true}})
		wantFindings(t, steps+" after a script", problems, "")
	}
}

func TestAForecastShowsNoSecret(t *testing.T) {
	text := planOf("variables: {DB_PASSWORD: '', CODE: {secret: true}}",
		`pillar: {word: {key: "db:password"}}`,
		`when: "exists('/' ~ DB_PASSWORD ~ '/' ~ word)", run: [id]`,
		`download: {url: "https://me:hunter1@a.test/{{ CODE }}?token=hunter2", path: /a}`,
		`git: {url: "me:hunter6@a.test:b", path: /b}`,
		`fail: "{{ DB_PASSWORD }} {{ CODE }} {{ word }} http://me:hunter7@a.test/"`)
	known := Known{Env: envOf(t, "DB_PASSWORD=hunter3\nCODE=hunter4"), Pillar: yamlOf(t, "db: {password: hunter5}")}
	forecast, problems := forecastOf(text, known)
	wantFindings(t, "", problems, "error plan-fails")
	if shown := fmt.Sprint(forecast.Steps, forecast.Contacts, problems); strings.Contains(shown, "hunter") {
		t.Error(shown)
	}
}

func TestContacts(t *testing.T) {
	const pillar = `
linux:
  system:
    repo:
      a: {source: "deb [arch=amd64] http://me:word@a.test/ubuntu xenial main", key_url: "https://a.test/key"}
      b: {source: "deb http://b.test/ xenial main", enabled: false}
      c: {source: "deb file:///srv/c ./", key_server: keys.test, key_url: "salt://c.key"}
reclass: {storage: {data_source: {engine: git, address: "git@git.test:model.git"}}}
salt:
  master:
    environment:
      dev: {formula: {x: {source: git, address: "https://git.test/x"}, z: {source: pkg, address: "https://git.test/z"}}}`
	env := envOf(t, "FORMULAS=\nPIPELINES_FROM_ISO=no\nPIPELINE_REPO_URL=http://192.0.2.14:8088/\nhttp_proxy=me:word@proxy.test:3128")
	forecast, problems := forecastOf(string(Builtin("cfg01")), Known{Env: env, Drive: fullDrive(), Pillar: yamlOf(t, pillar)})
	var got []string
	for _, contact := range forecast.Contacts {
		got = append(got, contact.URL+" "+contact.Host)
	}
	const want = `http://192.0.2.14:8088/mk-pipelines.git 192.0.2.14
http://192.0.2.14:8088/pipeline-library.git 192.0.2.14
http://a.test/ubuntu a.test
https://a.test/key a.test
keys.test keys.test
git.test:model.git git.test
https://git.test/x git.test
ssh://cfg01 cfg01
proxy.test:3128 proxy.test`
	if strings.Join(got, "\n") != want || len(problems) > 0 || forecast.UsesApt {
		t.Errorf("got\n%s\n%v", strings.Join(got, "\n"), problems)
	}
}

func TestAContactThatOnlyTheNodeKnows(t *testing.T) {
	forecast, problems := forecastOf(planOf("", `run: {command: [id], save: x}`,
		`download: {url: "https://me:word@a.test/b/{{ x }}", path: /a}`,
		`download: {url: "https://me:word@{{ x }}/b", path: /a}`), Known{})
	const want = "[{https://a.test/b/... a.test step s2 run false} {...  step s3 run false}]"
	if got := fmt.Sprint(forecast.Contacts); got != want || len(problems) > 0 {
		t.Errorf("got %s, %v", got, problems)
	}
}
