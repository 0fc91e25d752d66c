package tree

import (
	"bytes"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cfgdrive/seed/tree/rawfile"
)

// largestKept is the size of the largest file that a scan keeps in memory.
const largestKept = 64 << 10

var keepBuffers = sync.Pool{New: func() any { return new([largestKept]byte) }}

// keep reads a small file in place of the scan's stat, and reports whether it did. One stat after the read is enough
// to show that the file did not change meanwhile, if its last change lies before the scan began.
// A cfg01 build whose checks and packing each list and read the model for themselves takes 18% more CPU time.
func (s *scanner) keep(dir rawfile.File, path string, entry *Entry) bool {
	const coarsestClock = 2 * time.Second // FAT's
	if s.kept.Load() >= s.Keep {
		return false
	}
	file, err := dir.Open(entry.Name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	buffer := keepBuffers.Get().(*[largestKept]byte)
	defer keepBuffers.Put(buffer)
	length, err := unix.Read(int(file), buffer[:])
	var stat unix.Stat_t
	if err != nil || unix.Fstat(int(file), &stat) != nil {
		return false
	}
	s.describe(entry, path, &stat)
	if entry.IsFile() && entry.Size == int64(length) && stat.Ctim.Nano() < s.began.Add(-coarsestClock).UnixNano() {
		entry.data = bytes.Clone(buffer[:length])
		entry.origin = nil
		s.kept.Add(entry.Size)
	}
	return true
}

// Kept gives a file's bytes if they are in memory. They must not be changed.
func (e *Entry) Kept() (data []byte, ok bool) {
	return e.data, e.IsFile() && e.origin == nil && e.reader == nil
}
