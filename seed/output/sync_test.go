package output

import (
	"errors"
	"sync/atomic"
	"syscall"
	"testing"
)

// The kernel reports a failed write to one sync alone.
func TestAFailureOfAnEarlierSyncFailsTheOutput(t *testing.T) {
	var calls atomic.Int32
	failed := make(chan struct{})
	s := newSyncer(func() error {
		if calls.Add(1) > 1 {
			return nil
		}
		close(failed)
		return syscall.EIO
	})
	s.wrote(8 << 20)
	<-failed
	s.wrote(8 << 20)
	if err := s.finish(); !errors.Is(err, syscall.EIO) {
		t.Errorf("got %v", err)
	}
}
