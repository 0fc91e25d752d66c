package installer

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"cfgdrive/internal/diag"
	"cfgdrive/test/fake"
	"cfgdrive/test/testkit"
)

const modules = "lib/modules/" + fake.Release + "/"

func put(system fstest.MapFS, at string, data []byte) { system[at] = &fstest.MapFile{Data: data} }

func without(system fstest.MapFS, part string) fstest.MapFS {
	maps.DeleteFunc(system, func(at string, _ *fstest.MapFile) bool { return strings.Contains(at, part) })
	return system
}

var bootsBothWays = &Image{hasBootCode: true, efiPartition: 1}

func kitOf(image *Image, arch string, systems ...fs.FS) (*Kit, diag.List) {
	options := KitOptions{Arch: arch, Init: fake.Agent()}
	for i, files := range systems {
		options.Loaders = append(options.Loaders, System{"system " + strconv.Itoa(i), files})
	}
	options.Kernel = options.Loaders[0]
	var problems diag.List
	return NewKit(image, options, &problems), problems
}

func mustKit(t *testing.T, systems ...fs.FS) *Kit {
	t.Helper()
	kit, problems := kitOf(bootsBothWays, "amd64", systems...)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return kit
}

func wantProblem(t *testing.T, problems diag.List, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(problems.Error(), part) {
			t.Errorf("want %q in: %v", part, problems)
		}
	}
}

// membersOf reads an initramfs as the kernel does.
func membersOf(t *testing.T, initramfs []byte) map[string]string {
	t.Helper()
	stream, err := gzip.NewReader(bytes.NewReader(initramfs))
	testkit.Must(t, err)
	archive, err := io.ReadAll(stream)
	testkit.Must(t, err)
	members := map[string]string{}
	for len(archive) > 0 {
		size, err := strconv.ParseInt(string(archive[54:62]), 16, 32)
		testkit.Must(t, err)
		name, _, _ := bytes.Cut(archive[110:], []byte{0})
		archive = archive[(110+len(name)+1+3)&^3:]
		members[string(name)] = string(archive[:size])
		archive = archive[(size+3)&^3:]
	}
	return members
}

func TestKernelIsTheOneThatTheLoaderStarts(t *testing.T) {
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"no menu":       {nil, "6.1.0-10-amd64"},
		"a menu":        {map[string]string{"boot/grub/grub.cfg": "menuentry a { linux /vmlinuz-6.1.0-9-amd64 }"}, fake.Release},
		"a link":        {map[string]string{"boot/grub/grub.cfg": "linux /boot/vmlinuz.old ro"}, fake.Release},
		"a removed one": {map[string]string{"boot/grub/grub.cfg": "linux /vmlinuz-4.4.0"}, "6.1.0-10-amd64"},
		"a loader entry": {map[string]string{
			"boot/grub2/grubenv": "saved_entry=a\n", "boot/loader/entries/a.conf": "linux /vmlinuz-6.1.0-9-amd64\n",
		}, fake.Release},
	} {
		system := fake.System()
		system["boot/vmlinuz.old"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("vmlinuz-" + fake.Release)}
		put(system, "usr/lib/modules/6.1.0-10-amd64/vmlinuz", nil)
		put(system, "lib/modules/7.0.0-without-a-kernel/modules.dep", nil)
		for at, text := range test.files {
			put(system, at, []byte(text))
		}
		if found, err := findKernel(System{Files: system}); err != nil || found.release != test.want {
			t.Errorf("%s: got %s, %v; want %s", name, found.release, err, test.want)
		}
	}
}

func packed[Writer io.WriteCloser](t *testing.T, data []byte, open func(io.Writer) (Writer, error)) []byte {
	t.Helper()
	var buffer bytes.Buffer
	writer, err := open(&buffer)
	testkit.Must(t, err)
	_, err = writer.Write(data)
	testkit.Must(t, err)
	testkit.Must(t, writer.Close())
	return buffer.Bytes()
}

func TestDriversComeUnpackedWithAllThatTheyNeed(t *testing.T) {
	system := without(fake.System(), "/sd_mod.ko")
	disks := fake.Module("depends=scsi_mod,t10-pi", "alias=scsi:t-0x00*", "softdep=pre: crc-x absent post: late")
	core, integrity := fake.Module("depends=xhci-hcd"), fake.Module("depends=scsi_mod")
	put(system, modules+"sd_mod.ko.xz", packed(t, disks, xz.NewWriter))
	put(system, modules+"scsi_mod.ko.gz", packed(t, core, func(w io.Writer) (*gzip.Writer, error) { return gzip.NewWriter(w), nil }))
	put(system, modules+"t10-pi.ko.zst", packed(t, integrity, func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) }))
	put(system, modules+"crc32c-intel.ko", fake.Module("alias=crc-x"))
	put(system, modules+"late.ko", fake.Module())
	put(system, modules+"hpsa.ko", fake.Module("depends=in_another_package"))
	put(system, modules+"smartpqi.ko", fake.Module("depends=hpsa"))

	members := membersOf(t, mustKit(t, system).initramfs)
	for name, want := range map[string][]byte{"sd_mod": disks, "scsi_mod": core, "t10_pi": integrity, "late": fake.Module()} {
		if members["lib/modules/"+name+".ko"] != string(want) {
			t.Errorf("%s is missing or changed", name)
		}
	}
	for _, name := range []string{"e1000", "hpsa", "smartpqi"} {
		if members["lib/modules/"+name+".ko"] != "" {
			t.Errorf("%s was packed", name)
		}
	}
	for list, line := range map[string]string{
		"dep": "sd_mod.ko: t10_pi.ko scsi_mod.ko", "alias": "alias scsi:t-0x00* sd_mod",
		"softdep": "softdep sd_mod pre: crc32c_intel post: late",
	} {
		if text := members["lib/modules/modules."+list]; !slices.Contains(strings.Split(text, "\n"), line) {
			t.Errorf("modules.%s lacks %q:\n%s", list, line, text)
		}
	}
	if members["init"] != string(fake.Agent()) {
		t.Error("init is not the agent")
	}
}

