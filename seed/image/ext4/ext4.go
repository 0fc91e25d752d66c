// Package ext4 reads ext2, ext3 and ext4 filesystems, one inode at a time, so that a few files of a large one cost
// little. It verifies the checksums of superblocks, inodes, extent blocks and folders, where there are any.
//
// A feature that changes how files are stored, and that this package does not know, is an error that matches
// errors.ErrUnsupported. The Go libraries for ext4 either refuse filesystems without checksums, or trust the sizes
// in a damaged one.
package ext4

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/bits"
	"sync"

	"cfgdrive/seed/image/volume"
)

// The superblock's place and size, and the mark in it.
const (
	superOffset = 1024
	superSize   = 1024

	MagicOffset = superOffset + 0x38
	Magic       = "\x53\xef"
)

// Features, from the superblock's three sets.
const (
	compatSparseSuper2 = 0x200

	readOnlySparseSuper = 0x1
	readOnlyChecksums   = 0x400

	incompatFileType     = 0x2
	incompatNeedsReplay  = 0x4
	incompatMetaGroups   = 0x10
	incompatExtents      = 0x40
	incompat64Bit        = 0x80
	incompatMultiMount   = 0x100
	incompatFlexGroups   = 0x200
	incompatXattrInodes  = 0x400
	incompatChecksumSeed = 0x2000
	incompatLargeFolders = 0x4000

	incompatUnderstood = incompatFileType | incompatMetaGroups | incompatExtents | incompat64Bit | incompatMultiMount |
		incompatFlexGroups | incompatXattrInodes | incompatChecksumSeed | incompatLargeFolders
)

// FS is an open filesystem. It is safe for concurrent use.
type FS struct {
	image *io.SectionReader
	super fields

	blockSize, blocks          int64
	blocksPerGroup, firstBlock int64
	inodes, inodesPerGroup     int64
	inodeSize, descriptorSize  int64
	hasChecksums               bool
	checksumSeed               uint32

	folders sync.Map // []Entry, by inode number
}

// fields is a structure on disk.
type fields []byte

func (f fields) u16(at int) int64 { return int64(binary.LittleEndian.Uint16(f[at:])) }
func (f fields) u32(at int) int64 { return int64(binary.LittleEndian.Uint32(f[at:])) }

// Identity gives the UUID and the label of the filesystem in image, even of one that Open refuses.
func Identity(image io.ReaderAt) (id [16]byte, label [16]byte, err error) {
	var both [32]byte
	err = volume.ReadFull(image, both[:], superOffset+0x68)
	return [16]byte(both[:16]), [16]byte(both[16:]), err
}

