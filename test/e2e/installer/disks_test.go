//go:build e2e

package installer

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

// diskMiB is more than twice the size of any image.
const diskMiB = 4096

func blankDisk(t *testing.T, bus guest.Bus, serial string) guest.Disk {
	disk := guest.Disk{Path: filepath.Join(t.TempDir(), "disk.raw"), Bus: bus, Serial: serial}
	testkit.Run(t, "", "truncate", "-s", fmt.Sprint(diskMiB, "M"), disk.Path)
	return disk
}

// usedDisk has a GPT, and a filesystem in its partition.
func usedDisk(t *testing.T, bus guest.Bus, serial string) guest.Disk {
	disk := blankDisk(t, bus, serial)
	testkit.Run(t, "", "sh", "-ec", `
		printf 'label: gpt\n1MiB,,L\n' | sfdisk --quiet "$0"
		mke2fs -q -F -t ext4 -L precious -d "$1" -E offset=1048576 "$0" 64M`, disk.Path, filepath.Join(testkit.Root(), "docs"))
	return disk
}

// unchanged has the test fail at its end if a disk differs from what it is now by any byte.
func unchanged(t *testing.T, disk guest.Disk) guest.Disk {
	before := filepath.Join(t.TempDir(), "before.raw")
	testkit.Run(t, "", "cp", "--sparse=always", disk.Path, before)
	t.Cleanup(func() {
		out, err := exec.Command("qemu-img", "compare", "-f", "raw", "-F", "raw", before, disk.Path).CombinedOutput()
		if err != nil {
			t.Errorf("the disk %s has changed: %s", disk.Serial, out)
		}
	})
	return disk
}

func wantSoundTable(t *testing.T, disk guest.Disk) {
	t.Helper()
	var complaints strings.Builder
	sfdisk := exec.Command("sfdisk", "--verify", disk.Path)
	sfdisk.Stderr = &complaints
	out, err := sfdisk.Output()
	if err != nil || complaints.Len() > 0 || !strings.Contains(string(out), "No errors detected") {
		t.Errorf("sfdisk --verify: %v\n%s%s", err, out, &complaints)
	}
}
