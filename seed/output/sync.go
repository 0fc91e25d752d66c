package output

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"cfgdrive/internal/parallel"
)

// A syncer syncs an output again and again while it grows, so that the last sync has little left to wait for.
// A sync also empties the disk's own cache. Where that is slow, a large drive takes 35% longer without this.
type syncer struct {
	sync    func() error
	written atomic.Int64
	running errgroup.Group
}

func newSyncer(sync func() error) *syncer {
	s := &syncer{sync: sync}
	s.running.SetLimit(1)
	return s
}

// wrote counts bytes, and gives their total.
func (s *syncer) wrote(size int64) (total int64) {
	const worthASync = 1 << 20
	const lead = 64 << 20 // A sync cannot be interrupted, so the writer must not get far ahead of the disk.
	total = s.written.Add(size)
	switch {
	case total%lead < size:
		s.running.Go(s.sync)
	case total%worthASync < size:
		parallel.AllowWaiter()
		s.running.TryGo(s.sync)
	}
	return total
}

// finish syncs for the last time. A failure is reported to only one sync, so it asks them all.
func (s *syncer) finish() error {
	if err := s.sync(); err != nil {
		return err
	}
	return s.running.Wait()
}
