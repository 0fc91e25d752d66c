//go:build e2e

package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"cfgdrive/test/sandbox"
	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

// endState is every file's type, mode, owner and content, which units run, and each step's outcome.
func endState(m *sandbox.Machine) string {
	return m.Shell(`cd /
		list() { find etc home opt root srv var -path var/lib/standin -prune -o -path etc/alternatives -prune -o "$@"; }
		list -printf '%p %y %m %U:%G %l\n' | sort
		list -type f ! -name journal.json ! -name cfgdrive-agent.log -print0 | sort -z | xargs -0 md5sum
		for file in /run/standin/*.pid; do [ ! -d "/proc/$(<"$file")" ] || echo "$file"; done
		ls /run/standin | grep mounted || true
		cfgdrive-agent status | sed -E 's/ [0-9.]+s//'`)
}

func TestResumingAfterAKillEndsInTheSameState(t *testing.T) {
	t.Parallel()
	// With this marker alone, Jenkins is in docker and PostgreSQL on the host.
	node := func(t *testing.T) *sandbox.Machine {
		return cfg01Node(t, map[string]string{"/opt/jenkins_in_docker": ""})
	}
	undisturbed := node(t)
	lines := strings.Split(strings.TrimSpace(undisturbed.Agent(0, runCfg01...)), "\n")
	wantState := endState(undisturbed)
	wantStates := calls(undisturbed, "salt-call state")

	resume := func(t *testing.T, m *sandbox.Machine) {
		if m.Has("/var/lib/cfgdrive/drive") && strings.Contains(m.Read("/var/lib/cfgdrive/journal.json"), "copied_drive") {
			m.Shell("rm -r " + disc)
		}
		m.Agent(0, runCfg01...)
		equal(t, endState(m), wantState)
		states := calls(m, "salt-call state")
		if len(states) > len(wantStates)+1 || !slices.Equal(slices.Compact(slices.Clone(states)), wantStates) {
			t.Errorf("finished steps were repeated or left out: %q", states)
		}
	}
	// A step prints two lines: after its start is in the journal, and before its end is.
	for i, line := range lines {
		if !strings.Contains(line, " skipped ") {
			t.Run(fmt.Sprint("line ", i+1), func(t *testing.T) {
				t.Parallel()
				m := node(t)
				killAtLine(t, m, i)
				resume(t, m)
			})
		}
	}
	passedOver := regexp.MustCompile(`^(systemctl show|GET|maas login|blkid$)`)
	for i, call := range undisturbed.Calls() {
		if !passedOver.MatchString(call) {
			t.Run(fmt.Sprint("call ", i+1), func(t *testing.T) {
				t.Parallel()
				m := node(t)
				m.Play(script.Script{Pillar: fullPillar, KillAt: i + 1})
				m.Agent(-1, runCfg01...)
				resume(t, m)
			})
		}
	}
}

// killAtLine kills the agent just as it is to print a line. Its output is a pipe that holds
// one packet and starts full, so the agent can print one more line each time the test reads.
func killAtLine(t *testing.T, m *sandbox.Machine, line int) {
	var ends [2]int
	testkit.Must(t, unix.Pipe2(ends[:], unix.O_DIRECT|unix.O_CLOEXEC))
	reader, writer := os.NewFile(uintptr(ends[0]), "output"), os.NewFile(uintptr(ends[1]), "output")
	defer reader.Close()
	_, err := unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	testkit.Must(t, err)
	fmt.Fprintln(writer)
	withPID := []string{"sh", "-c", `echo $$ >/run/agent.pid; exec cfgdrive-agent "$@"`, "sh"}
	cmd := m.Command(with(withPID, runCfg01...)...)
	cmd.Stdout = writer
	testkit.Must(t, cmd.Start())
	writer.Close()
	for range line {
		_, err := reader.Read(make([]byte, os.Getpagesize()))
		testkit.Must(t, err)
	}
	for end := time.Now().Add(time.Minute); !blockedOnOutput(m, ends[0]); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("the agent did not come to that line")
		}
	}
	m.Shell("kill -KILL $(</run/agent.pid)")
	if cmd.Wait() == nil {
		t.Fatal("the agent outlived the kill")
	}
}

func blockedOnOutput(m *sandbox.Machine, pipe int) bool {
	if queued, _ := unix.IoctlGetInt(pipe, unix.TIOCINQ); queued == 0 {
		return false
	}
	pid, _ := os.ReadFile(m.Path("/run/agent.pid"))
	threads, _ := filepath.Glob(m.Path("/proc/" + strings.TrimSpace(string(pid)) + "/task/*/syscall"))
	return slices.ContainsFunc(threads, func(path string) bool {
		call, _ := os.ReadFile(path)
		return strings.HasPrefix(string(call), fmt.Sprint(unix.SYS_WRITE, " 0x1 "))
	})
}

func TestAKillInTheMiddleOfACopyLeavesNoTrace(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	for i := range 3000 {
		files[fmt.Sprintf("%s/mcp/model/classes/c%02d/f%d.yml", disc, i%50, i)] = fmt.Sprintln(i)
	}
	undisturbed := cfg01Node(t, files)
	undisturbed.Agent(0, runCfg01...)
	m := cfg01Node(t, files)
	for _, path := range []string{"/var/lib/cfgdrive/drive.new/mcp/model/classes/c10", "/srv/salt/reclass/classes/c10"} {
		// Should the copy outrun the kill, the run stops at the state that hangs.
		m.Play(script.Script{Rules: []script.Rule{{Call: "salt-call state.*", Hang: true}}})
		m.Shell(`cfgdrive-agent run --plan cfg01 >/dev/null 2>&1 &
			until [ -e ` + path + ` ] || [ -e /etc/salt/gpgkeys ] || ! kill -0 $!; do :; done
			kill -KILL $!; wait`)
	}
	m.Play(script.Script{Pillar: fullPillar})
	m.Agent(0, runCfg01...)
	equal(t, endState(m), endState(undisturbed))
}
