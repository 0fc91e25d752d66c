package boot

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/align"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/partition"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/tree"
)

const (
	// bootAddressAt is where a hybrid MBR keeps the address of the BIOS boot image.
	bootAddressAt = 432
	// Partitions start on 4 KiB, and the image is whole cylinders of 64 heads and 32 sectors.
	partitionAlignment = 4 << 10
	cylinder           = 1 << 20
)

// carried is a partition that follows the filesystem.
type carried struct {
	partition.Partition
	content *io.SectionReader
}

// readHybrid decides what becomes of the base's partitions. The first will expose the filesystem.
func (b *Base) readHybrid(m *mender, problems *diag.List) (err error) {
	b.systemArea, err = b.bytes(volume.Extent{Size: iso.PartitionOffset})
	if err != nil {
		return err
	}
	if len(b.table.Partitions) == 0 {
		problems.Notef(b.pos(),
			"the base has no partition table, so the image boots as a CD or virtual media, but not from a USB stick")
		b.table = nil
		return nil
	}
	if b.table.HasGPT() || bytes.HasPrefix(b.systemArea, []byte("ER")) { // "ER" starts Apple's partition map.
		clear(b.systemArea[partition.SectorSize:])
	}
	var filesEnd int64
	for _, entry := range b.volume.Entries {
		for _, extent := range entry.Extents {
			filesEnd = max(filesEnd, extent.Offset+extent.Size)
		}
	}
	first := partition.Data("ISO9660")
	for _, p := range b.table.Partitions {
		content := io.NewSectionReader(b.image, p.Offset, p.Size)
		switch bootable := first.Bootable || p.Bootable; {
		case p.Offset <= iso.PartitionOffset && iso.Detect(content):
			first = p
			first.Bootable = bootable
		case p.IsEFI():
			data, err := m.mendEFIPartition(p.Extent)
			if err != nil {
				return err
			}
			b.carried = append(b.carried, carried{p, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))})
		case !strings.HasPrefix(p.Name, "Gap") && (p.Offset >= filesEnd || b.fileAt(p.Offset) != nil):
			b.carried = append(b.carried, carried{p, content})
		default: // Filler, or HFS+ that shares the files' old places.
			first.Bootable = bootable
		}
	}
	b.table.Partitions = []partition.Partition{first}
	return nil
}

// Write writes root, which Merge made, to an empty image and returns its size.
func (b *Base) Write(ctx context.Context, image io.WriterAt, root *tree.Entry, options iso.Options) (int64, error) {
	systemArea := bytes.Clone(b.systemArea)
	options.Boot = &iso.Boot{Hybrid: b.table != nil, FullSize: b.fullSize, Base: b.header}
	for _, file := range b.catalog.files {
		entry := tree.NewLateFile(0o444)
		if file.path != "" {
			entry = root.Lookup(file.path)
		}
		entry.Size = int64(len(file.data))
		options.Boot.Files = append(options.Boot.Files, entry)
	}
	options.Boot.Place = func(sectors []int64) {
		for i, data := range b.catalog.relocate(sectors) {
			options.Boot.Files[i].SetData(data)
			options.Boot.Files[i].Late = false // It has its data, so FillLate must pass it over.
			b.catalog.files[i].relocateMBR(b.systemArea, systemArea, sectors[i])
		}
	}
	size, err := iso.Write(ctx, image, root, options)
	if err == nil {
		_, err = image.WriteAt(systemArea, 0)
	}
	if err != nil || b.table == nil {
		return size, err
	}
	return b.writePartitions(ctx, image, size)
}

// relocateMBR mends the address in the boot code if it is this file's: its start for isolinux, its second sector for GRUB.
func (f *bootFile) relocateMBR(old, moved []byte, sector int64) {
	into := int64(le.Uint32(old[bootAddressAt:])) - f.Offset/loadUnit
	if f.platform == platformBIOS && (into == 0 || into == iso.SectorSize/loadUnit) {
		le.PutUint32(moved[bootAddressAt:], uint32(sector*iso.SectorSize/loadUnit+into))
	}
}

// fullSize adds to the filesystem's size the partitions that follow it and the GPT's backup.
func (b *Base) fullSize(size int64) int64 {
	for _, p := range b.carried {
		size += align.Up(p.content.Size(), partitionAlignment)
	}
	return align.Up(size+partition.BackupSize, cylinder)
}

func (b *Base) writePartitions(ctx context.Context, image io.WriterAt, end int64) (int64, error) {
	table, size := *b.table, b.fullSize(end)
	table.Partitions = slices.Clone(table.Partitions)
	table.Partitions[0].Extent = volume.Extent{Offset: iso.PartitionOffset, Size: end - iso.PartitionOffset}
	var places []tree.Placement
	for _, p := range b.carried {
		p.Extent = volume.Extent{Offset: end, Size: align.Up(p.content.Size(), partition.SectorSize)}
		table.Partitions = append(table.Partitions, p.Partition)
		places = append(places, tree.Placement{File: tree.NewFileFrom(0o444, p.content, p.content.Size()), Offset: end})
		end += align.Up(p.Size, partitionAlignment)
	}
	if _, err := image.WriteAt([]byte{0}, size-1); err != nil {
		return 0, err
	}
	if err := tree.Copy(ctx, image, places); err != nil {
		return 0, err
	}
	return size, table.Write(image, size)
}
