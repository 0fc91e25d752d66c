package action

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

// scratchHost is a Host for actions that touch only the paths that a test gives them.
func scratchHost(t *testing.T) *Host {
	t.Helper()
	dir := t.TempDir()
	log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	testkit.Must(t, err)
	t.Cleanup(func() { log.Close() })
	return &Host{Log: log, Dir: dir, MaxWait: time.Millisecond, Warn: func(string) {}}
}

// twice also shows that an action is safe to repeat.
func twice(t *testing.T, h *Host, a Action) {
	t.Helper()
	testkit.Must(t, a.Run(t.Context(), h))
	testkit.Must(t, a.Run(t.Context(), h))
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestRetry(t *testing.T) {
	h := scratchHost(t)
	tries := 0
	failing := func(err error) func(context.Context) error {
		tries = 0
		return func(context.Context) error {
			tries++
			return err
		}
	}
	wantError(t, h.Retry(t.Context(), time.Hour, failing(errors.New("busy"))), "last answer: busy")
	if tries < 2 {
		t.Errorf("a short wait made %d tries", tries)
	}
	h.MaxWait = 0
	wantError(t, h.Retry(t.Context(), time.Hour, failing(Permanent(errors.New("never")))), "never")
	if tries != 1 {
		t.Errorf("a permanent error was tried %d times", tries)
	}
	ctx, cancel := context.WithCancel(t.Context())
	tries = 0
	wantError(t, h.Poll(ctx, time.Hour, func(context.Context) error {
		tries++
		if tries == 1 {
			return errors.New("starting")
		}
		cancel()
		return ctx.Err()
	}), "last answer: starting")
}

func TestRun(t *testing.T) {
	h := scratchHost(t)
	dir := t.TempDir()
	var saved string
	h.Define = func(_ string, value *pyyaml.Node) { saved = value.Text }
	env := map[string]string{"WORD": "$(x); y"}
	twice(t, h, &Run{Shell: `echo "$WORD" >>made`, Dir: dir, Env: env, Creates: dir + "/made"})
	twice(t, h, &Run{Shell: "cat made; echo noise >&2; false", Dir: dir, MayFail: true, Save: "made"})
	if saved != "$(x); y" {
		t.Errorf("saved %q", saved)
	}
	twice(t, h, &Run{Shell: "echo there already >&2; false", OKIf: "already"})
	failing := &Run{Shell: "echo one >&2; echo two >&2; echo out; exit 3", OKIf: "already"}
	wantError(t, failing.Run(t.Context(), h), "sh: exit status 3: two")
	wantError(t, (&Run{Command: []string{"no-such-program"}, MayFail: true}).Run(t.Context(), h), "not found")
}

func TestSaltOptionsCannotHideAFailure(t *testing.T) {
	got := (&Salt{Options: "-l debug --out=text --out-file /x --output yaml --state-output=terse"}).options()
	if strings.Join(got, " ") != "-l debug --state-output=terse --retcode-passthrough" {
		t.Error(got)
	}
}
