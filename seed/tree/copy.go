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
	Skip   bool // Copy passes over it: it is written already, or will be later
}

func (p Placement) end() int64 { return p.Offset + p.File.Size }

// Copy writes files to their places, which must ascend, and sets their sums. It
// uses every core. Neighbours go out in one write, with zeros between them: a write for each
// would make 20,000 small files take 36% longer.
func Copy(ctx context.Context, image io.WriterAt, places []Placement) error {
	return inBatches(ctx, places, func(ctx context.Context, r *reader, batch []Placement) error {
		if len(batch) == 1 {
			return r.stream(ctx, image, batch[0])
		}
		start, buffer := batch[0].Offset, r.buffer
		filled := int64(0)
		for _, place := range batch {
			clear(buffer[filled : place.Offset-start])
			if err := r.read(place.File, buffer[place.Offset-start:], ignore); err != nil {
				return err
			}
			filled = place.end() - start
		}
		_, err := image.WriteAt(buffer[:filled], start)
		return err
	})
}

// stream copies a file of any size.
func (r *reader) stream(ctx context.Context, image io.WriterAt, place Placement) error {
	to := io.NewOffsetWriter(image, place.Offset)
	return r.read(place.File, r.buffer, func(chunk []byte) error {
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
			places = append(places, Placement{File: file, Offset: offset})
			offset += file.Size + 1 // The spare byte bounds a batch of empty files.
		}
	}
	var room atomic.Int64
	room.Store(keep)
	return inBatches(ctx, places, func(ctx context.Context, r *reader, batch []Placement) error {
		for _, place := range batch {
			file, into := place.File, r.buffer
			kept := file.Size <= room.Load() && room.Add(-file.Size) >= 0
			if kept {
				into = make([]byte, file.Size)
			}
			if err := r.read(file, into, func([]byte) error { return ctx.Err() }); err != nil {
				return err
			}
			if kept {
				file.hold(into)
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
		for n < len(places) && places[n].Skip == places[0].Skip && span(places[:n+1]) <= chunkSize {
			n++
		}
		if !places[0].Skip {
			all = append(all, places[:n])
		}
		places = places[n:]
	}
	slices.SortStableFunc(all, func(a, b []Placement) int {
		return cmp.Compare(max(span(b), chunkSize), max(span(a), chunkSize))
	})
	return all
}

func span(batch []Placement) int64 { return batch[len(batch)-1].end() - batch[0].Offset }

func inBatches(ctx context.Context, places []Placement, do func(context.Context, *reader, []Placement) error) error {
	all := batches(places)
	var bufferSize int64
	for _, batch := range all {
		bufferSize = max(bufferSize, min(span(batch), chunkSize))
	}
	if len(all) > 0 && span(all[0]) >= worthARelay {
		bufferSize = relayChunks * chunkSize
	}
	workers := parallel.Cores()
	if len(all) >= 64 { // In a large copy, workers also wait for the disk.
		workers *= 2
	}
	return withReaders(ctx, workers, len(all), bufferSize, func(ctx context.Context, r *reader, i int) error {
		return do(ctx, r, all[i])
	})
}

// withReaders shares jobs among workers that each have a reader of their own.
func withReaders(ctx context.Context, workers, jobs int, bufferSize int64, do func(context.Context, *reader, int) error) error {
	readers := make([]*reader, min(workers, mostWorkers, jobs))
	for i := range readers {
		readers[i] = newReader(bufferSize)
		defer readers[i].close()
	}
	return parallel.Try(ctx, len(readers), jobs, func(ctx context.Context, worker, job int) error {
		return do(ctx, readers[worker], job)
	})
}
