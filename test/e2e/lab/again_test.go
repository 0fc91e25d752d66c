//go:build e2e && full

package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestAgainReplacesAPlanThatIsUnderWay(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Run(t, dir, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "ops")
	waitsFor := func(name string) {
		plan := "steps: [{name: " + name + ", wait: {command: [test, -e, /never]}, timeout: 30m}]"
		testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": plan})
	}
	waitsFor("the first wait")
	args := runArgs(t, "", "--hostname", "node", "--plan", "plan.yaml", "--cloud-user-name", "ops", "--ssh-keys", "ops.pub")
	defer guest.Slot(t)()
	run := start(t, dir, args...)
	again := func(more ...string) *command {
		argv := append([]string{filepath.Join(testkit.Bin(t), "cfgdrive")}, args...)
		return startProgram(t, dir, []string{"TMPDIR=" + run.scratch}, append(append(argv, "--again"), more...)...)
	}
	run.await("the first wait ...")

	waitsFor("the second wait")
	second := again()
	second.await("the second wait ...")
	testkit.Must(t, second.Process.Signal(os.Interrupt)) // The guest goes on waiting.
	second.finish(1, "interrupted")

	testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": `
steps:
  - {name: passed over, run: ["false"]}
  - {name: it's here, reboot: true}
  - {name: after the restart, run: ["true"]}
`})
	again("--from", "no such step").finish(1, "did not take the drive", `has no step "no such step"`)
	output := again("--from", "it's here").finish(0, "after the restart ... ok", "first boot done")
	if strings.Contains(output, "wait") {
		t.Errorf("the earlier plan's end is shown:\n%s", output)
	}
	run.await("first boot done")
	testkit.Must(t, run.Process.Signal(os.Interrupt))
	run.finish(0)
}
