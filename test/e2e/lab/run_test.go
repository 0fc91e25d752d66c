//go:build e2e

package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

// runArgs boots the test guest, with no way out.
func runArgs(t *testing.T, suite string, more ...string) []string {
	image := filepath.Join(guest.Dir(t, suite), "disk.raw")
	return append([]string{"run", "--image", image, "--network", "isolated", "--memory", "768M", "--cpus", "1", "--timeout", "20m"}, more...)
}

func TestGoodPlan(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"drive.yaml": `
hostname: good.lab.example
plan: plan.yaml
cloud-user-name: ops
ssh-keys: ops.pub
ip: 198.51.100.77/26
gateway: 198.51.100.126
interface: ens5
layout: nocloud
`,
		"plan.yaml": `
format: 1
steps:
  - {name: a visitor, wait: {command: [test, -e, /home/ops/visited]}, timeout: 15m}
  - {name: restart, reboot: true}
  - {name: after the restart, file: {path: /etc/finished, content: "yes"}}
`,
	})
	testkit.Run(t, dir, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "ops")
	args := runArgs(t, "", "drive.yaml", "--wait", "--nic", "isolated,mac=52:54:00:00:00:02",
		"--disk-size", "3G", "--keep-disk", "kept,disk.qcow2", "--junit", "report.xml")
	image, err := os.Stat(args[2])
	testkit.Must(t, err)
	defer guest.Slot(t)()

	run := start(t, dir, args...)
	ssh := strings.Fields(run.await("ssh -p"))
	run.await("a visitor ...") // The plan waits for us, so the step was shown live.
	facts := testkit.Run(t, dir, append(ssh, "-F", "none", "-i", "ops", "-o", "BatchMode=yes",
		"hostname; ip route; cat /sys/class/net/*/address /sys/block/vda/size; ping -c 1 -W 60 198.51.100.126; touch visited")...)
	testkit.Contains(t, facts, "good\n", "default via 198.51.100.126 dev ens5", "52:54:00:00:00:02", "\n6291456\n", "1 received")
	run.finish(0, `rebooting at step "restart"`, "after the restart ... ok", "first boot done")

	testkit.Contains(t, testkit.ReadFile(t, dir, "report.xml"), `failures="0"`, `name="a visitor"`, `name="after the restart"`)
	testkit.Contains(t, testkit.ReadFile(t, dir, "good.lab.example-console.log"), "reboot: Restarting system", "reboot: Power down")
	testkit.Contains(t, testkit.Run(t, dir, "stat", "-c", "%a %n", "kept,disk.qcow2", "good.lab.example-console.log"), "600 kept", "600 good")
	testkit.Run(t, dir, "qemu-img", "convert", "kept,disk.qcow2", "kept.raw")
	testkit.Contains(t, testkit.Run(t, dir, "debugfs", "-R", "cat /etc/finished", "kept.raw?offset=67108864"), "yes")
	if after, err := os.Stat(args[2]); err != nil || !after.ModTime().Equal(image.ModTime()) {
		t.Errorf("the image was written: %v", err)
	}
}

func TestBadPlanByUEFIFromQcow2(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": `
format: 1
steps:
  - {name: by uefi, run: [test, -d, /sys/firmware/efi]}
  - {name: the broken one, run: [ls, /no/such/file]}
  - {name: never, run: ["true"]}
`})
	testkit.Cfgdrive(t, dir, "build", "--hostname", "bad", "--plan", "plan.yaml", "--format", "ironic", "-o", "drive.b64")
	args := runArgs(t, "", "drive.b64", "--wait", "--uefi", "--junit", "report.xml")
	testkit.Run(t, dir, "qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", args[2], "cloud.qcow2")
	args[2] = "cloud.qcow2"
	image := testkit.ReadFile(t, dir, "cloud.qcow2")
	defer guest.Slot(t)()

	start(t, dir, args...).finish(1, "by uefi ... ok", `first boot failed at step "the broken one"`, "/no/such/file", "bad-console.log")
	testkit.Contains(t, testkit.ReadFile(t, dir, "report.xml"), `failures="1"`, `name="the broken one"`)
	if testkit.ReadFile(t, dir, "cloud.qcow2") != image {
		t.Error("the image was written")
	}
}