func TestKernelsThatWillNotDo(t *testing.T) {
	_, problems := kitOf(bootsBothWays, "amd64", without(fake.System(), "modules.builtin"))
	wantProblem(t, problems, "error: the kernel 6.1.0-9-amd64 of system 0 has no driver for USB controllers", "installer-kernel")

	_, problems = kitOf(bootsBothWays, "amd64", without(fake.System(), "nvme"))
	wantProblem(t, problems, "warning: the kernel 6.1.0-9-amd64 of system 0 has no driver for NVMe")

	problems = nil
	CheckOwnKernel(System{"the image", without(without(fake.System(), "ahci"), "isofs")}, &problems)
	wantProblem(t, problems, "of the image has no driver for SATA controllers (ahci), so installed on such a disk")

	_, problems = kitOf(bootsBothWays, "arm64", fake.System())
	wantProblem(t, problems, "is not a Linux kernel for arm64")

	system := fake.System()
	put(system, modules+"vmd.ko.xz", []byte("cut short"))
	kit, problems := kitOf(bootsBothWays, "amd64", system)
	wantProblem(t, problems, "cannot read a module", "vmd.ko.xz")
	if kit != nil {
		t.Error("a kit was made without its drivers")
	}
}

func TestLoadersComeFromTheFirstSystemThatHasThem(t *testing.T) {
	first, rocky := without(without(fake.System(), "x86_64-efi"), "drivemap.mod"), without(fake.System(), "x86_64-efi")
	put(first, "boot/efi/EFI/debian/grubx64.efi", []byte("linked by grub-install"))
	put(rocky, "boot/efi/EFI/rocky/grubx64.efi", []byte("iso9660 \x03\x00\x00\x00\x18\x00\x00\x00/EFI/rocky\x00 /EFI/other"))
	put(rocky, "boot/efi/EFI/rocky/shimx64.efi", []byte("Rocky's shim"))
	kit := mustKit(t, first, rocky, fake.System())
	if kit.bios.from != "system 1" || string(kit.efi.shim) != "Rocky's shim" || kit.efi.prefix() != "EFI/rocky" {
		t.Errorf("BIOS from %s; shim %q with prefix %s", kit.bios.from, kit.efi.shim, kit.efi.prefix())
	}
}

func TestMissingLoadersAreNamed(t *testing.T) {
	_, problems := kitOf(bootsBothWays, "amd64", without(fake.System(), "i386-pc"), fstest.MapFS{})
	wantProblem(t, problems, "error: the ISO cannot boot by BIOS: no GRUB for it is in system 0 or in system 1", "grub-pc-bin")

	_, problems = kitOf(bootsBothWays, "amd64", without(fake.System(), "chain.mod"))
	wantProblem(t, problems, "the GRUB of system 0 cannot be used", "chain.mod")

	kit, problems := kitOf(&Image{hasBootCode: true}, "amd64", without(fake.System(), "x86_64-efi"))
	wantProblem(t, problems, "note: the ISO cannot boot by UEFI", "grub-efi-amd64-signed", "grub2-efi-x64")
	if kit == nil || problems.Failed() {
		t.Error("an image that boots only by BIOS was refused for want of a UEFI loader")
	}

	if kit, problems := kitOf(&Image{}, "amd64", without(fake.System(), "usr/lib/grub")); kit != nil || !problems.Blocked() {
		t.Errorf("an ISO without any loader could be built: %v", problems)
	}
}

func TestArm64BootsByUEFIOnly(t *testing.T) {
	system := fake.System()
	put(system, "boot/vmlinuz-"+fake.Release, append(make([]byte, 0x38), "ARM\x64 kernel"...))
	put(system, "usr/lib/grub/arm64-efi/monolithic/grubaa64.efi", []byte("iso9660"))
	kit, problems := kitOf(bootsBothWays, "arm64", system)
	if len(problems) > 0 || kit.bios != nil || kit.machine.firstProgram() != "EFI/BOOT/BOOTAA64.EFI" {
		t.Errorf("problems: %v", problems)
	}
}

func FuzzModule(f *testing.F) {
	f.Add(fake.Module("depends=a,b", "softdep=pre: c post: d", "alias=e"))
	f.Fuzz(func(_ *testing.T, data []byte) {
		if m := (&module{data: data}); m.readInfo() == nil {
			(&drivers{modules: map[string]*module{"a": m}}).lists()
		}
	})
}
