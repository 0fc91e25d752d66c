package iso

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"cfgdrive/seed/tree"
)

// Options describes the volume to write.
type Options struct {
	Label string
	Epoch time.Time // the volume's time, and the newest of any entry
	// FillLate is called once all other files have their sums, to give the late files their data.
	FillLate func() error
	Boot     *Boot // nil for an image that does not boot
	// UUID, if set, is asked after FillLate.
	UUID func() UUID
	// Written has the files whose data is in the image already, with their offsets. All else must fit before them.
	Written map[*tree.Entry]int64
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
	early, written := placeWritten(early, options.Written)

	views, end := options.Boot.views()
	for i := range views {
		if err := views[i].encode(&top, end, options.Epoch); err != nil {
			return 0, err
		}
		end = views[i].end()
	}
	filesStart := end
	early, late, end, err := options.Boot.writeFiles(ctx, image, early, late, end)
	if err != nil {
		return 0, err
	}
	end, err = copyFiles(ctx, image, early, end)
	if err != nil {
		return 0, err
	}
	if options.FillLate != nil {
		if err := options.FillLate(); err != nil {
			return 0, err
		}
	}
	end, err = copyFiles(ctx, image, late, end)
	if err != nil {
		return 0, err
	}
	for _, file := range written {
		if file.sector < end {
			return 0, fmt.Errorf("too little room was left before %s", file.Name)
		}
		end = file.sector + sectorsFor(file.Size)
	}

	// A spare sector keeps empty files' places inside the volume; 4 KiB suits disks with large sectors.
	sectors := (end + 2) &^ 1
	if _, err := image.WriteAt(make([]byte, (sectors-end)*SectorSize), end*SectorSize); err != nil {
		return 0, err
	}
	for i := range views {
		if err := views[i].write(image, sectors, filesStart, options); err != nil {
			return 0, err
		}
	}
	return sectors * SectorSize, nil
}

// A view is the descriptors, folders and path tables through which a reader
// sees the files. It counts sectors from its origin.
type view struct {
	origin          int64
	primary, joliet *hierarchy
	tables          []byte
}

// encode lays the view out from the image's sector start.
func (v *view) encode(top *node, start int64, epoch time.Time) (err error) {
	var joliet sync.WaitGroup
	joliet.Go(func() { v.joliet = newHierarchy(top, true, 0, epoch) })
	v.primary = newHierarchy(top, false, start-v.origin, epoch)
	joliet.Wait()
	v.joliet.moveTo(v.primary.end())
	v.primary.origin, v.joliet.origin = v.origin, v.origin
	v.tables, err = encodePathTables(v.joliet.end(), v.primary, v.joliet)
	return err
}

func (v *view) end() int64 { return v.origin + v.joliet.end() + sectorsFor(int64(len(v.tables))) }

func (v *view) write(image io.WriterAt, sectors, filesStart int64, options Options) error {
	put := func(sector int64, data []byte) error {
		_, err := image.WriteAt(data, (v.origin+sector)*SectorSize)
		return err
	}
	if err := put(v.primary.start, v.primary.filled()); err != nil {
		return err
	}
	if err := put(v.joliet.start, v.joliet.filled()); err != nil {
		return err
	}
	if err := put(v.joliet.end(), v.tables); err != nil {
		return err
	}
	return put(firstDescriptor, v.descriptors(sectors-v.origin, filesStart, options))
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

// placeWritten takes out the files that have their places, and gives those in the image's order.
func placeWritten(files []*node, offsets map[*tree.Entry]int64) (others, written []*node) {
	if len(offsets) == 0 {
		return files, nil
	}
	for _, file := range files {
		if offset, found := offsets[file.Entry]; found {
			file.sector = offset / SectorSize
			written = append(written, file)
		} else {
			others = append(others, file)
		}
	}
	slices.SortFunc(written, func(a, b *node) int { return cmp.Compare(a.sector, b.sector) })
	return others, written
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
