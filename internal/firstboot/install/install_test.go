package install

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/test/testkit"
)

func TestInstallsOnTheOneDiskAndOnlyOnce(t *testing.T) {
	for _, scheme := range []string{"gpt", "mbr"} {
		t.Run(scheme, func(t *testing.T) {
			r := newRig(t, scheme, "serial=b2")
			r.job.Wipe = true
			r.addDisk("sda", "A1", used())
			r.addDisk("sdb", "B2", used())
			r.expect(r.boot(nil), console.InstallDone, "checking 100%", "to /dev/sdb", "verifying 100%")
			installed := r.disk("sdb")
			testkit.Must(t, r.differences(installed))

			// Not even if the rule now picks another disk, as one by path may.
			r.job.Disk = "path=/dev/sda"
			r.expect(r.boot(nil), console.InstallSkipped, "node-1 is already installed on /dev/sdb")
			if r.restarts != 0 || !bytes.Equal(r.disk("sdb"), installed) || !bytes.Equal(r.disk("sda"), used()) {
				t.Errorf("%d restarts, or a disk has changed", r.restarts)
			}
			installed[512+16]++ // the checksum of a GPT
			r.addDisk("sdb", "B2", installed)
			r.expect(r.boot(map[time.Duration]func(){time.Minute: func() { r.remove("sr0") }}), console.InstallSkipped)
			if r.restarts != 1 {
				t.Error("it did not restart when the medium was taken out")
			}
		})
	}
}

func TestAnotherDriveImageOrSystemIsNotThisOne(t *testing.T) {
	r := newRig(t, "mbr", "only")
	r.addDisk("sda", "A1", blank())
	r.expect(r.boot(nil), console.InstallDone)

	// Another system's last partition, which ends where ours did.
	other := r.disk("sda")
	copy(other[446+16+8:], "\x00\x40\x00\x00\x00\x38\x00\x00")
	if last := payload.Partitions(other[:mib])[1]; last.End() != diskSize-mib {
		t.Fatal(last)
	}
	ours := r.disk("sda")
	r.addDisk("sda", "A1", other)
	r.expect(r.boot(nil), console.InstallRefused, "holds data")

	r.addDisk("sda", "A1", ours)
	first := r.kit
	r.raw = append(bytes.Clone(r.raw[:imageSize-1]), 1)
	r.pack(t)
	r.expect(r.boot(nil), console.InstallRefused, "holds an earlier install", "holds data")
	r.kit = first
	r.drive = []byte("another drive with the same instance id")
	r.pack(t)
	r.expect(r.boot(nil), console.InstallRefused, "holds an earlier install", "holds data")
	r.job.Wipe = true
	r.addDisk("sdb", "B2", blank())
	r.job.Disk = "serial=B2"
	r.expect(r.boot(nil), console.InstallRefused, "/dev/sda has the drive of an earlier install")
	r.job.Disk = "serial=A1"
	r.expect(r.boot(nil), console.InstallDone)
}

