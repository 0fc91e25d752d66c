package boot

import (
	"bytes"
	"io"

	"github.com/ulikunitz/xz/lzma"
)

// unpackGRUB returns the core of GRUB's BIOS boot image, with any menu built into it, or nil for another image.
func unpackGRUB(image []byte) []byte {
	const (
		unpackerAt   = 2048 + 512 // after the loaders for discs and for disks
		mostUnpacker = 8 << 10
		mostUnpacked = 16 << 20
		properties   = "\x5d\x00\x00\x01\x00" // the usual model and a dictionary of 64 KiB
	)
	if len(image) < unpackerAt+16 {
		return nil
	}
	packedSize, size := int64(le.Uint32(image[unpackerAt+8:])), le.Uint32(image[unpackerAt+12:])
	if size > mostUnpacked {
		return nil
	}
	// A bare LZMA stream follows the unpacker, whose size nothing records. It starts with a zero.
	for at := int64(unpackerAt); at < unpackerAt+mostUnpacker && at+packedSize <= int64(len(image)) && packedSize > 0; at += 4 {
		if image[at] != 0 {
			continue
		}
		header := le.AppendUint64([]byte(properties), uint64(size))
		stream, err := lzma.NewReader(io.MultiReader(bytes.NewReader(header), bytes.NewReader(image[at:at+packedSize])))
		if err == nil {
			if core, err := io.ReadAll(stream); err == nil {
				return core
			}
		}
	}
	return nil
}
