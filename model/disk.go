package model

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"sync"
	"syscall"
	"unsafe"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
)

// A model is thousands of small files, and package os would spend more on
// setting each up than the reading takes. So these go straight to the system.

var buffers = sync.Pool{New: func() any { return new([16 << 10]byte) }}

// readChunks opens path, and passes on what read gives until that ends.
func readChunks(path string, read func(int, []byte) (int, error), use func([]byte) error) error {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if errors.Is(err, syscall.EINTR) {
		return readChunks(path, read, use)
	} else if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer syscall.Close(fd)
	buffer := buffers.Get().(*[16 << 10]byte)
	defer buffers.Put(buffer)
	for {
		switch n, err := read(fd, buffer[:]); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return &fs.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return nil
		default:
			if err := use(buffer[:n]); err != nil {
				return err
			}
		}
	}
}

func readFile(path string) (data []byte, err error) {
	err = readChunks(path, syscall.Read, func(chunk []byte) error {
		if data = append(data, chunk...); len(data) > textfile.MaxSize {
			return diag.Errorf(diag.Pos{}, "larger than the limit of %d MiB for one file", textfile.MaxSize>>20)
		}
		return nil
	})
	return data, err
}

// readFolder visits each entry's path and its type, such as syscall.DT_DIR, in no order.
func readFolder(path string, visit func(path string, entryType byte)) error {
	var entry syscall.Dirent
	return readChunks(path, syscall.ReadDirent, func(chunk []byte) error {
		for len(chunk) > 0 {
			name, _, _ := bytes.Cut(chunk[unsafe.Offsetof(entry.Name):], []byte{0})
			if string(name) != "." && string(name) != ".." {
				visit(path+"/"+string(name), chunk[unsafe.Offsetof(entry.Type)])
			}
			chunk = chunk[binary.NativeEndian.Uint16(chunk[unsafe.Offsetof(entry.Reclen):]):]
		}
		return nil
	})
}
