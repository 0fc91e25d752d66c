// Package agent runs a plan on a node and keeps its journal.
//
// Run first looks for a new drive (takeup.go) and installs it (install.go), and has a sealed one
// opened (unseal.go). It decides
// whether to start, resume, start over or leave the node alone (begin.go), and
// then takes the steps in turn (steps.go). The journal is written
// before a step, and again once the step's changes are on disk, so after a crash
// at any point the only step that repeats is the one that was under way.
//
// The agent reaches the machine only through the Node in its Options (node.go).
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

// Places on a node.
const (
	LogPath     = "/var/log/cfgdrive-agent.log"
	journalPath = action.StateDir + "/journal.json"
	lockPath    = action.StateDir + "/lock"
	holdPath    = "/run/cfgdrive/hold" // there until the launcher has run; if that failed, it says why
	selfPath    = "/proc/self/exe"
)

// What installing a drive writes.
const (
	programPath      = "/usr/local/bin/cfgdrive-agent"
	unitPath         = "/etc/systemd/system/cfgdrive-agent.service"
	launchedPlanPath = action.StateDir + "/plan.yaml"
	launchedIDPath   = action.StateDir + "/drive-id"
	driveFilePath    = action.StateDir + "/drive-file"    // names what --drive gave, until it has been copied
	besidePath       = action.StateDir + "/drives-beside" // the other drives that were attached
	envCopyPath      = action.StateDir + "/env"           // for when the env file goes with /etc/cloud
	envPathRecord    = action.StateDir + "/env-path"      // names the env file, if a drive has written it
	envDriveRecord   = action.StateDir + "/env-drive"     // the drive whose env file the agent wrote
)

// Options are the settings of one run.
type Options struct {
	Node

	Plan    string // a name or file; empty for that of the last run, or the drive's
	Drive   string // an image or device to take up, in place of an attached one
	MaxWait time.Duration
	From    string
	Skip    []string
	Force   bool
	AtBoot  bool // the unit runs the agent

	Stdout, Stderr io.Writer
}

// ErrReported is a failure that has been printed.
var ErrReported = errors.New("first boot failed")

// run is one invocation of the agent.
type run struct {
	Options
	plan     *plan.Plan
	planHash string
	rebooted bool   // the run carries on from an earlier boot
	declined string // a new drive that a finished node has not taken up
	journal  *journal
	ruledOut []int // the numbers of the steps that this run skips from the start
	env      *envfile.Env
	host     *action.Host
	secrets  []string
}

func newRun(options Options) *run {
	r := &run{Options: options, host: options.host()}
	r.host.MaxWait = options.MaxWait
	return r
}

// Run takes the plan as far as it goes in this boot.
func Run(ctx context.Context, options Options) error {
	r := newRun(options)
	held, err := r.lock()
	if err != nil {
		return err
	}
	defer held.Close()
	r.host.Log, err = openLog(r.path(LogPath))
	if err != nil {
		return r.failToBegin(err)
	}
	defer r.host.Log.Close()
	tookUp, err := r.takeUpNewDrive(ctx)
	if err != nil {
		return r.failToBegin(err)
	}
	if tookUp && !r.isInstalledAgent() {
		held.Close()
		return r.handOver(ctx)
	}
	if err := r.load(); err != nil {
		return r.failToBegin(err)
	}
	err = r.awaitKeys(ctx)
	if errors.Is(err, ErrReported) {
		return err
	}
	if err == nil {
		err = r.begin(ctx)
	}
	if errors.Is(err, errNothingToDo) {
		return nil
	}
	if err != nil {
		return r.failToBegin(err)
	}
	return r.takeSteps(ctx)
}

// readLaunched reads which drive is installed.
func (r *run) readLaunched() {
	r.host.Launched = action.ReadID(r.path(launchedIDPath))
	r.host.DriveFile = action.ReadID(r.path(driveFilePath))
}

// load reads the journal and the plan.
func (r *run) load() (err error) {
	r.readLaunched()
	r.journal, err = r.readJournal()
	if err != nil && !r.Force {
		return err
	}
	if r.Plan == "" && r.journal != nil && r.journal.Launched == r.host.Launched {
		r.Plan = r.journal.PlanPath
	}
	if r.Plan == "" && r.host.Launched == "" {
		return diag.Errorf(diag.Pos{}, "no drive has installed a plan here").
			Fix("attach a drive, name its image with --drive, or name a plan, such as --plan cfg01")
	}
	r.Plan = cmp.Or(r.Plan, launchedPlanPath)
	nameOrFile := r.Plan
	if plan.Builtin(r.Plan) == nil {
		r.Plan, err = filepath.Abs(r.Plan)
		if err != nil {
			return err
		}
		nameOrFile = r.path(r.Plan)
	}
	var problems diag.List
	r.plan = plan.Load(nameOrFile, &problems)
	if r.plan == nil {
		return problems
	}
	r.planHash = fmt.Sprintf("%x", sha256.Sum256(r.plan.Source))
	return r.checkStepNames()
}

// checkStepNames checks what --from and --skip name.
func (r *run) checkStepNames() error {
	if r.From != "" && r.plan.Find(r.From) < 0 {
		return r.noSuchStep(r.From)
	}
	for _, name := range r.Skip {
		at := r.plan.Find(name)
		if at < 0 {
			return r.noSuchStep(name)
		}
		if step := r.plan.Steps[at]; step.Name == name && (at == 0 || len(step.Defines) > 0) {
			return diag.Errorf(diag.Pos{}, "step %q cannot be skipped: later steps need what it reads", name)
		}
	}
	return nil
}

func (r *run) noSuchStep(name string) error {
	var names []string
	for _, step := range r.plan.Steps {
		names = append(names, step.Name)
		names = append(names, step.Groups...)
	}
	return diag.Errorf(diag.Pos{}, "the plan %s has no step %q", r.plan.Name, name).
		Fix("--dry-run lists the steps").Suggest(name, names)
}

func openLog(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := log.Chmod(0o600); err != nil {
		log.Close()
		return nil, err
	}
	return log, nil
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
	last, err := r.readJournal()
	if err != nil || last != nil && last.State == console.Done {
		return ErrReported
	}
	last = cmp.Or(last, &journal{Format: journalFormat})
	last.State = console.Failed
	last.Detail = console.OneLine(text)
	last.Boot = r.Boot
	if err := r.save(last); err != nil {
		return err
	}
	return ErrReported
}
