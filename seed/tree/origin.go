package tree

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cfgdrive/internal/diag"
)

// origin is a local file as the scan saw it.
type origin struct {
	dir, name string
	stamp     stamp
}

// stamp differs after any write to a file.
type stamp struct {
	inode             uint64
	size              int64
	modified, changed int64
}

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

func (o *origin) path() string { return filepath.Join(o.dir, o.name) }

func (o *origin) failure(op string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		return o.changed()
	}
	return &fs.PathError{Op: op, Path: o.path(), Err: err}
}

func (o *origin) changed() error {
	return diag.Errorf(diag.Pos{File: o.path()}, "the file changed while it was being read").
		Fix("build again once nothing writes to it")
}

// descriptor is an open file without os.File's poller and finalizer, which
// would double the system calls spent on a small file.
type descriptor int

func openAt(dir descriptor, name string, flags int) (descriptor, error) {
	for {
		fd, err := unix.Openat(int(dir), name, unix.O_RDONLY|unix.O_CLOEXEC|flags, 0)
		if !errors.Is(err, unix.EINTR) {
			return descriptor(fd), err
		}
	}
}

// openDir goes in strides, since a deep tree's paths outgrow what the kernel takes.
func openDir(path string, flags int) (descriptor, error) {
	const stride = 1000
	dir := descriptor(unix.AT_FDCWD)
	for path != "" {
		part := path
		if len(part) > stride {
			part = path[:strings.LastIndexByte(path[:stride], '/')+1]
		}
		next, err := openAt(dir, part, unix.O_DIRECTORY|flags)
		dir.close()
		if err != nil {
			return -1, err
		}
		dir, path = next, path[len(part):]
	}
	return dir, nil
}

func (d descriptor) close() {
	if d >= 0 {
		_ = unix.Close(int(d)) // Nothing was written.
	}
}

func (d descriptor) ReadAt(p []byte, offset int64) (done int, err error) {
	for done < len(p) {
		n, err := unix.Pread(int(d), p[done:], offset+int64(done))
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
