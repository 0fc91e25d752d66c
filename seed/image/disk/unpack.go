package disk

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"cfgdrive/seed/image/volume"
)

// cacheSize bounds the unpacked clusters that are kept. A filesystem's reader comes back to the same few, for a
// few hundred bytes at a time.
const cacheSize = 16 << 20

// unpacker reads the compressed clusters of one qcow2 file.
type unpacker struct {
	file        *io.SectionReader
	clusterSize int64
	isZstd      bool
	decoders    sync.Pool
	buffers     sync.Pool                 // for packed data, which would else be a whole image's worth of garbage
	cache       []atomic.Pointer[cluster] // each cluster has one place in it, by its number
}

type cluster struct {
	number int64
	data   []byte
}

func newUnpacker(file *io.SectionReader, clusterSize int64, isZstd bool) *unpacker {
	return &unpacker{
		file: file, clusterSize: clusterSize, isZstd: isZstd,
		buffers: sync.Pool{New: func() any { return new(make([]byte, 2*clusterSize)) }}, // the most that an entry can say
		cache:   make([]atomic.Pointer[cluster], cacheSize/clusterSize),
	}
}

// read fills p from an offset of the disk, within the cluster that is stored at packed.
func (u *unpacker) read(p []byte, offset int64, packed volume.Extent) error {
	if int64(len(p)) == u.clusterSize {
		return u.unpack(p, packed)
	}
	number := offset / u.clusterSize
	place := &u.cache[number%int64(len(u.cache))]
	kept := place.Load()
	if kept == nil || kept.number != number {
		kept = &cluster{number, make([]byte, u.clusterSize)}
		if err := u.unpack(kept.data, packed); err != nil {
			return err
		}
		place.Store(kept)
	}
	copy(p, kept.data[offset%u.clusterSize:])
	return nil
}

func (u *unpacker) unpack(whole []byte, packed volume.Extent) error {
	buffer := u.buffers.Get().(*[]byte)
	defer u.buffers.Put(buffer)
	data := (*buffer)[:min(packed.Size, u.file.Size()-packed.Offset)]
	if err := volume.ReadFull(u.file, data, packed.Offset); err != nil {
		return err
	}
	decoder, err := u.decoder(bytes.NewReader(data))
	if err == nil {
		defer u.decoders.Put(decoder)
		_, err = io.ReadFull(decoder, whole)
	}
	if err != nil {
		return volume.Damagedf("the compressed cluster at byte %d: %v", packed.Offset, err)
	}
	return nil
}

func (u *unpacker) decoder(data io.Reader) (io.Reader, error) {
	switch used := u.decoders.Get().(type) {
	case *zstd.Decoder:
		return used, used.Reset(data)
	case flate.Resetter:
		return used.(io.Reader), used.Reset(data, nil)
	}
	if u.isZstd {
		return zstd.NewReader(data, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(cacheSize))
	}
	return flate.NewReader(data), nil
}
