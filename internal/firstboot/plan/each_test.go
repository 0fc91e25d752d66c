package plan

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/test/testkit"
)

// firstAction renders the plan's first step as the agent does.
func firstAction(t *testing.T, text, env string) (action.Action, *action.Host) {
	t.Helper()
	var problems diag.List
	p := Parse("plan.yaml", []byte(text), &problems)
	testkit.Must(t, problems.Err())
	h := &action.Host{Root: t.TempDir(), Dir: t.TempDir(), Scope: p.Scope(envOf(t, env), newGuesser(Known{}), &problems)}
	work, err := p.Steps[1].Action(h.Scope)
	testkit.Must(t, err)
	h.Log, err = os.Create(filepath.Join(h.Dir, "log"))
	testkit.Must(t, err)
	t.Cleanup(func() { h.Log.Close() })
	return work, h
}

func TestEachGivesItsItemToFieldsAndTemplates(t *testing.T) {
	work, h := firstAction(t, planOf("variables: {A: ''}",
		`each: [{name: a, text: "{{ A }}"}, {name: b, text: two}], template: {to: "/{{ item.name }}", content: "{{ item.text }}"}`),
		"A='{{ 1 }}'")
	testkit.Must(t, work.Run(t.Context(), h))
	if got := testkit.ReadFile(t, h.Path("/a")) + testkit.ReadFile(t, h.Path("/b")); got != "{{ 1 }}two" {
		t.Errorf("got %q", got)
	}
}

func TestARetryStartsAtTheItemThatFailed(t *testing.T) {
	work, h := firstAction(t, planOf("variables: {A: a b c}", `each: "{{ A.split() }}", run: [echo, "{{ item }}"]`), "")
	var ran []string
	h.Runner = func(_ context.Context, c action.Command, _, _ *os.File) error {
		ran = append(ran, c.Argv[1])
		if len(ran) == 2 {
			return errors.New("busy")
		}
		return nil
	}
	if err := work.Run(t.Context(), h); err == nil || !strings.HasPrefix(err.Error(), "item 2 of 3: ") {
		t.Errorf("got %v", err)
	}
	testkit.Must(t, work.Run(t.Context(), h))
	if got := strings.Join(ran, " "); got != "a b b c" {
		t.Errorf("ran %s", got)
	}
}

func TestEachIsCheckedAtBuildTime(t *testing.T) {
	for steps, want := range map[string]string{
		`each: [a, b], copy: {from: "{{ drive }}/{{ item }}", to: /srv/}`: "needs b, which is not on the drive",
		`each: [/a, b], file: {path: "{{ item }}"}`:                       "must be an absolute path",
		`each: a b, run: [id]`:                                            "must be a list",
		`each: null, run: [id]`:                                           "has no list",
		`each: [a], set: {x: 1}`:                                          "cannot be repeated",
		`each: [a], reboot: true`:                                         "cannot be repeated",
		`each: [a], run: [id] | run: [echo, "{{ item }}"]`:                `unknown name "item"`,
		`each: [], file: {path: "{{ item }}"}`:                            "",

		`run: {command: [ls], save: names} | each: "{{ names.split() }}", file: {path: "{{ item }}"}`: "",
	} {
		_, problems := forecastOf(planOf("", strings.Split(steps, " | ")...), Known{Drive: driveWith("a")})
		if got := problems.Error(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
	_, problems := forecastOf(planOf("variables: {item: a}", `run: [echo, "{{ item }}"]`), Known{})
	wantFindings(t, "a variable named item", problems, "")
}
