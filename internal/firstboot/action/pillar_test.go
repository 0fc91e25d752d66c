package action

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

func TestPillarValues(t *testing.T) {
	for _, c := range []struct{ kind, found, want string }{
		{"boolean", "true", "true"},
		{"boolean", "'TRUE'", "true"},
		{"boolean", "null", "false"},
		{"boolean", "''", "false"},
		{"boolean", "maybe", "neither true nor false"},
		{"boolean", "[a]", "list or map"},
		{"present", "[]", "false"},
		{"present", "{}", "false"},
		{"present", "false", "false"},
		{"present", "[a]", "true"},
		{"text", "null", ""},
		{"text", "0", "0"},
	} {
		document, err := pyyaml.Parse("pillar", []byte(c.found))
		testkit.Must(t, err)
		got, err := PillarKey{Type: c.kind}.Value(document.Root)
		if err != nil {
			wantError(t, err, c.want)
		} else if got.Text != c.want {
			t.Errorf("%s of %s: got %q", c.kind, c.found, got.Text)
		}
	}
}

func TestPillarAsksSaltOnce(t *testing.T) {
	const (
		ask    = "pillar.item a:on b _errors"
		good   = `{"a:on": true, "b": ""}`
		masked = `{"a:on": "**********", "b": ""}`
	)
	pillar := &Pillar{"on": {Key: "a:on", Type: "boolean"}, "text": {Key: "a:on"}, "b": {Key: "b", Default: "none"}}
	if got := pillar.Defines(); !slices.Equal(got, []Name{{"b", false}, {"on", true}, {"text", false}}) {
		t.Errorf("defines %v", got)
	}
	for _, c := range []struct {
		answers map[string]string
		want    string
	}{
		{map[string]string{ask: good}, "map[b:none on:true text:True]"},
		{map[string]string{ask: masked, ask + " unmask=True": good}, "map[b:none on:true text:True]"},
		{map[string]string{ask: masked, ask + " unmask=True": masked}, "masked, even with unmask=True"},
		{map[string]string{ask: `{"_errors": ["a secret"]}`}, "did not render"},
		{map[string]string{ask: `{"b": ""}`}, "lacks a:on"},
		{map[string]string{ask: `{"a:on": "maybe", "b": ""}`}, "neither true nor false"},
		{map[string]string{ask: `"text"`}, "gave no pillar"},
		{nil, "salt-call: exit status 1"},
	} {
		h := scratchHost(t)
		h.Runner = func(_ context.Context, command Command, stdout, _ *os.File) error {
			answer, expected := c.answers[strings.Join(command.Argv[3:], " ")]
			if !expected {
				return errors.New("exit status 1")
			}
			_, err := fmt.Fprintf(stdout, `{"local": %s}`, answer)
			return err
		}
		defined := map[string]string{}
		h.Define = func(name string, value *pyyaml.Node) { defined[name] = value.Text }
		if err := pillar.Run(t.Context(), h); err != nil {
			wantError(t, err, c.want)
		} else if got := fmt.Sprint(defined); got != c.want {
			t.Errorf("%v: defined %s, want %s", c.answers, got, c.want)
		}
	}
}
