package drive

import (
	"errors"

	"golang.org/x/sys/unix"
)

// descriptor is an open file without os.File's poller and finalizer, which would double the system calls spent on a small one.
type descriptor int

func (d descriptor) open(name string, flags int, perm uint32) (descriptor, error) {
	for {
		fd, err := unix.Openat(int(d), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, perm)
		if !errors.Is(err, unix.EINTR) {
			return descriptor(fd), err
		}
	}
}

func (d descriptor) Write(p []byte) (done int, err error) {
	for done < len(p) {
		n, err := unix.Write(int(d), p[done:])
		if err != nil && !errors.Is(err, unix.EINTR) {
			return done, err
		}
		done += max(n, 0)
	}
	return done, nil
}