func TestRefusals(t *testing.T) {
	set := func(file, text string) func(*rig) { return func(r *rig) { r.put(map[string]string{file: text}) } }
	holding := func(disk []byte) func(*rig) { return func(r *rig) { r.addDisk("sda", "A1", disk) } }
	second := func(r *rig) { r.addDisk("nvme0n1", "N,2", with(1080, "\x53\xef")) }
	spoil := func(pick func(*rig) []byte) func(*rig) {
		return func(r *rig) {
			r.job.Wipe = true
			r.addDisk("sda", "A1", used())
			pick(r)[len(pick(r))-20] ^= 1
		}
	}
	unfinished := string(marker([]string{"GPT", "MBR"}))
	for name, c := range map[string]struct {
		rule    string
		prepare func(*rig)
		want    string
	}{
		"two": {"size>=10M", second, `install disk: /dev/nvme0n1, 16M, model "Test Disk", serial "N,2", holds ext4; rule: serial=N?2
cfgdrive: install disk: /dev/sda, 16M, model "Test Disk", serial "A1", blank; rule: serial=A1
cfgdrive: install refused: the rule size>=10M matches 2 disks`},
		"not only":     {"only", second, "matches no disk of the 2"},
		"none":         {"serial=A", second, "matches no disk"},
		"no disks":     {"only", func(r *rig) { r.remove("sda") }, "shows none"},
		"own stick":    {"serial=STICK", func(r *rig) { r.job.Wipe = true; r.addMedium("sdb") }, "matches no disk"},
		"no medium":    {"only", func(r *rig) { r.remove("sr0") }, "own medium was not found"},
		"small":        {"only", holding(make([]byte, 8*mib-512)), "too small"},
		"4Kn":          {"only", set("sys/block/sda/queue/logical_block_size", "4096\n"), "sectors of 4096"},
		"read-only":    {"only", set("sys/block/sda/ro", "1\n"), "read-only"},
		"unreadable":   {"only", set("dev/sda", "short"), "cannot be read"},
		"MBR":          {"only", holding(with(510, "\x55\xaa")), "holds data (MBR). To overwrite it, build again with --wipe"},
		"backup GPT":   {"only", holding(with(-512, "EFI PART")), "holds data (GPT)"},
		"RAID at end":  {"only", holding(with(-65536, "\xfc\x4e\x2b\xa9")), "holds data (software RAID)"},
		"LVM":          {"only", holding(with(512, "LABELONE")), "holds data (LVM)"},
		"marker, LVM":  {"only", holding(with(0, unfinished+"LABELONE")), "holds data (LVM)"},
		"marker, MBR":  {"only", holding(with(0, unfinished[:510]+"\x55\xaa")), "holds data (MBR)"},
		"cut image":    {"only", func(r *rig) { r.packed = r.packed[:1000] }, "the payload is damaged"},
		"spoilt start": {"only", func(r *rig) { r.packed[100] ^= 1 }, "the payload is damaged"},
		"spoilt image": {"only", spoil(func(r *rig) []byte { return r.packed }), "the payload is damaged"},
		"spoilt drive": {"only", spoil(func(r *rig) []byte { return r.drive }), "the payload is damaged"},
		"another's medium": {"only", func(r *rig) {
			other := r.kit
			other.job.InstanceID = "node-2"
			r.onMedium["sr0"] = other.files()
		}, "/dev/sr0: it is another installer"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "gpt", c.rule)
			r.addDisk("sda", "A1", blank())
			c.prepare(r)
			before, _ := os.ReadFile(filepath.Join(r.root, "dev/sda"))
			b := r.boot(nil)
			r.expect(b, console.InstallRefused, c.want, "Nothing was written")
			after, _ := os.ReadFile(filepath.Join(r.root, "dev/sda"))
			if !bytes.Equal(before, after) || slices.Contains(r.opened, "sdb") {
				t.Error("a disk was written")
			}
			if len(b.verdicts) < 4 {
				t.Errorf("the refusal was not repeated:\n%s", b.text)
			}
		})
	}
}

func TestDamageFoundWhileWritingLeavesTheDiskForTheNextTry(t *testing.T) {
	r := newRig(t, "gpt", "only")
	r.addDisk("sda", "A1", blank())
	for _, file := range [][]byte{r.packed, r.drive} {
		file[len(file)-20] ^= 1
		r.expect(r.boot(nil), console.InstallFailed, "the payload is damaged")
		if len(payload.Partitions(r.disk("sda")[:mib])) > 0 {
			t.Error("the disk has a partition table")
		}
		file[len(file)-20] ^= 1
	}
	r.expect(r.boot(nil), console.InstallDone, "half installed")
	testkit.Must(t, r.differences(r.disk("sda")))
}

func TestOnlyCountsNeitherTheStickNorWhatIsNoDisk(t *testing.T) {
	r := newRig(t, "gpt", "only")
	r.addDisk("sr0", "", nil)
	r.addMedium("sda")
	r.addDisk("sdb", "EMPTY-READER", nil)
	r.addDisk("mmcblk0", "A1", blank())
	r.addDisk("mmcblk0boot0", "A1", make([]byte, mib))
	r.addDisk("nvme0c0n1", "A1", make([]byte, mib))
	r.put(map[string]string{"sys/block/nvme0c0n1/hidden": "1\n", "sys/block/loop0/size": "99999\n"})
	r.expect(r.boot(nil), console.InstallDone, "restarting from /dev/mmcblk0")
}

