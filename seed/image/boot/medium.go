package boot

import (
	"bytes"
	"context"
	"io"
	"slices"

	"cfgdrive/internal/ondrive/align"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/partition"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/tree"
)

// The files that a Medium adds to its tree.
const (
	CatalogPath = "boot/boot.cat"
	biosPath    = "boot/bios.img"
	efiPath     = "boot/efi.img"
)

// Medium is the boot records of an ISO that is made from nothing, and that boots from a disc or a USB stick.
// It needs at least one of its two loaders.
type Medium struct {
	BIOS *BIOSLoader
	EFI  []byte // the FAT image of an EFI system partition
}

// Write writes root and the loaders to an image, and returns its size. In place of options.FillLate it
// calls fillLate, with the whole tree and the MBR.
func (m Medium) Write(
	ctx context.Context, image io.WriterAt, root *tree.Entry, options iso.Options, fillLate func(root *tree.Entry, mbr []byte),
) (size int64, err error) {
	c := m.catalog()
	options.Boot = &iso.Boot{}
	for _, file := range c.files {
		root, err = root.With(file.path, tree.NewFile(0o444, file.data))
		if err != nil {
			return 0, err
		}
	}
	for _, file := range c.files {
		options.Boot.Files = append(options.Boot.Files, root.Lookup(file.path))
	}
	var sectors []int64
	options.Boot.Place = func(placed []int64) {
		sectors = placed
		for i, data := range c.relocate(sectors) {
			options.Boot.Files[i].SetData(data)
		}
	}
	options.FillLate = func() error {
		mbr, err := m.mbr(c, sectors)
		if err != nil {
			return err
		}
		fillLate(root, mbr)
		_, err = image.WriteAt(mbr, 0)
		return err
	}
	return iso.Write(ctx, image, root, options)
}

// catalog has the boot images as if each lay at the image's start, so that relocate puts their addresses in.
func (m Medium) catalog() *catalog {
	const validation, lastSection, bootable, discLoadUnits = 0x01, 0x91, 0x88, grubDiscLoaderSize / loadUnit
	slots := make([]byte, iso.SectorSize)
	c := &catalog{files: []*bootFile{{path: CatalogPath, data: slots, platform: noPlatform}}}
	add := func(file *bootFile, units int) {
		at := slotSize
		if len(c.entries) == 0 {
			slots[1] = file.platform
		} else {
			copy(slots[2*slotSize:], []byte{lastSection, file.platform, 1})
			at = 3 * slotSize
		}
		slots[at] = bootable
		le.PutUint16(slots[at+6:], uint16(units))
		file.Size = int64(len(file.data))
		c.entries = append(c.entries, bootEntry{at, len(c.files)})
		c.files = append(c.files, file)
	}
	if m.BIOS != nil {
		data := bytes.Clone(m.BIOS.Image)
		le.PutUint32(data[infoTableAt+8:], uint32(len(data)))
		le.PutUint64(data[grubAddressAt:], grubCoreOffset)
		add(&bootFile{path: biosPath, data: data, platform: platformBIOS}, discLoadUnits)
	}
	if m.EFI != nil {
		add(&bootFile{path: efiPath, data: m.EFI, platform: platformEFI}, len(m.EFI)/loadUnit)
	}
	slots[0] = validation
	copy(slots[slotSize-2:], "\x55\xaa")
	var sum uint16
	for word := range slices.Chunk(slots[:slotSize], 2) {
		sum -= le.Uint16(word)
	}
	le.PutUint16(slots[slotSize-4:], sum)
	return c
}

// mbr has one partition, which is the last boot image where it lies in the filesystem. UEFI boots a stick from that,
// and some BIOSes start no disk without an active partition.
func (m Medium) mbr(c *catalog, sectors []int64) (sector, error) {
	mbr := make(sector, partition.SectorSize)
	if m.BIOS != nil {
		copy(mbr, m.BIOS.MBR[:bootAddressAt])
		le.PutUint32(mbr[bootAddressAt:], uint32((sectors[1]*iso.SectorSize+grubDiscLoaderSize)/loadUnit))
	}
	only := partition.Data("")
	if m.EFI != nil {
		only = partition.EFI()
	}
	last := len(c.files) - 1
	only.Bootable = true
	only.Extent = volume.Extent{Offset: sectors[last] * iso.SectorSize, Size: align.Up(c.files[last].Size, loadUnit)}
	table := partition.Table{Partitions: []partition.Partition{only}}
	return mbr, table.Write(mbr, only.Offset+only.Size)
}

// A sector takes the writes of an MBR.
type sector []byte

func (s sector) WriteAt(data []byte, offset int64) (int, error) { return copy(s[offset:], data), nil }
