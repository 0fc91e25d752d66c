package watch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/firstboot/console"
)

// An outlook is a provisional verdict. It becomes final if the console does not change it within doubt.
type outlook struct {
	console.Line
	doubt time.Duration
}

func (b *Boot) outlook() outlook {
	failed := func(detail string) console.Line {
		return console.Line{State: console.Failed, Step: CloudInitStep, Detail: detail}
	}
	verdict := console.Line{State: console.Done}
	if b.fault != "" {
		verdict = failed(b.fault)
	}
	ended := b.sawEnd || b.sawHostKeys
	planDone := b.lastLine().State == console.Done
	switch {
	case b.fatal != nil:
		return outlook{*b.fatal, 0}
	case b.halt != nil:
		return outlook{*b.halt, 0}
	case b.planAlone && planDone:
		return outlook{verdict, 0}
	case b.planAlone:
	case b.HasPlan && len(b.lines) == 0 && ended:
		return outlook{failed(cmp.Or(b.fault, "it ended without starting the agent")), 2 * time.Minute}
	case b.HasPlan && ended && cmp.Or(b.echo, b.fault) != "" && b.runningStep() != "":
		line := console.Line{State: console.Failed, Step: b.runningStep(), Detail: "the agent ended without a verdict"}
		return outlook{line, time.Minute}
	case b.HasPlan && !planDone:
	case b.sawEnd: // systemd reports a failed unit just after.
		return outlook{verdict, 3 * time.Second}
	case ended || planDone: // User-data can change cloud-init's last line, or send it elsewhere.
		return outlook{verdict, time.Minute}
	case b.sawLogin && !b.sawCloudInit:
		return outlook{failed("it did not run, or does not write to the serial console"), 3 * time.Minute}
	}
	return outlook{Line: console.Line{State: console.Running}}
}

// CutShort gives the verdict when no more lines will be read: the outlook, or a failure if that is still open.
func (b *Boot) CutShort(reason string) console.Line {
	last := b.outlook()
	if last.State == console.Done || last.State == console.Failed {
		return last.Line
	}
	verdict := console.Line{State: console.Failed, Step: b.runningStep(), Detail: reason}
	if b.install.Stage != "" && !b.install.IsVerdict() {
		verdict.Step = InstallStep
	} else if len(b.lines) == 0 && !b.sawCloudInit {
		verdict.Detail += ", with no sign of cloud-init on the serial console"
	}
	if b.fault != "" {
		verdict.Detail += "; cloud-init had said: " + b.fault
	}
	return verdict
}

func (b *Boot) runningStep() string {
	if b.lastLine().State != console.Running {
		return ""
	}
	return b.lastLine().Step
}

// HadFinished reports whether the agent has left the plan alone, as the node had finished an earlier one.
func (b *Boot) HadFinished() bool { return b.halt != nil && b.lastLine().State == console.Done }

// IsAlive reports whether there is a system to heed the power button.
func (b *Boot) IsAlive() bool {
	return !b.dead && (b.sawLogin || b.sawCloudInit || len(b.lines) > 0)
}

// Steps gives the last line of each step that was reached.
func (b *Boot) Steps() []console.Line {
	steps := []console.Line{}
	for _, line := range b.lines {
		if i := slices.IndexFunc(steps, func(l console.Line) bool { return l.Number == line.Number }); i >= 0 {
			steps[i] = line
		} else if !line.IsVerdict() {
			steps = append(steps, line)
		}
	}
	return steps
}

// Text is a line of the agent's without its prefix.
func Text(line console.Line) string { return strings.TrimPrefix(line.String(), console.Prefix) }
