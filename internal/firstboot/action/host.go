package action

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
)

// Places on a node.
const (
	StateDir = "/var/lib/cfgdrive" // root only
	DriveDir = StateDir + "/drive" // the checked copy of the drive, which plans call `drive`
)

// OnDrive gives the name on the drive of a path under DriveDir.
func OnDrive(file string) (name string, ok bool) {
	return strings.CutPrefix(path.Clean(file), DriveDir+"/")
}

// Host is the node as a step sees it. The plan's variables are in the process's environment.
type Host struct {
	Root    string        // the folder that stands for the node's /; empty on a real node
	Runner  Runner        // starts programs; nil for the real ones
	Log     *os.File      // takes all output; opened for reading and appending
	Dir     string        // for the actions' own records: Path(StateDir)
	MaxWait time.Duration // caps every wait; 0 for no cap
	Scope   jinja.Context // what the plan's own templates see

	// Define gives later steps a name. The journal keeps it.
	Define func(name string, value *pyyaml.Node)
	// Warn records something that went wrong without failing the step.
	Warn func(message string)
	// Note is what an interrupted attempt at this step left with SetNote, in this boot.
	Note    string
	SetNote func(note string) error

	// Launched is the id of the drive that the plan was installed from, if any.
	Launched string
	// DriveFile is the image that holds that drive, if it is not an attached disc.
	DriveFile string
	// Keys open that drive, if it is sealed.
	Keys sealed.Keys
	// DriveID is the id of the drive that this run has copied, if any.
	DriveID string
	// Copied records the id of the drive that is now in DriveDir.
	Copied func(id string)

	// SaltMayBeStarting is set when a run resumes in a new boot.
	SaltMayBeStarting bool
}

// Path is where a path of the node is for this process.
func (h *Host) Path(onNode string) string {
	if h.Root == "" {
		return onNode
	}
	return filepath.Join(h.Root, onNode)
}

// Logf writes a line to the log.
func (h *Host) Logf(format string, args ...any) { fmt.Fprintf(h.Log, format+"\n", args...) }

// DiscardLog gives h a log that keeps nothing, for the caller to close.
func (h *Host) DiscardLog() (err error) {
	h.Log, err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
	return err
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that trying again cannot mend. It ends a Poll or Retry at once.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// shortestProbe is the time that a probe gets even if the wait ends sooner.
const shortestProbe = 10 * time.Second

// Poll calls probe until it succeeds, the step's deadline comes or MaxWait has passed.
// One call may take up to limit.
func (h *Host) Poll(ctx context.Context, limit time.Duration, probe func(context.Context) error) error {
	const unlimited = 1 << 62
	end := time.Now().Add(h.capped(unlimited))
	return h.Retry(ctx, unlimited, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, min(limit, max(time.Until(end), shortestProbe)))
		defer cancel()
		return probe(ctx)
	})
}

// Retry calls try until it succeeds, for as long as patience and MaxWait allow. The error holds the last answer.
func (h *Host) Retry(ctx context.Context, patience time.Duration, try func(context.Context) error) error {
	start := time.Now()
	pause := 100 * time.Millisecond
	var last error
	for tries := 1; ; tries++ {
		err := try(ctx)
		_, permanent := errors.AsType[permanentError](err)
		if err == nil || permanent || patience == 0 {
			return err
		}
		if last == nil || ctx.Err() == nil { // A try that the deadline cut short has no answer of its own.
			last = err
		}
		h.Logf("try %d: %v", tries, err)
		left := h.capped(patience) - time.Since(start)
		// On a slow machine one try can use up a short wait.
		deservesSecond := tries == 1 && !errors.Is(err, context.DeadlineExceeded)
		if left <= 0 && !deservesSecond {
			break
		}
		if !sleep(ctx, min(pause, max(left, 0))) {
			break
		}
		pause = min(2*pause, max(time.Second/2, time.Since(start)/10), 15*time.Second)
	}
	spent := time.Since(start).Round(100 * time.Millisecond)
	return Permanent(fmt.Errorf("gave up after %s; last answer: %w", spent, last))
}

func (h *Host) capped(wait time.Duration) time.Duration {
	if h.MaxWait > 0 {
		return min(wait, h.MaxWait)
	}
	return wait
}

// sleep waits for the pause, and reports false if ctx has ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return ctx.Err() == nil
}
