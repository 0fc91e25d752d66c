package partition

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/diskfs/go-diskfs/partition/mbr"

	"cfgdrive/seed/image/volume"
)

// UUID is what Linux calls the PARTUUID of a partition of image.
func (p Partition) UUID(image io.ReaderAt) (string, error) {
	if p.guid != "" {
		return strings.ToLower(p.guid), nil
	}
	var diskID [4]byte
	err := volume.ReadFull(image, diskID[:], 440)
	return fmt.Sprintf("%08x-%02x", binary.LittleEndian.Uint32(diskID[:]), p.Number), err
}

func (p Partition) isExtended() bool {
	return p.mbrType == mbr.ExtendedCHS || p.mbrType == mbr.ExtendedLBA || p.mbrType == mbr.LinuxExtended
}

// WithLogical lists the partitions, with the logical ones in place of the extended one that holds them.
func (t *Table) WithLogical(image io.ReaderAt) ([]Partition, error) {
	at := slices.IndexFunc(t.Partitions, Partition.isExtended)
	if at < 0 {
		return t.Partitions, nil
	}
	const firstLogical, mostLinks = 5, 256
	extended, number := t.Partitions[at], firstLogical
	all := slices.DeleteFunc(slices.Clone(t.Partitions), Partition.isExtended)
	// Each link of the chain is an MBR with a partition, placed from the link, and the next link, placed from the first.
	var link int64
	for range mostLinks {
		table, err := Read(io.NewSectionReader(image, extended.Offset+link, extended.Size))
		if err != nil {
			return nil, err
		}
		var next int64
		for _, p := range table.Partitions {
			if p.isExtended() {
				next = p.Offset
				continue
			}
			p.Offset += extended.Offset + link
			p.Number = number
			number++
			all = append(all, p)
		}
		if next == 0 {
			return all, nil
		}
		link = next
	}
	return nil, volume.Damagedf("its logical partitions form a loop")
}
