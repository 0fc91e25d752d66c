//go:build e2e

// Package installer tests `build --format installer` on emulated servers, from the firmware to the plan's verdict.
package installer

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	refused = "cfgdrive: install refused"
	failed  = "cfgdrive: install failed"
	// startsWriting is printed once by each install.
	startsWriting = "cfgdrive: install writing: to"
	startsOwnDisk = "cfgdrive: this drive is installed on"
)

const spec = `
hostname: metal1
plan: plan.yaml
user-data: user-data.yaml
env: {GREETING: hello}
`

const plan = `format: 1
variables:
  GREETING: {}
steps:
  - {name: leave a mark, file: {path: /root/mark, content: "{{ GREETING }}"}}
`

const nodeFacts = `
root=$(findmnt --noheadings --output SOURCE /)
disk=/dev/$(lsblk --noheadings --output PKNAME "$root")
fact status sh -c 'cloud-init status; cfgdrive-agent status >/dev/null; echo "agent: $?"'
fact datasource datasource
fact hostname hostname
fact serial lsblk --noheadings --nodeps --output SERIAL "$disk"
fact root-mib sh -c 'df --block-size=1M --output=size / | tail -n 1'
fact firmware sh -c 'test -d /sys/firmware/efi && echo UEFI || echo BIOS'
fact lockdown cat /sys/kernel/security/lockdown
fact failed-units systemctl --failed --no-legend
`

// A node is the folder of an installer's inputs, and what its first boot should show.
type node struct {
	dir, image string
	boots      int // that its plan takes
	datasource string
}

func newNode(t *testing.T, image string, boots int) *node {
	n := &node{dir: t.TempDir(), image: image, boots: boots, datasource: "DataSourceConfigDrive"}
	testkit.WriteFiles(t, n.dir, map[string]string{
		"drive.yaml":     spec,
		"plan.yaml":      plan + strings.Repeat("  - {name: restart, reboot: true}\n", boots-1),
		"user-data.yaml": n.userData("fact mark cat /root/mark"),
	})
	return n
}

func (n *node) userData(moreFacts string) string {
	await := "cfgdrive-agent status --wait >/dev/null && await_boot " + strconv.Itoa(n.boots)
	return "#cloud-config\nmanage_etc_hosts: localhost\n" + guest.CheckConfig(await+nodeFacts+moreFacts)
}

// build gives the path of a new installer.
func (n *node) build(t *testing.T, flags ...string) string {
	iso := filepath.Join(t.TempDir(), "node.iso")
	args := []string{"build", "drive.yaml", "--format", "installer", "--image", n.image, "-o", iso}
	testkit.Cfgdrive(t, n.dir, append(append(args, "--kernel-arg", guest.EmulationArgs(t)), flags...)...)
	return iso
}

// server ends the test when an installer stops, which would else wait for ever.
func server(firmware guest.Firmware, disks ...guest.Disk) guest.Server {
	return guest.Server{Firmware: firmware, Disks: disks, NICs: []guest.NIC{{}}, FailAt: []string{refused, failed}}
}

// wantRunning compares nodeFacts with the server that should have been installed on target.
func (n *node) wantRunning(t *testing.T, got guest.Result, firmware guest.Firmware, target guest.Disk) {
	t.Helper()
	testkit.Contains(t, got.Console, "cfgdrive: first boot done")
	got.Want(t, "status", "status: done\nagent: 0")
	got.Want(t, "datasource", n.datasource)
	got.Want(t, "hostname", "metal1")
	got.Want(t, "mark", "hello")
	got.Want(t, "failed-units", "")
	got.Want(t, "firmware", map[bool]string{true: "BIOS", false: "UEFI"}[firmware == guest.BIOS])
	wantRoot(t, got, target)
}

// wantRoot fails unless the root is on target, has grown to fill it, and has left its partition table sound.
func wantRoot(t *testing.T, got guest.Result, target guest.Disk) {
	t.Helper()
	got.Want(t, "serial", target.Serial)
	size, err := strconv.Atoi(got.Fact(t, "root-mib"))
	testkit.Must(t, err)
	if size < diskMiB*9/10 {
		t.Errorf("the root has %d MiB of the disk's %d", size, diskMiB)
	}
	wantSoundTable(t, target)
}
