package iso

import (
	"slices"
	"time"
)

// A hierarchy is one of the image's two sets of folders, encoded.
type hierarchy struct {
	joliet     bool
	epoch      time.Time
	origin     int64 // the image's sector that is its sector 0
	start      int64 // the sector of data
	data       []byte
	folders    []*folder // in the order of the path table: level by level
	blanks     []blank
	lateBlanks []blank // those of the late files

	tableSize, tableL, tableM int64
}

type folder struct {
	*node
	id           string
	parent       *folder
	number       int // in the path table, from 1
	links        int64
	sector, size int64
}

// A blank is a record whose place, size, time and mode are not known when it is encoded.
type blank struct {
	record, stamp int // offsets in data; stamp is of the Rock Ridge time, or 0
	file          *node
	extent        int64
	folder        *folder
}

func newHierarchy(root *node, joliet bool, start int64, epoch time.Time) *hierarchy {
	h := &hierarchy{joliet: joliet, start: start, epoch: epoch}
	records, bytes := root.estimate()
	h.blanks, h.data = make([]blank, 0, records), make([]byte, 0, bytes)
	top := h.addFolder(root, selfID, nil)
	top.parent = top
	for i := 0; i < len(h.folders); i++ {
		h.encode(h.folders[i])
	}
	return h
}

// estimate is generous, so that the buffers are not copied as they grow.
// Without it the cfg01 payload takes 18% more processor time.
func (n *node) estimate() (records, bytes int) {
	records, bytes = 2+len(n.children), SectorSize
	for i := range n.children {
		bytes += 112 + 2*len(n.children[i].Name)
		if n.children[i].IsDir() {
			moreRecords, moreBytes := n.children[i].estimate()
			records, bytes = records+moreRecords, bytes+moreBytes
		}
	}
	return records, bytes
}

func (h *hierarchy) end() int64 { return h.start + sectorsFor(int64(len(h.data))) }

// moveTo suits only Joliet, whose data holds no place until its blanks are filled.
func (h *hierarchy) moveTo(start int64) {
	for _, f := range h.folders {
		f.sector += start - h.start
	}
	h.start = start
}

func (h *hierarchy) addFolder(n *node, id string, parent *folder) *folder {
	f := &folder{node: n, id: id, parent: parent, number: len(h.folders) + 1, links: 2}
	for _, child := range n.Children {
		if child.IsDir() {
			f.links++
		}
	}
	h.folders = append(h.folders, f)
	return f
}

func (h *hierarchy) encode(f *folder) {
	var extension rockRidge
	begin := len(h.data)
	f.sector = h.end()
	h.addRecord(selfID, blank{folder: f}, &extension)
	h.addRecord(parentID, blank{folder: f.parent}, &extension)
	for _, child := range identify(f.children, h.joliet) {
		if child.IsDir() {
			h.addRecord(child.id, blank{folder: h.addFolder(child.node, child.id, f)}, &extension)
			continue
		}
		for extent := range child.extents {
			h.addRecord(child.id, blank{file: child.node, extent: extent}, &extension)
		}
	}
	h.data = padToSector(h.data)
	f.size = int64(len(h.data) - begin)
	h.data = padToSector(extension.appendOverflow(h.data, h.end()))
}

func padToSector(data []byte) []byte {
	return append(data, make([]byte, -len(data)&(SectorSize-1))...)
}

func (h *hierarchy) addRecord(id string, b blank, extension *rockRidge) {
	var buffer [256]byte
	record := appendRecordHead(buffer[:0], id)
	var stamp, pointer int
	if !h.joliet {
		record, stamp, pointer = extension.appendEntries(record, id, b)
	}
	record = record[:(len(record)+1)&^1]
	record[0] = byte(len(record))
	if len(h.data)%SectorSize+len(record) > SectorSize {
		h.data = padToSector(h.data)
	}
	b.record = len(h.data)
	if stamp != 0 {
		b.stamp = b.record + stamp
	}
	if pointer != 0 {
		extension.pointers = append(extension.pointers, b.record+pointer)
	}
	h.data = append(h.data, record...)
	if b.file != nil && b.file.Late {
		h.lateBlanks = append(h.lateBlanks, b)
	} else {
		h.blanks = append(h.blanks, b)
	}
}

func appendRecordHead(record []byte, id string) []byte {
	record = slices.Grow(record, recordName+len(id)+1)[:(recordName+len(id)+1)&^1]
	putBoth16(record[recordVolume:], 1)
	record[recordNameLen] = byte(copy(record[recordName:], id))
	return record
}

func (h *hierarchy) fillIn(b blank) {
	h.fill(h.data[b.record:], b)
	if b.stamp != 0 {
		copy(h.data[b.stamp:], h.data[b.record+recordTime:][:7])
		putBoth32(h.data[b.stamp-modeToStamp:], b.mode())
	}
}

func (h *hierarchy) fill(record []byte, b blank) {
	var sector, size int64
	var stamp [7]byte
	if b.folder != nil {
		sector, size, stamp = b.folder.sector, b.folder.size, shortTime(b.folder.ModTime(h.epoch))
		record[recordFlags] = flagDirectory
	} else {
		sector = b.file.sector - h.origin + b.extent*maxExtent/SectorSize
		size = b.file.Size - b.extent*maxExtent
		stamp = shortTime(b.file.ModTime(h.epoch))
		if size > maxExtent {
			size, record[recordFlags] = maxExtent, flagMoreExtents
		}
	}
	putBoth32(record[recordSector:], sector)
	putBoth32(record[recordSize:], size)
	copy(record[recordTime:], stamp[:])
}
