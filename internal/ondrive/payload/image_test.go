package payload

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"

	"cfgdrive/test/testkit"
)

// sample has a cell of noise, a cell of zeros, text across two cells, and a short last one.
func sample() (disk []byte, stored []Extent) {
	disk = make([]byte, 4*cellSize+1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(disk[:cellSize])
	copy(disk[3*cellSize-500:], strings.Repeat("text", 1000))
	return disk, []Extent{{0, cellSize}, {3*cellSize - 500, 4000}}
}

func pack(t testing.TB, disk []byte, stored []Extent) ([]byte, Image) {
	var packed bytes.Buffer
	image, err := Pack(t.Context(), &packed, io.NewSectionReader(bytes.NewReader(disk), 0, int64(len(disk))), stored)
	testkit.Must(t, err)
	return packed.Bytes(), image
}

func unpack(t testing.TB, packed []byte, image Image) ([]byte, error) {
	disk := bytes.Repeat([]byte{1}, int(image.DiskSize))
	return disk, Unpack(t.Context(), bytes.NewReader(packed), image, func(cell Extent, data []byte) error {
		clear(disk[cell.Offset:cell.End()])
		copy(disk[cell.Offset:], data)
		return nil
	})
}

func TestPackedImageUnpacks(t *testing.T) {
	disk, stored := sample()
	packed, image := pack(t, disk, stored)
	testkit.Must(t, image.Check(ImagePath, bytes.NewReader(packed)))
	ours, err := unpack(t, packed, image)
	testkit.Must(t, err)
	start, err := Head(bytes.NewReader(packed), image)
	testkit.Must(t, err)
	stream, err := zstd.NewReader(bytes.NewReader(packed))
	testkit.Must(t, err)
	defer stream.Close()
	plain, err := io.ReadAll(stream)
	testkit.Must(t, err)
	if !bytes.Equal(ours, disk) || !bytes.Equal(plain, disk) || !bytes.Equal(start, disk[:HeadSize]) {
		t.Error("the disk has changed")
	}
	if image.Size != int64(len(packed)) || image.Size > cellSize+2500 {
		t.Errorf("%d bytes, said to be %d", len(packed), image.Size)
	}
}

func TestPackDependsOnTheBytesAlone(t *testing.T) {
	disk, stored := sample()
	_, sparse := pack(t, disk, stored)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if _, full := pack(t, disk, []Extent{{0, int64(len(disk))}}); full != sparse {
		t.Errorf("%v and %v", full, sparse)
	}
}

type failing struct{}

func (failing) ReadAt([]byte, int64) (int, error) { return 0, iotest.ErrTimeout }
func (failing) Write([]byte) (int, error)         { return 0, iotest.ErrTimeout }

func TestPackStopsAtAnError(t *testing.T) {
	huge := io.NewSectionReader(failing{}, 0, 100*cellSize)
	_, reading := Pack(t.Context(), io.Discard, huge, []Extent{{50 * cellSize, 1}})
	_, writing := Pack(t.Context(), failing{}, huge, nil)
	if !errors.Is(reading, iotest.ErrTimeout) || !errors.Is(writing, iotest.ErrTimeout) {
		t.Errorf("%v; %v", reading, writing)
	}
}

func FuzzDamageIsFound(f *testing.F) {
	disk := make([]byte, cellSize+5000)
	copy(disk[cellSize-100:], strings.Repeat("text", 100))
	packed, image := pack(f, disk, []Extent{{0, int64(len(disk))}})
	f.Add(packed[:len(packed)-1])
	f.Add(append(bytes.Clone(packed), 0))
	for _, place := range []int{0, 8, 10, 11, 12, 17, 30, len(packed) - 1} {
		spoilt := bytes.Clone(packed)
		spoilt[place] ^= 0x80
		f.Add(spoilt)
	}
	f.Fuzz(func(t *testing.T, other []byte) {
		if _, err := unpack(t, other, image); errors.Is(err, ErrDamaged) == bytes.Equal(other, packed) {
			t.Errorf("got %v", err)
		}
	})
}
