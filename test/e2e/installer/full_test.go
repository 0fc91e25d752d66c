//go:build e2e && full

package installer

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

// With the test in boot_test.go, these install by every pair of firmware, medium and kind of disk.

// stick is as large as a disk, so that a rule could take it for one.
func stick(t *testing.T, iso string) guest.Disk {
	testkit.Run(t, "", "truncate", "-s", fmt.Sprint(diskMiB, "M"), iso)
	return unchanged(t, guest.Disk{Path: iso, Bus: guest.USBStick, Serial: "STICK"})
}

// installWithMediumFirst leaves the medium first in the boot order, through the plan's restart too.
func (n *node) installWithMediumFirst(t *testing.T, firmware guest.Firmware, medium, target guest.Disk) guest.Result {
	t.Helper()
	got := guest.RunServer(t, server(firmware, medium, target))
	n.wantRunning(t, got, firmware, target)
	wantTimes(t, got.Console, startsWriting, 1)
	// UEFI may skip the medium once, as the installer names the disk for the next boot.
	_, lastBoot, _ := strings.Cut(got.Console, "first boot rebooting")
	testkit.Contains(t, lastBoot, startsOwnDisk)
	return got
}

func wantTimes(t *testing.T, console, text string, want int) {
	t.Helper()
	if got := strings.Count(console, text); got != want {
		t.Errorf("the console shows %q %d times, not %d", text, got, want)
	}
}

func TestMBRImageWipesOnceByBIOS(t *testing.T) {
	t.Parallel()
	n := newNode(t, guest.MBRImage(t), 2)
	n.datasource = "DataSourceNoCloud"
	medium := stick(t, n.build(t, "--disk", "only", "--wipe", "--layout", "nocloud"))
	target := usedDisk(t, guest.VirtioSCSI, "TARGET")
	n.installWithMediumFirst(t, guest.BIOS, medium, target)

	// Firmware and partitioners would bring the old GPT back from its copy at the disk's end.
	marks := testkit.Run(t, "", "wipefs", "--noheadings", "--output", "TYPE", target.Path)
	if strings.TrimSpace(marks) != "dos" {
		t.Errorf("the disk should have an MBR and no other mark, but has:\n%s", marks)
	}
}

func TestWipesOnceByUEFI(t *testing.T) {
	t.Parallel()
	n := newNode(t, guest.CloudImage(t), 2)
	medium := stick(t, n.build(t, "--disk", "size>=3G", "--wipe"))
	target := usedDisk(t, guest.NVMe, "TARGET")
	n.installWithMediumFirst(t, guest.UEFI, medium, target)

	// Where the firmware hides the disk from GRUB, the installer starts, and must know and start the disk.
	target.Unlisted = true
	hidden := server(guest.UEFI, medium, target)
	hidden.FailAt = append(hidden.FailAt, startsWriting)
	hidden.CutPowerAt = "Cloud-init v."
	testkit.Contains(t, guest.RunServer(t, hidden).Console, "install skipped", "already installed on /dev/nvme0n1")
}

func TestSecureBoot(t *testing.T) {
	t.Parallel()
	n := newNode(t, guest.CloudImage(t), 2)
	medium := stick(t, n.build(t, "--disk", "model=QEMU HARDDISK"))
	got := n.installWithMediumFirst(t, guest.SecureBoot, medium, blankDisk(t, guest.AHCI, "TARGET"))
	got.WantIn(t, "lockdown", "[integrity]")
}

func wantNoTable(t *testing.T, disk guest.Disk) {
	t.Helper()
	out, _ := exec.Command("sfdisk", "--dump", disk.Path).CombinedOutput()
	testkit.Contains(t, string(out), "does not contain a recognized partition table")
}

func TestPowerCutWhileWriting(t *testing.T) {
	t.Parallel()
	n := newNode(t, guest.CloudImage(t), 1)
	target := blankDisk(t, guest.VirtioSCSI, "TARGET")
	// The disk is first, so the CD starts only while the disk cannot.
	s := server(guest.UEFI, target, guest.Disk{Path: n.build(t, "--disk", "only"), Bus: guest.SATACD})
	s.NVRAM = filepath.Join(n.dir, "nvram")

	cut := s
	cut.CutPowerAt = "install writing " // and the first percentage
	wantTimes(t, guest.RunServer(t, cut).Console, "install done", 0)
	wantNoTable(t, target)

	got := guest.RunServer(t, s)
	testkit.Contains(t, got.Console, "half installed")
	wantTimes(t, got.Console, startsWriting, 1)
	wantTimes(t, got.Console, startsOwnDisk, 0)
	n.wantRunning(t, got, guest.UEFI, target)
}

// Nothing stands in here: Salt is 2017.7.8, and the server's network has no other machine in it.
func TestCfg01(t *testing.T) {
	t.Parallel()
	n := &node{dir: t.TempDir(), image: guest.Day01Image(t), boots: 2}
	testkit.Run(t, n.dir, "bash", filepath.Join(testkit.Root(), "test/e2e/salt/testdata/day01.sh"))
	testkit.WriteFiles(t, n.dir, map[string]string{"user-data.yaml": n.userData(`
		fact log tail -n 60 /var/log/cfgdrive-agent.log
		fact done-flag ls /var/log/mcp/.bootstrap_done
		fact applied cat /var/log/applied
		fact decrypted cat /root/decrypted
		fact formula dpkg-query -Wf '${db:Status-Status}' salt-formula-ntp
		fact address ip -o -4 address show scope global`)})
	target := blankDisk(t, guest.NVMe, "TARGET")
	s := server(guest.BIOS, guest.Disk{Path: n.build(t, "--disk", "path=/dev/nvme0n1"), Bus: guest.SATACD}, target)
	s.NICs = []guest.NIC{{Net: "192.0.2.0/24"}}
	s.CPUs = 2
	s.MemoryMiB = 2048
	s.Timeout = 40 * time.Minute
	got := guest.RunServer(t, s)

	testkit.Contains(t, got.Console, "packed formulas ... ok", "cfgdrive: first boot done")
	wantTimes(t, got.Console, startsWriting, 1)
	wantTimes(t, got.Console, "warned", 0)
	got.Want(t, "hostname", "cfg01")
	got.Want(t, "done-flag", "/var/log/mcp/.bootstrap_done")
	got.WantIn(t, "applied", "ran linux.system.repo.", "ran salt.master.", "ran reclass.")
	got.Want(t, "decrypted", "pillar-s3cret")
	got.Want(t, "formula", "installed")
	got.WantIn(t, "address", "192.0.2.15/24")
	wantRoot(t, got, target)
}
