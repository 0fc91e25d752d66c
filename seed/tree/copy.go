package tree

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync/atomic"

	"cfgdrive/internal/parallel"
)

// mostWorkers bounds the open files and the buffers.
const mostWorkers = 16

// Placement puts a file at an offset in an image.
type Placement struct {
	File   *Entry
	Offset int64
}

func (p Placement) end() int64 { return p.Offset + p.File.Size }

// Copy writes files to their places, which must ascend, and sets their sums. It
// uses every core. Neighbours go out in one write, with zeros between them: a write for each
// would make 20,000 small files take 36% longer.
func Copy(ctx context.Context, image io.WriterAt, places []Placement) error {
	return inParallel(ctx, batches(places), func(ctx context.Context, r *reader, buffer []byte, batch []Placement) error {
		start := batch[0].Offset
		if len(batch) == 1 {
			return r.stream(ctx, image, batch[0], buffer)
		}
		filled := int64(0)
		for _, place := range batch {
			clear(buffer[filled : place.Offset-start])
			if err := r.read(place.File, buffer[place.Offset-start:], func([]byte) error { return nil }); err != nil {
				return err
			}
			filled = place.end() - start
		}
		_, err := image.WriteAt(buffer[:filled], start)
		return err
	})
}

// stream copies a file of any size.
func (r *reader) stream(ctx context.Context, image io.WriterAt, place Placement, buffer []byte) error {
	to := io.NewOffsetWriter(image, place.Offset)
	return r.read(place.File, buffer, func(chunk []byte) error {
		if _, err := to.Write(chunk); err != nil {
			return err
		}
		return ctx.Err()
	})
}

// Load sets the sums of files, and keeps up to keep bytes of them in memory so
// that they are not read again.
func Load(ctx context.Context, files []*Entry, keep int64) error {
	var places []Placement
	var offset int64
	for _, file := range files {
		if !file.hashed && !file.Late {
			places = append(places, Placement{file, offset})
			offset += file.Size + 1 // The spare byte bounds a batch of empty files.
		}
	}
	var room atomic.Int64
	room.Store(keep)
	return inParallel(ctx, batches(places), func(ctx context.Context, r *reader, buffer []byte, batch []Placement) error {
		for _, place := range batch {
			file, into := place.File, buffer
			kept := file.Size <= room.Load() && room.Add(-file.Size) >= 0
			if kept {
				into = make([]byte, file.Size)
			}
			if err := r.read(file, into, func([]byte) error { return ctx.Err() }); err != nil {
				return err
			}
			if kept {
				file.data, file.reader, file.origin = into, nil, nil
			}
		}
		return nil
	})
}

// batches groups neighbours that fit one chunk. The largest files go first, as
// one file's hash cannot be shared between cores.
func batches(places []Placement) (all [][]Placement) {
	for len(places) > 0 {
		n := 1
		for n < len(places) && places[n].end()-places[0].Offset <= chunkSize {
			n++
		}
		all = append(all, places[:n])
		places = places[n:]
	}
	slices.SortStableFunc(all, func(a, b []Placement) int {
		return cmp.Compare(max(span(b), chunkSize), max(span(a), chunkSize))
	})
	return all
}

func span(batch []Placement) int64 { return batch[len(batch)-1].end() - batch[0].Offset }

// A batchJob handles one batch with its worker's reader and buffer.
type batchJob func(ctx context.Context, r *reader, buffer []byte, batch []Placement) error

func inParallel(ctx context.Context, batches [][]Placement, do batchJob) error {
	var bufferSize int64
	for _, batch := range batches {
		bufferSize = max(bufferSize, min(span(batch), chunkSize))
	}
	workers := parallel.Cores()
	if len(batches) >= 64 { // In a large copy, workers also wait for the disk.
		workers *= 2
	}
	workers = min(workers, mostWorkers, len(batches))
	readers, buffers := make([]*reader, workers), make([][]byte, workers)
	for i := range workers {
		readers[i] = newReader()
		defer readers[i].close()
		buffers[i] = make([]byte, bufferSize)
	}
	return parallel.Try(ctx, workers, len(batches), func(ctx context.Context, worker, i int) error {
		return do(ctx, readers[worker], buffers[worker], batches[i])
	})
}
