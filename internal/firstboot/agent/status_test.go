package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/test/testkit"
)

func TestStatus(t *testing.T) {
	killed := turn{killAt: "two", calls: "one, two", fails: true}
	for name, c := range map[string]struct {
		plan    string
		turns   []turn
		reboot  bool
		write   map[string]string
		want    string // the last line
		settled bool
	}{
		"done":   {plan: threeSteps, turns: []turn{finishes}, want: "first boot done", settled: true},
		"failed": {plan: threeSteps, turns: []turn{failsAtTwo}, want: `failed at step "two": two: exit`, settled: true},
		"killed": {plan: threeSteps, turns: []turn{killed}, want: `"two": the agent was interrupted`, settled: true},
		"killed, and no unit will resume": {
			plan: threeSteps, turns: []turn{killed}, reboot: true, want: "was interrupted", settled: true,
		},
		"killed, and the unit will resume": {
			plan: threeSteps, turns: []turn{killed}, reboot: true, write: map[string]string{unitPath: ""},
			want: "done flag ... pending",
		},
		"rebooting": {plan: midReboot, turns: []turn{{options: atBoot, calls: "a, " + shutdown}}, want: "boot rebooting"},
		"the launcher failed": {
			write: map[string]string{holdPath: "no disc\n"}, want: `failed at step "launch": no disc`, settled: true,
		},
		"a bad plan at boot": {
			plan: "steps: [{name: a}]", turns: []turn{{options: atBoot, fails: true}}, want: "has no action", settled: true,
		},
		"a bad plan does not undo a finished run": {
			plan:  threeSteps,
			turns: []turn{finishes, {write: map[string]string{planPath: "["}, options: atBoot, fails: true}},
			want:  "first boot done", settled: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.plan)
			m.take(c.turns...)
			m.write(c.write)
			if c.reboot {
				m.boots++
			}
			status, err := m.node().AwaitStatus(t.Context(), -time.Second)
			equal(t, err == nil, c.settled)
			lines := status.Lines()
			testkit.Contains(t, lines[len(lines)-1].String(), c.want)
		})
	}
}

func TestWaitingForARunThatNeverBegins(t *testing.T) {
	m := newMachine(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	status, err := m.node().AwaitStatus(ctx, time.Hour)
	equal(t, status.State, console.Pending)
	equal(t, fmt.Sprint(err), "interrupted")
}

// lockedRoot makes the test program hold the lock under that root. A process does not see its own locks.
const lockedRoot = "CFGDRIVE_TEST_LOCKED_ROOT"

func TestOnlyOneAgentRuns(t *testing.T) {
	if root := os.Getenv(lockedRoot); root != "" {
		held, err := Node{Root: root}.lock()
		testkit.Must(t, err)
		defer held.Close()
		fmt.Println("locked")
		_, err = io.ReadAll(os.Stdin)
		testkit.Must(t, err)
		return
	}
	m := newMachine(t, threeSteps)
	m.take(turn{killAt: "two", calls: "one, two", fails: true})
	other := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	other.Env = append(os.Environ(), lockedRoot+"="+m.root)
	lifeline, err := other.StdinPipe()
	testkit.Must(t, err)
	stdout, err := other.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, other.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	testkit.Must(t, err)
	equal(t, line, "locked\n")

	refused := m.run(Options{})
	testkit.Contains(t, fmt.Sprint(refused.err), "another agent is running")
	equal(t, refused.calls, "")
	equal(t, m.status().State, console.Running)

	lifeline.Close()
	testkit.Must(t, other.Wait())
	m.take(turn{calls: "two, three"})
}

func TestDryRun(t *testing.T) {
	m := newMachine(t, `steps:
  - {name: look, set: {seen: "{{ exists('/flag') }}"}}
  - {name: unseen, when: not seen, run: [unseen]}
  - {name: unit, when: has_unit('a.service'), run: [unit]}
  - {name: last, run: [last]}
`)
	const noDrive = "drive skip the plan reads nothing from the drive\n"
	forecast, _, err := m.dryRun(Options{Plan: planPath, Skip: []string{"last"}})
	testkit.Must(t, err)
	equal(t, forecast, noDrive+"look run\nunseen run `not seen` is true\n"+
		"unit node depends on has_unit('a.service')\nlast skip --skip\n")
	equal(t, m.has(action.StateDir) || m.has(LogPath) || len(m.calls) > 0, false)

	m.take(turn{failAt: "unseen", calls: "unseen", fails: true})
	m.write(map[string]string{"/flag": ""})
	before := m.read(journalPath)
	forecast, _, err = m.dryRun(Options{})
	testkit.Must(t, err)
	testkit.Contains(t, forecast, "look skip it has run\nunseen run")
	forecast, _, err = m.dryRun(force)
	testkit.Must(t, err)
	testkit.Contains(t, forecast, "look run\nunseen skip")
	equal(t, m.read(journalPath), before)

	testkit.Must(t, m.run(Options{}).err)
	forecast, _, err = m.dryRun(Options{})
	testkit.Must(t, err)
	testkit.Contains(t, forecast, "last skip this node has finished")
}

func TestDryRunChecksTheCopyOfTheDrive(t *testing.T) {
	m := newMachine(t, readsDrive)
	m.take(turn{write: map[string]string{discDir + "/mcp/other": ""}, failAt: "one", calls: "one", fails: true})
	_, printed, err := m.dryRun(Options{})
	equal(t, errors.Is(err, ErrReported), true)
	testkit.Contains(t, printed, "needs mcp/note, which is not on the drive")
}
