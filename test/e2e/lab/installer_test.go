//go:build e2e && full

package lab

import (
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func installerArgs(t *testing.T, command, rule string, more ...string) []string {
	return append([]string{
		command, "--hostname", "metal", "--format", "installer", "--image", guest.CloudImage(t), "--disk", rule,
		"--kernel-arg", guest.EmulationArgs(t),
	}, more...)
}

var installerMachine = []string{"--network", "isolated", "--memory", "768M", "--cpus", "1", "--timeout", "30m", "--wait"}

func TestAnInstallerRunsToThePlansVerdict(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Run(t, dir, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "ops")
	testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": `
steps:
  - {name: on the chosen disk, run: {shell: "findmnt -no SOURCE / | grep /dev/sda"}}
`})
	testkit.Cfgdrive(t, dir, installerArgs(t, "build", "only,serial=S3Z9*,model=MZ7 LH480,wwn=0x5002538e*,size>=20G",
		"--plan", "plan.yaml", "--seal-to", "ops.pub", "--ip", "192.0.2.15/24", "--mac", "52:54:00:00:00:07", "-o", "node.iso")...)
	defer guest.Slot(t)()
	start(t, dir, append([]string{"run", "node.iso", "--identity", "ops"}, installerMachine...)...).
		finish(0, "install done", "on the chosen disk ... ok", "first boot done")
}

// The installer calls a disk too small only once its rule has chosen it.
func TestAnInstallerRefusesASmallDiskOnEachBus(t *testing.T) {
	t.Parallel()
	defer guest.Slot(t)()
	for _, rule := range []string{"model=Samsung SSD 860 EVO 500GB,wwn=5002538e*", "path=/dev/nvme0n1,serial=N1", "path=/dev/vda,serial=V1"} {
		args := append(installerArgs(t, "run", rule, "--disk-size", "64M"), installerMachine...)
		start(t, t.TempDir(), args...).finish(1, `first boot failed at step "install": refused`, "too small")
	}
}