// Open reads the superblock of the filesystem that starts at the first byte of image.
func Open(image *io.SectionReader) (*FS, error) {
	super := make(fields, superSize)
	if err := volume.ReadFull(image, super, superOffset); err != nil {
		return nil, err
	}
	if string(super[MagicOffset-superOffset:][:len(Magic)]) != Magic {
		return nil, volume.Damagedf("it has no ext4 superblock")
	}
	f := &FS{image: image, super: super, hasChecksums: super.u32(0x64)&readOnlyChecksums != 0}
	if err := f.checkFeatures(); err != nil {
		return nil, err
	}
	if f.hasChecksums && int64(checksum(^uint32(0), super[:0x3fc])) != super.u32(0x3fc) {
		return nil, volume.Damagedf("the ext4 superblock has a wrong checksum")
	}
	f.checksumSeed = checksum(^uint32(0), super[0x68:0x78])
	if f.has(incompatChecksumSeed) {
		f.checksumSeed = uint32(super.u32(0x270))
	}
	if err := f.readGeometry(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *FS) has(incompat int64) bool { return f.super.u32(0x60)&incompat != 0 }

func (f *FS) checkFeatures() error {
	if f.has(incompatNeedsReplay) {
		return volume.Unsupportedf("ext4 with a journal that needs replay, as it was not unmounted")
	}
	others := f.super.u32(0x60) &^ incompatUnderstood
	if others == 0 {
		return nil
	}
	first := others & -others
	name, known := map[int64]string{
		0x1: "compression", 0x8: "journal_dev", 0x1000: "dirdata",
		0x8000: "inline_data", 0x10000: "encrypt", 0x20000: "casefold",
	}[first]
	if !known {
		return volume.Unsupportedf("ext4 with the unknown feature %#x", first)
	}
	return volume.Unsupportedf("ext4 with the feature %s", name)
}

func (f *FS) readGeometry() error {
	const largestBlockShift = 6 // 64 KiB
	super := f.super
	f.inodes = super.u32(0x0)
	f.blocks = super.u32(0x4)
	f.firstBlock = super.u32(0x14)
	f.blockSize = 1024 << min(super.u32(0x18), largestBlockShift)
	f.blocksPerGroup = super.u32(0x20)
	f.inodesPerGroup = super.u32(0x28)
	f.inodeSize = oldInodeSize
	if revision := super.u32(0x4c); revision > 0 {
		f.inodeSize = super.u16(0x58)
	}
	f.descriptorSize = 32
	if f.has(incompat64Bit) {
		f.blocks |= super.u32(0x150) << 32
		f.descriptorSize = super.u16(0xfe)
	}
	fitsBlock := func(size, least int64) bool {
		return size >= least && size <= f.blockSize && bits.OnesCount64(uint64(size)) == 1
	}
	switch {
	case super.u32(0x18) > largestBlockShift, f.blocks <= 0, f.blocksPerGroup == 0, f.inodesPerGroup == 0,
		!fitsBlock(f.inodeSize, oldInodeSize), !fitsBlock(f.descriptorSize, 32):
		return volume.Damagedf("the ext4 superblock has impossible sizes")
	case f.blocks > f.image.Size()/f.blockSize:
		return volume.Damagedf("the ext4 filesystem is larger than the %d bytes that hold it", f.image.Size())
	}
	return nil
}

// read gives size bytes from offset bytes after the start of a block.
func (f *FS) read(block, offset, size int64) (fields, error) {
	if block < 0 || block >= f.blocks {
		return nil, volume.Damagedf("block %d is outside the ext4 filesystem", block)
	}
	data := make(fields, size)
	return data, volume.ReadFull(f.image, data, block*f.blockSize+offset)
}

// inodeTable gives the first block of a group's inodes.
func (f *FS) inodeTable(group int64) (int64, error) {
	perBlock := f.blockSize / f.descriptorSize
	nth := group / perBlock
	block := superOffset/f.blockSize + 1 + nth
	if f.has(incompatMetaGroups) && nth >= max(f.super.u32(0x104), 1) {
		block = f.firstBlock + nth*perBlock*f.blocksPerGroup
		if f.hasBackupSuper(nth * perBlock) {
			block++
		}
	}
	descriptor, err := f.read(block, group%perBlock*f.descriptorSize, f.descriptorSize)
	switch {
	case err != nil:
		return 0, err
	case f.descriptorSize >= 64:
		return descriptor.u32(0x8) | descriptor.u32(0x28)<<32, nil
	}
	return descriptor.u32(0x8), nil
}

func (f *FS) hasBackupSuper(group int64) bool {
	if f.super.u32(0x5c)&compatSparseSuper2 != 0 {
		return group == f.super.u32(0x24c) || group == f.super.u32(0x250)
	}
	isPowerOf := func(base int64) bool {
		power := int64(1)
		for power < group {
			power *= base
		}
		return power == group
	}
	return f.super.u32(0x64)&readOnlySparseSuper == 0 || isPowerOf(3) || isPowerOf(5) || isPowerOf(7)
}

// checksum is CRC-32C as ext4 chains it, with no inversion before or after.
func checksum(seed uint32, data []byte) uint32 {
	return ^crc32.Update(^seed, crc32.MakeTable(crc32.Castagnoli), data)
}
