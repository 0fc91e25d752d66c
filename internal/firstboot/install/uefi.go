package install

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/ondrive/payload"
)

// Some UEFI firmware looks only at the disks that its boot entries name, and shows no other to the ISO's loader.
// So the disk gets an entry: last in the boot order, which is the owner's, and first for the next boot alone.
const (
	variablesFolder = "sys/firmware/efi/efivars"
	globalVariable  = "-8be4df61-93ca-11d2-aa0d-00e098032b8c"
	keptAndVisible  = "\x07\x00\x00\x00" // the attributes that start a variable's file
	entryName       = "cfgdrive "
)

var le = binary.LittleEndian

// bootNext has UEFI firmware start the disk at the next restart. It fails if it has asked for that before and the
// disk has not run since, so that restarting on success cannot go on for ever.
func (m Machine) bootNext(d disk) error {
	if err := m.Kernel.Mount("efivarfs", "efivarfs", m.path(variablesFolder)); err != nil {
		return err
	}
	file, err := os.Open(m.path(d.Paths[0]))
	if err != nil {
		return err
	}
	defer file.Close()
	entry, err := bootEntry(file)
	if err != nil {
		return err
	}
	number := m.entryNumber()
	name, id := fmt.Sprintf("Boot%04X", number), le.AppendUint16(nil, number)
	isTried := bytes.Equal(m.variable(name), entry)
	if err := m.setVariable(name, entry); err != nil {
		return err
	}
	order := m.variable("BootOrder")
	isListed := slices.ContainsFunc(slices.Collect(slices.Chunk(order, 2)), func(b []byte) bool { return bytes.Equal(b, id) })
	// An order that cannot be read must not be replaced.
	if len(order) > 0 && !isListed {
		if err := m.setVariable("BootOrder", append(order, id...)); err != nil {
			return err
		}
	}
	if err := m.setVariable("BootNext", id); err != nil || !isTried {
		return err
	}
	return errors.New("the firmware did not start the disk when it was asked to")
}

// entryNumber is that of our entry, or else the first free one.
func (m Machine) entryNumber() (free uint16) {
	const nameOffset = 6
	for _, path := range m.glob(variablesFolder + "/Boot????" + globalVariable) {
		name := strings.TrimSuffix(path[strings.LastIndex(path, "Boot"):], globalVariable)
		number, err := strconv.ParseUint(name[len("Boot"):], 16, 16)
		if err != nil {
			continue // BootNext
		}
		if entry := m.variable(name); bytes.HasPrefix(entry[min(nameOffset, len(entry)):], wide(entryName)) {
			return uint16(number)
		}
		if uint16(number) == free {
			free++
		}
	}
	return free
}

// variable is empty if it is not set.
func (m Machine) variable(name string) []byte {
	content, _ := os.ReadFile(m.path(variablesFolder, name+globalVariable))
	return content[min(len(keptAndVisible), len(content)):]
}

func (m Machine) setVariable(name string, value []byte) error {
	return os.WriteFile(m.path(variablesFolder, name+globalVariable), append([]byte(keptAndVisible), value...), 0o644)
}

// bootEntry names the disk's default loader. Its title has a checksum of the filesystems' superblocks, which a boot changes.
func bootEntry(disk io.ReaderAt) ([]byte, error) {
	const active, superblocks = 1, 128 << 10
	head := make([]byte, payload.HeadSize)
	if _, err := disk.ReadAt(head, 0); err != nil {
		return nil, err
	}
	partition := payload.EFIDevicePath(head)
	if partition == nil {
		return nil, errors.New("the image has no EFI system partition")
	}
	state := crc32.NewIEEE()
	for _, p := range payload.Partitions(head) {
		if _, err := io.Copy(state, io.NewSectionReader(disk, p.Offset, min(p.Size, superblocks))); err != nil {
			return nil, err
		}
	}
	loader := wide(`\EFI\BOOT\BOOT` + map[string]string{"amd64": "X64", "arm64": "AA64"}[runtime.GOARCH] + ".EFI\x00")
	file := le.AppendUint16([]byte{4, 4}, uint16(4+len(loader)))
	path := slices.Concat(partition, file, loader, []byte{0x7f, 0xff, 4, 0})
	start := le.AppendUint16(le.AppendUint32(nil, active), uint16(len(path)))
	return slices.Concat(start, wide(fmt.Sprintf("%s%08x\x00", entryName, state.Sum32())), path), nil
}

// wide turns ASCII into UTF-16.
func wide(text string) (encoded []byte) {
	for _, letter := range []byte(text) {
		encoded = append(encoded, letter, 0)
	}
	return encoded
}
