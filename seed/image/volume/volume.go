// Package volume is what a filesystem image holds, whatever its format. The
// readers in iso and fat each list a whole image as a Volume, and refuse one
// that is not sound, so that what uses a Volume need not distrust it: paths are
// clean and unique, a folder precedes its content, and data lies in the image.
package volume

import (
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// Limits on what a reader lists. They keep a small hostile image from costing much.
const (
	MaxEntries   = 4_000_000
	maxPathBytes = 512 << 20 // of all paths and link targets together
)

// Names says which of an image's sets of names was read.
type Names string

// The sets of names. Only Rock Ridge has modes and links.
const (
	RockRidge Names = "Rock Ridge"
	Joliet    Names = "Joliet"
	Plain     Names = "plain ISO 9660"
	VFAT      Names = "VFAT"
)

// Volume is the listing of one filesystem.
type Volume struct {
	Label   string
	Names   Names
	Entries []Entry

	index     map[string]int
	pathBytes int
}

// Entry is a file, folder, link or device.
type Entry struct {
	Path    string
	Mode    fs.FileMode
	Size    int64
	Target  string
	ModTime time.Time
	Extents []Extent
}

// Extent is a run of a file's bytes in the image.
type Extent struct{ Offset, Size int64 }

// Damagedf makes the error for an image that breaks its format's rules.
func Damagedf(format string, args ...any) error {
	return fmt.Errorf("the image is damaged: "+format, args...)
}

// Truncated makes the error for an image that is shorter than it says.
func Truncated(has, needs int64) error {
	return fmt.Errorf("the image is truncated: it has %d of its %d bytes", has, needs)
}

// Add lists entry under name in the folder dir, which is "" for the root. It returns the path.
func (v *Volume) Add(dir, name string, entry Entry) (string, error) {
	if name == "" || name == "." || name == ".." || strings.Contains(name, "/") || strings.Contains(name, "\x00") {
		return "", Damagedf("the folder /%s holds the name %q", dir, name)
	}
	entry.Path = name
	if dir != "" {
		entry.Path = dir + "/" + name
	}
	v.pathBytes += len(entry.Path) + len(entry.Target)
	if v.pathBytes > maxPathBytes || len(v.Entries) == MaxEntries {
		return "", fmt.Errorf("the image is past the limit of %d entries or %d MiB of paths", MaxEntries, maxPathBytes>>20)
	}
	if v.index == nil {
		v.index = map[string]int{}
	}
	if _, listed := v.index[entry.Path]; listed {
		return "", Damagedf("it holds %q twice", entry.Path)
	}
	v.index[entry.Path] = len(v.Entries)
	v.Entries = append(v.Entries, entry)
	return entry.Path, nil
}

// Index says where in Entries a path is.
func (v *Volume) Index(path string) (i int, found bool) {
	i, found = v.index[path]
	return i, found
}

// Find returns the entry at path, or nil.
func (v *Volume) Find(path string) *Entry {
	if i, found := v.index[path]; found {
		return &v.Entries[i]
	}
	return nil
}

// Open reads the entry's data from the image that it was listed in.
func (e *Entry) Open(image io.ReaderAt) *io.SectionReader { return Join(image, e.Extents) }

// Join reads extents of image as one run of bytes.
func Join(image io.ReaderAt, extents []Extent) *io.SectionReader {
	if len(extents) == 1 {
		return io.NewSectionReader(image, extents[0].Offset, extents[0].Size)
	}
	j := joined{image, extents, make([]int64, len(extents))}
	var size int64
	for i, extent := range extents {
		size += extent.Size
		j.ends[i] = size
	}
	return io.NewSectionReader(j, 0, size)
}

type joined struct {
	image   io.ReaderAt
	extents []Extent
	ends    []int64 // of each extent, in the run
}

func (j joined) ReadAt(p []byte, offset int64) (done int, err error) {
	for i, _ := slices.BinarySearch(j.ends, offset); done < len(p); i++ {
		left := j.ends[i] - offset - int64(done)
		part := p[done:][:min(int64(len(p)-done), left)]
		if err := ReadFull(j.image, part, j.extents[i].Offset+j.extents[i].Size-left); err != nil {
			return done, err
		}
		done += len(part)
	}
	return done, nil
}

// ReadFull fills p from offset. The image's end is an error, never io.EOF.
func ReadFull(image io.ReaderAt, p []byte, offset int64) error {
	n, err := image.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == io.EOF:
		return fmt.Errorf("the image is truncated: it ends before byte %d", offset+int64(len(p)))
	}
	return err
}
