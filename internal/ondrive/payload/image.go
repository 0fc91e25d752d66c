package payload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"cfgdrive/internal/parallel"
)

// A packed image is a zstd file, which `zstd -d` turns into the raw disk. The disk is cut into cells, so that all cores
// can work on it. Each cell is one frame with a checksum. Before it stands a skippable frame that gives the length of that
// frame, and says whether the cell is all zeros, in which case nobody need unpack it.
const (
	cellSize = 2 << 20

	headerSize   = 12
	headerStart  = "\x5c\x2a\x4d\x18\x04\x00\x00\x00" // a skippable frame of four bytes
	zerosFlag    = 1 << 31
	longestFrame = cellSize + cellSize/128
)

// ErrDamaged is in the error for a payload that is not what was built.
var ErrDamaged = errors.New("the payload is damaged")

// Extent is a stretch of a disk, in bytes.
type Extent struct{ Offset, Size int64 }

// End is the offset just past the extent.
func (e Extent) End() int64 { return e.Offset + e.Size }

// workers is more than the cores, as each waits for its turn at the stream. The limit bounds memory.
func workers() int { return min(parallel.Cores()+2, 6) }

func cellCount(diskSize int64) int { return int((diskSize + cellSize - 1) / cellSize) }

func cellAt(index int, diskSize int64) Extent {
	offset := int64(index) * cellSize
	return Extent{offset, min(cellSize, diskSize-offset)}
}

var zeros [64 << 10]byte

// IsZeros reports whether data has no other byte.
func IsZeros(data []byte) bool {
	for len(data) > len(zeros) && bytes.Equal(data[:len(zeros)], zeros[:]) {
		data = data[len(zeros):]
	}
	return len(data) <= len(zeros) && bytes.Equal(data, zeros[:len(data)])
}

// turns lets numbered jobs use a stream in order. Each job must take its turn.
type turns struct {
	changed *sync.Cond
	next    int
	err     error
}

func newTurns() *turns { return &turns{changed: sync.NewCond(new(sync.Mutex))} }

// take runs use after all earlier jobs have, unless one of them failed.
func (t *turns) take(job int, use func() error) error {
	t.changed.L.Lock()
	defer t.changed.L.Unlock()
	for t.next != job {
		t.changed.Wait()
	}
	if t.err == nil {
		t.err = use()
	}
	t.next++
	t.changed.Broadcast()
	return t.err
}

// Pack compresses a disk to w. It reads only cells that touch the extents in stored: all else must be zeros.
// The result depends on the disk's bytes alone, not on which of its zeros are stored.
func Pack(ctx context.Context, w io.Writer, disk *io.SectionReader, stored []Extent) (Image, error) {
	image := Image{DiskSize: disk.Size()}
	isStored := make([]bool, cellCount(disk.Size()))
	for _, extent := range stored {
		for i := extent.Offset / cellSize; i*cellSize < min(extent.End(), disk.Size()); i++ {
			isStored[i] = true
		}
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(cellSize),
		zstd.WithEncoderConcurrency(workers()), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return Image{}, err
	}
	hole := packHole()
	buffers := make([]struct{ plain, packed []byte }, workers())
	pack := func(worker, index int) ([]byte, error) {
		cell, own := cellAt(index, disk.Size()), &buffers[worker]
		if !isStored[index] && cell.Size == cellSize {
			return hole, nil
		}
		if own.plain == nil {
			own.plain = make([]byte, cellSize)
			own.packed = make([]byte, headerSize+longestFrame)
		}
		plain := own.plain[:cell.Size]
		if count, err := disk.ReadAt(plain, cell.Offset); count < len(plain) {
			return nil, err
		}
		if cell.Size == cellSize && IsZeros(plain) {
			return hole, nil
		}
		return packCell(encoder, own.packed, plain), nil
	}
	sum, order := sha256.New(), newTurns()
	err = parallel.Try(ctx, workers(), len(isStored), func(_ context.Context, worker, index int) error {
		packed, err := pack(worker, index)
		return order.take(index, func() error {
			if err != nil {
				return err
			}
			image.Size += int64(len(packed))
			_, err := io.MultiWriter(sum, w).Write(packed)
			return err
		})
	})
	image.SHA256 = hex.EncodeToString(sum.Sum(nil))
	return image, err
}

func packCell(encoder *zstd.Encoder, buffer, plain []byte) []byte {
	packed := encoder.EncodeAll(plain, append(buffer[:0], headerStart+"...."...))
	le.PutUint32(packed[len(headerStart):], uint32(len(packed)-headerSize))
	return packed
}

