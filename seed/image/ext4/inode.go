package ext4

import (
	"encoding/binary"
	"io/fs"
	"slices"
	"strings"
	"time"

	"cfgdrive/seed/image/volume"
)

const (
	rootNumber   = 2
	oldInodeSize = 128
	mapSize      = 60 // of the part of an inode that says where its data is

	flagExtents = 0x80000

	maxFolderSize = 64 << 20
	maxLinkSize   = 4096
)

// Inode is a file, folder, link or device.
type Inode struct {
	Mode    fs.FileMode
	Size    int64
	ModTime time.Time

	fs     *FS
	number int64
	raw    fields
	seed   uint32 // of the checksums of its blocks
}

// Root gives the top folder.
func (f *FS) Root() (*Inode, error) { return f.inode(rootNumber) }

func (f *FS) inode(number int64) (*Inode, error) {
	if number < 1 || number > f.inodes {
		return nil, volume.Damagedf("inode %d is outside the ext4 filesystem", number)
	}
	table, err := f.inodeTable((number - 1) / f.inodesPerGroup)
	if err != nil {
		return nil, err
	}
	raw, err := f.read(table, (number-1)%f.inodesPerGroup*f.inodeSize, f.inodeSize)
	if err != nil {
		return nil, err
	}
	mode, known := fileMode(raw.u16(0x0))
	n := &Inode{
		Mode: mode, Size: raw.u32(0x4), ModTime: time.Unix(int64(int32(raw.u32(0x10))), 0),
		fs: f, number: number, raw: raw,
	}
	if mode.IsRegular() || f.has(incompatLargeFolders) {
		n.Size |= raw.u32(0x6c) << 32
	}
	const mostBlocks = 1 << 32
	if links := raw.u16(0x1a); !known || links == 0 || n.Size < 0 || n.Size > mostBlocks*f.blockSize {
		return nil, n.damaged("is not in use, or is broken")
	}
	if f.hasChecksums {
		numberAndGeneration := append(binary.LittleEndian.AppendUint32(nil, uint32(number)), raw[0x64:0x68]...)
		n.seed = checksum(f.checksumSeed, numberAndGeneration)
		if !n.matchesChecksum() {
			return nil, n.damaged("has a wrong checksum")
		}
	}
	return n, nil
}

func (n *Inode) damaged(how string) error { return volume.Damagedf("ext4 inode %d %s", n.number, how) }

func (n *Inode) matchesChecksum() bool {
	const low, extraSize, high = 0x7c, 0x80, 0x82
	blanked := slices.Clone(n.raw)
	clear(blanked[low : low+2])
	if len(blanked) == oldInodeSize || n.raw.u16(extraSize) < 4 {
		return int64(uint16(checksum(n.seed, blanked))) == n.raw.u16(low)
	}
	clear(blanked[high : high+2])
	return int64(checksum(n.seed, blanked)) == n.raw.u16(low)|n.raw.u16(high)<<16
}

func fileMode(unix int64) (mode fs.FileMode, known bool) {
	switch unix >> 12 {
	case 0x1:
		mode = fs.ModeNamedPipe
	case 0x2:
		mode = fs.ModeDevice | fs.ModeCharDevice
	case 0x4:
		mode = fs.ModeDir
	case 0x6:
		mode = fs.ModeDevice
	case 0x8:
	case 0xa:
		mode = fs.ModeSymlink
	case 0xc:
		mode = fs.ModeSocket
	default:
		return 0, false
	}
	for i, special := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if unix&(0o1000<<i) != 0 {
			mode |= special
		}
	}
	return mode | fs.FileMode(unix)&fs.ModePerm, true
}

// Target gives what a link points to.
func (n *Inode) Target() (string, error) {
	switch {
	case n.Size == 0 || n.Size > maxLinkSize:
		return "", n.damaged("is a link of an impossible length")
	case n.Size < mapSize:
		return string(n.blockMap()[:n.Size]), nil
	}
	data, err := n.Data()
	if err != nil {
		return "", err
	}
	target := make([]byte, n.Size)
	err = volume.ReadFull(data, target, 0)
	return string(target), err
}

// Entry is a name in a folder.
type Entry struct {
	Name string

	fs     *FS
	number int64
}

// Inode gives what the name stands for.
func (e Entry) Inode() (*Inode, error) { return e.fs.inode(e.number) }

// Entries lists a folder by name, without "." and "..". The list is shared, and must not be changed.
func (n *Inode) Entries() ([]Entry, error) {
	if known, ok := n.fs.folders.Load(n.number); ok {
		return known.([]Entry), nil
	}
	if n.Size > maxFolderSize {
		return nil, volume.Unsupportedf("a folder past the limit of %d MiB of names", maxFolderSize>>20)
	}
	data, err := n.Data()
	if err != nil {
		return nil, err
	}
	var entries []Entry
	block := make(fields, n.fs.blockSize)
	for offset := int64(0); offset < n.Size; offset += n.fs.blockSize {
		if err := volume.ReadFull(data, block, offset); err != nil {
			return nil, err
		}
		entries, err = n.appendEntries(entries, block)
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	n.fs.folders.Store(n.number, entries)
	return entries, nil
}

// appendEntries reads one block of a folder. The blocks of a hashed folder's index pass for unused entries.
func (n *Inode) appendEntries(entries []Entry, block fields) ([]Entry, error) {
	const headerSize, tailSize, tailMark = 8, 12, "\x00\x00\x00\x00\x0c\x00\x00\xde"
	end := len(block) - tailSize
	if n.fs.hasChecksums && string(block[end:][:headerSize]) == tailMark &&
		int64(checksum(n.seed, block[:end])) != block.u32(end+headerSize) {
		return nil, n.damaged("is a folder with a wrong checksum")
	}
	for rest := block; len(rest) > 0; {
		if len(rest) < headerSize {
			return nil, n.damaged("is a folder with a broken entry")
		}
		number, length, nameEnd := rest.u32(0), int(rest.u16(4)), headerSize+int(rest[6])
		if length == 0xffff || length == 0 && len(rest) == 1<<16 {
			length = 1 << 16
		}
		if length < nameEnd || length > len(rest) {
			return nil, n.damaged("is a folder with a broken entry")
		}
		switch name := string(rest[headerSize:nameEnd]); {
		case number == 0, name == ".", name == "..":
		case name == "", strings.ContainsAny(name, "/\x00"):
			return nil, n.damaged("is a folder with an impossible name")
		default:
			entries = append(entries, Entry{name, n.fs, number})
		}
		rest = rest[length:]
	}
	return entries, nil
}

// Child finds a name in a folder. The error is fs.ErrNotExist if it has none such.
func (n *Inode) Child(name string) (*Inode, error) {
	entries, err := n.Entries()
	if err != nil {
		return nil, err
	}
	at, found := slices.BinarySearchFunc(entries, name, func(e Entry, name string) int {
		return strings.Compare(e.Name, name)
	})
	if !found {
		return nil, fs.ErrNotExist
	}
	return entries[at].Inode()
}
