package sealed

import (
	"archive/tar"
	"bytes"
	"io"
	"time"

	"filippo.io/age"

	"cfgdrive/internal/ondrive/manifest"
)

// A Sealer writes parts. It tells their sizes beforehand, so that an image can be laid out around them.
type Sealer struct {
	recipients []age.Recipient
	epoch      time.Time
	emptySize  int64 // of an age file with no content
}

// NewSealer fails for recipients that age cannot put together. Every entry gets the time epoch.
func NewSealer(recipients []age.Recipient, epoch time.Time) (*Sealer, error) {
	var size counter
	empty, err := age.Encrypt(&size, recipients...)
	if err != nil {
		return nil, err
	}
	if err := empty.Close(); err != nil {
		return nil, err
	}
	return &Sealer{recipients: recipients, epoch: epoch, emptySize: int64(size)}, nil
}

type counter int64

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

func (s *Sealer) header(entry manifest.Entry) *tar.Header {
	header := &tar.Header{
		Name: entry.Path, Typeflag: tar.TypeReg, Mode: int64(entry.Mode), Size: entry.Size,
		Linkname: entry.Target, ModTime: s.epoch, Format: tar.FormatGNU,
	}
	switch entry.Type {
	case manifest.Dir:
		header.Typeflag = tar.TypeDir
	case manifest.Link:
		header.Typeflag = tar.TypeSymlink
	}
	return header
}

const tarBlock = 512

// Room is what an entry takes in a tar archive.
func Room(entry manifest.Entry) int64 {
	const longestInHeader = 100
	blocks := func(size int64) int64 { return (size + tarBlock - 1) / tarBlock }
	total := 1 + blocks(entry.Size)
	for _, name := range []string{entry.Path, entry.Target} {
		if len(name) > longestInHeader { // It goes ahead as a file of its own, ended by a zero.
			total += 1 + blocks(int64(len(name))+1)
		}
	}
	return total * tarBlock
}

// Size is that of a part whose entries take so much Room.
func (s *Sealer) Size(room int64) int64 {
	const ageChunk, ageTag = 64 << 10, 16
	archive := room + 2*tarBlock
	return s.emptySize + archive + (archive-1)/ageChunk*ageTag
}

// Write writes a part, under a new key. The entries need no hashes. content writes the file that has that index.
func (s *Sealer) Write(w io.Writer, entries []manifest.Entry, content func(w io.Writer, i int) error) error {
	encrypted, err := age.Encrypt(w, s.recipients...)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(encrypted)
	for i, entry := range entries {
		if err := archive.WriteHeader(s.header(entry)); err != nil {
			return err
		}
		if entry.Type != manifest.File {
			continue
		}
		if err := content(archive, i); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return encrypted.Close()
}

// Index gives the last part. contents lists all that is sealed, the env file included.
func (s *Sealer) Index(contents *manifest.Manifest, env []byte) ([]byte, error) {
	texts := [][]byte{env, contents.Marshal()}
	entries := []manifest.Entry{
		{Path: EnvPath, Type: manifest.File, Mode: 0o600, Size: int64(len(texts[0]))},
		{Path: ManifestPath, Type: manifest.File, Mode: 0o600, Size: int64(len(texts[1]))},
	}
	var index bytes.Buffer
	index.Grow(int(s.Size(Room(entries[0]) + Room(entries[1]))))
	err := s.Write(&index, entries, func(w io.Writer, i int) error {
		_, err := w.Write(texts[i])
		return err
	})
	return index.Bytes(), err
}
