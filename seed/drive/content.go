package drive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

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
		if _, err := w.Write(chunk); err != nil || ctx.Err() != nil {
			return sum{}, cmp.Or(err, ctx.Err())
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
	order, sums := append(large, small...), make([]sum, len(entries))
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(workers(), len(order)) {
		group.Go(func() (err error) {
			for n := taken.Add(1); n <= int64(len(order)) && err == nil; n = taken.Add(1) {
				sums[order[n-1]], err = d.copy(ctx, io.Discard, &entries[order[n-1]])
			}
			return err
		})
	}
	return sums, group.Wait()
}

func workers() int { return min(runtime.GOMAXPROCS(0), 16) }

func matches(got sum, hexSum string) bool {
	var text [2 * sha256.Size]byte
	hex.Encode(text[:], got[:])
	return string(text[:]) == hexSum
}

// checkExpansion refuses an image whose files share their bytes so often that reading them all would not end.
func (d *Drive) checkExpansion() error {
	const mostTimes, allowance = 64, 1 << 30
	total, limit := int64(0), mostTimes*d.filesystem.Size()+allowance
	for i := range d.volume.Entries {
		if total += d.volume.Entries[i].Size; total > limit {
			return fmt.Errorf("its files add up to more than the limit of %d times the image's size", mostTimes)
		}
	}
	return nil
}
