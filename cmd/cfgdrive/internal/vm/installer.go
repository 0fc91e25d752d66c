package vm

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/payload"
)

// A bus is a way to attach an installer's blank disk, with the names that QEMU lets it have there.
type bus struct {
	path          string
	serial, model int // their longest
	hasWWN        bool
	controller    string // "" if it needs none of its own
	device        string
	modelOption   string
}

func buses() []bus {
	slot := fmt.Sprintf(",addr=%#x", rootSlot)
	return []bus{
		{path: "/dev/sda", serial: 36, model: 16, hasWWN: true, device: "scsi-hd,bus=scsi.0,device_id=disk", modelOption: "product"},
		{path: "/dev/sda", serial: 20, model: 40, hasWWN: true, device: "ide-hd,bus=sata.0", modelOption: "model",
			controller: "ahci,id=sata" + slot},
		{path: "/dev/nvme0n1", serial: 20, device: "nvme" + slot},
		{path: "/dev/vda", serial: 20, device: "virtio-blk-pci" + slot},
	}
}

// blankDisk is what an installer is tried on.
type blankDisk struct {
	bus
	payload.Disk
}

// fit gives the disk that is nearest to wanted, of those that the bus can have.
func (b bus) fit(wanted payload.Disk) blankDisk {
	cut := func(text string, longest int) string { return strings.ToValidUTF8(text[:min(len(text), longest)], "") }
	disk := payload.Disk{
		Paths: []string{b.path}, Size: wanted.Size,
		Serial: cut(cmp.Or(wanted.Serial, "blank"), b.serial), Model: cut(wanted.Model, b.model),
	}
	const digits = 16
	wwn := cut(wanted.WWN+strings.Repeat("0", digits), digits)
	if number, err := strconv.ParseUint(wwn, 16, 64); err == nil && number != 0 && b.hasWWN {
		disk.WWN = wwn
	}
	return blankDisk{b, disk}
}

// chooseBlankDisk finds a disk that the rule matches.
func chooseBlankDisk(ruleText string, size int64) (blankDisk, error) {
	rule, err := payload.ParseRule(ruleText)
	if err != nil {
		return blankDisk{}, err
	}
	for _, b := range buses() {
		if disk := b.fit(rule.Example(size)); len(rule.Match([]payload.Disk{disk.Disk})) == 1 {
			return disk, nil
		}
	}
	return blankDisk{}, diag.Errorf(diag.Pos{}, "QEMU cannot make a disk that the rule %q matches", ruleText).
		Fix("try the spec with another rule: cfgdrive run SPEC --disk only")
}

// prepareInstall makes the blank disk. A disk-size is taken as it is, even one that the installer will refuse.
func (m *machine) prepareInstall(ctx context.Context) (err error) {
	const roomToGrow = 1 << 30
	m.blank, err = chooseBlankDisk(m.installer.Disk, m.installer.SmallestDisk+roomToGrow)
	if err != nil || m.wasKept {
		return err
	}
	const mebibyte = 1 << 20
	return m.makeDisk(ctx, cmp.Or(m.DiskSize, node.Size(m.blank.Size+mebibyte-1)/mebibyte*mebibyte))
}

// attachInstaller has the disk first in the boot order: the firmware passes over it only while it is blank.
// All else is a CD, since a rule may ask for a machine with one disk.
func (m *machine) attachInstaller(qemu *command) {
	qemu.add("-device", "virtio-scsi-pci,id=scsi,addr=%#x", seedSlot)
	if m.blank.controller != "" {
		qemu.add("-device", "%s", m.blank.controller)
	}
	names := ",serial=" + optionText(m.blank.Serial)
	if m.blank.Model != "" {
		names += "," + m.blank.modelOption + "=" + optionText(m.blank.Model)
	}
	if m.blank.WWN != "" {
		names += ",wwn=0x" + m.blank.WWN
	}
	qemu.add("-device", "%s,drive=root,bootindex=0%s", m.blank.device, names)
	qemu.add("-device", "scsi-cd,bus=scsi.0,drive=seed,bootindex=1")
	if m.keyMedium != "" {
		qemu.add("-device", "scsi-cd,bus=scsi.0,drive=keys")
	}
}

// needsUEFI reports whether BIOS cannot boot the machine's installer, or what that installs.
func (m *machine) needsUEFI() bool {
	return m.installer != nil && (m.installer.BIOS == "" || !m.installer.ImageBIOS)
}
