package disk

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// rawFile is a layer whose holes are those of its file.
type rawFile struct {
	*io.SectionReader
	file *os.File
}

func (r *rawFile) next(offset int64) (length int64, isData bool, err error) {
	data, err := r.file.Seek(offset, unix.SEEK_DATA)
	switch {
	case errors.Is(err, unix.ENXIO): // No data follows.
		return r.Size() - offset, false, nil
	case errors.Is(err, unix.EINVAL): // A device has no holes.
		return r.Size() - offset, true, nil
	case err != nil || data > offset:
		return data - offset, false, err
	}
	hole, err := r.file.Seek(offset, unix.SEEK_HOLE)
	return hole - offset, true, err
}
