package ext4

import (
	"io"
	"sort"

	"cfgdrive/seed/image/volume"
)

// A run is blocks that follow each other both in a file and on the disk.
type run struct{ inFile, onDisk, count int64 }

// content is a file's bytes. What no run covers is zeros.
type content struct {
	*Inode
	runs []run
	seen map[int64]bool // the blocks of its map, which a damaged one may repeat without end
}

func (n *Inode) blockMap() fields { return n.raw[0x28:][:mapSize] }

// Data gives the bytes of a file.
func (n *Inode) Data() (*io.SectionReader, error) {
	c := &content{Inode: n, seen: map[int64]bool{}}
	var err error
	if n.raw.u32(0x20)&flagExtents != 0 {
		const deepest = 5
		err = c.addExtents(n.blockMap(), deepest)
	} else {
		err = c.addOldMap()
	}
	return io.NewSectionReader(c, 0, n.Size), err
}

func (c *content) add(next run) error {
	if next.onDisk+next.count > c.fs.blocks {
		return c.damaged("has data outside the filesystem")
	}
	if len(c.runs) > 0 {
		last := &c.runs[len(c.runs)-1]
		switch gap := next.inFile - last.inFile - last.count; {
		case gap < 0:
			return c.damaged("has extents that overlap")
		case gap == 0 && next.onDisk == last.onDisk+last.count:
			last.count += next.count
			return nil
		}
	}
	const mostRuns = 1 << 22
	if len(c.runs) == mostRuns {
		return volume.Unsupportedf("a file past the limit of %d fragments", mostRuns)
	}
	c.runs = append(c.runs, next)
	return nil
}

func (c *content) mapBlock(number int64) (fields, error) {
	if c.seen[number] {
		return nil, c.damaged("has a loop in its map")
	}
	c.seen[number] = true
	return c.fs.read(number, 0, c.fs.blockSize)
}

// addExtents reads a node of the extent tree: a header and then entries, all of one size.
func (c *content) addExtents(node fields, mostDepth int64) error {
	const size, magic, longestWritten = 12, 0xf30a, 1 << 15
	count, depth := int(node.u16(2)), node.u16(6)
	if node.u16(0) != magic || depth > mostDepth || (count+1)*size > len(node) {
		return c.damaged("has a broken extent tree")
	}
	for i := range count {
		var err error
		switch entry := node[(i+1)*size:]; {
		case depth > 0:
			err = c.addExtentBlock(entry.u32(4)|entry.u16(8)<<32, depth-1)
		case entry.u16(4) <= longestWritten: // A longer one is reserved, and reads as zeros.
			err = c.add(run{inFile: entry.u32(0), onDisk: entry.u16(6)<<32 | entry.u32(8), count: entry.u16(4)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *content) addExtentBlock(number, depth int64) error {
	node, err := c.mapBlock(number)
	if err != nil {
		return err
	}
	end := 12 * (int(node.u16(4)) + 1)
	if c.fs.hasChecksums && (end+4 > len(node) || int64(checksum(c.seed, node[:end])) != node.u32(end)) {
		return c.damaged("has an extent block with a wrong checksum")
	}
	return c.addExtents(node, depth)
}

// addOldMap reads ext3's map: twelve block numbers, and then one each for one, two and three levels of lists.
func (c *content) addOldMap() error {
	const direct = 12
	inFile, span := int64(0), int64(1)
	for i := range mapSize / 4 {
		if i >= direct {
			span *= c.fs.blockSize / 4
		}
		if err := c.addListed(c.blockMap().u32(4*i), inFile, span); err != nil {
			return err
		}
		inFile += span
	}
	return nil
}

// addListed adds the span blocks of the file that one block number stands for.
func (c *content) addListed(number, inFile, span int64) error {
	switch {
	case number == 0 || inFile*c.fs.blockSize >= c.Size:
		return nil
	case span == 1:
		return c.add(run{inFile: inFile, onDisk: number, count: 1})
	}
	list, err := c.mapBlock(number)
	each := span / (c.fs.blockSize / 4)
	for i := 0; err == nil && i < len(list)/4; i++ {
		err = c.addListed(list.u32(4*i), inFile+int64(i)*each, each)
	}
	return err
}

func (c *content) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	size, end := c.fs.blockSize, offset+int64(len(p))
	first := sort.Search(len(c.runs), func(i int) bool { return (c.runs[i].inFile+c.runs[i].count)*size > offset })
	for _, r := range c.runs[first:] {
		from, to := max(r.inFile*size, offset), min((r.inFile+r.count)*size, end)
		if from >= end {
			break
		}
		if err := volume.ReadFull(c.fs.image, p[from-offset:to-offset], from+(r.onDisk-r.inFile)*size); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
