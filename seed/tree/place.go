package tree

import (
	"context"
	"crypto/sha256"
	"io"
	"slices"
	"time"

	"cfgdrive/internal/ondrive/align"
	"cfgdrive/internal/parallel"
)

const (
	filesPerTurn   = 128
	largestGlanced = 16 << 10 // a multiple of every unit
)

// Place puts files one after another from start on, each at a multiple of unit, and gives the next free offset.
//
// A file that the scan left unmeasured is opened to learn its size, and if it is small, Place writes it there and then.
// That spares one system call in five and starts the disk sooner: 50,000 small files take 20% longer without it.
// Copy writes the others.
func Place(ctx context.Context, image io.WriterAt, files []*Entry, start, unit int64) ([]Placement, int64, error) {
	return placeSince(ctx, image, files, start, unit, time.Now())
}

func placeSince(ctx context.Context, image io.WriterAt, files []*Entry, start, unit int64, began time.Time) ([]Placement, int64, error) {
	places := make([]Placement, len(files))
	for i, file := range files {
		places[i].File = file
	}
	if !slices.ContainsFunc(files, (*Entry).isUnmeasured) {
		return places, lineUp(places, start, unit), nil
	}
	// Turns are read at once. Each learns where it starts from the one before, so that the order of reading changes nothing.
	turns := slices.Collect(slices.Chunk(places, filesPerTurn))
	starts := make([]chan int64, len(turns)+1)
	for i := range starts {
		starts[i] = make(chan int64, 1)
	}
	starts[0] <- start
	workers := parallel.Cores() + 1 // One may be waiting for its start.
	err := withReaders(ctx, workers, len(turns), filesPerTurn*largestGlanced, func(ctx context.Context, r *reader, i int) error {
		if err := r.measureAll(turns[i], unit, began); err != nil {
			return err
		}
		select {
		case offset := <-starts[i]:
			starts[i+1] <- lineUp(turns[i], offset, unit)
		case <-ctx.Done():
			return ctx.Err()
		}
		return writeMeasured(image, turns[i], r.buffer, unit)
	})
	if err != nil {
		return nil, 0, err
	}
	return places, <-starts[len(turns)], nil
}

func lineUp(places []Placement, offset, unit int64) (end int64) {
	for i := range places {
		places[i].Offset = offset
		offset += align.Up(places[i].File.Size, unit)
	}
	return offset
}

// measureAll leaves the bytes of the small files in the reader's buffer, each padded to a unit.
func (r *reader) measureAll(places []Placement, unit int64, began time.Time) (err error) {
	free := r.buffer
	for i := range places {
		place := &places[i]
		if !place.File.isUnmeasured() {
			continue
		}
		place.Skip, err = r.measure(place.File, free[:largestGlanced], began)
		if err != nil {
			return err
		}
		if place.Skip {
			padded := align.Up(place.File.Size, unit)
			clear(free[place.File.Size:padded])
			free = free[padded:]
		}
	}
	return nil
}

// measure gives e its size and mode. If it fits the buffer, it is read into that and gets its sum too.
func (r *reader) measure(e *Entry, buffer []byte, began time.Time) (fits bool, err error) {
	file, err := r.open(e.origin)
	if err != nil {
		return false, e.origin.failure("open", err)
	}
	defer file.Close()
	stat, whole, err := glance(file, buffer, began)
	if err != nil {
		return false, e.origin.failure("read", err)
	}
	if !e.adopt(&stat) {
		return false, e.origin.changed()
	}
	switch {
	case whole:
		e.Sum = sha256.Sum256(buffer[:e.Size])
		e.hashed = true
		return true, nil
	case e.Size > int64(len(buffer)):
		return false, nil
	}
	return true, r.readOpen(e, file, buffer, ignore)
}

// writeMeasured writes what measureAll has read: in one piece, unless other files lie between.
func writeMeasured(image io.WriterAt, places []Placement, buffer []byte, unit int64) error {
	for len(places) > 0 {
		run := places[:runLength(places)]
		places = places[len(run):]
		if !run[0].Skip {
			continue
		}
		size := align.Up(span(run), unit)
		if _, err := image.WriteAt(buffer[:size], run[0].Offset); err != nil {
			return err
		}
		buffer = buffer[size:]
	}
	return nil
}

// runLength counts the places at the start that are all written, or all not.
func runLength(places []Placement) int {
	if other := slices.IndexFunc(places, func(p Placement) bool { return p.Skip != places[0].Skip }); other >= 0 {
		return other
	}
	return len(places)
}

// Unplace blanks what Place has written, so that the files can be placed elsewhere.
func Unplace(image io.WriterAt, places []Placement) error {
	zeros := make([]byte, largestGlanced)
	for _, place := range places {
		if !place.Skip {
			continue
		}
		if _, err := image.WriteAt(zeros[:place.File.Size], place.Offset); err != nil {
			return err
		}
	}
	return nil
}
