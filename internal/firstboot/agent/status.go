package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/python/pyyaml"
)

// Status is the part of the journal that holds no secret.
type Status struct {
	Plan     string         `json:"plan"`
	PlanHash string         `json:"plan_sha256,omitempty"`
	Drive    string         `json:"drive,omitempty"`
	State    console.State  `json:"state"` // Pending before the first run
	Step     string         `json:"step,omitempty"`
	Detail   string         `json:"detail,omitempty"`
	Steps    []console.Line `json:"steps"`

	settled bool // nothing more will happen unless someone acts
}

// Lines returns the steps and, unless the run is under way, its verdict.
func (s Status) Lines() []console.Line {
	if s.State == console.Running || s.State == console.Pending {
		return s.Steps
	}
	return append(slices.Clip(s.Steps), console.Line{State: s.State, Step: s.Step, Detail: s.Detail})
}

// ReadStatus tells how far first boot has come.
func (n Node) ReadStatus() (Status, error) {
	// An agent may start or end while the journal is read, so the lock is tried before and after.
	running := n.isLocked()
	j, err := n.readJournal()
	if n.has(waitingPath) && err == nil {
		return n.sealedStatus(running || n.isLocked()), nil
	}
	launchFailure, _ := os.ReadFile(n.path(holdPath)) // It is absent once the launcher has succeeded.
	if len(launchFailure) > 0 && !running && (j == nil || j.Boot != n.Boot) {
		detail := console.OneLine(string(launchFailure))
		return Status{State: console.Failed, Step: "launch", Detail: detail, Steps: []console.Line{}, settled: true}, err
	}
	if j == nil {
		return Status{State: console.Pending, Steps: []console.Line{}}, err
	}
	running = running || n.isLocked()
	startsAtBoot := n.has(holdPath) || n.has(unitPath)
	willResume := j.State == console.Rebooting || startsAtBoot && j.Boot != n.Boot
	s := Status{
		Plan: j.Plan, PlanHash: j.PlanHash, Drive: cmp.Or(j.Launched, j.Drive), State: j.State, Detail: j.Detail,
		Steps:   append([]console.Line{}, j.Steps...),
		settled: !running && (j.State == console.Done || !willResume),
	}
	at := slices.IndexFunc(s.Steps, func(step console.Line) bool {
		return step.State == console.Failed || step.State == console.Running
	})
	if at >= 0 {
		s.Step = s.Steps[at].Step
	}
	if s.State == console.Running && s.settled {
		s.State = console.Failed
		s.Detail = "the agent was interrupted; resume with `cfgdrive-agent run`"
		if at >= 0 {
			mark(&s.Steps[at], console.Failed, "interrupted")
		}
	}
	return s, nil
}

// sealedStatus is that of a run which waits for the drive's identity, or did until it was stopped.
func (n Node) sealedStatus(running bool) Status {
	s := Status{Drive: action.ReadID(n.path(launchedIDPath)), State: console.Waiting, Detail: howToUnseal, Steps: []console.Line{}}
	if !running {
		s.State = console.Failed
		s.Detail = "the agent was stopped while the drive was sealed; resume with `cfgdrive-agent run`"
		s.settled = true
	}
	return s
}

// AwaitStatus returns once first boot is done or has failed.
func (n Node) AwaitStatus(ctx context.Context, limit time.Duration) (Status, error) {
	end := time.Now().Add(limit)
	for {
		s, err := n.ReadStatus()
		switch {
		case err != nil || s.settled:
			return s, err
		case time.Now().After(end):
			return s, fmt.Errorf("first boot is still %s after %s", s.State, limit)
		}
		select {
		case <-ctx.Done():
			return s, errors.New("interrupted")
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// DryRun tells what Run would do, going by the node as it is now. It writes nothing and starts no program.
func DryRun(options Options) ([]plan.Expected, error) {
	r := newRun(options)
	if err := r.load(); err != nil {
		return nil, err
	}
	if r.needsKeys() && r.savedKeys() == nil {
		return nil, errors.New("the drive is sealed, and its env with it: first use `cfgdrive-agent unseal`")
	}
	if err := r.readSettings(); err != nil {
		return nil, err
	}
	news := r.news()
	finished := r.isFinished(news) && !r.Force
	r.arrange(news)
	known := plan.Known{Env: r.env, Ask: r.Ask, Decisions: r.journal.Decisions, Facts: map[string]*pyyaml.Node{}}
	var problems diag.List
	if r.has(action.DriveDir) && isOver(r.journal.Steps[0]) {
		known.Drive = os.DirFS(r.path(action.DriveDir))
		known.Inventory = func() *pyyaml.Node {
			vars, err := r.inventoryVars()
			problems.Add(diag.Pos{}, err)
			return vars
		}
	}
	for name := range r.journal.Facts {
		value, err := r.journal.fact(name)
		problems.Add(diag.Pos{}, err)
		known.Facts[name] = value
	}
	steps := r.plan.Forecast(known, &problems).Steps
	for i := range steps {
		switch record := r.journal.Steps[i]; {
		case finished:
			steps[i].Settle(plan.Skip, "this node has finished")
		case record.State == console.Skipped:
			steps[i].Settle(plan.Skip, record.Detail)
		case isOver(record):
			steps[i].Settle(plan.Skip, "it has run")
		}
	}
	if len(problems) > 0 {
		fmt.Fprintln(r.Stderr, r.redact(problems.Error()))
	}
	if problems.Failed() && !finished {
		return nil, ErrReported
	}
	return steps, nil
}
