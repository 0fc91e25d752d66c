package iso

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"cfgdrive/internal/ondrive/align"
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
	extents  int64 // each has a record
}

// Write writes root to an empty image and returns its size, a multiple of 4 KiB.
func Write(ctx context.Context, image io.WriterAt, root *tree.Entry, options Options) (int64, error) {
	top := node{Entry: root}
	early, late := top.grow(nil, nil)
	early, written := placeWritten(early, options.Written)

	views, start := options.Boot.views()
	filesStart, err := encodeViews(views, &top, start, options.Epoch)
	if err != nil {
		return 0, err
	}
	early, late, end, err := options.Boot.writeFiles(ctx, image, early, late, filesStart)
	if err != nil {
		return 0, err
	}
	places, end, err := placeFiles(ctx, image, early, end)
	if err != nil {
		return 0, err
	}
	if slices.ContainsFunc(early, (*node).lacksRecords) { // The folders must grow, and push the files along.
		if err := tree.Unplace(image, places); err != nil {
			return 0, err
		}
		return Write(ctx, image, root, options)
	}
	if err := tree.Copy(ctx, image, places); err != nil {
		return 0, err
	}
	end, err = writeLate(ctx, image, views, late, end, options.FillLate)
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
		if err := views[i].finish(image, sectors, filesStart, options); err != nil {
			return 0, err
		}
	}
	return sectors * SectorSize, nil
}

// writeLate fills the late files and writes them from sector on. Meanwhile it writes the folders, which the disk
// can be taking while the manifest is made.
func writeLate(ctx context.Context, image io.WriterAt, views []view, late []*node, sector int64, fill func() error) (int64, error) {
	var both errgroup.Group
	if fill != nil {
		both.Go(fill)
	}
	for i := range views {
		both.Go(func() error { return views[i].writeFolders(image) })
	}
	if err := both.Wait(); err != nil {
		return 0, err
	}
	if i := slices.IndexFunc(late, (*node).lacksRecords); i >= 0 {
		return 0, fmt.Errorf("%s is too large to be written last", late[i].Name)
	}
	places, end, err := placeFiles(ctx, image, late, sector)
	if err != nil {
		return 0, err
	}
	return end, tree.Copy(ctx, image, places)
}

// lacksRecords reports whether a file has turned out too large for the records that were encoded for it.
func (n *node) lacksRecords() bool { return n.Size > n.extents*maxExtent }

// grow makes the nodes below n and appends its files to early or late.
func (n *node) grow(early, late []*node) (_, _ []*node) {
	n.children = make([]node, len(n.Children))
	for i, entry := range n.Children {
		child := &n.children[i]
		child.Entry = entry
		child.extents = max(1, align.Up(entry.Size, maxExtent)/maxExtent)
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

// placeFiles gives files their places from sector on, and returns the next free sector.
func placeFiles(ctx context.Context, image io.WriterAt, files []*node, sector int64) ([]tree.Placement, int64, error) {
	entries := make([]*tree.Entry, len(files))
	for i, file := range files {
		entries[i] = file.Entry
	}
	places, end, err := tree.Place(ctx, image, entries, sector*SectorSize, SectorSize)
	if err != nil {
		return nil, 0, err
	}
	if end/SectorSize >= math.MaxUint32-2 {
		return nil, 0, errors.New("the content exceeds ISO 9660's limit of 8 TiB")
	}
	for i, file := range files {
		file.sector = places[i].Offset / SectorSize
	}
	return slices.DeleteFunc(places, func(p tree.Placement) bool { return p.File.IsLink() }), end / SectorSize, nil
}
