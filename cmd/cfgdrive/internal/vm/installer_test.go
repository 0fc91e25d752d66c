package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cfgdrive/seed/spec"
	"cfgdrive/test/fake"
	"cfgdrive/test/testkit"
)

func TestTheBlankDiskMatchesTheRule(t *testing.T) {
	for rule, want := range map[string]string{
		"only":                            "scsi-hd,bus=scsi.0,device_id=disk,drive=root,bootindex=0,serial=blank ",
		"serial=S3Z9,model=MZ7 LH*":       "serial=s3z9,product=mz7_lh",
		"wwn=0x5002538e*":                 "wwn=0x5002538e",
		"model=Samsung SSD 860 EVO 500GB": "ide-hd,bus=sata.0,drive=root,bootindex=0,serial=blank,model=samsung_ssd_860_evo_500gb ",
		"path=/dev/sd*":                   "scsi-hd",
		"path=/dev/nvme0n1,serial=N1":     "nvme,addr=0x1c,drive=root,bootindex=0,serial=n1 ",
		"path=/dev/vda":                   "virtio-blk-pci",
		"path=/dev/sdb":                   "QEMU cannot make a disk",
		"wwn=" + strings.Repeat("6", 32):  "--disk only",
	} {
		var m machine
		var qemu command
		var err error
		m.blank, err = chooseBlankDisk(rule, 1<<30)
		if err == nil {
			m.attachInstaller(&qemu)
		}
		wantParts(t, rule, fmt.Sprint(qemu.args, err), want)
	}
}

func TestAnInstallerIsTriedOnABlankDisk(t *testing.T) {
	tr := newTrial(t)
	for flag := range slices.Chunk(fake.InstallerFlags(t, "."), 2) {
		tr.set(spec.Key(strings.TrimPrefix(flag[0], "--")), flag[1])
	}
	tr.set(spec.Disk, "serial=a1,size>=400G")
	tr.set(spec.Output, "node.iso")
	tr.KeepDisk = "kept.qcow2"
	installFirmware(t)
	testkit.Must(t, tr.run(t).Err())
	wantParts(t, "the disk", testkit.ReadFile(t, "kept.qcow2"), "create -f qcow2 /", " 429496729600\n")
	wantParts(t, "QEMU's command line", testkit.ReadFile(t, "qemu.args"), "/node.iso ", "scsi-cd,bus=scsi.0,drive=seed,bootindex=1")

	tr.Drive = "node.iso"
	tr.KeepDisk = ""
	_, err := Run(t.Context(), tr.Options)
	wantParts(t, "the error", fmt.Sprint(err), "holds its image")

	tr.set(spec.Image, "")
	t.Setenv("STANDIN_CONSOLE", "cfgdrive: install disk: /dev/sda, 1M\ncfgdrive: install refused: it is too small\n")
	t.Setenv("STANDIN_THEN", "")
	wantParts(t, "the verdict", fmt.Sprint(tr.run(t).Err()), `failed at step "install": refused: it is too small`)
	wantParts(t, "the progress", strings.Join(tr.said, "\n"), "install disk: /dev/sda, 1M")
}
