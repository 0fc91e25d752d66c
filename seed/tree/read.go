package tree

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"io"

	"golang.org/x/sys/unix"

	"cfgdrive/seed/tree/rawfile"
)

// A reader reads files one after another, keeping the last folder open.
type reader struct {
	dirPath string
	dir     rawfile.File
	hash    hash.Hash
	buffer  []byte
	chunks  chunker
}

func newReader(bufferSize int64) *reader {
	return &reader{dir: rawfile.None, hash: sha256.New(), buffer: make([]byte, bufferSize)}
}

func (r *reader) close() {
	r.dir.Close()
	r.dir = rawfile.None
}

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
	return r.readOpen(e, file, buffer, emit)
}

// ignore is the emit of those who take a whole file from their buffer.
func ignore([]byte) error { return nil }

func (r *reader) readOpen(e *Entry, file rawfile.File, buffer []byte, emit func(chunk []byte) error) error {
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

func (r *reader) pump(e *Entry, from io.ReaderAt, buffer []byte, emit func([]byte) error) (err error) {
	r.hash.Reset()
	chunks := &r.chunks
	*chunks = chunker{entry: e, buffer: buffer, hash: r.hash, emit: emit}
	switch {
	case e.hashed:
		chunks.hash = io.Discard
		return chunks.fill(from)
	case e.Size > int64(len(buffer)) && len(buffer) == relayChunks*chunkSize:
		relay := newRelay(r.hash)
		chunks.hash = relay
		err = chunks.fill(from)
		relay.wait()
	default:
		err = chunks.fill(from)
	}
	if err == nil {
		r.hash.Sum(e.Sum[:0])
		e.hashed = true
	}
	return err
}

// WriteTo writes a file's bytes to w, and sets e.Sum.
func (e *Entry) WriteTo(w io.Writer) (written int64, err error) {
	r := newReader(min(e.Size, chunkSize))
	defer r.close()
	err = r.read(e, r.buffer, func(chunk []byte) error {
		n, err := w.Write(chunk)
		written += int64(n)
		return err
	})
	return written, err
}

// Bytes returns a file's content. It leaves the sum alone, so it may run beside a Copy.
func (e *Entry) Bytes() ([]byte, error) {
	if err := e.Measure(); err != nil {
		return nil, err
	}
	source := Entry{Size: e.Size, hashed: true, data: e.data, reader: e.reader, origin: e.origin, generate: e.generate}
	var content bytes.Buffer
	_, err := source.WriteTo(&content)
	return content.Bytes(), err
}
