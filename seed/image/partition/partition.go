// Package partition reads and writes the MBR and the GPT of a disk image with
// sectors of 512 bytes, through go-diskfs. A Table is the partitions that Linux
// and UEFI would see, with what is needed to write them back elsewhere.
package partition

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/diskfs/go-diskfs/partition/mbr"
	"github.com/google/uuid"

	"cfgdrive/seed/image/volume"
)

// SectorSize is the unit of a partition's place.
const SectorSize = 512

// BackupSize is the room that a GPT needs at the end of the disk.
const BackupSize = 33 * SectorSize

// Partition is one part of a disk. Offset and Size are in bytes.
type Partition struct {
	volume.Extent
	Number   int // from 1
	Bootable bool
	Name     string // in a GPT

	mbrType    mbr.Type
	gptType    gpt.Type
	guid       string
	attributes uint64
}

// Table is a disk's partitions. It has none if the disk has no table.
type Table struct {
	Partitions []Partition

	protective bool   // the MBR only guards the GPT
	flagged    bool   // a guarding MBR has a bootable dummy, without which some BIOSes will not start it
	guid       string // of the GPT; "" if there is none
}

// Data is a partition for a filesystem that no firmware reads.
func Data(name string) Partition {
	return Partition{mbrType: mbr.Linux, gptType: gpt.MicrosoftBasicData, Name: name}
}

// IsEFI reports whether p is an EFI system partition.
func (p Partition) IsEFI() bool {
	return p.mbrType == mbr.EFISystem || p.gptType == gpt.EFISystemPartition
}

// disk is as much of a file as go-diskfs needs. Without Seek it does not fall back on an unchecked backup GPT.
type disk struct {
	fs.File
	io.ReaderAt
	io.WriterAt
}

func (disk) Seek(int64, int) (int64, error) { return 0, errors.ErrUnsupported }

// Read lists the partitions of image, and fails if one lies past its end.
func Read(image *io.SectionReader) (*Table, error) {
	t := new(Table)
	if dos, err := mbr.Read(disk{ReaderAt: image}, SectorSize, SectorSize); err == nil {
		t.takeMBR(dos)
	}
	// Beside an ordinary MBR a GPT is only for show, and may be stale.
	if err := t.readGPT(image); err != nil && t.protective {
		return nil, volume.Damagedf("its GPT: %v", err)
	}
	for _, p := range t.Partitions {
		if p.Offset < 0 || p.Size < 0 || p.Size > image.Size()-p.Offset {
			return nil, fmt.Errorf("the image is truncated: partition %d ends past its %d bytes", p.Number, image.Size())
		}
	}
	return t, nil
}

func (t *Table) takeMBR(dos *mbr.Table) {
	for _, p := range dos.Partitions {
		t.protective = t.protective || p.Type == mbr.GPTProtective
		t.flagged = t.flagged || p.Bootable
		if p.Size > 1 {
			t.Partitions = append(t.Partitions, Partition{
				Extent: volume.Extent{Offset: p.GetStart(), Size: p.GetSize()},
				Number: p.Index, Bootable: p.Bootable, mbrType: p.Type,
			})
		}
	}
}

func (t *Table) readGPT(image io.ReaderAt) error {
	// go-diskfs allocates whatever the header asks for.
	const mostEntries = 1024
	var shape [8]byte
	if err := volume.ReadFull(image, shape[:], SectorSize+80); err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(shape[:]) > mostEntries ||
		binary.LittleEndian.Uint32(shape[4:]) != gpt.PartitionEntrySize {
		return errors.New("the header is broken")
	}
	table, err := gpt.Read(disk{ReaderAt: image}, SectorSize, SectorSize)
	if err != nil {
		return err
	}
	t.guid = table.GUID
	if !t.protective {
		return nil
	}
	t.Partitions = nil
	for _, p := range table.Partitions {
		t.Partitions = append(t.Partitions, Partition{
			Extent: volume.Extent{Offset: p.GetStart(), Size: p.GetSize()}, Number: p.Index,
			gptType: p.Type, Name: p.Name, guid: p.GUID, attributes: p.Attributes,
		})
	}
	return nil
}

// HasGPT reports whether Write needs BackupSize bytes at the end of the disk.
func (t *Table) HasGPT() bool { return t.guid != "" }

// Write stores the table on a disk of size bytes, in the schemes that it was
// read from. It numbers the partitions in order, and leaves the boot code alone.
func (t *Table) Write(image io.WriterAt, size int64) error {
	sectors := size / SectorSize
	var entries []*mbr.Partition
	if t.protective {
		entries = append(entries, mbrEntry(mbr.GPTProtective, false, 1, min(sectors-1, math.MaxUint32)))
		if t.flagged {
			entries = append(entries, mbrEntry(mbr.Empty, true, 0, 1))
		}
	} else {
		if len(t.Partitions) > 4 || sectors > math.MaxUint32 {
			return errors.New("an MBR holds at most four partitions and 2 TiB")
		}
		for _, p := range t.Partitions {
			// A base may hide a partition that spans the others behind an empty type. Ours spans none, so it gets a real one.
			kind := cmp.Or(p.mbrType, mbr.Linux)
			entries = append(entries, mbrEntry(kind, p.Bootable, p.Offset/SectorSize, p.Size/SectorSize))
		}
	}
	dos := &mbr.Table{Partitions: entries}
	if err := dos.Write(disk{WriterAt: image}, size); err != nil || !t.HasGPT() {
		return err
	}
	table := &gpt.Table{GUID: t.guid}
	for i, p := range t.Partitions {
		kind := gpt.MicrosoftBasicData
		if p.IsEFI() {
			kind = gpt.EFISystemPartition
		}
		table.Partitions = append(table.Partitions, &gpt.Partition{
			Index: i + 1, Start: uint64(p.Offset / SectorSize), Size: uint64(p.Size),
			Type: cmp.Or(p.gptType, kind), Name: p.Name, Attributes: p.attributes,
			GUID: cmp.Or(p.guid, uuid.NewSHA1(uuid.Nil, fmt.Append(nil, t.guid, i)).String()),
		})
	}
	return table.Write(disk{WriterAt: image}, size)
}

// mbrEntry gives the disk 64 heads of 32 sectors, as hybrid images have.
func mbrEntry(kind mbr.Type, bootable bool, start, sectors int64) *mbr.Partition {
	chs := func(sector int64) (cylinder, head, inTrack byte) {
		if sector >= 1024*64*32 {
			return 0xff, 0xfe, 0xff
		}
		return byte(sector / 2048), byte(sector / 32 % 64), byte(sector%32+1) | byte(sector/2048>>8<<6)
	}
	p := &mbr.Partition{Type: kind, Bootable: bootable, Start: uint32(start), Size: uint32(sectors)}
	p.StartCylinder, p.StartHead, p.StartSector = chs(start)
	p.EndCylinder, p.EndHead, p.EndSector = chs(start + sectors - 1)
	return p
}
