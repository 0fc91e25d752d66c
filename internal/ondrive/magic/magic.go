// Package magic tells what a disk or a partition holds, by the marks that formats leave at fixed places.
// The builder asks it about an image, and the installer about the disks that it must not overwrite.
package magic

import (
	"errors"
	"io"
	"slices"
)

// The kinds that code asks for. Ext4 stands for ext2 and ext3 too.
const (
	Ext4 = "ext4"
	FAT  = "FAT"
	Swap = "swap"
	GPT  = "GPT"
	MBR  = "MBR"
)

type mark struct {
	kind   string
	offset int64
	bytes  string
}

const (
	raid     = "software RAID"
	raidMark = "\xfc\x4e\x2b\xa9"
	lvmMark  = "LABELONE"
	gptMark  = "EFI PART"
)

// Reach is how far from either end of a disk a mark can lie.
const Reach = 1<<20 + 4096

// Containers come first, since a filesystem inside may show through, and ext4 late, since its mark is short.
var contents = []mark{
	{"LUKS", 0, "LUKS\xba\xbe"}, {"LUKS", 0x4000, "SKUL\xba\xbe"},
	{"LVM", 0, lvmMark}, {"LVM", 512, lvmMark}, {"LVM", 1024, lvmMark}, {"LVM", 1536, lvmMark},
	{raid, 0, raidMark}, {raid, 4096, raidMark},
	{"bcache", 4120, "\xc6\x85\x73\xf6\x4e\x1a\x45\xca"}, {"bcachefs", 4120, "\xc6\x85\x73\xf6\x66\xce\x90\xa9"},
	{"Ceph", 0, "bluestore block device"}, {"Oracle ASM", 32, "ORCLDISK"}, {"VDO", 0, "dmvdo001"},
	{"XFS", 0, "XFSB"}, {"btrfs", 0x10040, "_BHRfS_M"}, {"ZFS", 0x20000, "\x0c\xb1\xba\x00\x00\x00\x00\x00"},
	{"ZFS", 0x4014, "\x00\x00\x00\x07version\x00"},
	{"NTFS", 3, "NTFS    "}, {"BitLocker", 3, "-FVE-FS-"}, {"exFAT", 3, "EXFAT   "}, {"ReFS", 3, "ReFS\x00\x00"},
	{"squashfs", 0, "hsqs"}, {"EROFS", 1024, "\xe2\xe1\xf5\xe0"}, {"F2FS", 1024, "\x10\x20\xf5\xf2"},
	{"UFS", 0x1055c, "\x19\x01\x54\x19"}, {"UFS", 0x255c, "\x54\x19\x01\x00"},
	{"JFS", 0x8000, "JFS1"}, {"ReiserFS", 0x10034, "ReIsEr"}, {"GFS2", 0x10000, "\x01\x16\x19\x70"},
	{"OCFS2", 1024, "OCFSV2"}, {"OCFS2", 2048, "OCFSV2"}, {"OCFS2", 4096, "OCFSV2"}, {"OCFS2", 8192, "OCFSV2"},
	{"APFS", 32, "NXSB"}, {"HFS+", 1024, "H+\x00\x04"}, {"HFS+", 1024, "HX\x00\x05"},
	{FAT, 54, "FAT1"}, {FAT, 82, "FAT32"}, {Swap, 4086, "SWAPSPACE2"}, {Swap, 0xfff6, "SWAPSPACE2"},
	{Swap, 4086, "S1SUSPEND"}, {Ext4, 1080, "\x53\xef"},
	{"ISO 9660", 0x8001, "CD001"}, {"UDF", 0x8001, "BEA01"}, {"VMFS", 0x100000, "\x0d\xd0\x01\xc0"},
}

// outerMarks are partition tables, and the RAID and replicas that keep their marks at the end of a disk of this size.
func outerMarks(size int64) []mark {
	return []mark{
		{GPT, 512, gptMark}, {GPT, 4096, gptMark}, {GPT, size - 512, gptMark}, {GPT, size - 4096, gptMark},
		{MBR, 510, "\x55\xaa"}, {"BSD disklabel", 512, "\x57\x45\x56\x82"},
		{raid, size&^0xffff - 0x10000, raidMark}, {raid, (size - 8192) &^ 4095, raidMark},
		{"Intel RAID", size - 1024, "Intel Raid ISM Cfg Sig. "}, {"DDF RAID", size - 512, "\xde\x11\xde\x11"},
		{"DDF RAID", size - 257*512, "\xde\x11\xde\x11"}, {"LSI RAID", size - 512, "$XIDE$"},
		{"NVIDIA RAID", size - 1024, "NVIDIA"}, {"Adaptec RAID", size - 512, "\x37\xfc\x4d\x1e"},
		{"Promise RAID", size - 63*512, "Promise Technology, Inc."}, {"DRBD", size&^4095 - 4096 + 60, "\x83\x74\x02"},
	}
}

func (m mark) isIn(data io.ReaderAt) (bool, error) {
	if m.offset < 0 {
		return false, nil
	}
	found := make([]byte, len(m.bytes))
	_, err := data.ReadAt(found, m.offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return string(found) == m.bytes, err
}

// Content names the filesystem or container that starts data. It is "" if that is unknown or cannot be read.
func Content(data io.ReaderAt) string {
	for _, m := range contents {
		if found, _ := m.isIn(data); found {
			return m.kind
		}
	}
	return ""
}

// All names everything that a disk has a mark of, partition tables included.
func All(disk *io.SectionReader) (kinds []string, err error) {
	for _, m := range slices.Concat(outerMarks(disk.Size()), contents) {
		found, err := m.isIn(disk)
		if err != nil {
			return nil, err
		}
		if found && !slices.Contains(kinds, m.kind) {
			kinds = append(kinds, m.kind)
		}
	}
	return kinds, nil
}
