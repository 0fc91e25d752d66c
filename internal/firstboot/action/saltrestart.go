package action

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

const (
	minionUnit = "salt-minion"
	// restartState is the state of salt-formula-salt that restarts the minion, once salt-call has exited.
	restartState = "salt_minion_service_restart"
	// blindPause is the wait for that restart if nothing shows whether it is still to come.
	blindPause = 15 * time.Second
	noProcess  = "0"
)

// restartWatch waits for the restart of the minion that a state run leaves to a background process.
// It watches processes, not Salt: each salt-call is a job, and jobs hold the restart back.
type restartWatch struct {
	host  *Host
	limit time.Duration

	pidBefore string   // the minion's, before the states
	strangers []string // restarters that the states did not start
}

// begin is called before the states run.
func (w *restartWatch) begin(ctx context.Context) error {
	if note := w.host.Note; note != "" { // An earlier attempt was waiting for the minion of this process id to go.
		if err := w.await(ctx, note, nil); err != nil {
			return err
		}
	}
	w.pidBefore = w.minionPID(ctx)
	w.strangers = w.restarters()
	return nil
}

// finish returns once no restart is pending. The results are nil if Salt gave none.
func (w *restartWatch) finish(ctx context.Context, results map[string]stateResult) error {
	ours := slices.DeleteFunc(w.restarters(), func(process string) bool { return slices.Contains(w.strangers, process) })
	if len(ours) == 0 && !restartsMinion(results) {
		return nil
	}
	if err := w.host.SetNote(w.pidBefore); err != nil {
		return err
	}
	if len(ours) > 0 {
		return w.await(ctx, w.pidBefore, ours)
	}
	pid := w.minionPID(ctx)
	if pid == w.pidBefore {
		return w.await(ctx, pid, nil)
	}
	// That was either the postponed restart, or one that a state made at once.
	return w.allowFor(ctx, pid)
}

func restartsMinion(results map[string]stateResult) bool {
	for _, result := range results {
		if result.ID == restartState && result.changed() {
			return true
		}
	}
	return false
}

func (w *restartWatch) minionPID(ctx context.Context) string {
	unit, err := w.host.Unit(ctx, minionUnit)
	if err != nil || unit.PID == "" {
		return noProcess
	}
	return unit.PID
}

// restarters lists the processes whose command line restarts the minion, as the formula's loop does.
func (w *restartWatch) restarters() []string {
	processes, _ := filepath.Glob(w.host.Path("/proc/[0-9]*/cmdline")) // The pattern is sound.
	return restartersAmong(processes)
}

func restartersAmong(processes []string) []string {
	restarts := regexp.MustCompile(`restart[\s\x00]+` + minionUnit + `|` + minionUnit + `[\s\x00]+restart`)
	return slices.DeleteFunc(slices.Clone(processes), func(process string) bool {
		commandLine, err := os.ReadFile(process)
		return err != nil || !restarts.Match(commandLine)
	})
}

// restarted is a probe that passes once the restarters have ended and the minion runs as another process.
func (w *restartWatch) restarted(oldPID string, restarters []string) func(context.Context) error {
	ended := func() bool { return len(restartersAmong(restarters)) == 0 }
	return func(ctx context.Context) error {
		w.host.watch(ctx, 5*time.Second, ended)
		if !ended() {
			return fmt.Errorf("the postponed restart of %s is under way", minionUnit)
		}
		unit, err := w.host.Unit(ctx, minionUnit)
		if err == nil && (unit.State != "active" || unit.PID == oldPID || unit.PID == noProcess) {
			return fmt.Errorf("%s has not restarted: it is %s as process %s", minionUnit, unit.State, unit.PID)
		}
		return err
	}
}

// allowFor gives a restart that may never come some time.
func (w *restartWatch) allowFor(ctx context.Context, oldPID string) error {
	_ = w.host.Retry(ctx, blindPause, w.restarted(oldPID, nil)) // Giving up is no failure.
	return ctx.Err()
}

// await waits for a restart that must come, and makes it if it does not.
func (w *restartWatch) await(ctx context.Context, oldPID string, restarters []string) error {
	h := w.host
	if oldPID == noProcess && len(restarters) == 0 {
		sleep(ctx, h.capped(blindPause))
		return ctx.Err()
	}
	err := h.Retry(ctx, w.limit, w.restarted(oldPID, restarters))
	if err == nil || ctx.Err() != nil {
		return err
	}
	if err := h.Exec(ctx, "systemctl", "restart", minionUnit); err != nil {
		return fmt.Errorf("the postponed restart of %s did not come, and the agent's own failed: %w", minionUnit, err)
	}
	h.Warn("the postponed restart of " + minionUnit + " did not come, so the agent restarted it")
	return h.Retry(ctx, w.limit, w.restarted(oldPID, nil))
}
