package output

import (
	"os"

	"cfgdrive/internal/ondrive/align"
)

// Reserve sets room aside for bytes that are about to be written. No write may be under way.
//
// From then on a large output goes straight to the disk, since the page cache would only hold it until the next sync.
// Through the cache, 1 GiB takes a fifth longer, and twice as long in a VM that has given its free memory back.
func (p *Pending) Reserve(offset, size int64) {
	const worthReserving = 4 << 20
	const worthBypassing = 32 << 20
	if size < worthReserving || !allocate(p.File, offset, size) {
		return
	}
	if size >= worthBypassing && p.direct == nil {
		p.direct, _ = reopenDirect(p.File) // Without it, all goes through the cache.
	}
}

// WriteAt sends every few megabytes on their way, so that the disk has work waiting when a sync ends.
func (p *Pending) WriteAt(data []byte, offset int64) (int, error) {
	const stride = 4 << 20 // The disk takes large requests faster.
	if err := p.write(data, offset); err != nil {
		return 0, Failure(p.path, err)
	}
	size := int64(len(data))
	total := p.syncer.wrote(size)
	if total%stride < size {
		startWriteback(p.File)
	}
	return len(data), nil
}

// write lets only whole pages bypass the cache, as the pages at either end are shared with other writes.
func (p *Pending) write(data []byte, offset int64) error {
	const smallestDirect = 128 << 10
	if p.direct == nil || len(data) < smallestDirect {
		return p.writeCached(data, offset)
	}
	page := int64(os.Getpagesize())
	head := align.Up(offset, page) - offset
	tail := int64(len(data)) - (offset+int64(len(data)))%page
	if _, err := p.direct.WriteAt(data[head:tail], offset+head); err != nil {
		return p.writeCached(data, offset) // A disk may want its data at other addresses. Any real fault is met again.
	}
	if err := p.writeCached(data[:head], offset); err != nil {
		return err
	}
	return p.writeCached(data[tail:], offset+tail)
}

func (p *Pending) writeCached(data []byte, offset int64) error {
	_, err := p.File.WriteAt(data, offset)
	return err
}
