// Package iso writes and reads ISO 9660 images with the Rock Ridge and Joliet
// extensions. It knows nothing of cloud-init.
//
// Write works in three passes. It encodes every folder, leaving each file's
// place, size, time and mode blank; it copies the files to their places on all cores;
// then it fills in the blanks. An image is laid out as:
//
//	system area, volume descriptors
//	Rock Ridge folders, each followed by its overflow (long names and links)
//	Joliet folders
//	path tables
//	files, the late ones last
//
// Folders come before files because bsdtar reads an image as a stream.
//
// Read lists any writer's image, and refuses one that is truncated, damaged or
// looping. Its time and memory are bounded by the image's size.
package iso

import (
	"encoding/binary"
	"time"
)

// SectorSize is the size of a logical block.
const SectorSize = 2048

const (
	firstDescriptor = 16 // the sector after the system area

	bootDescriptor    = 0
	primaryDescriptor = 1
	jolietDescriptor  = 2
	lastDescriptor    = 255

	// Offsets in a directory record.
	recordSector  = 2
	recordSize    = 10
	recordTime    = 18
	recordFlags   = 25
	recordVolume  = 28
	recordNameLen = 32
	recordName    = 33

	flagDirectory   = 0x02
	flagAssociated  = 0x04
	flagMoreExtents = 0x80

	elTorito = "EL TORITO SPECIFICATION"

	// maxExtent is the most that one record's 32-bit size can cover in whole sectors.
	maxExtent = 1<<32 - SectorSize
)

func sectorsFor(size int64) int64 { return (size + SectorSize - 1) / SectorSize }

// putBoth32 stores a number in both byte orders, as the format asks nearly everywhere.
func putBoth32(b []byte, v int64) {
	binary.LittleEndian.PutUint32(b, uint32(v))
	binary.BigEndian.PutUint32(b[4:], uint32(v))
}

func putBoth16(b []byte, v uint16) {
	binary.LittleEndian.PutUint16(b, v)
	binary.BigEndian.PutUint16(b[2:], v)
}

// shortTime is the seven-byte form of a time in UTC.
func shortTime(t time.Time) [7]byte {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	return [7]byte{byte(year - 1900), byte(month), byte(day), byte(hour), byte(minute), byte(second)}
}