// packHole gives a cell of zeros as blocks that each repeat one byte. That is 41 KiB for a GiB, a fifth of the encoder's.
func packHole() []byte {
	const frameStart, blockSize = "\x28\xb5\x2f\xfd\x00\x38", 128 << 10 // no checksum, and a window of one block
	frame := frameStart + strings.Repeat("\x02\x00\x10\x00", cellSize/blockSize-1) + "\x03\x00\x10\x00"
	return append(le.AppendUint32([]byte(headerStart), uint32(len(frame))|zerosFlag), frame...)
}

// Unpack reads a packed image from start to end, and hands each cell to put, in any order and several at once.
// The data may be nil for a cell of zeros, and valid until put returns. It has passed the cell's checksum, but only
// a nil result says that the whole is the image that was built.
func Unpack(ctx context.Context, packed io.Reader, image Image, put func(cell Extent, data []byte) error) error {
	decoder, err := newDecoder()
	if err != nil {
		return err
	}
	defer decoder.Close()
	sum, order := sha256.New(), newTurns()
	packed = io.TeeReader(packed, sum)
	buffers := make([]struct{ plain, packed []byte }, workers())
	err = parallel.Try(ctx, workers(), cellCount(image.DiskSize), func(_ context.Context, worker, index int) error {
		cell, own := cellAt(index, image.DiskSize), &buffers[worker]
		if own.plain == nil {
			own.plain = make([]byte, cellSize+decoderSlack)
			own.packed = make([]byte, longestFrame)
		}
		var frame []byte
		err := order.take(index, func() (err error) {
			frame, err = readFrame(packed, own.packed, cell)
			return err
		})
		if err != nil {
			return err
		}
		data, err := unpackCell(decoder, frame, own.plain, cell)
		if err != nil {
			return err
		}
		return put(cell, data)
	})
	if err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, packed); err != nil {
		return damaged(ImagePath, err)
	}
	return image.CheckSum(ImagePath, sum.Sum(nil))
}

// decoderSlack is room past a cell, which lets the decoder copy in whole words.
const decoderSlack = 64

func newDecoder() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(workers()), zstd.WithDecoderMaxMemory(cellSize))
}

// readFrame gives nil for a cell of zeros.
func readFrame(packed io.Reader, buffer []byte, cell Extent) ([]byte, error) {
	header := buffer[:headerSize]
	if _, err := io.ReadFull(packed, header); err != nil {
		return nil, damagedCell(cell, err)
	}
	word := le.Uint32(header[len(headerStart):])
	length := word &^ zerosFlag
	if string(header[:len(headerStart)]) != headerStart || length > longestFrame {
		return nil, damagedCell(cell, errors.New("a header is broken"))
	}
	if _, err := io.ReadFull(packed, buffer[:length]); err != nil {
		return nil, damagedCell(cell, err)
	}
	if word&zerosFlag != 0 {
		return nil, nil
	}
	return buffer[:length], nil
}

func unpackCell(decoder *zstd.Decoder, frame, buffer []byte, cell Extent) ([]byte, error) {
	if frame == nil {
		return nil, nil
	}
	data, err := decoder.DecodeAll(frame, buffer[:0])
	if err != nil {
		return nil, damagedCell(cell, err)
	}
	if int64(len(data)) != cell.Size {
		return nil, damagedCell(cell, errors.New("a frame has the wrong size"))
	}
	return data, nil
}

// Head unpacks the first HeadSize bytes of a packed image.
func Head(packed io.Reader, image Image) ([]byte, error) {
	decoder, err := newDecoder()
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	cell := cellAt(0, image.DiskSize)
	frame, err := readFrame(packed, make([]byte, longestFrame), cell)
	if err != nil {
		return nil, err
	}
	data, err := unpackCell(decoder, frame, nil, cell)
	head := make([]byte, HeadSize)
	copy(head, data)
	return head, err
}

// Check reads all of content, and fails with ErrDamaged if it is not this file.
func (f File) Check(name string, content io.Reader) error {
	sum := sha256.New()
	if _, err := io.CopyBuffer(sum, struct{ io.Reader }{content}, make([]byte, 1<<20)); err != nil {
		return damaged(name, err)
	}
	return f.CheckSum(name, sum.Sum(nil))
}

// CheckSum is Check for one who has hashed the content.
func (f File) CheckSum(name string, sum []byte) error {
	if hex.EncodeToString(sum) != f.SHA256 {
		return damaged(name, errors.New("its SHA-256 is wrong"))
	}
	return nil
}

func damaged(name string, cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrDamaged, name, cause)
}

func damagedCell(cell Extent, cause error) error {
	return damaged(fmt.Sprintf("%s, %d MiB into the disk", ImagePath, cell.Offset>>20), cause)
}
