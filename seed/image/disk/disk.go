// Package disk reads a machine's disk image, with no privileges and no mount:
//
//	qcow2 or raw -> Disk, the bytes -> Volumes, by GPT or MBR -> Root, the files of the system
//
// What may be sound but cannot be read right, such as XFS, is named in an error that matches
// errors.ErrUnsupported. Any other error means that the image is damaged, or that its file cannot be read.
package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"cfgdrive/seed/image/volume"
)

// Disk is the bytes that a machine would see. It is safe for concurrent use.
type Disk struct {
	*io.SectionReader
	Files []string // the image's own path, and then those of its backing files

	top    layer
	opened []*os.File
}

// A layer is one file of an image.
type layer interface {
	io.ReaderAt
	Size() int64
	// next gives the length of a stretch from offset that is all data, or all hole. It need not be the longest.
	next(offset int64) (length int64, isData bool, err error)
}

// Options limit what Open follows.
type Options struct {
	// Alone refuses an image that names another file. One from a stranger could name any file of this machine.
	Alone bool
}

// ErrNotAlone is the error for an image that breaks Options.Alone.
var ErrNotAlone = errors.New("it takes its data from another file")

// ErrNotAFile is the error for a folder or a pipe.
var ErrNotAFile = errors.New("not a file or a disk")

// Open opens a qcow2 or raw image, and its backing files.
func Open(path string, options Options) (d *Disk, err error) {
	d = &Disk{}
	d.top, err = d.openLayer(path, "", options)
	if err != nil {
		d.Close()
		return nil, err
	}
	d.SectionReader = io.NewSectionReader(d.top, 0, d.top.Size())
	return d, nil
}

// Close releases the image's files.
func (d *Disk) Close() (err error) {
	for _, file := range d.opened {
		err = errors.Join(err, file.Close())
	}
	return err
}

// openLayer looks at the file's content unless format says that it is raw.
func (d *Disk) openLayer(path, format string, options Options) (layer, error) {
	const longestChain = 32
	if len(d.Files) == longestChain {
		return nil, volume.Damagedf("its backing files form a loop, or a chain of over %d", longestChain)
	}
	file, err := d.openFile(path)
	if err != nil || format == "raw" {
		return file, err
	}
	start := make([]byte, min(file.Size(), 512))
	if err := volume.ReadFull(file, start, 0); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(start, []byte(qcowMagic)) {
		return file, refuseOtherFormats(start)
	}
	image, err := openQcow2(file.SectionReader, options)
	if err != nil || image.backingName == "" {
		return image, err
	}
	backing := image.backingName
	if !filepath.IsAbs(backing) {
		folder, _ := filepath.Split(path)
		backing = folder + backing // Join would drop a ".." that follows a link.
	}
	image.backing, err = d.openLayer(backing, image.backingFormat, options)
	if failure, ok := err.(*fs.PathError); ok { //nolint:errorlint // A wrapped one is of a file further down.
		return nil, fmt.Errorf("its backing file %q: %w", failure.Path, failure.Err)
	}
	return image, err
}

func (d *Disk) openFile(path string) (*rawFile, error) {
	d.Files = append(d.Files, path)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if kind := info.Mode().Type(); kind != 0 && kind != fs.ModeDevice { // Opening a pipe would wait for ever.
		return nil, &fs.PathError{Op: "open", Path: path, Err: ErrNotAFile}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	d.opened = append(d.opened, file)
	size, err := file.Seek(0, io.SeekEnd)
	return &rawFile{io.NewSectionReader(file, 0, size), file}, err
}

// refuseOtherFormats keeps a file in another format from passing for a raw disk.
func refuseOtherFormats(start []byte) error {
	name := firstMatch(bytes.NewReader(start), []signature{
		{"VMDK", 0, "KDMV"}, {"VMDK", 0, "# Disk DescriptorFile"}, {"VHDX", 0, "vhdxfile"}, {"VHD", 0, "conectix"},
		{"VDI", 0x40, "\x7f\x10\xda\xbe"}, {"QED", 0, "QED\x00"}, {"tar", 257, "ustar"}, {"zip", 0, "PK\x03\x04"},
		{"gzip", 0, "\x1f\x8b\x08"}, {"xz", 0, "\xfd7zXZ"}, {"bzip2", 0, "BZh"}, {"zstd", 0, "\x28\xb5\x2f\xfd"},
	})
	if name != "" {
		return volume.Unsupportedf("it is in the format %s, not qcow2 or raw", name)
	}
	return nil
}

// Data lists the parts of the disk that are stored, in order. All else is holes, which read as zeros.
func (d *Disk) Data() (extents []volume.Extent, err error) {
	for offset := int64(0); offset < d.Size(); {
		length, isData, err := d.top.next(offset)
		if err != nil {
			return nil, err
		}
		length = min(length, d.Size()-offset)
		switch last := len(extents) - 1; {
		case !isData:
		case last >= 0 && extents[last].Offset+extents[last].Size == offset:
			extents[last].Size += length
		default:
			extents = append(extents, volume.Extent{Offset: offset, Size: length})
		}
		offset += length
	}
	return extents, nil
}
