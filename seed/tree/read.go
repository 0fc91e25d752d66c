package tree

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"io"

	"golang.org/x/sys/unix"

	"cfgdrive/seed/tree/rawfile"
)

// chunkSize keeps a chunk in the processor's cache from read through hash to write.
const chunkSize = 512 << 10

// A reader reads files one after another, keeping the last folder open.
type reader struct {
	dirPath string
	dir     rawfile.File
	hash    hash.Hash
}

func newReader() *reader { return &reader{dir: rawfile.None, hash: sha256.New()} }

func (r *reader) close() { r.dir.Close() }

// read passes e's bytes to emit a chunk at a time, and sets e.Sum. The chunks follow each other in buffer,
// and start again at its beginning when it is full.
func (r *reader) read(e *Entry, buffer []byte, emit func(chunk []byte) error) error {
	if e.origin == nil {
		from := e.reader
		if from == nil {
			from = bytes.NewReader(e.data)
		}
		return r.pump(e, from, buffer, emit)
	}
	file, err := r.open(e.origin)
	if err != nil {
		return e.origin.failure("open", err)
	}
	defer file.Close()
	if err := r.pump(e, file, buffer, emit); err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(file), &stat); err != nil {
		return e.origin.failure("stat", err)
	}
	if stampOf(&stat) != e.origin.stamp {
		return e.origin.changed()
	}
	return nil
}

func (r *reader) open(o *origin) (file rawfile.File, err error) {
	if r.dir == rawfile.None || r.dirPath != o.dir {
		r.dir.Close()
		r.dirPath = o.dir
		r.dir, err = rawfile.OpenFolder(o.dir)
		if err != nil {
			return rawfile.None, err
		}
	}
	// Since the scan, the name may have become a link or a pipe.
	return r.dir.Open(o.name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
}

func (r *reader) pump(e *Entry, from io.ReaderAt, buffer []byte, emit func([]byte) error) error {
	r.hash.Reset()
	for offset := int64(0); offset < e.Size; {
		chunk := buffer[offset%int64(len(buffer)):]
		chunk = chunk[:min(int64(len(chunk)), chunkSize, e.Size-offset)]
		if n, err := from.ReadAt(chunk, offset); n < len(chunk) {
			if e.origin != nil {
				return e.origin.failure("read", err)
			}
			return err
		}
		if !e.hashed {
			r.hash.Write(chunk)
		}
		if err := emit(chunk); err != nil {
			return err
		}
		offset += int64(len(chunk))
	}
	if !e.hashed {
		r.hash.Sum(e.Sum[:0])
		e.hashed = true
	}
	return nil
}

// WriteTo writes a file's bytes to w, and sets e.Sum.
func (e *Entry) WriteTo(w io.Writer) (written int64, err error) {
	r := newReader()
	defer r.close()
	err = r.read(e, make([]byte, min(e.Size, chunkSize)), func(chunk []byte) error {
		n, err := w.Write(chunk)
		written += int64(n)
		return err
	})
	return written, err
}

// Bytes returns a file's content. It leaves the sum alone, so it may run beside a Copy.
func (e *Entry) Bytes() ([]byte, error) {
	source := Entry{Size: e.Size, hashed: true, data: e.data, reader: e.reader, origin: e.origin}
	var content bytes.Buffer
	_, err := source.WriteTo(&content)
	return content.Bytes(), err
}
