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
func ReadStatus() (Status, error) {
	// An agent may start or end while the journal is read.
	running := isLocked()
	j, err := readJournal()
	launchFailure, noHold := os.ReadFile(holdPath)
	if len(launchFailure) > 0 && !running && (j == nil || j.Boot != bootID()) {
		return Status{State: console.Failed, Step: "launch", Detail: console.OneLine(string(launchFailure)), Steps: []console.Line{}, settled: true}, err
	} else if j == nil {
		return Status{State: console.Pending, Steps: []console.Line{}}, err
	}
	running = running || isLocked()
	_, noUnit := os.Stat(unitPath)
	willResume := (noHold == nil || noUnit == nil) && j.Boot != bootID()
	s := Status{
		Plan: j.Plan, PlanHash: j.PlanHash, Drive: cmp.Or(j.Launched, j.Drive), State: j.State, Detail: j.Detail,
		Steps: append([]console.Line{}, j.Steps...), settled: !running && (j.State == console.Done || !willResume && j.State != console.Rebooting),
	}
	at := slices.IndexFunc(s.Steps, func(step console.Line) bool { return step.State == console.Failed || step.State == console.Running })
	if at >= 0 {
		s.Step = s.Steps[at].Step
	}
	if s.State == console.Running && s.settled {
		s.State, s.Detail = console.Failed, "the agent was interrupted; resume with `cfgdrive-agent run`"
		if at >= 0 {
			s.Steps[at].State, s.Steps[at].Detail = console.Failed, "interrupted"
		}
	}
	return s, nil
}

// AwaitStatus returns once first boot is done or has failed.
func AwaitStatus(ctx context.Context, limit time.Duration) (Status, error) {
	for end := time.Now().Add(limit); ; {
		s, err := ReadStatus()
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
	r := &run{Options: options, host: new(action.Host)}
	if err := r.load(); err != nil {
		return nil, err
	}
	if err := r.readSettings(); err != nil {
		return nil, err
	}
	news := r.news()
	finished := r.isFinished(news) && !r.Force
	r.arrange(news)
	known := plan.Known{Env: r.env, Ask: r.Ask, Decisions: r.journal.Decisions, Facts: map[string]*pyyaml.Node{}}
	if _, err := os.Stat(action.DriveDir); err == nil && isOver(r.journal.Steps[0]) {
		known.Drive = os.DirFS(action.DriveDir)
	}
	var problems diag.List
	for name := range r.journal.Facts {
		value, err := r.journal.fact(name)
		problems.Add(diag.Pos{}, err)
		known.Facts[name] = value
	}
	steps := r.plan.Forecast(known, &problems).Steps
	for i := range steps {
		if record := r.journal.Steps[i]; finished {
			steps[i].Outcome, steps[i].Why = plan.Skip, "this node has finished"
		} else if record.State == console.Skipped {
			steps[i].Outcome, steps[i].Why = plan.Skip, record.Detail
		} else if isOver(record) {
			steps[i].Outcome, steps[i].Why = plan.Skip, "it has run"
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
