package iso

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"cfgdrive/seed/image/volume"
)

const (
	descriptorsAt  = firstDescriptor * SectorSize
	maxDescriptors = 64
)

// Header is an image's volume descriptors.
type Header struct {
	Label        string // as blkid gives it
	PrimaryLabel string
	Size         int64 // of the filesystem, in bytes
	BootCatalog  int64 // El Torito's, in bytes; 0 if the image does not boot

	primary, joliet []byte
}

// Detect reports whether image starts as ISO 9660 does.
func Detect(image io.ReaderAt) bool {
	var magic [5]byte
	return volume.ReadFull(image, magic[:], descriptorsAt+1) == nil && string(magic[:]) == "CD001"
}

// ReadHeader reads the descriptors of an image of size bytes.
func ReadHeader(image io.ReaderAt, size int64) (*Header, error) {
	h := new(Header)
	for i := range int64(maxDescriptors) {
		block := make([]byte, SectorSize)
		if err := volume.ReadFull(image, block, descriptorsAt+i*SectorSize); err != nil {
			return nil, err
		}
		if string(block[1:6]) != "CD001" {
			break
		}
		switch kind := block[0]; {
		case kind == bootDescriptor && bytes.HasPrefix(block[7:], []byte(elTorito)):
			h.BootCatalog = int64(binary.LittleEndian.Uint32(block[71:])) * SectorSize
		case kind == primaryDescriptor && h.primary == nil:
			h.primary = block
		case kind == jolietDescriptor && slices.Contains([]string{"%/@", "%/C", "%/E"}, string(block[88:91])):
			h.joliet = block
		case kind == lastDescriptor:
			return h, h.readPrimary(size)
		}
	}
	return nil, volume.Damagedf("its volume descriptors have no end")
}

func (h *Header) readPrimary(size int64) error {
	if h.primary == nil {
		return volume.Damagedf("it has no primary volume descriptor")
	}
	if unit := binary.LittleEndian.Uint16(h.primary[128:]); unit != SectorSize {
		return fmt.Errorf("the image has blocks of %d bytes, and only those of %d can be mounted", unit, SectorSize)
	}
	blocks, sound := readBothEndian(h.primary[80:])
	if !sound {
		return volume.Damagedf("it gives two sizes for itself")
	}
	h.Size = blocks * SectorSize
	if h.Size > size {
		return volume.Truncated(size, h.Size)
	}
	h.PrimaryLabel = strings.TrimRight(string(h.primary[40:72]), " \x00")
	h.Label = h.PrimaryLabel
	// blkid, and so cloud-init, prefers the Joliet label, which holds 16 characters.
	if h.joliet != nil {
		label := strings.TrimRight(decodeUCS2(h.joliet[40:72]), " \x00")
		if label != "" && (len(label) < 16 || !strings.EqualFold(label, h.Label[:min(16, len(h.Label))])) {
			h.Label = label
		}
	}
	return nil
}

// Read lists an image of size bytes under the names that Linux would show:
// Rock Ridge's, else Joliet's, else the plain ones in lower case.
func Read(image io.ReaderAt, size int64) (*volume.Volume, error) {
	h, err := ReadHeader(image, size)
	if err != nil {
		return nil, err
	}
	w := newWalker(image, h)
	descriptor := h.primary
	switch hasRockRidge, err := w.detectRockRidge(h.primary); {
	case err != nil:
		return nil, err
	case hasRockRidge:
		w.volume.Names = volume.RockRidge
	case h.joliet != nil:
		w.volume.Names, descriptor = volume.Joliet, h.joliet
	}
	return w.volume, w.walk(descriptor)
}

// ReadJoliet lists an image as Windows would. It returns nil for one without Joliet.
func ReadJoliet(image io.ReaderAt, size int64) (*volume.Volume, error) {
	h, err := ReadHeader(image, size)
	if err != nil || h.joliet == nil {
		return nil, err
	}
	w := newWalker(image, h)
	w.volume.Names = volume.Joliet
	return w.volume, w.walk(h.joliet)
}

// readBothEndian reads a number stored in both byte orders, and whether they agree.
func readBothEndian(field []byte) (int64, bool) {
	value := binary.LittleEndian.Uint32(field)
	return int64(value), value == binary.BigEndian.Uint32(field[4:])
}
