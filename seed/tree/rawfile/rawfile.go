// Package rawfile opens files by their name in an open folder, as bare descriptors.
//
// An os.File doubles the system calls spent on a small file. With it, 20,000
// small files take 16% longer to pack and 25% longer to extract.
package rawfile

import (
	"errors"
	"io"
	"strings"

	"golang.org/x/sys/unix"
)

// File is an open file or folder. Its errors are bare unix.Errno values, without a path.
type File int

// None is no file. Closing it does nothing.
const None File = -1

// OpenFolder opens a path of any length. It goes in strides, since a deep tree's paths outgrow what the kernel takes.
func OpenFolder(path string) (File, error) {
	const stride = 1000
	folder := File(unix.AT_FDCWD)
	for path != "" {
		part := path
		if len(part) > stride {
			part = path[:strings.LastIndexByte(path[:stride], '/')+1]
		}
		next, err := folder.open(part, unix.O_RDONLY|unix.O_DIRECTORY, 0)
		folder.Close()
		if err != nil {
			return None, err
		}
		folder = next
		path = path[len(part):]
	}
	return folder, nil
}

// Open opens a name in the folder f. It refuses a link.
func (f File) Open(name string, flags int, perm uint32) (File, error) {
	return f.open(name, flags|unix.O_NOFOLLOW, perm)
}

func (f File) open(path string, flags int, perm uint32) (File, error) {
	for {
		fd, err := unix.Openat(int(f), path, flags|unix.O_CLOEXEC, perm)
		if !errors.Is(err, unix.EINTR) {
			return File(fd), err
		}
	}
}

// Close must be called only once, since the number is soon another file's.
func (f File) Close() error {
	if f < 0 {
		return nil
	}
	return unix.Close(int(f))
}

// ReadAt fills p, or fails.
func (f File) ReadAt(p []byte, offset int64) (done int, err error) {
	for done < len(p) {
		n, err := unix.Pread(int(f), p[done:], offset+int64(done))
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return done, err
		case n == 0:
			return done, io.EOF
		}
		done += n
	}
	return done, nil
}

// Write writes all of p, or fails.
func (f File) Write(p []byte) (done int, err error) {
	for done < len(p) {
		n, err := unix.Write(int(f), p[done:])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return done, err
		}
		done += n
	}
	return done, nil
}
