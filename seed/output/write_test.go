package output

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

// Neighbours share pages, and some pieces start at addresses that no disk takes directly.
func TestPiecesOfAReservedRangeArriveWhole(t *testing.T) {
	const size, start = 33<<20 + 77, 2048
	want := trees.Noise(1, size)
	for _, grain := range []int{1, 512, 2048} {
		random := rand.New(rand.NewPCG(1, uint64(grain)))
		path := filepath.Join(t.TempDir(), "drive.iso")
		testkit.Must(t, File(path, func(p *Pending) error {
			p.Reserve(start, size-start)
			var writers errgroup.Group
			writers.SetLimit(8)
			for offset := 0; offset < size; {
				length := grain * (1 + random.IntN(512<<10/grain))
				at, piece := int64(offset), bytes.Clone(want[offset:min(offset+length, size)])
				writers.Go(func() error {
					_, err := p.WriteAt(piece, at)
					return err
				})
				offset += length
			}
			return writers.Wait()
		}))
		if testkit.ReadFile(t, path) != string(want) {
			t.Errorf("in multiples of %d bytes, the file differs from what was written", grain)
		}
	}
}

func TestARefusedDirectWriteGoesThroughTheCache(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "drive.iso"), trees.Noise(1, 1<<20)
	testkit.Must(t, File(path, func(p *Pending) (err error) {
		p.direct, err = os.Open(os.DevNull) // It is not open for writing.
		testkit.Must(t, err)
		_, err = p.WriteAt(want, 0)
		return err
	}))
	if testkit.ReadFile(t, path) != string(want) {
		t.Error("the file differs from what was written")
	}
}
