package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/python/pyyaml"
)

const journalFormat = 1

// journal is how far a run has come.
type journal struct {
	Format   int    `json:"format"`
	Plan     string `json:"plan"`
	PlanPath string `json:"plan_path"` // or a built-in name
	PlanHash string `json:"plan_sha256"`
	Launched string `json:"launched_drive,omitempty"`
	Drive    string `json:"copied_drive,omitempty"`
	Boot     string `json:"boot"` // the boot in which it was last written

	State  console.State  `json:"state"`
	Detail string         `json:"detail,omitempty"`
	Steps  []console.Line `json:"steps"`

	Decisions map[int]bool      `json:"decisions"`      // by plan.Condition.ID
	Facts     map[string]string `json:"facts"`          // what steps have defined, as YAML
	Note      string            `json:"note,omitempty"` // see action.Host
	// RebootDue is set from the request for a reboot until another boot is seen.
	RebootDue bool `json:"reboot_due,omitempty"`
}

// readJournal returns nil if there is none.
func (n Node) readJournal() (*journal, error) {
	data, err := os.ReadFile(n.path(journalPath))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, needRoot(err)
	}
	return parseJournal(data)
}

func parseJournal(data []byte) (*journal, error) {
	j := &journal{Decisions: map[int]bool{}, Facts: map[string]string{}}
	err := json.Unmarshal(data, j)
	switch {
	case j.Format > journalFormat:
		return nil, fmt.Errorf("%s has format %d, and this agent reads up to %d: use a newer one, or start over with --force",
			journalPath, j.Format, journalFormat)
	case err != nil || j.Format < 1:
		return nil, fmt.Errorf("%s is damaged: start over with `cfgdrive-agent run --force`", journalPath)
	}
	for i := range j.Steps {
		j.Steps[i].Total = len(j.Steps)
	}
	return j, nil
}

func (n Node) save(j *journal) error {
	data, err := json.MarshalIndent(j, "", " ")
	if err == nil {
		err = action.WriteFile(n.path(journalPath), append(data, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot write the journal: %w", err)
	}
	dir, err := os.Open(n.path(action.StateDir))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// mark gives a step's record a new state.
func mark(record *console.Line, state console.State, detail string) {
	record.State = state
	record.Detail = detail
}

func isOver(step console.Line) bool {
	return step.State == console.OK || step.State == console.Warned || step.State == console.Skipped
}

// isDone reports whether there is a journal, and it is that of a run which came to its end.
func (j *journal) isDone() bool { return j != nil && j.State == console.Done && len(j.Steps) > 0 }

// next returns the index of the first step that is not over, or -1.
func (j *journal) next() int {
	return slices.IndexFunc(j.Steps, func(step console.Line) bool { return !isOver(step) })
}

// rewind forgets the steps from first on, with what they decided and defined.
func (j *journal) rewind(p *plan.Plan, first int) {
	var begun []plan.Guard // A group that began before first keeps its branch.
	if first > 0 {
		begun = p.Steps[first-1].Guards
	}
	for i := first; i < len(p.Steps); i++ {
		step := p.Steps[i]
		j.Steps[i] = console.Line{Number: i + 1, Total: len(p.Steps), Step: step.Name, State: console.Pending}
		for _, guard := range step.Guards {
			if !slices.ContainsFunc(begun, func(g plan.Guard) bool { return g.ID == guard.ID }) {
				delete(j.Decisions, guard.ID)
			}
		}
	}
	for name := range j.Facts {
		if !slices.ContainsFunc(p.Steps[:first], func(s *plan.Step) bool { return defines(s, name) }) {
			delete(j.Facts, name)
		}
	}
	j.Note = ""
}

func defines(step *plan.Step, name string) bool {
	return slices.ContainsFunc(step.Defines, func(n action.Name) bool { return n.Name == name })
}

func (j *journal) fact(name string) (*pyyaml.Node, error) {
	text, ok := j.Facts[name]
	if !ok {
		return nil, nil
	}
	document, err := pyyaml.Parse(journalPath, []byte(text))
	if err != nil {
		return nil, err
	}
	return document.Root, nil
}

// lock keeps a second agent out. The kernel drops it when the process ends, and children do not inherit it.
func (n Node) lock() (*os.File, error) { return n.lockFile(lockPath) }

func (n Node) lockFile(path string) (*os.File, error) {
	if err := os.MkdirAll(n.path(filepath.Dir(action.StateDir)), 0o755); err != nil {
		return nil, needRoot(err)
	}
	if err := os.MkdirAll(n.path(filepath.Dir(path)), 0o700); err != nil {
		return nil, needRoot(err)
	}
	file, err := os.OpenFile(n.path(path), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, needRoot(err)
	}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		file.Close()
		return nil, errors.New("another agent is running here; follow it with `cfgdrive-agent status --wait`")
	}
	return file, nil
}

func (n Node) isLocked() bool {
	file, err := os.Open(n.path(lockPath))
	if err != nil {
		return false
	}
	defer file.Close()
	holder := syscall.Flock_t{Type: syscall.F_WRLCK}
	return syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &holder) == nil && holder.Type != syscall.F_UNLCK
}

var errNeedsRoot = errors.New("only root can use " + action.StateDir + ": run this with sudo")

func needRoot(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return errNeedsRoot
	}
	return err
}
