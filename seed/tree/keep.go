package tree

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cfgdrive/seed/tree/rawfile"
)

// largestKept is the size of the largest file that a scan keeps in memory.
const largestKept = 64 << 10

// spareRoom holds what is left of the blocks that kept files are read into, one behind another.
var spareRoom = sync.Pool{New: func() any { return new([]byte) }}

// keep reads a small file in place of the scan's stat, and reports whether it did.
// A cfg01 build whose checks and packing each list and read the model for themselves takes 18% more CPU time.
func (s *scanner) keep(dir rawfile.File, path string, entry *Entry) bool {
	if s.kept.Load() >= s.Keep {
		return false
	}
	file, err := dir.Open(entry.Name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	room := spareRoom.Get().(*[]byte)
	defer spareRoom.Put(room)
	if len(*room) < largestKept {
		*room = make([]byte, 8*largestKept)
	}
	stat, whole, err := glance(file, (*room)[:largestKept], s.began)
	if err != nil {
		return false
	}
	s.describe(entry, path, &stat)
	if !entry.IsFile() || entry.Size > largestKept {
		return true
	}
	// A file that was just written is read again with care. Packing reports it if that fails.
	if whole || newReader(0).readOpen(entry, file, *room, ignore) == nil {
		entry.hold(slices.Clip((*room)[:entry.Size]))
		*room = (*room)[entry.Size:]
		s.kept.Add(entry.Size)
	}
	return true
}

// glance reads the start of a file whose size is not known, and reports whether that was all of it, unchanged.
// One stat after the read is enough to show this, if the file's last change lies before the work began.
func glance(file rawfile.File, buffer []byte, began time.Time) (stat unix.Stat_t, whole bool, err error) {
	const coarsestClock = 2 * time.Second // FAT's
	// After a failure the length fits no file, and the careful read that follows reports it.
	length, _ := unix.Read(int(file), buffer)
	err = unix.Fstat(int(file), &stat)
	settled := time.Unix(stat.Ctim.Unix()).Before(began.Add(-coarsestClock))
	return stat, settled && stat.Size == int64(length), err
}

// Kept gives a file's bytes if they are in memory. They must not be changed.
func (e *Entry) Kept() (data []byte, ok bool) {
	return e.data, e.IsFile() && e.origin == nil && e.reader == nil && e.generate == nil
}
