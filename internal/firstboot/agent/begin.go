package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/plan"
)

var errNothingToDo = errors.New("nothing to do")

// begin leaves a saved journal whose open steps are the ones to take, or returns errNothingToDo.
func (r *run) begin(ctx context.Context) error {
	// A mistake in the settings is held back, as it does not matter to a node that has finished.
	settingsErr := r.readSettings()
	if settingsErr == nil {
		settingsErr = r.exportSettings()
	}
	news := r.news()
	resumes := r.journal != nil && !r.Force && r.From == ""
	if resumes && news == "" && r.journal.RebootDue && r.journal.Boot == r.Boot {
		const detail = "the reboot has been asked for; if it was called off, reboot by hand"
		r.say(console.Line{State: console.Rebooting, Detail: detail})
		return errNothingToDo
	}
	if news == "" && settingsErr == nil && !r.Force {
		var err error
		news, err = r.newerDrive(ctx)
		if err != nil {
			return err
		}
	}
	if r.isFinished(news) && !r.Force {
		return r.leaveAlone(cmp.Or(r.declined, news))
	}
	if settingsErr != nil {
		return settingsErr
	}
	if r.Force && r.plan.DoneFlag != "" {
		if err := os.Remove(r.path(r.plan.DoneFlag)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	r.host.Logf("== plan %s, boot %s", r.plan.Name, r.Boot)
	if news != "" && r.journal.next() > 0 {
		r.note("starting over with " + news)
	}
	r.arrange(news)
	r.host.SaltMayBeStarting = r.rebooted && r.saltHasRun()
	if next := r.journal.next(); next >= 0 && resumes && news == "" {
		r.note(fmt.Sprintf("resuming at step %q", r.plan.Steps[next].Name))
	}
	return r.save(r.journal)
}

// news names what has changed since the journal was written, if anything has.
func (r *run) news() string {
	switch {
	case r.journal == nil:
		return ""
	case r.journal.Launched != r.host.Launched:
		return "the new drive " + r.host.Launched
	case r.journal.PlanHash != r.planHash || len(r.journal.Steps) != len(r.plan.Steps):
		return "the changed plan " + r.plan.Name
	}
	return ""
}

// newerDrive checks whether the disc has been swapped, or the download replaced.
func (r *run) newerDrive(ctx context.Context) (news string, err error) {
	last := r.journal
	if last == nil || last.Drive == "" {
		return "", nil
	}
	drive, err := r.plan.Drive(r.host.Scope)
	if err != nil {
		return "", err
	}
	fromURL := drive.URL != ""
	switch {
	case fromURL && last.State != console.Failed: // Only a failure is worth a second download.
		return "", nil
	case !fromURL && (r.AtBoot || r.host.Launched != ""): // Only a drive that is taken up counts.
		return "", nil
	case !fromURL && r.isFinished("") && !action.HasManifest(last.Drive): // Its id would take reading the whole disc.
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.plan.Steps[0].Timeout)
	defer cancel()
	id := drive.Peek(ctx, r.host, last.Drive)
	if id == "" || id == last.Drive {
		return "", nil
	}
	return "the new drive " + id, nil
}

// isFinished goes by the journal, or by a done flag that something else wrote, such as the original script.
func (r *run) isFinished(news string) bool {
	if r.journal.isDone() {
		return true
	}
	if !r.has(r.plan.DoneFlag) {
		return false
	}
	return r.journal == nil || news != "" || r.journal.Steps[r.plan.Find(plan.DoneFlagStep)].State == console.Pending
}

// leaveAlone tells the user of a finished node what was not applied.
func (r *run) leaveAlone(news string) error {
	j := cmp.Or(r.journal, r.emptyJournal())
	if len(j.Steps) == 0 {
		news = "the plan " + r.plan.Name
	}
	if r.journal != nil {
		r.forgetSecrets()
	}
	for _, path := range []string{keysPath, envCopyPath} {
		if err := os.RemoveAll(r.path(path)); err != nil {
			return err
		}
	}
	j.State = console.Done
	j.RebootDue = j.RebootDue && j.Boot == r.Boot
	j.Boot = r.Boot
	j.Detail = ""
	const finished = "this node had already finished, so "
	force := "`" + r.command() + " --force`"
	if r.Drive != "" {
		force = "`cfgdrive-agent run --drive " + shellWord(r.Drive) + " --force`"
	}
	if news != "" {
		j.Detail = finished + news + " was not applied; apply it with " + force
	}
	verdict := console.Line{State: console.Done, Detail: j.Detail}
	if news == "" && !r.AtBoot {
		verdict.Detail = finished + "nothing was applied; run the plan again with " + force
	}
	r.say(verdict)
	if err := r.save(j); err != nil {
		return err
	}
	return errNothingToDo
}

func (r *run) emptyJournal() *journal {
	return &journal{
		Format: journalFormat, Plan: r.plan.Name, PlanPath: r.Plan, PlanHash: r.planHash,
		Launched: r.host.Launched, Boot: r.Boot, Decisions: map[int]bool{}, Facts: map[string]string{},
	}
}

// arrange sets the journal up for this run.
func (r *run) arrange(news string) {
	if r.journal == nil || news != "" || r.Force && r.From == "" {
		r.journal = r.emptyJournal()
		r.journal.Steps = make([]console.Line, len(r.plan.Steps))
		r.journal.rewind(r.plan, 0)
	}
	j := r.journal
	if j.isDone() {
		j.reopenForgotten(r.plan)
	}
	r.rebooted = j.Boot != r.Boot
	if r.rebooted {
		j.Note = ""
		// The machine may have gone down before the agent could record the reboot that it asked for.
		if i := j.next(); i >= 0 && j.Steps[i].State == console.Running && r.plan.Steps[i].Kind.Reboots {
			j.Steps[i].State = console.OK
		}
	}
	j.State = console.Running
	j.Detail = ""
	j.Boot = r.Boot
	j.PlanPath = r.Plan
	j.RebootDue = false
	first := r.plan.Find(r.From)
	if first >= 0 {
		j.rewind(r.plan, first)
	}
	r.ruleOutSteps(first)
}

// ruleOutSteps applies --from and --skip. The drive step runs only if a step that is left needs its copy.
func (r *run) ruleOutSteps(first int) {
	needsDrive := false
	for i := 1; i < len(r.plan.Steps); i++ {
		step := r.plan.Steps[i]
		record := &r.journal.Steps[i]
		switch {
		case isOver(*record):
		case i < first && len(step.Defines) == 0:
			r.ruleOut(record, "it comes before --from")
		case slices.ContainsFunc(r.Skip, step.Is):
			r.ruleOut(record, "--skip")
		default:
			needsDrive = needsDrive || step.ReadsDrive
		}
	}
	drive := &r.journal.Steps[0]
	switch {
	case needsDrive && (!r.has(action.DriveDir) || drive.State == console.Skipped):
		mark(drive, console.Pending, "")
	case !needsDrive && !isOver(*drive):
		r.ruleOut(drive, plan.NoDriveNeeded)
	}
}

func (r *run) ruleOut(record *console.Line, why string) {
	mark(record, console.Skipped, why)
	record.Seconds = 0
	r.ruledOut = append(r.ruledOut, record.Number)
}

func (r *run) saltHasRun() bool {
	return slices.ContainsFunc(r.journal.Steps, func(step console.Line) bool {
		return step.State == console.OK && r.plan.Steps[step.Number-1].Kind.AwaitsSalt
	})
}
