//go:build linux

package guest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

// Server is one run of a machine that has only the disks given, and a screen. Its firmware boots them.
// It must end with a passed check, from CheckConfig, unless CutPowerAt or StopAtReset ends it.
type Server struct {
	Firmware Firmware
	NVRAM    string // keeps UEFI's variables in this file, for a later run
	Disks    []Disk // in the boot order
	NICs     []NIC

	CutPowerAt  string // kills QEMU as soon as the console shows this text
	ReadScreen  bool   // but first waits for the screen to show it too, and reads that
	StopAtReset bool
	FailAt      []string // fails the test as soon as the console shows one of these

	CPUs      int           // default 1
	MemoryMiB int           // default 768
	Timeout   time.Duration // default 15 minutes, not counting the wait for a slot
}

// Firmware is what boots a Server. SecureBoot trusts Microsoft's keys, as servers do.
type Firmware int

// The kinds of firmware.
const (
	BIOS Firmware = iota
	UEFI
	SecureBoot
)

// Disk is a raw file on a Server. The guest's writes go to it.
type Disk struct {
	Path       string
	Bus        Bus
	Serial     string
	SectorSize int  // default 512
	Unlisted   bool // left out of the boot order, so that OVMF does not show it to a boot loader
}

// Bus is how a Disk is attached.
type Bus int

// The ways to attach a disk. A BMC's virtual media is a USBCD.
const (
	AHCI Bus = iota
	NVMe
	VirtioSCSI
	USBStick
	USBCD
	SATACD
)

// CheckConfig is the part of a cloud-config that has a guest run a check, as Boot's Check does.
func CheckConfig(check string) string {
	script := base64.StdEncoding.EncodeToString([]byte(checkFunctions + check + "\n"))
	return fmt.Sprintf("write_files: [{path: %s, encoding: b64, content: %s}]\n", checkPath, script)
}

// RunServer powers a server on, and fails the test unless it ends as it should.
func RunServer(t testing.TB, s Server) Result {
	t.Helper()
	scratch := t.TempDir()
	args := append(machineArgs(s.CPUs, s.MemoryMiB, s.NICs), "-machine", "q35", "-device", "VGA,addr=1")
	args = append(args, s.firmwareArgs(t, cmp.Or(s.NVRAM, filepath.Join(scratch, "nvram")))...)
	for i, disk := range s.Disks {
		args = append(args, disk.qemuArgs(t, i)...)
	}
	if s.StopAtReset {
		args = append(args, "-no-reboot")
	}
	return emulation{
		dir: scratch, args: args, checks: !s.StopAtReset,
		cutPowerAt: s.CutPowerAt, failAt: s.FailAt, readScreen: s.ReadScreen, timeout: s.Timeout,
	}.run(t)
}

func (s Server) firmwareArgs(t testing.TB, nvram string) (args []string) {
	suffix := "_4M.fd"
	switch s.Firmware {
	case BIOS:
		return nil
	case SecureBoot:
		suffix = "_4M.ms.fd"
		args = []string{"-machine", "smm=on", "-global", "cfi.pflash01.secure=on"}
	}
	if _, err := os.Stat(nvram); err != nil {
		testkit.Run(t, "", "cp", "/usr/share/OVMF/OVMF_VARS"+suffix, nvram)
	}
	return append(args,
		"-drive", "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE"+suffix,
		"-drive", "if=pflash,format=raw,file="+optionPath(t, nvram))
}

// qemuArgs gives each disk a controller of its own, except for the chipset's AHCI.
func (d Disk) qemuArgs(t testing.TB, index int) []string {
	// Killing QEMU loses nothing that it has handed to the host, so flushes would only cost time.
	drive := fmt.Sprintf("if=none,id=disk%d,format=raw,cache=unsafe,discard=unmap,file=%s", index, optionPath(t, d.Path))
	var controller, device string
	switch d.Bus {
	case AHCI:
		device = fmt.Sprintf("ide-hd,bus=ide.%d", index)
	case SATACD:
		device = fmt.Sprintf("ide-cd,bus=ide.%d", index)
	case NVMe:
		device = "nvme"
	case VirtioSCSI:
		controller = "virtio-scsi-pci"
		device = "scsi-hd"
	case USBStick, USBCD:
		controller = "qemu-xhci"
		device = "usb-storage,removable=on"
	}
	if d.Bus == SATACD || d.Bus == USBCD {
		drive += ",media=cdrom"
	}
	if d.SectorSize != 0 {
		device += fmt.Sprintf(",logical_block_size=%d,physical_block_size=%[1]d", d.SectorSize)
	}
	if d.Serial != "" {
		device += ",serial=" + d.Serial
	}
	if !d.Unlisted {
		device += fmt.Sprintf(",bootindex=%d", index)
	}
	args := []string{"-drive", drive}
	if controller != "" {
		args = append(args, "-device", fmt.Sprintf("%s,id=controller%d", controller, index))
		device += fmt.Sprintf(",bus=controller%d.0", index)
	}
	return append(args, "-device", fmt.Sprintf("%s,drive=disk%d", device, index))
}
