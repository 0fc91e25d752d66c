package vm

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"cfgdrive/internal/firstboot/console"
)

// firstBoot works out from a console how first boot goes. It succeeds when the
// plan, if there is one, is done and cloud-init has ended without a failure.
type firstBoot struct {
	hasPlan bool
	say     func(line string)

	lines []console.Line // the agent's
	fatal *console.Line  // ends first boot at once
	fault string         // the first that cloud-init reported; it carries on after a fault

	sawLogin, sawCloudInit bool
	sawHostKeys, sawEnd    bool
	dead                   bool
}

// An outlook is a provisional verdict. It becomes final if the console does not change it within doubt.
type outlook struct {
	console.Line
	doubt time.Duration
}

const cloudInitStep = "cloud-init"

type consolePatterns struct{ escape, stage, end, fault, dead *regexp.Regexp }

// patterns hold for cloud-init 20.4 to 25.1, and for systemd's status lines about it.
var patterns = sync.OnceValue(func() consolePatterns {
	return consolePatterns{
		escape: regexp.MustCompile(`\x1b(\[[0-9;?=]*[A-Za-z]|c)`),
		stage:  regexp.MustCompile(`Cloud-init v\. \S+ running '([\w:-]+)'`),
		end:    regexp.MustCompile(`Cloud-init v\. \S+ finished at .*Datasource (\w+)|Reached target .*Cloud-init target`),
		fault: regexp.MustCompile(`\.py\[(?:ERROR|CRITICAL)\]: (.*)` +
			`|\.py\[WARNING\]: (Running module \S+ .*failed|Failed to run module .*|Failed running .*|failed stage .*|Failed loading yaml.*` +
			`|Failed at merging .*|Unhandled non-multipart .*|Boothooks script .*|Used fallback datasource.*)` +
			`|FAILED *\] (Failed to start .*(?i:cloud-(?:init|config|final)|cloud user).*)`),
		dead: regexp.MustCompile(`Kernel panic - not syncing.*|^No bootable device|No bootable option or device was found|^UEFI Interactive Shell`),
	}
})

func (b *firstBoot) read(text string) {
	text = console.OneLine(patterns().escape.ReplaceAllString(text, ""))
	if line, ok := console.Parse(text); ok {
		b.readAgent(line)
		return
	}
	if match := patterns().stage.FindStringSubmatch(text); match != nil {
		b.sawCloudInit = true
		b.say("cloud-init " + match[1] + " ...")
	}
	if match := patterns().fault.FindStringSubmatch(text); match != nil && !b.isGivenUp(text) {
		b.fault = cmp.Or(b.fault, cmp.Or(match[1:]...))
	}
	if match := patterns().end.FindStringSubmatch(text); match != nil {
		b.sawEnd = true
		source := match[1]
		usedDrive := strings.HasPrefix(source, "DataSourceNoCloud") || source == "DataSourceConfigDrive"
		if source != "" && !usedDrive {
			b.fail(cloudInitStep, "it did not use the drive, but "+source)
		}
	}
	if death := patterns().dead.FindString(text); death != "" {
		b.dead = true
		if !strings.HasPrefix(death, "Kernel") {
			death = "the firmware found nothing to boot; an image that is only for UEFI needs --uefi, and one for BIOS must not have it"
		}
		b.fail("", death)
	}
	b.sawHostKeys = b.sawHostKeys || strings.Contains(text, "-----END SSH HOST KEY")
	if !b.sawLogin && strings.HasSuffix(text, " login:") {
		b.sawLogin = true
		if !b.sawCloudInit {
			b.say("the guest asks for a login, and cloud-init has said nothing so far")
		}
	}
}

// isGivenUp recognises systemd stopping cloud-init while that only waits for the agent, as it does
// once a step has purged cloud-init. The agent carries on.
func (b *firstBoot) isGivenUp(text string) bool {
	underWay := len(b.lines) > 0 && !b.lines[len(b.lines)-1].IsVerdict()
	return underWay && (strings.Contains(text, "Failed to start") || strings.Contains(text, "received SIGTERM"))
}

func (b *firstBoot) readAgent(line console.Line) {
	// A line comes twice where the serial port is the kernel's console too.
	if !b.hasPlan || len(b.lines) > 0 && line == b.lines[len(b.lines)-1] {
		return
	}
	b.lines = append(b.lines, line)
	if line.State == console.Running { // cloud-init waits for the agent, so any end was an earlier boot's.
		b.sawEnd, b.sawHostKeys = false, false
	}
	switch {
	case line.IsVerdict() && line.State == console.Failed:
		b.fail(line.Step, line.Detail)
	case line.State == console.Done && line.Detail != "": // The image had finished before, and the plan did not run.
		b.fail("", line.Detail)
	case line.State != console.Done:
		b.say(unprefixed(line))
	}
}

func (b *firstBoot) fail(step, detail string) {
	b.fatal = cmp.Or(b.fatal, &console.Line{State: console.Failed, Step: step, Detail: detail})
}

func (b *firstBoot) outlook() outlook {
	failed := func(detail string) console.Line {
		return console.Line{State: console.Failed, Step: cloudInitStep, Detail: detail}
	}
	verdict := console.Line{State: console.Done}
	if b.fault != "" {
		verdict = failed(b.fault)
	}
	ended := b.sawEnd || b.sawHostKeys
	planDone := len(b.lines) > 0 && b.lines[len(b.lines)-1].State == console.Done
	switch {
	case b.fatal != nil:
		return outlook{*b.fatal, 0}
	case b.hasPlan && len(b.lines) == 0 && ended:
		return outlook{failed(cmp.Or(b.fault, "it ended without starting the agent")), 2 * time.Minute}
	case b.hasPlan && ended && b.fault != "" && b.runningStep() != "":
		line := console.Line{State: console.Failed, Step: b.runningStep(), Detail: "the agent ended without a verdict"}
		return outlook{line, time.Minute}
	case b.hasPlan && !planDone:
	case b.sawEnd: // systemd reports a failed unit just after.
		return outlook{verdict, 3 * time.Second}
	case ended || planDone: // User-data can change cloud-init's last line, or send it elsewhere.
		return outlook{verdict, time.Minute}
	case b.sawLogin && !b.sawCloudInit:
		return outlook{failed("it did not run, or does not write to the serial console"), 3 * time.Minute}
	}
	return outlook{Line: console.Line{State: console.Running}}
}

// cutShort gives the verdict of a machine that is stopping: the last outlook, or a failure if that was still open.
func (b *firstBoot) cutShort(last outlook, reason string) console.Line {
	if last.State == console.Done || last.State == console.Failed {
		return last.Line
	}
	verdict := console.Line{State: console.Failed, Step: b.runningStep(), Detail: reason}
	if len(b.lines) == 0 && !b.sawCloudInit {
		verdict.Detail += ", with no sign of cloud-init on the serial console"
	}
	if b.fault != "" {
		verdict.Detail += "; cloud-init had said: " + b.fault
	}
	return verdict
}

func (b *firstBoot) runningStep() string {
	if len(b.lines) == 0 || b.lines[len(b.lines)-1].State != console.Running {
		return ""
	}
	return b.lines[len(b.lines)-1].Step
}

// isAlive reports whether there is a system to heed the power button.
func (b *firstBoot) isAlive() bool {
	return !b.dead && (b.sawLogin || b.sawCloudInit || len(b.lines) > 0)
}

// steps gives the last line of each step that was reached.
func (b *firstBoot) steps() []console.Line {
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

func unprefixed(line console.Line) string { return strings.TrimPrefix(line.String(), console.Prefix) }
