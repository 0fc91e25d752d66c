package iso

import (
	"io"
	"sync"
	"time"
)

// A view is the descriptors, folders and path tables through which a reader
// sees the files. It counts sectors from its origin.
type view struct {
	origin          int64
	primary, joliet *hierarchy
	tables          []byte
}

// encodeViews lays the views out from the image's sector start, and returns the next free one.
func encodeViews(views []view, top *node, start int64, epoch time.Time) (int64, error) {
	for i := range views {
		if err := views[i].encode(top, start, epoch); err != nil {
			return 0, err
		}
		start = views[i].end()
	}
	return start, nil
}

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

func (v *view) put(image io.WriterAt, sector int64, data []byte) error {
	_, err := image.WriteAt(data, (v.origin+sector)*SectorSize)
	return err
}

// writeFolders leaves the records of the late files blank.
func (v *view) writeFolders(image io.WriterAt) error {
	for _, h := range []*hierarchy{v.primary, v.joliet} {
		for _, b := range h.blanks {
			h.fillIn(b)
		}
		if err := v.put(image, h.start, h.data); err != nil {
			return err
		}
	}
	return v.put(image, v.joliet.end(), v.tables)
}

// finish writes the records of the late files, and the descriptors.
func (v *view) finish(image io.WriterAt, sectors, filesStart int64, options Options) error {
	for _, h := range []*hierarchy{v.primary, v.joliet} {
		for _, b := range h.lateBlanks {
			h.fillIn(b)
			sector := b.record / SectorSize
			if err := v.put(image, h.start+int64(sector), h.data[sector*SectorSize:][:SectorSize]); err != nil {
				return err
			}
		}
	}
	return v.put(image, firstDescriptor, v.descriptors(sectors-v.origin, filesStart, options))
}
