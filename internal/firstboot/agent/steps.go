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

	"cfgdrive/assets/guest"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/python/pyyaml"
)

func (r *run) takeSteps(ctx context.Context) error {
	j := r.journal
	r.host.SetNote = func(note string) error {
		j.Note = note
		return j.save()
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
		} else if err != nil {
			return r.fail(step, err)
		}
		if isReboot(step) && j.Steps[i].State == console.OK {
			j.State, j.RebootDue = console.Rebooting, true
			if j.next() < 0 {
				j.State = console.Done
			}
			return r.conclude(console.Line{State: console.Rebooting, Step: step.Name})
		}
	}
	if err := os.RemoveAll(action.DriveDir); err != nil {
		return err
	}
	j.State = console.Done
	return r.conclude(console.Line{State: console.Done})
}

func (r *run) conclude(verdict console.Line) error {
	if err := r.journal.save(); err != nil {
		r.say(console.Line{State: console.Failed, Step: verdict.Step, Detail: err.Error()})
		return ErrReported
	}
	r.say(verdict)
	return nil
}

func (r *run) fail(step *plan.Step, cause error) error {
	r.journal.State, r.journal.Note = console.Failed, ""
	r.journal.Detail = fmt.Sprintf("%s; the full output is in %s; resume with `%s`", r.explain(step, cause.Error()), LogPath, r.command())
	if err := r.journal.save(); err != nil {
		r.note(err.Error())
	}
	r.say(console.Line{State: console.Failed, Step: step.Name, Detail: r.journal.Detail})
	return ErrReported
}

// takeStep leaves the step's outcome in the journal, for the next save to write.
func (r *run) takeStep(ctx context.Context, i int) error {
	step, record, start := r.plan.Steps[i], &r.journal.Steps[i], time.Now()
	var warnings []string
	r.host.Warn = func(message string) { warnings = append(warnings, message) }
	refusal, err := r.decide(step)
	if refusal != "" {
		record.State, record.Detail = console.Skipped, refusal
		r.say(*record)
		return nil
	}
	var work action.Action
	if err == nil {
		record.State, record.Detail = console.Running, ""
		if err := r.journal.save(); err != nil {
			return err
		}
		r.say(*record)
		work, err = step.Action(r.host.Scope)
	}
	if err == nil {
		if err = r.perform(ctx, step, work); err != nil && step.Warn && ctx.Err() == nil {
			warnings, err = append(warnings, err.Error()), nil
		}
	}
	if err != nil && ctx.Err() != nil {
		return err
	}
	if err == nil {
		err = syncDisks()
	}
	record.State, record.Seconds, r.journal.Note = console.OK, time.Since(start).Round(time.Millisecond).Seconds(), ""
	if err != nil {
		record.State, record.Detail = console.Failed, r.explain(step, err.Error())
		r.host.Logf("%v", err)
	} else if len(warnings) > 0 {
		record.State, record.Detail = console.Warned, r.explain(step, strings.Join(slices.Compact(warnings), "; "))
	}
	r.say(*record)
	if stop, ok := work.(*action.Fail); ok && err != nil {
		failed := *record
		r.journal.rewind(r.plan, r.plan.Find(cmp.Or(stop.ResumeFrom, step.Name)))
		*record = failed
	}
	return err
}

// decide returns why the step is not to run, if so. Each condition is evaluated once in a run.
func (r *run) decide(step *plan.Step) (refusal string, err error) {
	for _, guard := range step.Guards {
		value, decided := r.journal.Decisions[guard.ID]
		if !decided {
			if value, err = guard.Eval(r.host.Scope); err != nil {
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
	drive, isDrive := work.(*action.Drive)
	if isDrive {
		drive.Launched = r.launched
	} else if isReboot(step) {
		if err := r.prepareReboot(ctx, step); err != nil {
			return err
		}
	}
	var defineErr error
	r.host.Note = r.journal.Note
	r.host.Define = func(name string, value *pyyaml.Node) {
		text, err := pyyaml.Marshal(value)
		r.journal.Facts[name], defineErr = string(text), errors.Join(defineErr, err)
	}
	err := r.host.Retry(ctx, step.Retry, func(ctx context.Context) error { return work.Run(ctx, r.host) })
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("not finished within its timeout of %s: %w", step.Timeout, err)
	}
	if isDrive && err == nil {
		r.journal.Drive = drive.ID
	}
	return cmp.Or(err, defineErr)
}

// waitAgain repeats a wait that came just before the step to resume at: in a new boot, what it awaited may still be starting.
func (r *run) waitAgain(ctx context.Context) {
	i := r.journal.next() - 1
	for i > 0 && r.journal.Steps[i].State == console.Skipped {
		i--
	}
	if i < 0 || r.plan.Steps[i].Kind.Name != "wait" || r.journal.Steps[i].State != console.OK {
		return
	}
	work, err := r.plan.Steps[i].Action(r.host.Scope)
	if err == nil {
		err = r.perform(ctx, r.plan.Steps[i], work)
	}
	if err != nil { // The step that needs it will tell.
		r.host.Logf("%s, once more: %v", r.plan.Steps[i].Name, err)
	}
}

// prepareReboot clears up before a plan's last step. Before any other, it sees that a run begun by hand will carry on.
func (r *run) prepareReboot(ctx context.Context, step *plan.Step) error {
	if !slices.ContainsFunc(r.journal.Steps[r.plan.Find(step.Name)+1:], func(later console.Line) bool { return !isOver(later) }) {
		return cmp.Or(os.RemoveAll(action.DriveDir), syncDisks())
	}
	if r.AtBoot {
		return nil
	}
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	r.journal.PlanPath = filepath.Join(action.StateDir, "resume", r.plan.Name+".yaml")
	return errors.Join(
		action.WriteFile(r.journal.PlanPath, r.plan.Source, 0o600),
		action.WriteFile(programPath, program, 0o755),
		action.WriteFile(unitPath, []byte(guest.AgentUnit), 0o644),
		r.host.Exec(ctx, "systemctl", "enable", filepath.Base(unitPath)),
		r.journal.save(), syncDisks())
}
