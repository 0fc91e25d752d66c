package disk

import (
	"io"
	"strings"

	"github.com/google/uuid"

	"cfgdrive/internal/ondrive/magic"
	"cfgdrive/seed/image/ext4"
	"cfgdrive/seed/image/partition"
	"cfgdrive/seed/image/volume"
)

// Volume is a partition, or the whole of a disk that has none. Its Number is then 0.
type Volume struct {
	partition.Partition
	Kind string // what it holds, such as ext4, XFS or LVM; "" if that is not known

	partUUID, uuid, label string
	data                  *io.SectionReader
}

// The kinds that code asks for. Ext4 stands for ext2 and ext3 too.
const (
	Ext4 = magic.Ext4
	FAT  = magic.FAT
	Swap = magic.Swap
)

type signature struct {
	name   string
	offset int64
	mark   string
}

func firstMatch(data io.ReaderAt, signatures []signature) string {
	for _, s := range signatures {
		found := make([]byte, len(s.mark))
		if volume.ReadFull(data, found, s.offset) == nil && string(found) == s.mark {
			return s.name
		}
	}
	return ""
}

// Volumes lists the disk's partitions, logical ones included, and what each holds.
func (d *Disk) Volumes() ([]Volume, error) {
	partitions, err := d.partitions()
	if err != nil && magic.Content(d) == "" { // Some filesystems start with what looks like a broken MBR.
		return nil, err
	}
	if len(partitions) == 0 {
		partitions = []partition.Partition{{Extent: volume.Extent{Size: d.Size()}}}
	}
	volumes := make([]Volume, len(partitions))
	for i, p := range partitions {
		volumes[i], err = d.identify(p)
		if err != nil {
			return nil, err
		}
	}
	return volumes, nil
}

func (d *Disk) partitions() ([]partition.Partition, error) {
	table, err := partition.Read(d.SectionReader)
	if err == nil {
		return table.WithLogical(d)
	}
	if name := firstMatch(d, []signature{{"4096", 4096, "EFI PART"}}); name != "" {
		return nil, volume.Unsupportedf("its GPT is for sectors of %s bytes", name)
	}
	return nil, err
}

func (d *Disk) identify(p partition.Partition) (v Volume, err error) {
	v = Volume{Partition: p, data: io.NewSectionReader(d, p.Offset, p.Size)}
	// An error in reading the start is damage, and must not pass for an unknown kind.
	if err := volume.ReadFull(v.data, make([]byte, min(p.Size, 4096)), 0); err != nil {
		return v, err
	}
	v.Kind = magic.Content(v.data)
	if v.Kind != Ext4 {
		return v, nil
	}
	id, label, err := ext4.Identity(v.data)
	if err != nil {
		return v, err
	}
	v.uuid = uuid.UUID(id).String()
	v.label, _, _ = strings.Cut(string(label[:]), "\x00")
	v.partUUID, err = p.UUID(d)
	return v, err
}
