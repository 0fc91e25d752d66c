package deploy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed/spec"
)

// A task is all that a run does for one node.
type task struct {
	*Node
	options    *Options
	target     Target
	machine    Machine // the target, if it is one
	hasCompany bool    // the run has other nodes

	build          string // the full id of the drive that this run has built
	userDataSHA256 string
	identity       sealed.IdentityFile // the one that opens the drive: a node is sent no other

	server string // Look's id
	state  *stateFile
	record Record // the latest
	result Result
}

func (t *task) fail(err error) {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if t.result.Problems.Add(diag.Pos{}, err) {
		t.result.Outcome = HasFailed
	}
	if err != nil && t.hasCompany { // The summary may be hours away.
		t.Say("failed: %s", t.result.Problems[len(t.result.Problems)-1].Message)
	}
}

func (t *task) look(ctx context.Context) error {
	server, err := t.target.Look(ctx)
	if err == nil {
		t.server = server
	}
	return err
}

func (t *task) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTime)
	defer cancel()
	if err := t.target.Close(ctx); err != nil {
		t.result.Problems.Warnf(diag.Pos{}, "could not clean up: %v", err)
	}
	t.state.unlock()
}

// carryOut takes a place in turns for as long as the node is being started.
func (t *task) carryOut(ctx context.Context, turns chan struct{}) error {
	if err := t.recall(ctx); err != nil {
		return err
	}
	if err := t.decide(); err != nil {
		return err
	}
	starts := t.Replacing || slices.Contains([]Stage{Absent, Begun, Started}, t.Before.Stage)
	follows := t.options.Wait && !t.options.DryRun && (starts || t.Before.Stage != Done)
	if t.options.Wait && !t.hasConsole() {
		if err := t.options.SSH.check(); err != nil {
			return err
		}
	}
	switch {
	case starts:
		if err := t.start(ctx, turns); err != nil || t.options.DryRun {
			return err
		}
	case t.Before.Stage == Failed && !follows:
		return diag.Errorf(diag.Pos{}, "its first boot had failed").
			Fix("resume it on the node with `cfgdrive-agent run`, and deploy again with --wait")
	case !follows:
		t.result.Outcome = LeftAlone
		return nil
	}
	return t.attend(ctx, starts)
}

func (t *task) recall(ctx context.Context) (err error) {
	t.state = newStateFile(t.options.State, t.server)
	if !t.options.DryRun {
		if err := t.state.lock(); err != nil {
			return err
		}
	}
	if t.machine != nil {
		t.Before, err = t.machine.Recall(ctx)
	} else {
		t.Before, err = t.state.read()
	}
	t.record = t.Before
	return err
}

// decide keeps a changed drive off a node that may have booted, unless the user has asked for that.
func (t *task) decide() error {
	if t.Before.Stage == Absent || t.Before.Stage == Begun {
		return nil
	}
	changed := t.Before.Drive != t.Fingerprint
	t.Replacing = t.options.Recreate || changed && t.options.Replace
	if t.Replacing || !changed {
		return nil
	}
	at := t.Keys.Get(spec.Target).Pos
	problem := diag.Errorf(at, "the drive or its image has changed since the node was deployed")
	if t.Before.Hostname != t.Name {
		problem = diag.Errorf(at, "this server was deployed as %s", t.Before.Hostname)
	}
	if t.machine != nil || t.Installer {
		return problem.Fix("--replace deploys it anew, and all on the node's disk is lost")
	}
	return problem.Fix("--replace gives it this drive")
}

func (t *task) start(ctx context.Context, turns chan struct{}) error {
	turns <- struct{}{}
	defer func() { <-turns }()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	steps, err := t.target.Plan(ctx)
	if err != nil {
		return err
	}
	if t.options.DryRun {
		t.result.Outcome = WouldStart
		t.result.Plan = steps
		return nil
	}
	return t.target.Start(ctx)
}

