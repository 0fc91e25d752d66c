package payload

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"cfgdrive/internal/ondrive/align"
)

// A table is edited in place, so that partitions keep their numbers and every other byte that a loader or an fstab may
// rely on. go-diskfs writes a table anew from the fields that it knows.

const (
	// SectorSize is the only one that images are made for.
	SectorSize = 512
	// HeadSize is the start of a disk, in which its partition table must lie.
	HeadSize = 1 << 20
	// TailSize is left free at the end of a disk, for the backup GPT.
	TailSize = 1 << 20
	// StampSize is the room after the drive, at the end of its partition, where the installer says which drive it is.
	StampSize = 4096

	alignment = 1 << 20
	mbrReach  = math.MaxUint32 * SectorSize
)

// The places of fields in an MBR, in one of its entries, in a GPT's header and in one of its entries.
const (
	mbrID, mbrEntries, mbrEntrySize, mbrMark = 440, 446, 16, 510
	mbrType, mbrStart, mbrSectors            = 4, 8, 12

	gptHeaderSize, gptSum, gptSelf, gptOther, gptLastUsable, gptID = 12, 16, 24, 32, 48, 56
	gptEntries, gptEntryCount, gptEntrySize, gptEntriesSum         = 72, 80, 84, 88
	gptEntryID, gptFirst, gptLast, gptName                         = 16, 32, 40, 56
)

const (
	mbrLinux, mbrProtective, mbrEFI = 0x83, 0xee, 0xef

	gptEFI       = "\x28\x73\x2a\xc1\x1f\xf8\xd2\x11\xba\x4b\x00\xa0\xc9\x3e\xc9\x3b"
	gptLinuxData = "\xaf\x3d\xc6\x0f\x83\x84\x72\x47\x8e\x79\x3d\x69\xd8\x47\x7d\xe4"
)

var le = binary.LittleEndian

// A table is the MBR or GPT in the head of a disk.
type table struct {
	head  []byte
	isGPT bool
	slots [][]byte // parts of head, like the two below

	header, entries []byte // of a GPT
}

func readTable(head []byte) (*table, error) {
	if len(head) != HeadSize || string(head[mbrMark:SectorSize]) != "\x55\xaa" {
		return nil, errors.New("it has no partition table")
	}
	t := &table{head: bytes.Clone(head)}
	t.slots = t.mbrSlots()
	t.isGPT = slices.ContainsFunc(t.slots, func(slot []byte) bool { return slot[mbrType] == mbrProtective })
	if t.isGPT {
		return t, t.readGPT()
	}
	if slices.ContainsFunc(t.slots, func(slot []byte) bool { return slot[0]&0x7f != 0 }) {
		return nil, errors.New("it has no partition table") // A filesystem's boot sector has the same mark.
	}
	return t, nil
}

func (t *table) mbrSlots() [][]byte {
	return slices.Collect(slices.Chunk(t.head[mbrEntries:mbrMark], mbrEntrySize))
}

func (t *table) readGPT() error {
	const shortestHeader, shortestEntry = 92, 128
	sector := t.head[SectorSize : 2*SectorSize]
	size := le.Uint32(sector[gptHeaderSize:])
	if !bytes.HasPrefix(sector, []byte("EFI PART")) || size < shortestHeader || size > SectorSize {
		return fmt.Errorf("its GPT is damaged, or is not for sectors of %d bytes", SectorSize)
	}
	t.header = sector[:size]
	start := le.Uint64(sector[gptEntries:])
	entrySize := uint64(le.Uint32(sector[gptEntrySize:]))
	length := entrySize * uint64(le.Uint32(sector[gptEntryCount:]))
	if start < 2 || start > HeadSize/SectorSize || length > HeadSize-start*SectorSize || entrySize < shortestEntry {
		return errors.New("its GPT's entries are not within its first MiB")
	}
	t.entries = t.head[start*SectorSize:][:length]
	t.slots = slices.Collect(slices.Chunk(t.entries, int(entrySize)))
	if !bytes.Equal(t.header, sealed(bytes.Clone(t.header), t.entries)) {
		return errors.New("its GPT has a wrong checksum")
	}
	return nil
}

