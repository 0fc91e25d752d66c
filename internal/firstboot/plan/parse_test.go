package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
)

func check(text string) (*Plan, string) {
	var problems diag.List
	p := Parse("p.yaml", []byte(text), &problems)
	if p != nil {
		p.Forecast(Known{Drive: driveWith("site/page")}, &problems)
	}
	return p, problems.Error()
}

func TestMistakesAreReportedAtTheirLine(t *testing.T) {
	const steps = "steps:\n"
	for text, want := range map[string]string{
		"":                                 "p.yaml:1:1: error: a plan must be a map",
		"format: 2\nlater: 1":              "p.yaml:1:9: error: the plan has format 2",
		"step: []":                         `did you mean "steps"?`,
		"steps: []":                        "p.yaml:1:8: error: this list has no steps",
		"env-file: site.env\nsteps: []":    "p.yaml:1:11: error: `env-file` must be an absolute path",
		"defaults: {slat: {}}\nsteps: []":  `did you mean "salt"?`,
		"variables: {A-B: 1}\nsteps: []":   `"A-B" cannot be used as a name`,
		"variables: {drive: 1}\nsteps: []": `the name "drive" is already in use`,

		"variables: {A: '{{ B }}', B: 1}\nsteps: []":                                          `p.yaml:1:16: error: unknown name "B"`,
		"variables: {A: {type: boolean, default: maybe}}\nsteps: []":                          "the default of A must be true or false",
		"variables: {A: {required: true}}\nsteps: [{name: a, reboot: true}]":                  "p.yaml:1:13: error: the plan needs the variable A",
		"variables: {A: text}\nsteps: [{name: a, when: A, reboot: true}]":                     "p.yaml:2:",
		"drive: {only: [mcp]}\nsteps: [{name: a, run: ['{{ drive }}/site']}]":                 "which the agent does not copy",
		"variables: {A: ''}\nsteps: [{name: a, file: {path: '/srv/{{ A }}', state: absent}}]": "will not remove /srv/",

		steps + "- name: a":                                              `p.yaml:2:3: error: step "a" has no action`,
		steps + "- run: [ls]":                                            "p.yaml:2:3: error: a step needs `name`",
		steps + "- name: a\n  servise: {}":                               "p.yaml:3:3: error: a step has no key \"servise\"\n  hint: did you mean \"service\"?",
		steps + "- name: a\n  run: [ls]\n  salt: b":                      "p.yaml:4:3: error: step \"a\" already has the action `run`",
		steps + "- name: a\n  run: [ls]\n  run: [ls]":                    `p.yaml:4:3: error: key "run" is already set`,
		steps + "- {name: a, salt: b}\n- {name: a, salt: b}":             `p.yaml:3:10: error: the name "a" is already used on line 2`,
		steps + "- {name: drive, salt: b}":                               "a step that the agent adds",
		steps + "- name: a\n  run: ls -l":                                "p.yaml:3:8: error: `command`: must be a list of words",
		steps + "- name: a\n  run: {shell: 'echo {{ A }}'}":              `is not a template: write "$A"`,
		steps + "- name: a\n  run: [ls]\n  timeout: 30":                  "p.yaml:4:12: error: `timeout` must be a time with its unit",
		steps + "- name: a\n  file: {path: x}":                           "p.yaml:3:16: error: `path` must be an absolute path",
		steps + "- name: a\n  file:\n    path: {{ drive }}":              "p.yaml:4:",
		steps + "- name: a\n  file: {path: /x, mode: 0999}":              "must be an octal mode",
		steps + "- name: a\n  service: {name: x, state: stoped}":         `did you mean "stopped"?`,
		steps + "- name: a\n  wait: {http: 'localhost:80'}":              "must be a URL",
		steps + "- name: a\n  wait: {}":                                  "needs one of",
		steps + "- name: a\n  reboot: false":                             "`reboot` must be a map",
		steps + "- name: a\n  replace: {path: /x, pattern: '(', new: a}": "missing closing )",
		steps + "- name: a\n  replace: {path: /x, old: a}":               "needs `new`",
		steps + "- name: a\n  run: ['{{ 1 + }}']":                        "p.yaml:3:",
		steps + "- name: a\n  when: exist('/x')\n  run: [ls]":            `did you mean "exists"?`,
		steps + "- name: a\n  when: exists('x')\n  run: [ls]":            "takes an absolute path",
		steps + "- name: a\n  fail: always":                              `first boot would fail at step "a": always`,

		steps + "- name: a\n  copy: {from: '{{ drive }}/sight', to: /srv}":                         "needs sight, which is not on the drive",
		steps + "- {name: a, when: 'true', set: {x: 1}}":                                           "so it must not be skipped",
		steps + "- {when: 'true', steps: [{name: a, set: {x: 1}}]}\n- {name: b, run: ['{{ x }}']}": `p.yaml:3:19: error: unknown name "x"`,
		steps + "- {steps: [{name: a, salt: b}], else: [{name: b, salt: b}]}":                      "`else` needs a `when`",
		steps + "- {name: a, fail: {message: m, resume-from: b}}":                                  `no earlier step is named "b"`,
	} {
		if _, got := check(text); !strings.Contains(got, want) {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	_, got := check(`steps:
- {name: a, file: {}}
- {name: b, link: {path: x, target: y}}
- {name: c, run: ['{{ D }}']}`)
	if strings.Count(got, "error:") != 3 {
		t.Error(got)
	}
}

func TestFieldsAreRenderedOnceAndKeepTheirWords(t *testing.T) {
	p, problems := check(`variables: {WORDS: "", FLAG: false}
defaults: {run: {dir: /srv}}
steps:
  - when: FLAG
    steps: [{name: a, set: {x: 1}}]
    else: [{name: b, set: {x: 2}}]
  - name: c
    when: "{{ x > 0 }}"
    retry: 2h
    run: [echo, "{{ WORDS }}", "{{ WORDS.split() }}", 0644, no]`)
	if problems != "" {
		t.Fatal(problems)
	}
	scope := p.Scope(envOf(t, `WORDS='{{ 1 }}; $(x)'`), newGuesser(Known{}), new(diag.List))
	step := p.Steps[p.Find("c")]
	work, err := step.Action(scope)
	want := []string{"echo", "{{ 1 }}; $(x)", "{{", "1", "}};", "$(x)", "0644", "no"}
	run := work.(*action.Run)
	if err != nil || !slices.Equal(run.Command, want) || run.Dir != "/srv" || step.Timeout < 2*time.Hour {
		t.Errorf("got %+v within %s, %v", run, step.Timeout, err)
	}
}

func TestLoadReadsAPlanAsWindowsSavesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "site.yaml")
	saved := "\xef\xbb\xbf" + strings.ReplaceAll(string(Builtin("mirror")), "\n", "\r\n")
	if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	var problems diag.List
	if p := Load(path, &problems); p == nil || string(p.Source) != string(Builtin("mirror")) {
		t.Error(problems)
	}
	Load("cfg1", &problems)
	if !strings.Contains(problems.Error(), `did you mean "cfg01"?`) {
		t.Error(problems)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(string(Builtin("mirror")))
	f.Add("variables: {A: [1]}\nsteps: [{name: a, set: {x: {y: '{{ A }}'}}}, {name: b, pillar: {p: {key: '{{ x }}'}}}]")
	f.Fuzz(func(t *testing.T, text string) {
		if p, problems := check(text); p == nil && problems == "" {
			t.Error("refused without a word")
		}
	})
}
