package iso

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
)

// encodePathTables writes each hierarchy's table in both byte orders, to stand at sector.
func encodePathTables(sector int64, hierarchies ...*hierarchy) (tables []byte, err error) {
	for _, h := range hierarchies {
		if last := h.folders[len(h.folders)-1]; last.parent.number > math.MaxUint16 {
			return nil, fmt.Errorf("%d folders are more than ISO 9660 can index (%d); pack some as an archive",
				len(h.folders), math.MaxUint16)
		}
		h.tableL = sector + sectorsFor(int64(len(tables)))
		little := h.pathTable(binary.LittleEndian)
		h.tableSize = int64(len(little))
		h.tableM = h.tableL + sectorsFor(h.tableSize)
		tables = padToSector(append(tables, little...))
		tables = padToSector(append(tables, h.pathTable(binary.BigEndian)...))
	}
	return tables, nil
}

func (h *hierarchy) pathTable(order binary.AppendByteOrder) (table []byte) {
	for _, f := range h.folders {
		table = order.AppendUint32(append(table, byte(len(f.id)), 0), uint32(f.sector))
		table = append(order.AppendUint16(table, uint16(f.parent.number)), f.id...)
		if len(f.id)%2 == 1 {
			table = append(table, 0)
		}
	}
	return table
}

func (v *view) descriptors(sectors, filesStart int64, options Options) []byte {
	var bootRecord []byte
	if boot := options.Boot; boot != nil && v.origin == 0 {
		if boot.Hybrid {
			sectors = boot.FullSize(sectors*SectorSize) / SectorSize
		}
		bootRecord = newDescriptor(bootDescriptor)
		copy(bootRecord[7:], elTorito)
		binary.LittleEndian.PutUint32(bootRecord[71:], uint32(filesStart))
	}
	primary, joliet := v.primary.descriptor(sectors, options), v.joliet.descriptor(sectors, options)
	if options.Boot != nil && options.Boot.Base != nil {
		options.Boot.keepIdentity(primary, joliet)
	}
	return slices.Concat(primary, bootRecord, joliet, newDescriptor(lastDescriptor))
}

func newDescriptor(kind byte) []byte {
	return padToSector(append([]byte{kind}, "CD001\x01"...))
}

func (h *hierarchy) descriptor(sectors int64, options Options) []byte {
	d := newDescriptor(primaryDescriptor)
	putText := func(from, to int, text string) {
		padded := text + strings.Repeat(" ", to-from)
		if h.joliet {
			padded = string(appendJoliet(nil, padded, (to-from)/2))
		}
		copy(d[from:to], padded)
	}
	if h.joliet {
		d[0] = jolietDescriptor
		copy(d[88:], "%/E") // UCS-2 level 3
	}
	putText(8, 40, "LINUX")
	putText(40, 72, options.Label)
	putBoth32(d[80:], sectors)
	putBoth16(d[120:], 1) // volumes in the set
	putBoth16(d[124:], 1) // this one's number
	putBoth16(d[128:], SectorSize)
	putBoth32(d[132:], h.tableSize)
	binary.LittleEndian.PutUint32(d[140:], uint32(h.tableL))
	binary.BigEndian.PutUint32(d[148:], uint32(h.tableM))

	root := appendRecordHead(d[156:156], selfID)
	root[0] = byte(len(root))
	h.fill(root, blank{folder: h.folders[0]})

	putText(190, 574, "") // set, publisher, preparer
	putText(574, 702, "CFGDRIVE")
	for _, file := range []int{702, 739, 776} { // copyright, abstract, bibliography
		putText(file, file+37, "")
	}
	made, unset := options.Epoch.UTC().Format("20060102150405")+"00\x00", "0000000000000000\x00"
	modified := made
	if options.UUID != nil {
		modified = options.UUID().format("20060102150405") + "\x00"
	}
	copy(d[813:], made+modified+unset+made) // created, modified, expires, effective
	d[881] = 1                              // version of the file structure
	return d
}
