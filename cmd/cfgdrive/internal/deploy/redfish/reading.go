package redfish

import (
	"os"
	"sync"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/serve"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/volume"
)

// reading follows what a BMC reads of a medium.
//
// Most BMCs fetch each part as the node asks for it. Firmware and boot loaders read only their own files, so the
// needed ones tell how far the node is: an installer that has read its image and drive, or a launcher that has read
// the agent, is nearly done with the medium. Other BMCs download the whole at once, and their reads tell nothing.
type reading struct {
	size   int64
	needed []volume.Extent
	sealed bool // the node reads the rest whenever it is given a key

	mutex  sync.Mutex
	unread []volume.Extent // of needed, in this pass
	ranged bool
	whole  bool
	now    progress
}

// progress is a reading at one moment.
type progress struct {
	needed    int64
	read      int64     // of that, in this pass. An installer that is to overwrite data makes two
	complete  bool      // a pass has ended
	advanced  time.Time // when read last grew
	last      time.Time // of the latest ranged read, or of the power coming on
	active    bool      // there has been such a read since then
	reached   bool      // the BMC has read something
	uncounted bool      // it has been sent bytes that are not counted here
	copied    bool      // it has downloaded the whole, and asked for no part
}

func newReading(medium string, installer bool) (*reading, error) {
	file, err := os.Open(medium)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	listing, err := iso.Read(file, info.Size())
	if err != nil {
		return nil, err
	}
	r := &reading{size: info.Size(), sealed: listing.Find(sealed.IndexPath) != nil}
	names := []string{manifest.AgentPath}
	if installer {
		names = []string{payload.ImagePath, payload.DrivePath}
	}
	for _, name := range names {
		if entry := listing.Find(name); entry != nil {
			r.needed = append(r.needed, entry.Extents...)
		}
	}
	r.unread = r.needed
	r.restart()
	return r, nil
}

// restart is called as the node is powered on. What the BMC has read ahead stays counted, since it may not be
// asked for again. But a whole pass was not this boot's.
func (r *reading) restart() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.now.complete = false
	r.now.active = false
	r.now.last = time.Now()
}

func (r *reading) sent(piece serve.Piece) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.now.reached = true
	r.now.uncounted = r.now.uncounted || !piece.Ranged || piece.Size == 0
	if !piece.Ranged {
		r.whole = r.whole || piece.Offset+piece.Size == r.size
		return
	}
	r.ranged = true
	r.now.active = true
	r.now.last = time.Now()
	unread := without(r.unread, piece)
	if totalSize(unread) == totalSize(r.unread) {
		return
	}
	r.now.advanced = r.now.last
	r.unread = unread
	if len(unread) == 0 {
		r.now.complete = true
		r.unread = r.needed
	}
}

func without(extents []volume.Extent, piece serve.Piece) (rest []volume.Extent) {
	for _, extent := range extents {
		end := extent.Offset + extent.Size
		if before := min(extent.Size, piece.Offset-extent.Offset); before > 0 {
			rest = append(rest, volume.Extent{Offset: extent.Offset, Size: before})
		}
		if after := min(extent.Size, end-piece.Offset-piece.Size); after > 0 {
			rest = append(rest, volume.Extent{Offset: end - after, Size: after})
		}
	}
	return rest
}

func totalSize(extents []volume.Extent) (size int64) {
	for _, extent := range extents {
		size += extent.Size
	}
	return size
}

func (r *reading) progress() progress {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	now := r.now
	now.needed = totalSize(r.needed)
	now.read = now.needed - totalSize(r.unread)
	now.copied = r.whole && !r.ranged
	return now
}

func (p progress) percent() int64 { return 100 * p.read / max(p.needed, 1) }

// isUnderWay tells a node that is copying the needed files from one whose BMC has read ahead into them.
func (p progress) isUnderWay(pace pace) bool {
	const readAhead = 8 << 20
	return p.read > min(readAhead, p.needed/4) && time.Since(p.advanced) < pace.quiet/2
}

// isOver reports whether the node has had what it needs, and has since left the medium alone.
func (p progress) isOver(pace pace) bool {
	if p.needed == 0 {
		return p.active && time.Since(p.last) > pace.longWait
	}
	return p.complete && time.Since(p.last) > pace.quiet
}
