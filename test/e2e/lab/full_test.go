//go:build e2e && full

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestVerdictWithoutAPlan(t *testing.T) {
	t.Parallel()
	const broken = "runcmd: [[ls, /no/such/file]]"
	for name, c := range map[string]struct {
		suite, userData string
		status          int
		want            string
	}{
		"good on 25.1":       {"trixie", "runcmd: [[ls]]", 0, "first boot done"},
		"bad on 20.4":        {"bullseye", broken, 1, `failed at step "cloud-init"`},
		"bad on 25.1":        {"trixie", broken, 1, `failed at step "cloud-init"`},
		"bad and redirected": {"bookworm", "output: {all: '>> /var/log/all'}\n" + broken, 1, `failed at step "cloud-init"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			testkit.WriteFiles(t, dir, map[string]string{"user-data": "#cloud-config\n" + c.userData + "\n"})
			// Left to itself, 25.1 asks for DHCPv6 too, and the guest's ifupdown waits minutes for that.
			args := runArgs(t, c.suite, "--ip", "dhcp4", "--hostname", "plain", "--user-data", "user-data", "--format", "vfat", "--wait")
			defer guest.Slot(t)()
			start(t, dir, args...).finish(c.status, c.want)
		})
	}
}

func TestNewestCloudInitSeedsFromServe(t *testing.T) { seedFromServe(t, "trixie") }

// The bridge is in a network namespace of the test's own, and so leads nowhere.
func TestBridgeAndRunningOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Run(t, dir, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "ops")
	testkit.WriteFiles(t, dir, map[string]string{"etc/qemu/bridge.conf": "allow lab0\n"})
	args := runArgs(t, "", "--network", "bridge:lab0", "--hostname", "bridged", "--layout", "nocloud",
		"--ip", "192.0.2.15/24", "--cloud-user-name", "ops", "--ssh-keys", "ops.pub")
	defer guest.Slot(t)()
	run := startProgram(t, dir, nil, append([]string{"unshare", "--net", "--mount", "sh", "-ec", `
		mount -t overlay -o ro,lowerdir=etc:/etc overlay /etc
		ip link add lab0 up type bridge
		ip address add 192.0.2.1/24 dev lab0
		exec "$@"`, "sh", filepath.Join(testkit.Bin(t), "cfgdrive")}, args...)...)
	ssh := strings.Fields(run.await("ops@192.0.2.15"))
	run.await("first boot done; the guest runs on")
	inside := []string{"nsenter", "--net", "--target", fmt.Sprint(run.Process.Pid)}
	login := []string{"-F", "none", "-i", "ops", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "hostname"}
	testkit.Contains(t, testkit.Run(t, dir, slices.Concat(inside, ssh, login)...), "bridged")
	testkit.Must(t, run.Process.Signal(os.Interrupt))
	run.finish(0)
}

func TestUEFIWithNothingToBoot(t *testing.T) {
	for _, flag := range []string{"--uefi", "--arch=arm64"} {
		start(t, bareDisks(t), bareArgs("blank.raw", flag, "--memory", "256M", "--accel", "tcg", "--wait")...).finish(1, "nothing to boot")
	}
}