// store is Node.Store. It adds this build to those that the node may run.
func (t *task) store(ctx context.Context, record Record) error {
	if t.Before.Drive == t.Fingerprint && t.Before.Stage != Begun && !t.Replacing {
		record.Builds = slices.Clone(t.Before.Builds)
	}
	if !slices.Contains(record.Builds, t.build) {
		record.Builds = append(record.Builds, t.build)
	}
	return t.save(ctx, record)
}

func (t *task) save(ctx context.Context, record Record) error {
	t.record = record
	if t.machine != nil {
		return t.machine.Keep(ctx, record)
	}
	return t.state.write(t.server, record)
}

func (t *task) reach(ctx context.Context, stage Stage) error {
	record := t.record
	record.Stage = stage
	return t.save(ctx, record)
}

func (t *task) hold(ctx context.Context, signs Signs) error {
	err := t.target.Hold(ctx, signs)
	switch {
	case errors.Is(err, ErrStillNeeded):
		return nil
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil:
		return errors.New(watch.Reason(ctx) + ", while the node still needed its medium")
	case err != nil:
		return err
	}
	return t.reach(ctx, Released)
}

// attend stays with a node that runs: while it needs its medium, if it holds one, and under --wait until its verdict.
func (t *task) attend(ctx context.Context, holds bool) error {
	limited, cancel := watch.WithTimeout(ctx, t.timeout())
	defer cancel()
	if !t.options.Wait {
		t.result.Outcome = HasStarted
		return t.hold(limited, Signs{})
	}

	follow := t.follower()
	booted, ended := make(chan struct{}), make(chan struct{})
	var verdict console.Line
	var cutShort bool
	var following sync.WaitGroup
	following.Go(func() {
		verdict = follow(limited, sync.OnceFunc(func() { close(booted) }))
		cutShort = limited.Err() != nil && verdict.State != console.Done
		if !cutShort {
			close(ended)
		}
	})
	var holdErr error
	if holds {
		holdErr = t.hold(limited, Signs{Booted: booted, Ended: ended})
	}
	holdFailed := holdErr != nil && limited.Err() == nil
	if holdFailed {
		cancel()
	}
	following.Wait()

	failure := watch.Result{State: verdict.State, Step: verdict.Step, Detail: verdict.Detail}.Problem()
	_, isExplained := errors.AsType[*diag.Problem](holdErr)
	switch {
	case cutShort && !holdFailed && isExplained: // The driver knows where the node is stuck, and may power it off.
		t.result.Problems.Add(diag.Pos{}, holdErr)
		return failure
	case cutShort && !holdFailed:
		return failure.Fix("the node was left running; deploy again with --wait to follow it further")
	case holdErr != nil && (cutShort || failure == nil):
		return holdErr
	case holdErr != nil:
		t.result.Problems.Add(diag.Pos{}, holdErr)
		return failure
	case failure != nil:
		t.result.Problems.Add(diag.Pos{}, t.settle(ctx, Failed))
		return failure
	}
	t.result.Outcome = IsDone
	t.Say("first boot done")
	return t.settle(ctx, Done)
}

// settle records a verdict, unless a later run has yet to take the medium out.
func (t *task) settle(ctx context.Context, verdict Stage) error {
	if t.record.Stage == Started {
		return nil
	}
	return t.reach(ctx, verdict)
}

// timeout is 0 where the target's own deadlines are enough.
func (t *task) timeout() time.Duration {
	if !t.options.Wait {
		return t.options.Timeout
	}
	patience := watch.Patience(t.Facts.HasPlan)
	if t.Installer {
		patience += 2 * time.Hour // Some BMCs read their media at 1 MB/s.
	}
	return cmp.Or(t.options.Timeout, patience)
}

func (t *task) hasConsole() bool { return t.machine != nil && t.machine.HasConsole() }

// follower gives the means to first boot's verdict. That calls booted when it finds the drive's system running.
func (t *task) follower() func(ctx context.Context, booted func()) console.Line {
	if !t.hasConsole() {
		return newSSHFollower(t).follow
	}
	return func(ctx context.Context, _ func()) console.Line { return t.machine.Follow(ctx, t.identity.Keys) }
}
