package action

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cfgdrive/assets/guest"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

func TestKindsHaveTheirOwnNamesAndTypes(t *testing.T) {
	seen := map[string]bool{}
	for _, kind := range append(Kinds(), DriveKind()) {
		for _, key := range []string{kind.Name, fmt.Sprintf("%T", kind.New())} {
			if seen[key] {
				t.Errorf("two kinds share %s", key)
			}
			seen[key] = true
		}
	}
}

func TestRebootWaitsForCloudInitIfSystemdRuns(t *testing.T) {
	h := scratchHost(t)
	h.Root = t.TempDir()
	var asked []string
	h.Runner = func(_ context.Context, c Command, _, _ *os.File) error {
		asked = append(asked, strings.Join(c.Argv, " "))
		return nil
	}
	const unit = "/run/systemd/system/cfgdrive-reboot.service"
	testkit.Must(t, new(Reboot).Run(t.Context(), h))
	testkit.Must(t, os.MkdirAll(h.Path(unit), 0o755))
	wantError(t, new(Reboot).Run(t.Context(), h), "not a plain file")
	testkit.Must(t, os.Remove(h.Path(unit)))
	testkit.Must(t, new(Reboot).Run(t.Context(), h))
	if !slices.Equal(asked, []string{"shutdown -r now", "systemctl --no-block start cfgdrive-reboot.service"}) {
		t.Errorf("asked for %q", asked)
	}
	if got := testkit.ReadFile(t, h.Path(unit)); got != guest.RebootUnit {
		t.Errorf("the unit is %q", got)
	}
}

func TestSetWarnAndFail(t *testing.T) {
	h := scratchHost(t)
	var told []string
	h.Warn = func(message string) { told = append(told, message) }
	h.Define = func(name string, value *pyyaml.Node) { told = append(told, name+"="+value.Text) }
	set := &Set{"a": pyyaml.NewString("1")}
	testkit.Must(t, set.Run(t.Context(), h))
	testkit.Must(t, (&Warn{Message: "careful"}).Run(t.Context(), h))
	if !slices.Equal(told, []string{"a=1", "careful"}) || !slices.Equal(set.Defines(), []Name{{Name: "a"}}) {
		t.Errorf("told %q, and defines %v", told, set.Defines())
	}
	fail := &Fail{Message: "no"}
	err := h.Retry(t.Context(), time.Hour, func(ctx context.Context) error { return fail.Run(ctx, h) })
	if fmt.Sprint(err) != "no" {
		t.Errorf("a fail step that may be retried gave %v", err)
	}
}

func TestAFailureQuotesOnlyAWholeLine(t *testing.T) {
	for said, want := range map[string]string{
		"first\nlast\n\n":                       "tool: failed: last",
		strings.Repeat("x", 20_000) + "\nlast":  "tool: failed: last",
		"first\n" + strings.Repeat("x", 20_000): "tool: failed",
	} {
		h := scratchHost(t)
		h.Runner = func(_ context.Context, _ Command, _, stderr *os.File) error {
			fmt.Fprint(stderr, said)
			return errors.New("failed")
		}
		if got := fmt.Sprint(h.Exec(t.Context(), "/opt/tool")); got != want {
			t.Errorf("got %.80q, want %q", got, want)
		}
	}
}

func TestADeadlineStopsAProgram(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantError(t, scratchHost(t).Exec(ctx, "sleep", "60"), "sleep: stopped at its deadline")
}
