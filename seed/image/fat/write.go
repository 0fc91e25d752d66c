package fat

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"
	"unicode/utf16"

	"cfgdrive/internal/parallel"
	"cfgdrive/seed/tree"
)

// Options describes the volume to write.
type Options struct {
	Label string    // at most 11 ASCII characters
	Epoch time.Time // the newest time of any entry

	// FillLate, if set, gives the late files their data. It is called first for their sizes, and
	// again once all other files have their sums.
	FillLate func() error
}

// A node is an entry with its first cluster, which is 0 for an empty file and for a fixed root.
type node struct {
	*tree.Entry
	parent   *node
	children []*node
	bytes    int64
	cluster  int64
}

// Write writes root to an empty image and returns its size, a multiple of 32 KiB. It fails on whatever Check names.
func Write(ctx context.Context, image io.WriterAt, root *tree.Entry, options Options) (int64, error) {
	if options.FillLate == nil {
		options.FillLate = func() error { return nil }
	}
	if err := options.FillLate(); err != nil {
		return 0, err
	}
	if err := Check(root); err != nil {
		return 0, err
	}
	folders, files := flatten(root)
	g, size, err := fit(folders[0].bytes, slices.Concat(folders[1:], files))
	if err != nil {
		return 0, err
	}
	table, free := make([]byte, g.tableSize), int64(firstCluster)
	g.link(table, 0, g.endOfChain()&^0xff|fixedDisk)
	g.link(table, 1, g.endOfChain())
	for _, n := range folders {
		if n.parent != nil || g.bits == 32 {
			free = g.allocate(table, n, free)
		}
	}
	head := make([]byte, g.offset(free))
	places := make([]tree.Placement, len(files))
	for i, n := range files {
		places[i] = tree.Placement{File: n.Entry, Offset: g.offset(free), Skip: n.Late}
		free = g.allocate(table, n, free)
	}
	// The last byte goes first, to give the image its size.
	if _, err := image.WriteAt([]byte{0}, size-1); err != nil {
		return 0, err
	}
	if err := tree.Copy(ctx, image, places); err != nil {
		return 0, err
	}
	if err := options.FillLate(); err != nil {
		return 0, err
	}
	if err := writeLate(ctx, image, files, places); err != nil {
		return 0, err
	}

	// Times come from the sums, so folders are encoded after the copy.
	parallel.Each(len(folders), func(i int) {
		n, at := folders[i], g.rootOffset()
		if n.cluster != 0 {
			at = g.offset(n.cluster)
		}
		n.appendSlots(head[at:at], options)
	})
	for i := range g.tables {
		copy(head[g.reserved+i*g.tableSize:], table)
	}
	g.putHeader(head, size, free, options.Label, crc32.ChecksumIEEE(head))
	_, err = image.WriteAt(head, 0)
	return size, err
}

func writeLate(ctx context.Context, image io.WriterAt, files []*node, places []tree.Placement) error {
	for i, file := range files {
		if file.Size != file.bytes {
			return fmt.Errorf("%s changed its size after it was placed", file.Name)
		}
		places[i].Skip = !file.Late
	}
	return tree.Copy(ctx, image, places)
}

func flatten(root *tree.Entry) (folders, files []*node) {
	folders = []*node{{Entry: root}}
	for i := 0; i < len(folders); i++ {
		dir := folders[i]
		dir.bytes = countSlots(dir.Entry) * slotSize
		for _, entry := range dir.Children {
			child := &node{Entry: entry, parent: dir, bytes: entry.Size}
			switch {
			case entry.IsLink():
				continue
			case entry.IsDir():
				folders = append(folders, child)
			default:
				files = append(files, child)
			}
			dir.children = append(dir.children, child)
		}
	}
	return folders, files
}

// allocate chains n's clusters from free on, and returns the next free one.
func (g *geometry) allocate(table []byte, n *node, free int64) int64 {
	if n.bytes == 0 {
		return free
	}
	last := free + (n.bytes-1)/g.clusterSize
	n.cluster = free
	for cluster := free; cluster < last; cluster++ {
		g.link(table, cluster, cluster+1)
	}
	g.link(table, last, g.endOfChain())
	return last + 1
}

func (n *node) appendSlots(slots []byte, options Options) []byte {
	if n.parent != nil {
		above := n.parent.cluster
		if n.parent.parent == nil {
			above = 0 // The root is 0 even on FAT32.
		}
		slots = appendSlot(slots, ".          ", attrDir, n.cluster, 0, options.Epoch)
		slots = appendSlot(slots, "..         ", attrDir, above, 0, options.Epoch)
	} else if options.Label != "" {
		slots = appendSlot(slots, fmt.Sprintf("%-11s", options.Label), attrLabel, 0, 0, options.Epoch)
	}
	namer := newShortNamer(n.Entry)
	for _, child := range n.children {
		short, attributes, size := namer.name(child.Name), byte(attrArchive), child.Size
		if child.IsDir() {
			attributes, size = attrDir, 0
		}
		// Even a name that fits 8.3 gets a long one, or its case would depend on mount options.
		slots = appendLongName(slots, child.Name, checksum([]byte(short)))
		slots = appendSlot(slots, short, attributes, child.cluster, size, child.ModTime(options.Epoch))
	}
	return slots
}

func appendLongName(slots []byte, name string, sum byte) []byte {
	units := make([]uint16, 0, maxNameUnits+unitsPerSlot)
	for _, r := range name {
		units = utf16.AppendRune(units, r)
	}
	for pad := uint16(0); len(units)%unitsPerSlot != 0; pad = 0xffff {
		units = append(units, pad)
	}
	for number, last := len(units)/unitsPerSlot, byte(lastLongSlot); number > 0; number, last = number-1, 0 {
		slot := [slotSize]byte{0: byte(number) | last, 11: attrLongName, 13: sum}
		for i, offset := range unitOffsets {
			le.PutUint16(slot[offset:], units[(number-1)*unitsPerSlot+i])
		}
		slots = append(slots, slot[:]...)
	}
	return slots
}

func appendSlot(slots []byte, name string, attributes byte, cluster, size int64, modified time.Time) []byte {
	slot := [slotSize]byte{11: attributes}
	copy(slot[:11], name)
	stamp := encodeTime(modified)
	le.PutUint32(slot[14:], stamp)             // created
	le.PutUint16(slot[18:], uint16(stamp>>16)) // last read
	le.PutUint16(slot[20:], uint16(cluster>>16))
	le.PutUint32(slot[22:], stamp)
	le.PutUint16(slot[26:], uint16(cluster))
	le.PutUint32(slot[28:], uint32(size))
	return append(slots, slot[:]...)
}

// encodeTime clamps t to FAT's years, 1980 to 2107.
func encodeTime(t time.Time) uint32 {
	const earliest, latest = 315532800, 4354819198
	t = time.Unix(min(max(t.Unix(), earliest), latest), 0).UTC()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	return uint32((year-1980)<<25 | int(month)<<21 | day<<16 | hour<<11 | minute<<5 | second/2)
}
