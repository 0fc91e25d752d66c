package vm

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/seed/spec"
	"cfgdrive/test/fake"
	"cfgdrive/test/testkit"
)

const (
	stepFails  = "cfgdrive: [1/1] model ... failed 0.1s: no\ncfgdrive: first boot failed at step \"model\": no\n"
	stepPasses = "cfgdrive: [1/1] model ...\ncfgdrive: [1/1] model ... ok 0.1s\ncfgdrive: first boot done\n"
)

// newPlanTrial has a guest whose console shows first, and then the file `later` once that is there.
// Its ssh notes what it is sent, and has the plan pass.
func newPlanTrial(t *testing.T, first string) *trial {
	t.Helper()
	tr := newTrial(t)
	t.Setenv("STANDIN_CONSOLE", cloudInitStarts+first+cloudInitEnds)
	testkit.WriteFiles(t, ".", map[string]string{
		"plan.yaml": "steps: [{name: model, run: [date]}]",
		"agent":     string(fake.Agent()),
		"512M.guest": `STANDIN_THEN=script
script() { (until [ -e later ] || [ -e qemu.commands ]; do /bin/sleep 0.05; done; /bin/cat later) & }`,
		"bin/ssh": `#!/bin/sh
echo "$*" >ssh.args
/bin/cat >sent.tar
[ ! -e refusal ] || { /bin/cat refusal >&2; exit 255; }
/bin/mv answer later`,
		"answer": stepFails + watch.AgainMark + "\n" + stepPasses,
	})
	for key, text := range map[spec.Key]string{
		spec.Plan: "plan.yaml", spec.Agent: "agent", spec.SSHKey: publicKey, spec.CloudUserName: "ops",
	} {
		tr.set(key, text)
	}
	return tr
}

func TestAPlanResumedByHandCounts(t *testing.T) {
	tr := newPlanTrial(t, stepFails)
	tr.Timeout = 50 * time.Second // Less than is spent on a cloud-init whose end was missed.
	verdicts, stop := tr.background(t)
	first := <-verdicts
	write(t, "answer", stepPasses)
	testkit.Must(t, os.Rename("answer", "later"))
	if second := <-verdicts; first.State != console.Failed || second.State != console.Done {
		t.Errorf("the verdicts are %s and %s", first, second)
	}
	testkit.Must(t, stop().Err())
}

func TestAgainOnARunningGuest(t *testing.T) {
	tr := newPlanTrial(t, stepFails)
	verdicts, stop := tr.background(t)
	<-verdicts
	testkit.Must(t, os.Remove("qemu.args"))
	tr.Again = true
	tr.From = "it's"
	write(t, "plan.yaml", "steps: [{name: model, run: [the-changed-plan]}]")

	write(t, "refusal", "Permission denied")
	wantParts(t, "the error", fmt.Sprint(tr.run(t).Err()), "did not take the drive: Permission denied")
	testkit.Must(t, os.Remove("refusal"))
	tr.set(spec.CloudUserName, "")
	_, err := Run(t.Context(), tr.Options)
	wantParts(t, "the error", fmt.Sprint(err), "name it with --ssh-user")

	tr.SSHUser = "debian"
	result := tr.run(t)
	testkit.Must(t, result.Err())
	wantParts(t, "ssh's arguments", testkit.ReadFile(t, "ssh.args"),
		fmt.Sprint("-p ", result.Ports[0].Host), "debian@127.0.0.1 sudo -n sh -c", `'--from=it'\''s'`)
	wantParts(t, "what was sent", testkit.ReadFile(t, "sent.tar"), "the-changed-plan")
	if _, err := os.Stat("qemu.args"); err == nil {
		t.Error("another QEMU was started")
	}
	testkit.Must(t, stop().Err())
	wantNoScratch(t)
}

func TestAgainOnAKeptGuest(t *testing.T) {
	for name, first := range map[string]string{
		"unfinished": stepPasses,
		"finished":   "cfgdrive: first boot done: the new drive was not applied\n",
	} {
		t.Run(name, func(t *testing.T) {
			tr := newPlanTrial(t, first)
			tr.Again = true
			tr.KeepDisk = "kept.qcow2"
			write(t, "kept.qcow2", "an earlier run's work")
			write(t, "answer", watch.AgainMark+"\n"+stepPasses)
			testkit.Must(t, tr.run(t).Err())
			wantParts(t, "the disk", testkit.ReadFile(t, "kept.qcow2"), "an earlier run's work")
			wantParts(t, "QEMU's command line", testkit.ReadFile(t, "qemu.args"), "/kept.qcow2 ")
			if usedSSH := strings.Contains(strings.Join(tr.said, "\n"), "over SSH"); usedSSH != (name == "finished") {
				t.Errorf("it said %q", tr.said)
			}
		})
	}
}

func TestARecordWithoutItsRunIsPassedOver(t *testing.T) {
	tr := newPlanTrial(t, stepPasses)
	l := lab{Options: tr.Options}
	write(t, "tmp/"+scratchPrefix+"1/"+recordName, fmt.Sprintf(`[{"source": %q, "name": "node"}]`, l.source()))
	tr.Again = true
	_, err := Run(t.Context(), tr.Options)
	wantParts(t, "the error", fmt.Sprint(err), "no guest of this spec is running")
}
