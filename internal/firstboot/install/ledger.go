package install

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/align"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/internal/parallel"
)

const (
	// shortestHole is the run of zeros that is worth a request of its own.
	shortestHole = 256 << 10
	// The disk zeroes a hole itself, and reading all of one would take minutes. Its ends and some samples are read.
	sampleSize, sampleEvery = 4 << 10, 64 << 20

	readers = 4
)

// A ledger writes to a device, and remembers what must be there.
type ledger struct {
	device Device

	lock    sync.Mutex
	entries []entry
	holes   []payload.Extent
}

type entry struct {
	payload.Extent
	sum uint32
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// skip notes a hole, for verify to zero.
func (l *ledger) skip(offset, size int64) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if size > 0 {
		l.holes = append(l.holes, payload.Extent{Offset: offset, Size: align.Up(size, payload.SectorSize)})
	}
}

// write skips long runs of zeros, and fills up the last sector.
func (l *ledger) write(data []byte, offset int64) error {
	for len(data) > 0 {
		length, isHole := firstRun(data)
		if isHole {
			l.skip(offset, int64(length))
		} else if err := l.put(data[:length:length], offset); err != nil {
			return err
		}
		data = data[length:]
		offset += int64(length)
	}
	return nil
}

func firstRun(data []byte) (length int, isHole bool) {
	for block := range slices.Chunk(data, shortestHole) {
		isZeros := payload.IsZeros(block)
		if length > 0 && isZeros != isHole {
			break
		}
		isHole = isZeros
		length += len(block)
	}
	return length, isHole
}

func (l *ledger) put(data []byte, offset int64) error {
	size := align.Up(int64(len(data)), payload.SectorSize)
	data = append(data, make([]byte, int(size)-len(data))...)
	written := entry{payload.Extent{Offset: offset, Size: size}, checksum(data)}
	l.lock.Lock()
	l.entries = append(l.entries, written)
	l.lock.Unlock()
	_, err := l.device.WriteAt(data, offset)
	return err
}

// verify zeroes the holes, flushes, and reads back.
func (l *ledger) verify(ctx context.Context, progress func(console.InstallLine)) error {
	if err := l.zeroHoles(progress); err != nil {
		return err
	}
	if err := l.device.Sync(); err != nil {
		return err
	}
	slices.SortFunc(l.entries, func(a, b entry) int { return cmp.Compare(a.Offset, b.Offset) })
	var total, longest int64
	for _, e := range l.entries {
		total += e.Size
		longest = max(longest, e.Size)
	}
	read := newMeter(progress, console.InstallVerifying, total)
	buffers := make([][]byte, readers)
	return parallel.Try(ctx, readers, len(l.entries), func(_ context.Context, worker, i int) error {
		if buffers[worker] == nil {
			buffers[worker] = make([]byte, longest)
		}
		e := l.entries[i]
		data := buffers[worker][:e.Size]
		if _, err := l.device.ReadAt(data, e.Offset); err != nil {
			return err
		}
		if checksum(data) != e.sum {
			return fmt.Errorf("the disk gave back other bytes than were written, %d MiB from its start. It may be faulty",
				e.Offset>>20)
		}
		read.add(e.Size)
		return nil
	})
}

func (l *ledger) zeroHoles(progress func(console.InstallLine)) error {
	holes, total := merged(l.holes)
	zeroed := newMeter(func(line console.InstallLine) {
		line.Detail = "the image's empty parts"
		progress(line)
	}, console.InstallWriting, total)
	zeros := make([]byte, sampleSize)
	for _, hole := range holes {
		for offset := hole.Offset; offset < hole.End(); offset += sampleEvery {
			part := payload.Extent{Offset: offset, Size: min(sampleEvery, hole.End()-offset)}
			if err := l.device.Zero(part); err != nil {
				return err
			}
			size := min(sampleSize, part.Size)
			sum := checksum(zeros[:size])
			l.entries = append(l.entries, entry{payload.Extent{Offset: offset, Size: size}, sum},
				entry{payload.Extent{Offset: part.End() - size, Size: size}, sum})
			zeroed.add(part.Size)
		}
	}
	return nil
}

func merged(extents []payload.Extent) (joined []payload.Extent, total int64) {
	slices.SortFunc(extents, func(a, b payload.Extent) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, e := range extents {
		total += e.Size
		if last := len(joined) - 1; last >= 0 && joined[last].End() == e.Offset {
			joined[last].Size += e.Size
			continue
		}
		joined = append(joined, e)
	}
	return joined, total
}