// sealed sets the checksums in header.
func sealed(header, entries []byte) []byte {
	le.PutUint32(header[gptEntriesSum:], crc32.ChecksumIEEE(entries))
	le.PutUint32(header[gptSum:], 0)
	le.PutUint32(header[gptSum:], crc32.ChecksumIEEE(header))
	return header
}

// extent has no size for a free slot.
func (t *table) extent(slot []byte) Extent {
	const mostSectors = 1 << 52
	if !t.isGPT {
		return Extent{int64(le.Uint32(slot[mbrStart:])) * SectorSize, int64(le.Uint32(slot[mbrSectors:])) * SectorSize}
	}
	if IsZeros(slot[:gptEntryID]) {
		return Extent{}
	}
	first, last := min(le.Uint64(slot[gptFirst:]), mostSectors), min(le.Uint64(slot[gptLast:]), mostSectors)
	return Extent{int64(first) * SectorSize, int64(max(last, first)-first+1) * SectorSize}
}

// Partitions lists all but the logical ones, from the first HeadSize bytes of a disk.
// It reads a GPT with a wrong checksum too, since firmware may mend that from the backup.
func Partitions(head []byte) []Extent {
	t, _ := readTable(head)
	if t == nil {
		return nil
	}
	return t.partitions()
}

func (t *table) partitions() (partitions []Extent) {
	for _, slot := range t.slots {
		if extent := t.extent(slot); extent.Size > 0 {
			partitions = append(partitions, extent)
		}
	}
	return partitions
}

// EFIDevicePath gives the node by which a UEFI boot entry names the disk's EFI system partition, or nil if it has none.
func EFIDevicePath(head []byte) []byte {
	t, err := readTable(head)
	if err != nil {
		return nil
	}
	for i, slot := range t.slots {
		isEFI, id, scheme := slot[mbrType] == mbrEFI, slices.Concat(head[mbrID:][:4], zeros[:12]), byte(1)
		if t.isGPT {
			isEFI = string(slot[:gptEntryID]) == gptEFI
			id = slot[gptEntryID:gptFirst]
			scheme = 2
		}
		if isEFI {
			node := le.AppendUint32([]byte{4, 1, 42, 0}, uint32(i+1)) // a medium, a hard drive, the node's length
			node = le.AppendUint64(node, uint64(t.extent(slot).Offset/SectorSize))
			node = le.AppendUint64(node, uint64(t.extent(slot).Size/SectorSize))
			return slices.Concat(node, id, []byte{scheme, scheme})
		}
	}
	return nil
}

// Layout is how a disk differs from the image that is written to it.
type Layout struct {
	Head   []byte // in place of the image's
	Tail   []byte // the last sectors of the disk: the backup GPT, if any
	Stale  Extent // to clear: the image's own backup GPT, if any
	Drive  Extent // the new partition
	Number int    // of that partition, from 1
}

func partitionSize(driveSize int64) int64 { return align.Up(driveSize+StampSize, alignment) }

// SmallestDisk is the size that a disk needs for an image and a drive of these sizes.
func SmallestDisk(imageSize, driveSize int64) int64 {
	return align.Up(imageSize, alignment) + partitionSize(driveSize) + TailSize
}

