// Package console is what the agent tells the outside: the lines that it prints
// on a node's console, a parser for those who follow that console, and JUnit.
//
//	cfgdrive: [12/41] state salt.master ...
//	cfgdrive: [12/41] state salt.master ... ok 3.2s
//	cfgdrive: [13/41] swarm ... skipped 0.0s: docker_swarm is false
//	cfgdrive: first boot failed at step "jenkins": HTTP 503
//
// A run ends in one verdict: done, failed or rebooting. After rebooting, the next
// boot prints more steps or another verdict. A run that must wait for a sealed
// drive's identity says so in the same form, and goes on later.
package console

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// State is how far a step or a run has come.
type State string

// A step is Pending, Running, OK, Warned, Skipped or Failed. A run is Waiting, Running, Rebooting, Done or Failed.
const (
	Pending   State = "pending"
	Running   State = "running"
	OK        State = "ok"
	Warned    State = "warned"
	Skipped   State = "skipped"
	Failed    State = "failed"
	Waiting   State = "waiting" // for the identity of a sealed drive
	Rebooting State = "rebooting"
	Done      State = "done"
)

// Prefix starts each line, which sets it apart from the kernel's and systemd's.
const Prefix = "cfgdrive: "

// Line is a step's line or, if Number is 0, a verdict.
type Line struct {
	Number  int     `json:"number"`
	Total   int     `json:"-"`
	Step    string  `json:"name"` // in a verdict, the step that failed or reboots
	State   State   `json:"state"`
	Seconds float64 `json:"seconds"`
	Detail  string  `json:"detail,omitempty"`
}

// IsVerdict reports whether the line ends a run of the agent.
func (l Line) IsVerdict() bool { return l.Number == 0 }

func (l Line) String() string {
	var text string
	switch {
	case l.IsVerdict() && l.Step == "":
		text = fmt.Sprintf("first boot %s", l.State)
	case l.IsVerdict():
		text = fmt.Sprintf("first boot %s at step %q", l.State, l.Step)
	case l.State == Running:
		text = fmt.Sprintf("[%d/%d] %s ...", l.Number, l.Total, l.Step)
	case l.State == Pending:
		text = fmt.Sprintf("[%d/%d] %s ... %s", l.Number, l.Total, l.Step, l.State)
	default:
		text = fmt.Sprintf("[%d/%d] %s ... %s %.1fs", l.Number, l.Total, l.Step, l.State, l.Seconds)
	}
	if l.Detail != "" {
		text += ": " + OneLine(l.Detail)
	}
	return Prefix + text
}

// OneLine keeps a program's words from moving the cursor or passing for a line of ours.
func OneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.Join(words, " ")
}

var linePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\[([1-9]\d*)/(\d+)\] (.+?) \.\.\.(?: (ok|warned|skipped|failed) (\d+\.\d)s)?` +
		`|first boot (done|failed|rebooting|waiting)(?: at step ("(?:[^"\\]|\\.)*"))?)(?:: (.*))?$`)
})

// Parse reads one line of a console. Text before the prefix, such as a login prompt, is passed over.
func Parse(text string) (Line, bool) {
	for found := true; found; {
		_, text, found = strings.Cut(text, Prefix)
		match := linePattern().FindStringSubmatch(strings.TrimRight(text, "\r\n"))
		if match == nil {
			continue
		}
		// The pattern has checked these texts. A conversion fails only for an absent part, and then gives zero.
		line := Line{Step: match[3], State: State(match[4] + match[6]), Detail: match[8]}
		line.Number, _ = strconv.Atoi(match[1])
		line.Total, _ = strconv.Atoi(match[2])
		line.Seconds, _ = strconv.ParseFloat(match[5], 64)
		if line.IsVerdict() {
			line.Step, _ = strconv.Unquote(match[7])
		} else if line.State == "" {
			line.State = Running
		}
		return line, true
	}
	return Line{}, false
}
