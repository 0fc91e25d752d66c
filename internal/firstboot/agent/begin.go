package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/plan"
)

var errNothingToDo = errors.New("nothing to do")

// begin leaves a saved journal whose open steps are the ones to take, or returns errNothingToDo.
func (r *run) begin(ctx context.Context) error {
	settingsErr := r.readSettings() // A finished node is left alone, whatever is wrong with them.
	if settingsErr == nil {
		settingsErr = r.exportSettings()
	}
	news := r.news()
	if last := r.journal; last != nil && last.RebootDue && last.Boot == r.boot && news == "" && !r.Force && r.From == "" {
		r.say(console.Line{State: console.Rebooting, Detail: "the reboot has been asked for; if it was called off, reboot by hand"})
		return errNothingToDo
	}
	if news == "" && settingsErr == nil && !r.Force {
		var err error
		if news, err = r.newerDrive(ctx); err != nil {
			return err
		}
	}
	if r.isFinished(news) && !r.Force {
		return r.leaveAlone(news)
	} else if settingsErr != nil {
		return settingsErr
	}
	if r.Force && r.plan.DoneFlag != "" {
		if err := os.Remove(r.plan.DoneFlag); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	r.host.Logf("== plan %s, boot %s", r.plan.Name, r.boot)
	if news != "" && r.journal.next() > 0 {
		r.note("starting over with " + news)
	}
	resumes := r.journal != nil && news == "" && !r.Force && r.From == ""
	r.arrange(news)
	r.host.SaltMayBeStarting = r.rebooted && r.saltHasRun()
	if next := r.journal.next(); next >= 0 && resumes {
		r.note(fmt.Sprintf("resuming at step %q", r.plan.Steps[next].Name))
	}
	return r.journal.save()
}

// news names what has changed since the journal was written, if anything has.
func (r *run) news() string {
	switch {
	case r.journal == nil:
		return ""
	case r.journal.Launched != r.launched:
		return "the new drive " + r.launched
	case r.journal.PlanHash != r.planHash || len(r.journal.Steps) != len(r.plan.Steps):
		return "the changed plan " + r.plan.Name
	}
	return ""
}

// newerDrive looks whether the disc has been swapped, or the download replaced. At boot the launcher has seen to discs.
func (r *run) newerDrive(ctx context.Context) (news string, err error) {
	last := r.journal
	if last == nil || last.Drive == "" {
		return "", nil
	}
	rendered, err := r.plan.Steps[0].Action(r.host.Scope)
	if err != nil {
		return "", err
	}
	drive, finished := rendered.(*action.Drive), r.isFinished("")
	fromURL := drive.URL != ""
	if fromURL && last.State != console.Failed || !fromURL && (r.AtBoot || finished && !action.HasManifest(last.Drive)) {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.plan.Steps[0].Timeout)
	defer cancel()
	id := drive.Peek(ctx, r.host, last.Drive)
	switch {
	case id == "" || id == last.Drive:
		return "", nil
	case r.launched != "" && !fromURL && !finished:
		return "", diag.Errorf(diag.Pos{}, "drive %s is attached in place of %s", id, last.Drive).
			Fix("reboot, so that cloud-init installs its settings and plan and the run starts over; or detach it to resume")
	}
	return "the new drive " + id, nil
}

// isFinished also believes a done flag that this run has not written, such as the original script's.
func (r *run) isFinished(news string) bool {
	if r.journal != nil && r.journal.State == console.Done && len(r.journal.Steps) > 0 {
		return true
	}
	if _, err := os.Stat(r.plan.DoneFlag); err != nil {
		return false
	}
	return r.journal == nil || news != "" || r.journal.Steps[r.plan.Find(plan.DoneFlagStep)].State == console.Pending
}

func (r *run) leaveAlone(news string) error {
	j := cmp.Or(r.journal, &journal{Format: journalFormat, Plan: r.plan.Name, PlanPath: r.Plan, PlanHash: r.planHash, Launched: r.launched})
	if len(j.Steps) == 0 {
		news = "the plan " + r.plan.Name
	}
	detail := fmt.Sprintf("this node had already finished, so %s was not applied; apply it with `%s --force`", news, r.command())
	if news == "" {
		detail = ""
	}
	j.State, j.Detail, j.Boot, j.RebootDue = console.Done, detail, r.boot, j.RebootDue && j.Boot == r.boot
	if news == "" && !r.AtBoot {
		detail = fmt.Sprintf("this node had already finished, so nothing was applied; run the plan again with `%s --force`", r.command())
	}
	r.say(console.Line{State: console.Done, Detail: detail})
	return cmp.Or(j.save(), errNothingToDo)
}

// arrange sets the journal up for this run.
func (r *run) arrange(news string) {
	if r.journal == nil || news != "" || r.Force && r.From == "" {
		r.journal = &journal{
			Format: journalFormat, Plan: r.plan.Name, PlanHash: r.planHash, Launched: r.launched, Boot: r.boot,
			Steps: make([]console.Line, len(r.plan.Steps)), Decisions: map[int]bool{}, Facts: map[string]string{},
		}
		r.journal.rewind(r.plan, 0)
	}
	j := r.journal
	if r.rebooted = j.Boot != r.boot; r.rebooted {
		j.Note = ""
		if i := j.next(); i >= 0 && j.Steps[i].State == console.Running && isReboot(r.plan.Steps[i]) {
			j.Steps[i].State = console.OK
		}
	}
	j.State, j.Detail, j.Boot, j.PlanPath, j.RebootDue = console.Running, "", r.boot, r.Plan, false
	first := r.plan.Find(r.From)
	if first >= 0 {
		j.rewind(r.plan, first)
	}
	needsDrive := false
	for i, step := range r.plan.Steps[1:] {
		switch record := &j.Steps[i+1]; {
		case isOver(*record):
		case i+1 < first && len(step.Defines) == 0:
			r.ruleOut(record, "it comes before --from")
		case slices.ContainsFunc(r.Skip, step.Is):
			r.ruleOut(record, "--skip")
		default:
			needsDrive = needsDrive || step.ReadsDrive
		}
	}
	if _, err := os.Stat(action.DriveDir); needsDrive && (err != nil || j.Steps[0].State == console.Skipped) {
		j.Steps[0].State, j.Steps[0].Detail = console.Pending, ""
	} else if !needsDrive && !isOver(j.Steps[0]) {
		r.ruleOut(&j.Steps[0], plan.NoDriveNeeded)
	}
}

func (r *run) ruleOut(record *console.Line, why string) {
	record.State, record.Seconds, record.Detail = console.Skipped, 0, why
	r.ruledOut = append(r.ruledOut, record.Number)
}

func (r *run) saltHasRun() bool {
	return slices.ContainsFunc(r.journal.Steps, func(step console.Line) bool {
		return step.State == console.OK && r.plan.Steps[step.Number-1].Kind.Name == "salt-ready"
	})
}

func isReboot(step *plan.Step) bool { return step.Kind.Name == "reboot" }
