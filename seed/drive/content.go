package drive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"slices"
	"sync"

	"cfgdrive/internal/parallel"
	"cfgdrive/seed/image/volume"
)

type sum = [sha256.Size]byte

// A pump moves files through one buffer, which fits the processor's cache, and hashes them.
type pump struct {
	buffer []byte
	hash   hash.Hash
	sum    sum
}

var pumps = sync.Pool{New: func() any { return &pump{buffer: make([]byte, 256<<10), hash: sha256.New()} }}

// copy writes a file's bytes to w and returns their sum.
func (d *Drive) copy(ctx context.Context, w io.Writer, entry *volume.Entry) (sum, error) {
	content, err := d.content(entry)
	if err != nil {
		return sum{}, err
	}
	defer content.Close()
	p := pumps.Get().(*pump)
	defer pumps.Put(p)
	p.hash.Reset()
	for left := entry.Size; left > 0; {
		chunk := p.buffer[:min(left, int64(len(p.buffer)))]
		if _, err := io.ReadFull(content, chunk); err != nil {
			return sum{}, fmt.Errorf("%s: %w", entry.Path, err)
		}
		p.hash.Write(chunk)
		if _, err := w.Write(chunk); err != nil {
			return sum{}, err
		}
		if ctx.Err() != nil {
			return sum{}, ctx.Err()
		}
		left -= int64(len(chunk))
		d.Progress.Add(int64(len(chunk)))
	}
	p.hash.Sum(p.sum[:0])
	return p.sum, nil
}

// sums hashes every file on all cores. The result is indexed as the entries are.
func (d *Drive) sums(ctx context.Context) ([]sum, error) {
	entries := d.volume.Entries
	var large, small []int
	for i := range entries {
		switch {
		case entries[i].Size > 1<<20:
			large = append(large, i)
		case entries[i].Mode.IsRegular():
			small = append(small, i)
		}
	}
	// One file's hash cannot be shared between cores, so the largest must start first.
	slices.SortFunc(large, func(a, b int) int { return cmp.Compare(entries[b].Size, entries[a].Size) })
	order := slices.Concat(large, small)
	sums := make([]sum, len(entries))
	err := parallel.Try(ctx, workers(), len(order), func(ctx context.Context, _, job int) (err error) {
		i := order[job]
		sums[i], err = d.copy(ctx, io.Discard, &entries[i])
		return err
	})
	return sums, err
}

func workers() int { return min(parallel.Cores(), 16) }

func matches(got sum, hexSum string) bool { return hex.EncodeToString(got[:]) == hexSum }

// checkExpansion refuses an image whose files share their bytes so often that reading them all would not end.
func (d *Drive) checkExpansion() error {
	const mostTimes, allowance = 64, 1 << 30
	total, limit := int64(0), mostTimes*d.filesystem.Size()+allowance
	for i := range d.volume.Entries {
		total += d.volume.Entries[i].Size
		if total > limit {
			return fmt.Errorf("its files add up to more than the limit of %d times the image's size", mostTimes)
		}
	}
	return nil
}
