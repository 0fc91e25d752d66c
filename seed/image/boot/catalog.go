package boot

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/volume"
)

const (
	slotSize     = 32  // of a catalog entry
	loadUnit     = 512 // in which boot records count
	platformBIOS = 0x00
	platformEFI  = 0xef
	noPlatform   = 0xff // the catalog itself

	maxBootImage = 1 << 30

	infoTableAt    = 8    // isolinux and GRUB: the image's own address, size and checksum
	checksummedAt  = 64   // where the checksum of the info table starts
	grubAddressAt  = 2548 // GRUB: where the rest of its core image is
	grubCoreOffset = 5    // in load units
)

var le = binary.LittleEndian

// catalog is El Torito's list of boot images.
type catalog struct {
	files   []*bootFile // the catalog itself, then each image once
	entries []bootEntry
}

// bootFile is a file that firmware finds by its address.
type bootFile struct {
	volume.Extent        // in the base
	path          string // "" if the tree does not show it
	data          []byte
	platform      byte
}

type bootEntry struct {
	at   int // in the catalog
	file int
}

func (b *Base) readCatalog() (*catalog, error) {
	own, err := b.readBootFile(b.header.BootCatalog, iso.SectorSize)
	if err != nil {
		return nil, err
	}
	data := own.data
	if len(data) < 2*slotSize || data[0] != 1 || string(data[30:32]) != "\x55\xaa" {
		return nil, volume.Damagedf("its El Torito catalog is not where it should be")
	}
	own.platform = noPlatform
	c := &catalog{files: []*bootFile{own}}
	platform, left := data[1], 1
	for at := slotSize; at+slotSize <= len(data); at += slotSize {
		const section, lastSection, extension = 0x90, 0x91, 0x44
		switch slot := data[at:]; {
		case slot[0] == extension:
		case left > 0:
			left--
			if err := b.addEntry(c, at, platform); err != nil {
				return nil, err
			}
		case slot[0] == section || slot[0] == lastSection:
			platform, left = slot[1], int(le.Uint16(slot[2:]))
		default:
			return c, nil
		}
	}
	return c, nil
}

func (b *Base) addEntry(c *catalog, at int, platform byte) error {
	offset := int64(le.Uint32(c.files[0].data[at+8:])) * iso.SectorSize
	if offset == 0 { // a placeholder
		return nil
	}
	i := slices.IndexFunc(c.files, func(file *bootFile) bool { return file.Offset == offset })
	if i < 0 {
		file, err := b.readBootFile(offset, b.hiddenSize(offset))
		if err != nil {
			return err
		}
		file.platform = platform
		i = len(c.files)
		c.files = append(c.files, file)
	}
	c.entries = append(c.entries, bootEntry{at, i})
	return nil
}

// readBootFile reads the file of the tree that starts at offset, or else size bytes.
func (b *Base) readBootFile(offset, size int64) (file *bootFile, err error) {
	file = &bootFile{Extent: volume.Extent{Offset: offset, Size: size}}
	if entry := b.fileAt(offset); entry != nil {
		file.path, file.Size = entry.Path, entry.Size
	}
	if file.Size <= 0 || offset+file.Size > b.image.Size() {
		return nil, volume.Damagedf("a boot image lies past its end")
	}
	if file.Size > maxBootImage {
		return nil, fmt.Errorf("a boot image is larger than the limit of %d MiB", maxBootImage>>20)
	}
	file.data, err = b.bytes(file.Extent)
	return file, err
}

func (b *Base) fileAt(offset int64) *volume.Entry {
	i := slices.IndexFunc(b.volume.Entries, func(e volume.Entry) bool { return e.Size > 0 && e.Extents[0].Offset == offset })
	if i < 0 {
		return nil
	}
	return &b.volume.Entries[i]
}

// hiddenSize finds the size of a boot image that is no file. The catalog says only how much of it firmware loads.
func (b *Base) hiddenSize(offset int64) int64 {
	rest := io.NewSectionReader(b.image, offset, b.image.Size())
	start := make([]byte, checksummedAt)
	if _, err := io.ReadFull(rest, start); err == nil && hasInfoTable(start, offset) {
		return int64(le.Uint32(start[infoTableAt+8:]))
	}
	for _, p := range b.table.Partitions {
		if p.Offset == offset {
			return p.Size
		}
	}
	if size := fat.Size(rest); size > 0 {
		return size
	}
	end := b.header.Size
	for _, entry := range b.volume.Entries {
		if entry.Size > 0 && entry.Extents[0].Offset > offset {
			end = min(end, entry.Extents[0].Offset)
		}
	}
	return end - offset
}

func hasInfoTable(image []byte, offset int64) bool {
	return len(image) >= checksummedAt && int64(le.Uint32(image[infoTableAt+4:]))*iso.SectorSize == offset
}

// relocate returns the data of each of c.files for its new sector.
func (c *catalog) relocate(sectors []int64) [][]byte {
	moved := [][]byte{bytes.Clone(c.files[0].data)}
	for i, file := range c.files[1:] {
		moved = append(moved, file.relocate(sectors[1+i]))
	}
	for _, entry := range c.entries {
		slot, file := moved[0][entry.at:], c.files[entry.file]
		le.PutUint32(slot[8:], uint32(sectors[entry.file]))
		if units := int64(len(file.data)+loadUnit-1) / loadUnit; int64(len(file.data)) != file.Size {
			if units > math.MaxUint16 {
				units = 0 // UEFI then reads to the end of the disc.
			}
			le.PutUint16(slot[6:], uint16(units))
		}
	}
	return moved
}

func (f *bootFile) relocate(sector int64) []byte {
	if f.platform == platformEFI {
		return f.data
	}
	data := bytes.Clone(f.data)
	if len(data) >= grubAddressAt+8 && le.Uint64(data[grubAddressAt:]) == uint64(f.Offset/loadUnit+grubCoreOffset) {
		le.PutUint64(data[grubAddressAt:], uint64(sector*iso.SectorSize/loadUnit+grubCoreOffset))
	}
	if hasInfoTable(data, f.Offset) {
		var checksum uint32
		for word := range slices.Chunk(data[checksummedAt:], 4) {
			var padded [4]byte
			copy(padded[:], word)
			checksum += le.Uint32(padded[:])
		}
		le.PutUint32(data[infoTableAt:], iso.PartitionOffset/iso.SectorSize) // the primary descriptor
		le.PutUint32(data[infoTableAt+4:], uint32(sector))
		le.PutUint32(data[infoTableAt+12:], checksum)
	}
	return data
}