func TestWaitsForSlowDevices(t *testing.T) {
	type events = map[time.Duration]func()
	r := newRig(t, "gpt", "size>=10M")
	r.addDisk("sda", "A1", blank())
	late := func() { r.addDisk("sdb", "B2", blank()) }
	r.expect(r.boot(events{4 * time.Second: late}), console.InstallRefused, "matches 2 disks")

	r.remove("sdb")
	r.put(map[string]string{"sys/class/nvme/nvme0/state": "connecting\n"})
	r.expect(r.boot(events{time.Minute: late}), console.InstallRefused, "matches 2 disks")

	r.put(map[string]string{"sys/class/nvme/nvme0/state": "live\n"})
	r.job.Disk = "serial=B2"
	r.remove("sdb")
	r.remove("sr0")
	r.expect(r.boot(events{25 * time.Second: late, 50 * time.Second: func() { r.addMedium("sr0") }}), console.InstallDone)
}

func TestLoadsDriversAsBusesAppear(t *testing.T) {
	r := newRig(t, "gpt", "only")
	files := map[string]string{
		"lib/modules/modules.dep": `kernel/xhci-pci.ko.xz: kernel/xhci-hcd.ko.xz kernel/usbcore.ko.xz
kernel/xhci-hcd.ko.xz: kernel/usbcore.ko.xz
kernel/usbcore.ko.xz:
kernel/usb-storage.ko: kernel/usbcore.ko.xz
kernel/uas.ko: kernel/usb-storage.ko
kernel/sd_mod.ko:
kernel/crc-intel.ko:
kernel/crc-generic.ko:
kernel/left-out.ko:
kernel/unused.ko:
`,
		"lib/modules/modules.alias": `# Aliases extracted from modules themselves.
alias pci:v*d*sv*sd*bc0Csc03i30* xhci_pci
alias pci:v*d*sv*sd*bc0Csc03i30* left_out
alias pci:v00001000d* unused
alias usb:v*p*d0[0-2]*ic08* usb_storage
alias crct10dif crc_intel
alias crct10dif crc_generic
`,
		"lib/modules/modules.softdep":           "softdep sd_mod pre: crct10dif\nsoftdep usb-storage post: uas\n",
		"sys/bus/pci/devices/0:00:4.0/modalias": "pci:v00001B36d0000000Dsv00001AF4sd00001100bc0Csc03i30\n",
	}
	want := strings.Fields("crc_intel crc_generic sd_mod usbcore xhci_hcd xhci_pci usb_storage uas")
	for _, name := range strings.Fields("crc-intel crc-generic sd_mod usbcore xhci-hcd xhci-pci usb-storage uas unused") {
		files["lib/modules/kernel/"+name+".ko"] = ""
	}
	r.put(files)
	r.onLoad["crc_intel"] = func() error { return syscall.ENODEV }
	r.onLoad["xhci_pci"] = func() error {
		r.put(map[string]string{"sys/bus/usb/devices/1-1:1.0/modalias": "usb:v46F4p0001d0100dc00ic08isc06\n"})
		return nil
	}
	r.onLoad["usb_storage"] = func() error { return syscall.EPERM }
	r.expect(r.boot(nil), console.InstallRefused, "(the driver usb_storage: operation not permitted)")
	if !slices.Equal(r.loaded, want) {
		t.Errorf("loaded %v, want %v", r.loaded, want)
	}
}

// Installed nodes keep these bytes, and a later installer must know them.
func TestMarksKeepTheirForm(t *testing.T) {
	job := payload.Job{Drive: payload.File{SHA256: "d"}, Image: payload.Image{File: payload.File{SHA256: "i"}}}
	got := trim(marker([]string{"GPT"})) + "\n" + trim(stamp(job, payload.Extent{Offset: mib}))
	const want = `cfgdrive: this install is unfinished. Whatever it lists below is its own to overwrite.
GPT
cfgdrive: installed at 1048576, drive d, image i`
	if got != want {
		t.Error(got)
	}
}
