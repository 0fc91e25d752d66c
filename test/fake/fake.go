// Package fake makes small stand-ins for what an installer is built from. They have the formats that the builder
// reads, and no code, so nothing made of them boots.
package fake

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/test/testkit"
)

// Release is that of the kernel in System.
const Release = "6.1.0-9-amd64"

var le = binary.LittleEndian

// InstallerFlags writes disk.raw, kernel/ and agent into dir, and gives the flags with which `cfgdrive build` makes
// an installer of them. Only --disk is left to add.
func InstallerFlags(t testing.TB, dir string) []string {
	t.Helper()
	image, kernel, agent := filepath.Join(dir, "disk.raw"), filepath.Join(dir, "kernel"), filepath.Join(dir, "agent")
	testkit.Must(t, os.CopyFS(kernel, System()))
	testkit.Must(t, os.WriteFile(image, Disk(0xef, 0x83), 0o600))
	testkit.Must(t, os.WriteFile(agent, Agent(), 0o600))
	return []string{
		"--format", "installer", "--image", image, "--installer-kernel", kernel, "--agent", agent, "--guest", "debian-12",
	}
}

// Disk has boot code, and an MBR with a partition of each type. Each is 3 MiB, the first of which is noise.
func Disk(types ...byte) []byte {
	const mib, sector = 1 << 20, 512
	disk := make([]byte, mib+3*mib*len(types))
	copy(disk, "boot code")
	copy(disk[510:], "\x55\xaa")
	for i, kind := range types {
		start, entry := mib+3*mib*i, disk[446+16*i:]
		entry[4] = kind
		le.PutUint32(entry[8:], uint32(start/sector))
		le.PutUint32(entry[12:], 3*mib/sector)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(disk[start:][:mib]) // It cannot fail.
	}
	return disk
}

// Agent passes for a static one, for amd64.
func Agent() []byte { return object(elf.ET_EXEC, payload.JobPath) }

// Kernel has the header of one for amd64.
func Kernel(release string) []byte { return append(make([]byte, 0x202), "HdrS "+release...) }

// Module has these fields, such as "depends=a,b", as its information.
func Module(fields ...string) []byte { return object(elf.ET_REL, strings.Join(fields, "\x00")+"\x00") }

// object has one section, .modinfo.
func object(kind elf.Type, content string) []byte {
	const headerSize, sectionSize, names = 64, 64, "\x00.modinfo\x00"
	const dataAt = headerSize + 3*sectionSize
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(kind), Machine: uint16(elf.EM_X86_64), Version: 1, Ehsize: headerSize,
		Shoff: headerSize, Shentsize: sectionSize, Shnum: 3, Shstrndx: 1,
	}
	sections := []elf.Section64{
		{},
		{Type: uint32(elf.SHT_STRTAB), Off: dataAt, Size: uint64(len(names))},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Off: uint64(dataAt + len(names)), Size: uint64(len(content))},
	}
	return append(append(encode(header), encode(sections)...), names+content...)
}

func encode[Fixed any](value Fixed) []byte {
	data, _ := binary.Append(nil, le, value) // Its size is fixed.
	return data
}

// grubKernel is loaded at its entry point.
func grubKernel(code string) []byte {
	const headerSize, segmentSize, address = 52, 32, 0x9000
	header := elf.Header32{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS32), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(elf.EM_386), Version: 1, Entry: address, Ehsize: headerSize,
		Phoff: headerSize, Phentsize: segmentSize, Phnum: 1,
	}
	segment := elf.Prog32{Type: uint32(elf.PT_LOAD), Off: headerSize + segmentSize, Vaddr: address, Filesz: uint32(len(code))}
	return append(append(encode(header), encode(segment)...), code...)
}

// System has a kernel with the usual drivers, and Debian's loaders.
func System() fstest.MapFS {
	const modules, bios = "lib/modules/" + Release + "/", "usr/lib/grub/i386-pc/"
	files := map[string][]byte{
		"boot/vmlinuz-" + Release:   Kernel(Release),
		modules + "modules.builtin": []byte("kernel/drivers/usb/host/xhci-hcd.ko\n"),

		bios + "moddep.lst":          []byte("iso9660: fshelp\nlinux: boot relocator\n"),
		bios + "kernel.img":          grubKernel("GRUB's kernel"),
		bios + "cdboot.img":          make([]byte, 2048),
		bios + "diskboot.img":        make([]byte, 512),
		bios + "boot_hybrid.img":     bytes.Repeat([]byte("MBR "), 128),
		bios + "lzma_decompress.img": make([]byte, 32),

		"usr/lib/shim/shimx64.efi.signed":                   []byte("MZ signed shim"),
		"usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed": []byte("MZ iso9660 \x03\x00\x00\x00\x18\x00\x00\x00/EFI/debian\x00"),
	}
	for name := range strings.FieldsSeq("sd_mod sr_mod isofs ahci usb-storage nvme megaraid_sas mpt3sas e1000") {
		files[modules+"kernel/"+name+".ko"] = Module("depends=", "alias=pci:"+name)
	}
	for name := range strings.FieldsSeq(`biosdisk fshelp iso9660 relocator normal minicmd echo test serial search regexp
		part_gpt part_msdos chain drivemap boot linux`) {
		files[bios+name+".mod"] = []byte("GRUB's " + name)
	}
	system := fstest.MapFS{}
	for name, data := range files {
		system[name] = &fstest.MapFile{Data: data, Mode: 0o644}
	}
	return system
}
