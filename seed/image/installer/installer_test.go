package installer

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/seed/image/disk"
	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/partition"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/tree"
	"cfgdrive/test/fake"
	"cfgdrive/test/testkit"
)

func openDisk(t *testing.T, content []byte) (image *Image, path string, problems diag.List) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "disk.raw")
	testkit.Must(t, os.WriteFile(path, content, 0o600))
	opened, err := disk.Open(path, disk.Options{})
	testkit.Must(t, err)
	t.Cleanup(func() { opened.Close() })
	image = NewImage(opened, "amd64", &problems)
	return image, path, problems
}

func newInstaller(t *testing.T, args ...string) (n *Installer, imagePath string) {
	t.Helper()
	image, imagePath, problems := openDisk(t, fake.Disk(0xef, 0x83))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	id := func() string { return "an id" }
	return &Installer{Image: image, Kit: mustKit(t, fake.System()), Disk: "only", KernelArgs: args, InstanceID: id}, imagePath
}

func write(t *testing.T, n *Installer) []byte {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "out.iso"))
	testkit.Must(t, err)
	defer file.Close()
	root, err := tree.NewDir(0o755).With("meta-data", tree.NewFile(0o600, []byte("{}")))
	testkit.Must(t, err)
	size, err := n.Write(t.Context(), Output{file, file}, root, iso.Options{Label: "cidata", Epoch: time.Unix(1e9, 0)})
	testkit.Must(t, err)
	data, err := os.ReadFile(file.Name())
	testkit.Must(t, err)
	if int64(len(data)) != size {
		t.Fatalf("wrote %d bytes, and gave %d", len(data), size)
	}
	return data
}

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func read(data []byte) (*Info, error) {
	listed, err := iso.Read(sectionOf(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	return Read(sectionOf(data), listed)
}

func fileOf(t *testing.T, image io.ReaderAt, listed *volume.Volume, at string) []byte {
	t.Helper()
	entry := listed.Find(at)
	if entry == nil {
		t.Fatalf("there is no %s", at)
	}
	data, err := io.ReadAll(entry.Open(image))
	testkit.Must(t, err)
	return data
}

// uuidOf is what GRUB takes for it.
func uuidOf(image []byte) string {
	date := string(image[16*iso.SectorSize+830:][:16])
	return strings.Join([]string{date[:4], date[4:6], date[6:8], date[8:10], date[10:12], date[12:14], date[14:]}, "-")
}

func TestAnInstallerHoldsWhatItWasGiven(t *testing.T) {
	n, _ := newInstaller(t, "console=ttyS1,57600n8", `name="a; b"`)
	data := write(t, n)
	info, err := read(data)
	testkit.Must(t, err)
	file := func(at string) []byte { return fileOf(t, info.image, info.volume, at) }

	decoder, err := zstd.NewReader(nil)
	testkit.Must(t, err)
	defer decoder.Close()
	unpacked, err := decoder.DecodeAll(file(payload.ImagePath), nil)
	if err != nil || !bytes.Equal(unpacked, fake.Disk(0xef, 0x83)) {
		t.Errorf("the image does not unpack to the disk: %v", err)
	}
	if membersOf(t, file(initramfsPath))[payload.JobPath] != string(file(payload.JobPath)) {
		t.Error("the initramfs has another job than the ISO")
	}

	table, err := partition.Read(info.image)
	testkit.Must(t, err)
	if len(table.Partitions) != 1 || !table.Partitions[0].IsEFI() {
		t.Fatalf("partitions: %+v", table.Partitions)
	}
	esp := io.NewSectionReader(info.image, table.Partitions[0].Offset, table.Partitions[0].Size)
	inESP, err := fat.Read(esp, esp.Size())
	testkit.Must(t, err)
	for at, from := range map[string]string{
		"EFI/BOOT/BOOTX64.EFI": "usr/lib/shim/shimx64.efi.signed",
		"EFI/BOOT/grubx64.efi": "usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed",
	} {
		if !bytes.Equal(fileOf(t, esp, inESP, at), fake.System()[from].Data) {
			t.Errorf("%s is not %s", at, from)
		}
	}

	installed := "--set=installed " + uuidOf(file(payload.DrivePath))
	const kernel = "linux /boot/vmlinuz quiet console=tty0 console=ttyS1,57600n8 'name=a; b'\n"
	for menu, parts := range map[string][]string{
		string(file("boot/grub/grub.cfg")):                   {installed, kernel, "serial --unit=1 --speed=57600"},
		string(fileOf(t, esp, inESP, "EFI/debian/grub.cfg")): {installed, kernel, "--set=root " + uuidOf(data), "root=$disk,1\n"},
	} {
		for _, part := range parts {
			if !strings.Contains(menu, part) {
				t.Errorf("want %q in:\n%s", part, menu)
			}
		}
	}
}

func TestDamageToAnyFileOrBootRecordIsFound(t *testing.T) {
	n, _ := newInstaller(t)
	data := write(t, n)
	verify := func() error {
		info, err := read(data)
		if err != nil {
			return err
		}
		return info.Verify(t.Context(), nil).Err()
	}
	testkit.Must(t, verify())
	info, _ := read(data)
	places := map[string]int64{"MBR": 433, "El Torito": 17*iso.SectorSize + 71}
	for _, entry := range info.volume.Entries {
		if entry.Mode.IsRegular() {
			places[entry.Path] = entry.Extents[0].Offset + entry.Size/2
		}
	}
	for name, at := range places {
		data[at] ^= 1
		if err := verify(); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("damage to %s gave: %v", name, err)
		}
		data[at] ^= 1
	}
}

func TestALaterFormatIsRefusedByName(t *testing.T) {
	n, _ := newInstaller(t)
	_, err := read(bytes.ReplaceAll(write(t, n), []byte(`"format": 1`), []byte(`"format": 2`)))
	if err == nil || !strings.Contains(err.Error(), "format 2, which needs a later cfgdrive") {
		t.Errorf("got %v", err)
	}
}

func TestTheImageIsReadOnce(t *testing.T) {
	n, imagePath := newInstaller(t)
	first := write(t, n)
	testkit.Must(t, os.Truncate(imagePath, 0))
	if !bytes.Equal(write(t, n), first) {
		t.Error("the second installer differs")
	}
}

func TestImagesThatWouldDisappoint(t *testing.T) {
	swapLast := fake.Disk(0x83, 0x82)
	copy(swapLast[4<<20+4086:], "SWAPSPACE2")
	for want, content := range map[string][]byte{
		"it has no partition table":                 make([]byte, 100),
		"it is truncated":                           fake.Disk(0xef, 0x83)[:5<<20],
		"must be set to boot by UEFI":               append(make([]byte, 440), fake.Disk(0xef, 0x83)[440:]...),
		"partition 2 lies after it":                 swapLast,
		"note: the image has no EFI partition, so ": fake.Disk(0x83),
	} {
		_, _, problems := openDisk(t, content)
		wantProblem(t, problems, want)
	}
}
