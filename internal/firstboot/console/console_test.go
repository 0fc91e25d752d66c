package console

import (
	"encoding/xml"
	"strings"
	"testing"
)

func TestLinesComeBackFromANoisyConsole(t *testing.T) {
	for want, line := range map[string]Line{
		"[12/41] step name ...":         {Number: 12, Total: 41, Step: "step name", State: Running},
		"[12/41] step name ... ok 3.2s": {Number: 12, Total: 41, Step: "step name", State: OK, Seconds: 3.2},
		"[1/2] a: b ... failed 0.0s: x ... ok 1.0s": {Number: 1, Total: 2, Step: "a: b", State: Failed,
			Detail: "x ... ok 1.0s"},
		"first boot done": {State: Done},
		`first boot rebooting at step "say \"hi\""`:  {State: Rebooting, Step: `say "hi"`},
		"first boot failed: cfgdrive: first boot ok": {State: Failed, Detail: "cfgdrive: first boot ok"},
	} {
		if line.String() != Prefix+want {
			t.Errorf("got %s, want %s", line, want)
		}
		if got, ok := Parse("cfgdrive: login: \r" + line.String() + "\r\r\n"); !ok || got != line {
			t.Errorf("%s: got %+v", want, got)
		}
	}
	for _, text := range []string{"", "first boot done", Prefix + "resuming at step", Prefix + "first boot donee"} {
		if line, ok := Parse(text); ok {
			t.Errorf("%q was read as %+v", text, line)
		}
	}
}

func TestAProgramsWordsCannotForgeAVerdict(t *testing.T) {
	forged := "\x1b[2J\r\n" + Prefix + "first boot done"
	text := Line{Number: 1, Total: 1, Step: "a", State: Failed, Detail: forged}.String()
	if line, _ := Parse(text); line.IsVerdict() || strings.ContainsAny(text, "\x1b\r\n") {
		t.Errorf("got %q", text)
	}
}

func TestJUnit(t *testing.T) {
	step := func(number int, state State) Line { return Line{Number: number, Step: "<&>", State: state, Seconds: 1} }
	for _, c := range []struct {
		lines                    []Line
		tests, failures, skipped int
	}{
		{[]Line{step(1, Running), step(1, OK), step(2, Skipped), step(3, Warned), {State: Done}}, 3, 0, 1},
		{[]Line{step(1, Failed), step(2, Pending), {State: Failed}}, 2, 1, 1},
		{[]Line{step(1, Failed), {State: Failed}, step(1, OK), {State: Done}}, 1, 0, 0},
		{[]Line{step(1, Running)}, 1, 1, 0},
		{[]Line{{State: Failed, Detail: "bad env"}}, 1, 1, 0},
	} {
		var text strings.Builder
		var got junitSuite
		if err := WriteJUnit(&text, "plan", c.lines); err != nil {
			t.Fatal(err)
		}
		if err := xml.Unmarshal([]byte(text.String()), &got); err != nil {
			t.Fatal(err, text.String())
		}
		if len(got.Cases) != c.tests || got.Tests != c.tests || got.Failures != c.failures || got.Skipped != c.skipped {
			t.Errorf("%+v gave\n%s", c.lines, &text)
		}
	}
}
