package vm

import (
	"fmt"

	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
)

// Kind is what an event is about.
type Kind string

// A guest is Started once. It can have several Verdicts, if its plan is resumed. The result comes Last.
const (
	Started  Kind = "started"
	Progress Kind = "progress"
	Step     Kind = "step"
	Verdict  Kind = "verdict"
	Last     Kind = "result"
)

// Event is news of a run. Only the Result has a state of its own, so that a script cannot take an event for it.
type Event struct {
	Kind  Kind          `json:"event"`
	Drive string        `json:"drive,omitempty"`
	Text  string        `json:"text"`
	Line  *console.Line `json:"line,omitempty"` // of a Step or a Verdict
	Guest *Guest        `json:"guest,omitempty"`

	OneOfSeveral bool `json:"-"`
	IsResultToo  bool `json:"-"` // the Result follows, and says the same
}

// Guest says how to reach a machine, and where its files are.
type Guest struct {
	Accelerator string `json:"accelerator"`
	SSH         string `json:"ssh,omitempty"`
	Ports       []Port `json:"ports,omitempty"`
	ConsoleLog  string `json:"console_log"`
	Disk        string `json:"disk,omitempty"`
}

// GuestResult is how one guest's first boot went.
type GuestResult struct {
	watch.Result
	Guest
}

// Result is how a run went.
type Result struct {
	Kind         Kind          `json:"event"`
	State        console.State `json:"state"`
	*GuestResult               // if there is only one
	Guests       []GuestResult `json:"guests"`
}

// Err is nil only if every first boot was seen to succeed.
func (r *Result) Err() error {
	var problems diag.List
	for _, guest := range r.Guests {
		problem := guest.Problem()
		if problem == nil {
			continue
		}
		if len(r.Guests) > 1 {
			problem.Message = guest.Name + ": " + problem.Message
		}
		problems = append(problems, problem.Fix("the console is in %s", guest.ConsoleLog))
	}
	return problems.Err()
}

func (l *lab) result() *Result {
	result := &Result{Kind: Last, State: console.Done}
	for _, m := range l.machines {
		result.Guests = append(result.Guests, GuestResult{m.result, m.guest()})
		if m.result.State != console.Done {
			result.State = console.Failed
		}
	}
	if len(result.Guests) == 1 {
		result.GuestResult = &result.Guests[0]
	}
	return result
}

func (m *machine) guest() Guest {
	return Guest{Accelerator: m.accel, SSH: m.sshCommand(), Ports: m.ports, ConsoleLog: m.consoleLog, Disk: m.keptDisk}
}

func (l *lab) say(event Event) {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.Say(event)
}

func (m *machine) say(event Event) {
	event.Drive = m.Name
	event.OneOfSeveral = len(m.lab.machines) > 1
	m.lab.say(event)
}

func (m *machine) sayf(format string, args ...any) {
	m.say(Event{Kind: Progress, Text: fmt.Sprintf(format, args...)})
}

func (m *machine) sayNews(news watch.Event) {
	kind := Progress
	if news.Step != nil {
		kind = Step
		m.stepLines.Add(1)
	}
	m.say(Event{Kind: kind, Text: news.Text, Line: news.Step})
}

func (m *machine) sayVerdict(verdict console.Line) {
	text := watch.Text(verdict)
	if !m.lab.Wait {
		text += "; the guest runs on until Ctrl-C"
	}
	m.say(Event{Kind: Verdict, Text: text, Line: &verdict, IsResultToo: m.lab.Wait && len(m.lab.machines) == 1})
}

func (m *machine) announce() {
	guest := m.guest()
	booted := m.image
	if m.wasKept {
		booted = m.keptDisk
	} else if m.installer != nil {
		booted = "the installer on a blank disk,"
	}
	text := fmt.Sprintf("booting %s with %s; the console is in %s", booted, m.accel, m.consoleLog)
	m.say(Event{Kind: Started, Text: text, Guest: &guest})
	for _, port := range m.ports {
		if !port.isSSH() {
			m.sayf("127.0.0.1:%d leads to %s port %d", port.Host, port.Protocol, port.Guest)
		} else if guest.SSH == "" {
			m.sayf("the drive gives no account a key or password; if the image has a login, SSH is at 127.0.0.1:%d", port.Host)
		}
	}
}
