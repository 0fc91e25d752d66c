// Package agent runs a plan on a node and keeps its journal.
//
// Run decides whether to start, resume, start over or leave the node alone
// (begin.go), then takes the steps in turn (steps.go). The journal is written
// before a step, and again once the step's changes are on disk, so after a crash
// at any point the only step that repeats is the one that was under way.
//
// Programs write to a log that only root can read. Whatever else is shown, or kept
// for `status`, has passed through report.go, which hides secrets.
package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/ondrive/envfile"
)

// Places on a node. The launcher in assets/guest writes the last five.
const (
	LogPath     = "/var/log/cfgdrive-agent.log"
	journalPath = action.StateDir + "/journal.json"
	lockPath    = action.StateDir + "/lock"

	launchedPlanPath = action.StateDir + "/plan.yaml"
	launchedIDPath   = action.StateDir + "/drive-id"
	holdPath         = "/run/cfgdrive/hold" // there until the launcher has run; it holds its failure
	programPath      = "/usr/local/bin/cfgdrive-agent"
	unitPath         = "/etc/systemd/system/cfgdrive-agent.service"
)

// Options are the settings of one run.
type Options struct {
	Plan    string // a name or file; empty for that of the last run, or the drive's
	MaxWait time.Duration
	From    string
	Skip    []string
	Force   bool
	AtBoot  bool // the unit runs the agent: lines go to the consoles too

	Stdout, Stderr io.Writer
}

// ErrReported is a failure that has been printed.
var ErrReported = errors.New("first boot failed")

// run is one invocation of the agent.
type run struct {
	Options
	plan     *plan.Plan
	planHash string
	launched string // the id of the drive that the launcher installed, if any
	boot     string
	rebooted bool // the run carries on from an earlier boot
	journal  *journal
	ruledOut []int // the numbers of the steps that this run skips from the start
	env      *envfile.Env
	host     *action.Host
	secrets  []string
}

// Run takes the plan as far as it goes in this boot.
func Run(ctx context.Context, options Options) error {
	syscall.Umask(0o022)
	r := &run{Options: options, host: &action.Host{Dir: action.StateDir, MaxWait: options.MaxWait}}
	held, err := lock()
	if err != nil {
		return err
	}
	defer held.Close()
	if r.host.Log, err = openLog(); err == nil {
		defer r.host.Log.Close()
		err = r.load()
	}
	if err == nil {
		err = r.begin(ctx)
	}
	if errors.Is(err, errNothingToDo) {
		return nil
	} else if err != nil {
		return r.failToBegin(err)
	}
	return r.takeSteps(ctx)
}

// load reads the journal and the plan.
func (r *run) load() (err error) {
	r.launched, r.boot = action.ReadID(launchedIDPath), bootID()
	if r.journal, err = readJournal(); err != nil && !r.Force {
		return err
	}
	if r.Plan == "" && r.journal != nil && r.journal.Launched == r.launched {
		r.Plan = r.journal.PlanPath
	}
	if r.Plan == "" && r.launched == "" {
		return diag.Errorf(diag.Pos{}, "no drive has installed a plan here").Fix("name one with --plan, such as --plan cfg01")
	}
	if r.Plan = cmp.Or(r.Plan, launchedPlanPath); plan.Builtin(r.Plan) == nil {
		if r.Plan, err = filepath.Abs(r.Plan); err != nil {
			return err
		}
	}
	var problems diag.List
	if r.plan = plan.Load(r.Plan, &problems); r.plan == nil {
		return problems
	}
	r.planHash = fmt.Sprintf("%x", sha256.Sum256(r.plan.Source))
	return r.checkStepNames()
}

func (r *run) checkStepNames() error {
	var names []string
	for _, step := range r.plan.Steps {
		names = append(append(names, step.Name), step.Groups...)
	}
	for i, name := range append([]string{r.From}, r.Skip...) {
		at := r.plan.Find(name)
		switch isSkip := i > 0; {
		case at < 0 && (name != "" || isSkip):
			return diag.Errorf(diag.Pos{}, "the plan %s has no step %q", r.plan.Name, name).Fix("--dry-run lists the steps").Suggest(name, names)
		case isSkip && r.plan.Steps[at].Name == name && (at == 0 || len(r.plan.Steps[at].Defines) > 0):
			return diag.Errorf(diag.Pos{}, "step %q cannot be skipped: later steps need what it reads", name)
		}
	}
	return nil
}

func openLog() (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(LogPath), 0o755); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(LogPath, os.O_RDWR|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	return log, log.Chmod(0o600)
}

// failToBegin reports what kept the run from its first step. At boot, `status` must learn of it too.
func (r *run) failToBegin(cause error) error {
	var problems diag.List
	problems.Add(diag.Pos{}, cause)
	text := r.redact(problems.Error())
	if !r.AtBoot {
		fmt.Fprintln(r.Stderr, text)
		return ErrReported
	}
	r.say(console.Line{State: console.Failed, Detail: text})
	if last, err := readJournal(); err == nil && (last == nil || last.State != console.Done) {
		last = cmp.Or(last, &journal{Format: journalFormat})
		last.State, last.Detail, last.Boot = console.Failed, console.OneLine(text), r.boot
		return cmp.Or(last.save(), ErrReported)
	}
	return ErrReported
}
