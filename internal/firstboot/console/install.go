package console

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Stage is how far an installer has come. Its lines come before those of the first boot:
//
//	cfgdrive: install looking: for the disk serial=S3Z9
//	cfgdrive: install disk: /dev/sda, 447.1G, model "MZ7LH480", serial "S3Z9", blank; rule: serial=S3Z9
//	cfgdrive: install writing 40%
//	cfgdrive: install done: restarting from /dev/sda
type Stage string

// The last four are verdicts. Any disks are listed before the verdict, which is repeated while the installer waits.
const (
	InstallLooking   Stage = "looking"
	InstallDisk      Stage = "disk"     // one of the machine's disks
	InstallChecking  Stage = "checking" // the payload, before data is overwritten
	InstallWriting   Stage = "writing"
	InstallVerifying Stage = "verifying" // reading the disk back

	InstallDone    Stage = "done"    // the machine restarts
	InstallSkipped Stage = "skipped" // a disk has this drive already
	InstallRefused Stage = "refused" // nothing was written, and the installer waits
	InstallFailed  Stage = "failed"  // the disk is not bootable, and the installer waits
)

// InstallLine is one line of an installer.
type InstallLine struct {
	Stage   Stage
	Percent int // shown if above 0
	Detail  string
}

// IsVerdict reports whether the installer has finished, well or not.
func (l InstallLine) IsVerdict() bool {
	return l.Stage == InstallDone || l.Stage == InstallSkipped || l.IsStop()
}

// IsStop reports whether no first boot will follow.
func (l InstallLine) IsStop() bool { return l.Stage == InstallRefused || l.Stage == InstallFailed }

func (l InstallLine) String() string {
	text := Prefix + "install " + string(l.Stage)
	if l.Percent > 0 {
		text += fmt.Sprintf(" %d%%", l.Percent)
	}
	if l.Detail != "" {
		text += ": " + OneLine(l.Detail)
	}
	return text
}

var installPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`^install (looking|disk|checking|writing|verifying|done|skipped|refused|failed)(?: (\d{1,3})%)?(?:: (.*))?$`)
})

// ParseInstall reads one line of a console. No line is both an installer's and one that Parse reads.
func ParseInstall(text string) (InstallLine, bool) {
	// Only the first prefix counts: a later one is in the words of a step.
	_, text, _ = strings.Cut(text, Prefix)
	match := installPattern().FindStringSubmatch(strings.Trim(text, "\r\n"))
	if match == nil {
		return InstallLine{}, false
	}
	percent, _ := strconv.Atoi(match[2]) // An absent one gives zero.
	return InstallLine{Stage: Stage(match[1]), Percent: percent, Detail: match[3]}, true
}
