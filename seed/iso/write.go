package iso

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"cfgdrive/seed/tree"
)

// Options describes the volume to write.
type Options struct {
	Label string
	Epoch time.Time // the volume's time, and the newest of any entry
	// Seal is called once all other files have their sums, to give the late files their data.
	Seal func() error
}

// A node is an entry with its place in the image. Entries may be shared between images; nodes are not.
type node struct {
	*tree.Entry
	children []node
	sector   int64 // of a file's data
}

// Write writes root to an empty image and returns its size, a multiple of 4 KiB.
func Write(ctx context.Context, image io.WriterAt, root *tree.Entry, options Options) (int64, error) {
	top := node{Entry: root}
	early, late := top.grow(nil, nil)

	// After the system area come the primary, the Joliet and the closing descriptor.
	primary := newHierarchy(&top, false, firstDescriptor+3, options.Epoch)
	joliet := newHierarchy(&top, true, primary.end(), options.Epoch)
	tables, err := encodePathTables(joliet.end(), primary, joliet)
	if err != nil {
		return 0, err
	}
	end, err := copyFiles(ctx, image, early, joliet.end()+sectorsFor(int64(len(tables))))
	if err == nil && options.Seal != nil {
		err = options.Seal()
	}
	if err == nil {
		end, err = copyFiles(ctx, image, late, end)
	}
	if err != nil {
		return 0, err
	}

	// A spare sector keeps empty files' places inside the volume; 4 KiB suits disks with large sectors.
	volume := (end + 2) &^ 1
	primary.fillBlanks()
	joliet.fillBlanks()
	descriptors := encodeDescriptors(primary, joliet, volume, options)
	for _, part := range []struct {
		sector int64
		data   []byte
	}{
		{firstDescriptor, descriptors}, {primary.start, primary.data}, {joliet.start, joliet.data},
		{joliet.end(), tables}, {end, make([]byte, (volume-end)*SectorSize)},
	} {
		if _, err := image.WriteAt(part.data, part.sector*SectorSize); err != nil {
			return 0, err
		}
	}
	return volume * SectorSize, nil
}

// grow makes the nodes below n and appends its files to early or late.
func (n *node) grow(early, late []*node) (_, _ []*node) {
	n.children = make([]node, len(n.Children))
	for i, entry := range n.Children {
		child := &n.children[i]
		child.Entry = entry
		switch {
		case entry.IsDir():
			early, late = child.grow(early, late)
		case entry.Late:
			late = append(late, child)
		default:
			early = append(early, child)
		}
	}
	return early, late
}

// copyFiles places files from sector on, writes them, and returns the next free sector.
func copyFiles(ctx context.Context, image io.WriterAt, files []*node, sector int64) (int64, error) {
	places := make([]tree.Placement, 0, len(files))
	for _, file := range files {
		if file.Late && file.Size > maxExtent {
			return 0, fmt.Errorf("%s is too large to be written last", file.Name)
		}
		file.sector = sector
		if file.IsFile() {
			places = append(places, tree.Placement{File: file.Entry, Offset: sector * SectorSize})
			sector += sectorsFor(file.Size)
		}
	}
	if sector >= math.MaxUint32-2 {
		return 0, errors.New("the content exceeds ISO 9660's limit of 8 TiB")
	}
	return sector, tree.Copy(ctx, image, places)
}
