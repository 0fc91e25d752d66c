// Package watch works out from a node's console how its first boot goes.
//
// It needs nothing in the guest but cloud-init. The agent reports each step on the
// console, and cloud-init its stages and failures:
//
//	console -> Split -> lines -> Boot -> events, and a verdict -> Result -> JUnit
package watch

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cfgdrive/internal/firstboot/console"
)

// A Boot is one node's first boot. It succeeds when the plan, if there is one,
// is done and cloud-init has ended without a failure. It is for one goroutine.
type Boot struct {
	HasPlan bool
	Say     func(Event)

	lines   []console.Line      // the agent's
	fatal   *console.Line       // ends first boot at once
	halt    *console.Line       // why the agent stopped; a later run of it lifts this
	fault   string              // the first that cloud-init reported; it carries on after a fault
	echo    string              // a fault that only says that the agent has died
	install console.InstallLine // the installer's last line
	agreed  console.Line        // the verdict that Await last gave

	sawLogin, sawCloudInit bool
	sawHostKeys, sawEnd    bool
	dead                   bool
	agentStopped           bool // in this boot, so that cloud-init will report the launcher as failed
	planAlone              bool // the plan is being tried again, and cloud-init has had its turn
}

// An Event is news of a first boot.
type Event struct {
	Text string
	Step *console.Line // if the news is that a step has begun or ended
}

// AgainMark on the console says that the plan is about to be tried again, so that what came before does not count.
const AgainMark = console.Prefix + "trying the plan again"

// These name the work of an installer and of cloud-init, in verdicts and reports.
const (
	InstallStep   = "install"
	CloudInitStep = "cloud-init"
)

type consolePatterns struct{ escape, stage, end, fault, launcher, dead *regexp.Regexp }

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
		launcher: regexp.MustCompile(`scripts.(?:user|per.boot)|zzzz-cfgdrive|(?i:cloud-final|cloud user)`),
		dead:     regexp.MustCompile(`Kernel panic - not syncing.*|^No bootable device|No bootable option or device was found|^UEFI Interactive Shell`),
	}
})

func (b *Boot) read(text string) {
	text = console.OneLine(patterns().escape.ReplaceAllString(text, ""))
	if line, ok := console.Parse(text); ok {
		b.readAgent(line)
		return
	}
	if line, ok := console.ParseInstall(text); ok {
		b.readInstaller(line)
		return
	}
	if strings.HasSuffix(text, AgainMark) {
		*b = Boot{
			HasPlan: b.HasPlan, Say: b.Say, fault: b.fault, sawLogin: true, sawCloudInit: true, planAlone: true,
			agentStopped: b.agentStopped || b.lastLine().State != console.Done,
		}
	}
	if b.agreed.State == console.Done { // What the user does to the guest now is no part of first boot.
		return
	}
	if match := patterns().stage.FindStringSubmatch(text); match != nil {
		b.sawCloudInit = true
		if match[1] == "init-local" { // A new boot has begun.
			b.sawEnd, b.sawHostKeys, b.agentStopped = false, false, false
		}
		b.Say(Event{Text: "cloud-init " + match[1] + " ..."})
	}
	if match := patterns().fault.FindStringSubmatch(text); match != nil && !b.isGivenUp(text) {
		b.readFault(cmp.Or(match[1:]...))
	}
	if match := patterns().end.FindStringSubmatch(text); match != nil {
		b.sawEnd = true
		source := match[1]
		usedDrive := strings.HasPrefix(source, "DataSourceNoCloud") || source == "DataSourceConfigDrive"
		if source != "" && !usedDrive {
			b.fail(CloudInitStep, "it did not use the drive, but "+source)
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
			b.Say(Event{Text: "the guest asks for a login, and cloud-init has said nothing so far"})
		}
	}
}

// isGivenUp recognises systemd stopping cloud-init while that only waits for the agent, as it does
// once a step has purged cloud-init. The agent carries on.
func (b *Boot) isGivenUp(text string) bool {
	underWay := !b.lastLine().IsVerdict()
	return underWay && (strings.Contains(text, "Failed to start") || strings.Contains(text, "received SIGTERM"))
}

func (b *Boot) readInstaller(line console.InstallLine) {
	if line == b.install || b.install.IsStop() { // An installer that has stopped repeats itself.
		return
	}
	b.install = line
	if line.IsStop() {
		b.fail(InstallStep, string(line.Stage)+": "+line.Detail)
		return
	}
	b.Say(Event{Text: strings.TrimPrefix(line.String(), console.Prefix)})
}

// readFault sets apart cloud-init's report that its script failed, when that script is the agent's launcher.
func (b *Boot) readFault(fault string) {
	ofScripts := patterns().launcher.MatchString(fault)
	switch {
	case ofScripts && b.agentStopped:
	case ofScripts && b.runningStep() != "":
		b.echo = cmp.Or(b.echo, fault)
	default:
		b.fault = cmp.Or(b.fault, fault)
	}
}

func (b *Boot) readAgent(line console.Line) {
	last := b.lastLine()
	// A line comes twice where the serial port is the kernel's console too.
	if !b.HasPlan || line == last && b.echo == "" {
		return
	}
	if !line.IsVerdict() {
		b.resume(line)
	}
	notApplied := line.State == console.Done && line.Detail != "" // The image had finished before.
	if notApplied && last.State == console.Done && b.halt == nil {
		return // Somebody has run the agent once more.
	}
	b.lines = append(b.lines, line)
	switch {
	case !line.IsVerdict():
		b.Say(Event{Text: Text(line), Step: &line})
	case line.State == console.Failed || notApplied:
		b.agentStopped = b.agentStopped || !notApplied
		b.halt = &console.Line{State: console.Failed, Step: line.Step, Detail: line.Detail}
	case line.State != console.Done:
		b.Say(Event{Text: Text(line)})
	case last.State == console.Failed: // It was resumed, and no step was left.
		b.halt = nil
	}
}

// resume takes note that the agent is at a step, which it may be again after it had stopped.
func (b *Boot) resume(step console.Line) {
	last := b.lastLine()
	// cloud-init waits for the agent, so any end was an earlier boot's.
	if len(b.lines) == 0 || last.State == console.Rebooting {
		b.sawEnd, b.sawHostKeys = false, false
	}
	hadStopped := last.IsVerdict() && (last.State == console.Failed || last.State == console.Done) || b.echo != ""
	if !hadStopped {
		return
	}
	b.agentStopped = b.agentStopped || b.echo != ""
	b.halt, b.echo, b.agreed = nil, "", console.Line{}
	b.lines = slices.DeleteFunc(b.lines, func(old console.Line) bool { // The plan may have started over, or be another.
		return step.Number == 1 || old.Total != step.Total
	})
}

func (b *Boot) lastLine() console.Line {
	if len(b.lines) == 0 {
		return console.Line{}
	}
	return b.lines[len(b.lines)-1]
}

func (b *Boot) fail(step, detail string) {
	b.fatal = cmp.Or(b.fatal, &console.Line{State: console.Failed, Step: step, Detail: detail})
}
