package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/python/pyyaml"
)

func (r *run) takeSteps(ctx context.Context) error {
	j := r.journal
	r.host.SetNote = func(note string) error {
		j.Note = note
		return r.save(j)
	}
	r.host.DriveID = j.Drive
	r.host.Copied = func(id string) {
		j.Drive = id
		r.host.DriveID = id
	}
	if r.rebooted {
		r.waitAgain(ctx)
	}
	for i, step := range r.plan.Steps {
		if slices.Contains(r.ruledOut, i+1) {
			r.say(j.Steps[i])
		}
		if isOver(j.Steps[i]) {
			continue
		}
		err := r.takeStep(ctx, i)
		if ctx.Err() != nil && err != nil {
			r.note(fmt.Sprintf("interrupted at step %q; resume with `%s`", step.Name, r.command()))
			return ErrReported
		}
		if err != nil {
			return r.fail(step, err)
		}
		if step.Kind.Reboots && j.Steps[i].State == console.OK {
			j.State = console.Rebooting
			j.RebootDue = true
			if j.next() < 0 {
				j.State = console.Done
			}
			return r.conclude(console.Line{State: console.Rebooting, Step: step.Name})
		}
	}
	if err := r.removeCopies(); err != nil {
		return err
	}
	j.State = console.Done
	return r.conclude(console.Line{State: console.Done})
}

func (r *run) conclude(verdict console.Line) error {
	if r.journal.isDone() {
		r.forgetSecrets()
	}
	if err := r.save(r.journal); err != nil {
		r.say(console.Line{State: console.Failed, Step: verdict.Step, Detail: err.Error()})
		return ErrReported
	}
	r.say(verdict)
	return nil
}

func (r *run) fail(step *plan.Step, cause error) error {
	r.journal.State = console.Failed
	r.journal.Note = ""
	r.journal.Detail = fmt.Sprintf("%s; the full output is in %s; resume with `%s`",
		r.explain(step, cause.Error()), LogPath, r.command())
	if err := r.save(r.journal); err != nil {
		r.note(err.Error())
	}
	r.say(console.Line{State: console.Failed, Step: step.Name, Detail: r.journal.Detail})
	return ErrReported
}

// takeStep leaves the step's outcome in the journal, for the next save to write.
func (r *run) takeStep(ctx context.Context, i int) error {
	step := r.plan.Steps[i]
	record := &r.journal.Steps[i]
	start := time.Now()
	var warnings []string
	r.host.Warn = func(message string) { warnings = append(warnings, message) }
	refusal, err := r.decide(step)
	if refusal != "" {
		mark(record, console.Skipped, refusal)
		r.say(*record)
		return nil
	}
	var work action.Action
	if err == nil {
		mark(record, console.Running, "")
		if err := r.save(r.journal); err != nil {
			return err
		}
		if i > 0 { // The drive has been copied, and someone else might come to write to its file.
			os.Remove(r.path(driveFilePath))
		}
		r.say(*record)
		work, err = step.Action(r.host.Scope)
	}
	if err == nil {
		err = r.perform(ctx, step, work)
		if err != nil && step.Warn && ctx.Err() == nil {
			r.host.Warn(err.Error())
			err = nil
		}
	}
	if err != nil && ctx.Err() != nil { // The step stays recorded as running.
		return err
	}
	if err == nil {
		err = r.Sync()
	}
	record.Seconds = time.Since(start).Round(time.Millisecond).Seconds()
	r.journal.Note = ""
	switch {
	case err != nil:
		mark(record, console.Failed, r.explain(step, err.Error()))
		r.host.Logf("%v", err)
	case len(warnings) > 0:
		mark(record, console.Warned, r.explain(step, strings.Join(slices.Compact(warnings), "; ")))
	default:
		mark(record, console.OK, "")
	}
	r.say(*record)
	if stopper, ok := work.(action.Stopper); ok && err != nil {
		_, resumeFrom := stopper.Stop()
		failed := *record
		r.journal.rewind(r.plan, r.plan.Find(cmp.Or(resumeFrom, step.Name)))
		*record = failed
	}
	return err
}

// decide returns why the step is not to run, if so. Each condition is evaluated once in a run.
func (r *run) decide(step *plan.Step) (refusal string, err error) {
	for _, guard := range step.Guards {
		value, decided := r.journal.Decisions[guard.ID]
		if !decided {
			value, err = guard.Eval(r.host.Scope)
			if err != nil {
				return "", err
			}
			r.journal.Decisions[guard.ID] = value
		}
		if value != guard.Want {
			return guard.Refusal(), nil
		}
	}
	return "", nil
}

func (r *run) perform(ctx context.Context, step *plan.Step, work action.Action) error {
	ctx, cancel := context.WithTimeout(ctx, step.Timeout)
	defer cancel()
	if step.Kind.Reboots {
		if err := r.prepareReboot(ctx, step); err != nil {
			return err
		}
	}
	var defineErr error
	r.host.Note = r.journal.Note
	r.host.Define = func(name string, value *pyyaml.Node) {
		text, err := pyyaml.Marshal(value)
		r.journal.Facts[name] = string(text)
		defineErr = errors.Join(defineErr, err)
	}
	err := r.host.Retry(ctx, step.Retry, func(ctx context.Context) error { return work.Run(ctx, r.host) })
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("not finished within its timeout of %s: %w", step.Timeout, err)
	}
	return cmp.Or(err, defineErr)
}

// waitAgain repeats the last step that ran, if it was a wait. In a new boot, what it waited for may still be starting.
func (r *run) waitAgain(ctx context.Context) {
	i := r.journal.next() - 1
	for i > 0 && r.journal.Steps[i].State == console.Skipped {
		i--
	}
	if i < 0 || !r.plan.Steps[i].Kind.Waits || r.journal.Steps[i].State != console.OK {
		return
	}
	work, err := r.plan.Steps[i].Action(r.host.Scope)
	if err == nil {
		err = r.perform(ctx, r.plan.Steps[i], work)
	}
	if err != nil { // If it matters, the next step fails.
		r.host.Logf("%s, once more: %v", r.plan.Steps[i].Name, err)
	}
}

// prepareReboot removes the copy of the drive if no step is left. Otherwise it sees to it that the run carries on.
func (r *run) prepareReboot(ctx context.Context, step *plan.Step) error {
	later := r.journal.Steps[r.plan.Find(step.Name)+1:]
	stepsRemain := slices.ContainsFunc(later, func(record console.Line) bool { return !isOver(record) })
	var err error
	switch {
	case !stepsRemain:
		err = r.removeCopies()
	case r.AtBoot: // The unit is there already.
		return nil
	default:
		err = r.install(ctx)
	}
	if err != nil {
		return err
	}
	return r.Sync()
}

// install makes a run that was begun by hand resume at boot. The unit is enabled only once all that it needs is there.
func (r *run) install(ctx context.Context) error {
	program, err := os.ReadFile(r.path(selfPath))
	if err != nil {
		return err
	}
	planPath := filepath.Join(action.StateDir, "resume", r.plan.Name+".yaml")
	if err := action.WriteFile(r.path(planPath), r.plan.Source, 0o600); err != nil {
		return err
	}
	if err := r.installAgent(ctx, program); err != nil {
		return err
	}
	r.journal.PlanPath = planPath
	return r.save(r.journal)
}