// Plan gives the drive a partition at the end of a disk, so that the image's last one can grow. An MBR ends at 2 TiB.
// The builder calls it with SmallestDisk: an image that passes then, passes for every larger disk.
// Its errors complete the sentence "the image cannot be installed: ".
func Plan(head []byte, imageSize, driveSize, diskSize int64) (Layout, error) {
	t, err := readTable(head)
	if err != nil {
		return Layout{}, err
	}
	partitions := t.partitions()
	free := slices.IndexFunc(t.slots, func(slot []byte) bool { return t.extent(slot).Size == 0 })
	end := diskSize - TailSize
	if !t.isGPT {
		end = min(end, mbrReach)
	}
	drive := Extent{Size: partitionSize(driveSize)}
	drive.Offset = end/alignment*alignment - drive.Size
	switch {
	case len(partitions) == 0 || imageSize < HeadSize:
		return Layout{}, errors.New("it has no partitions, or is smaller than 1 MiB")
	case slices.ContainsFunc(partitions, func(p Extent) bool { return p.End() > imageSize }):
		return Layout{}, errors.New("it is truncated: a partition ends past its end")
	case free < 0:
		return Layout{}, fmt.Errorf("all %d entries of its partition table are taken, and the drive needs one", len(t.slots))
	case diskSize < SmallestDisk(imageSize, driveSize):
		return Layout{}, fmt.Errorf("it needs a disk of %d MiB", SmallestDisk(imageSize, driveSize)>>20)
	case drive.Offset < imageSize:
		return Layout{}, errors.New("it leaves the drive no room in the 2 TiB that an MBR can address")
	}
	layout := Layout{Head: t.head, Drive: drive, Number: free + 1}
	if t.isGPT {
		layout.Stale = t.backup(imageSize)
		t.addToGPT(t.slots[free], drive)
		layout.Tail = t.moveBackup(diskSize / SectorSize)
		return layout, nil
	}
	// The drive is found by its sectors, so its cylinder, head and sector say "out of reach".
	copy(t.slots[free], []byte{0, 0xfe, 0xff, 0xff, mbrLinux, 0xfe, 0xff, 0xff})
	le.PutUint32(t.slots[free][mbrStart:], uint32(drive.Offset/SectorSize))
	le.PutUint32(t.slots[free][mbrSectors:], uint32(drive.Size/SectorSize))
	return layout, nil
}

func (t *table) backupSize() int64 { return align.Up(int64(len(t.entries)), SectorSize) + SectorSize }

// backup gives the place of the backup GPT, unless the header puts it where it cannot be.
func (t *table) backup(imageSize int64) Extent {
	last := le.Uint64(t.header[gptOther:])
	if last >= uint64(imageSize/SectorSize) {
		return Extent{}
	}
	backup := Extent{int64(last+1)*SectorSize - t.backupSize(), t.backupSize()}
	overlaps := func(p Extent) bool { return p.Offset < backup.End() && backup.Offset < p.End() }
	if backup.Offset < HeadSize || slices.ContainsFunc(t.partitions(), overlaps) {
		return Extent{}
	}
	return backup
}

func (t *table) addToGPT(slot []byte, drive Extent) {
	clear(slot)
	copy(slot, gptLinuxData)
	sum := sha256.Sum256(append([]byte("cfgdrive"), t.header[gptID:gptEntries]...))
	sum[7] = sum[7]&0x0f | 0x40 // the version and variant of a UUID
	sum[8] = sum[8]&0x3f | 0x80
	copy(slot[gptEntryID:gptFirst], sum[:])
	le.PutUint64(slot[gptFirst:], uint64(drive.Offset/SectorSize))
	le.PutUint64(slot[gptLast:], uint64(drive.End()/SectorSize-1))
	for i, letter := range []byte("cfgdrive") {
		slot[gptName+2*i] = letter
	}
}

// moveBackup fits the GPT to a disk of so many sectors, and returns the last of them.
func (t *table) moveBackup(sectors int64) []byte {
	for _, slot := range t.mbrSlots() {
		// In a hybrid MBR, this entry guards only the GPT itself and must stay short.
		if slot[mbrType] == mbrProtective && !t.isHybrid() {
			le.PutUint32(slot[mbrSectors:], uint32(min(sectors-1, math.MaxUint32)))
		}
	}
	tail := make([]byte, t.backupSize())
	start := uint64(sectors - t.backupSize()/SectorSize)
	le.PutUint64(t.header[gptOther:], uint64(sectors-1))
	le.PutUint64(t.header[gptLastUsable:], start-1)
	sealed(t.header, t.entries)

	copy(tail, t.entries)
	header := tail[len(tail)-SectorSize:][:len(t.header)]
	copy(header, t.header)
	le.PutUint64(header[gptSelf:], uint64(sectors-1))
	le.PutUint64(header[gptOther:], 1)
	le.PutUint64(header[gptEntries:], start)
	sealed(header, t.entries)
	return tail
}

func (t *table) isHybrid() bool {
	return slices.ContainsFunc(t.mbrSlots(), func(slot []byte) bool {
		return slot[mbrType] != 0 && slot[mbrType] != mbrProtective
	})
}
