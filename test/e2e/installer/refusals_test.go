//go:build e2e && full

package installer

import (
	"os"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

const nothingWritten = "Nothing was written"

// refusal boots an installer that must refuse, on the screen as on the serial port, and leave every disk as it is.
func refusal(t *testing.T, firmware guest.Firmware, iso string, disks ...guest.Disk) string {
	t.Helper()
	s := refusingServer(t, firmware, iso, disks...)
	s.CutPowerAt = nothingWritten
	s.ReadScreen = true
	got := guest.RunServer(t, s)
	for line := range strings.Lines(got.Console) {
		_, said, isInstallers := strings.Cut(line, "cfgdrive: install ")
		if isInstallers && !got.ScreenShows(said) {
			t.Errorf("the screen lacks %q", said)
		}
	}
	testkit.Contains(t, got.Console, refused)
	return got.Console
}

func refusingServer(t *testing.T, firmware guest.Firmware, iso string, disks ...guest.Disk) guest.Server {
	s := server(firmware, guest.Disk{Path: iso, Bus: guest.USBCD})
	for _, disk := range disks {
		s.Disks = append(s.Disks, unchanged(t, disk))
	}
	s.FailAt = []string{failed, "install writing "}
	s.StopAtReset = true
	return s
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	iso := newNode(t, guest.CloudImage(t), 1).build(t, "--disk", "serial=DISK*")

	t.Run("two matches", func(t *testing.T) {
		t.Parallel()
		console := refusal(t, guest.BIOS, iso, blankDisk(t, guest.AHCI, "DISK1"), blankDisk(t, guest.NVMe, "DISK2"))
		testkit.Contains(t, console, "matches 2 disks", "rule: serial=DISK1\n", "rule: serial=DISK2\n")
	})
	t.Run("no match", func(t *testing.T) {
		t.Parallel()
		console := refusal(t, guest.UEFI, iso,
			blankDisk(t, guest.AHCI, "SATA"), usedDisk(t, guest.VirtioSCSI, "SCSI"), blankDisk(t, guest.NVMe, "NVME"))
		testkit.Contains(t, console, "matches no disk of the 3",
			`4G, model "QEMU HARDDISK", serial "SATA", blank; rule: serial=SATA`,
			`4G, model "QEMU HARDDISK", serial "SCSI", holds`, "rule: serial=SCSI",
			`/dev/nvme0n1, 4G, model "QEMU NVMe Ctrl", serial "NVME", blank; rule: serial=NVME`)
	})
	t.Run("a filesystem without wipe", func(t *testing.T) {
		t.Parallel()
		disk := blankDisk(t, guest.VirtioSCSI, "DISK")
		testkit.Run(t, "", "mke2fs", "-q", "-F", "-t", "ext4", disk.Path)
		testkit.Contains(t, refusal(t, guest.BIOS, iso, disk), "holds data", "ext", "--wipe")
	})
	t.Run("4K sectors", func(t *testing.T) {
		t.Parallel()
		disk := blankDisk(t, guest.NVMe, "DISK")
		disk.SectorSize = 4096
		testkit.Contains(t, refusal(t, guest.BIOS, iso, disk), "/dev/nvme0n1 has sectors of 4096 bytes")
	})
	t.Run("too small, and waits", func(t *testing.T) {
		t.Parallel()
		disk := blankDisk(t, guest.AHCI, "DISK")
		testkit.Must(t, os.Truncate(disk.Path, 512<<20))
		s := refusingServer(t, guest.BIOS, iso, disk)
		s.CutPowerAt = nothingWritten + "\r\ncfgdrive: install disk" // It says it all again after a minute.
		testkit.Contains(t, guest.RunServer(t, s).Console, refused, "too small: it has 512 MiB")
	})
}

func TestDamagedPayload(t *testing.T) {
	t.Parallel()
	iso := newNode(t, guest.CloudImage(t), 1).build(t, "--disk", "only", "--wipe")
	flipMiddleBit(t, iso) // Most of an installer is its image.

	t.Run("spares data", func(t *testing.T) {
		t.Parallel()
		testkit.Contains(t, refusal(t, guest.BIOS, iso, usedDisk(t, guest.AHCI, "DISK")), "the payload is damaged")
	})
	// To read a slow medium only once, the installer checks as it writes where there is nothing to lose.
	t.Run("leaves a blank disk unbootable", func(t *testing.T) {
		t.Parallel()
		disk := blankDisk(t, guest.NVMe, "DISK")
		s := server(guest.BIOS, guest.Disk{Path: iso, Bus: guest.SATACD}, disk)
		s.FailAt = []string{refused, "install done"}
		s.CutPowerAt = "`cfgdrive verify` checks it"
		testkit.Contains(t, guest.RunServer(t, s).Console, failed, "the payload is damaged")
		wantNoTable(t, disk)
	})
}

func flipMiddleBit(t *testing.T, path string) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	testkit.Must(t, err)
	defer file.Close()
	info, err := file.Stat()
	testkit.Must(t, err)
	middle := make([]byte, 1)
	_, err = file.ReadAt(middle, info.Size()/2)
	testkit.Must(t, err)
	_, err = file.WriteAt([]byte{middle[0] ^ 1}, info.Size()/2)
	testkit.Must(t, err)
}
