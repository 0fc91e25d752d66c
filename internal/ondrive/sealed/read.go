package sealed

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"filippo.io/age"

	"cfgdrive/internal/ondrive/manifest"
)

// Drive is a sealed drive, wherever it lies.
type Drive struct {
	Manifest *manifest.Manifest                           // the one in the clear
	File     func(path string) (*io.SectionReader, error) // opens a part
}

// Keys holds the key of each part, by its path.
type Keys map[string][]byte

// ErrWrongIdentity says that a drive is sealed to others.
var ErrWrongIdentity = errors.New("the drive is not sealed to this identity")

func damaged(part string, cause error) error {
	return fmt.Errorf("the drive is damaged: %s: %w", part, cause)
}

// parts lists them with the index last.
func (d Drive) parts() (paths []string) {
	for _, entry := range d.Manifest.Entries {
		if Holds(entry.Path) && entry.Type == manifest.File && entry.Path != IndexPath {
			paths = append(paths, entry.Path)
		}
	}
	return append(paths, IndexPath)
}

// Unlock gives the drive's keys, if it is sealed to one of the identities.
func (d Drive) Unlock(identities []age.Identity) (Keys, error) {
	keys := Keys{}
	for _, part := range d.parts() {
		file, err := d.File(part)
		if err != nil {
			return nil, damaged(part, err)
		}
		header, err := age.ExtractHeader(file)
		if err != nil {
			return nil, damaged(part, errors.New("it does not start as an age file does"))
		}
		keys[part], err = age.DecryptHeader(header, identities...)
		if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
			return nil, ErrWrongIdentity
		}
		if err != nil {
			return nil, damaged(part, err)
		}
	}
	return keys, nil
}

// Contents is what was sealed. Files are decrypted as they are read, which may be done concurrently.
type Contents struct {
	// Manifest is that of the whole drive, with the sealed entries and sources in place of the parts.
	Manifest *manifest.Manifest
	Epoch    time.Time // the newest time of any entry

	files map[string]*io.SectionReader
}

// File opens a sealed file, or gives nil. The caller holds its bytes against the manifest.
func (c *Contents) File(path string) *io.SectionReader {
	file := c.files[path]
	if file == nil {
		return nil
	}
	return io.NewSectionReader(file, 0, file.Size())
}

// Env reads the env file, and no part but the index.
func (d Drive) Env(keys Keys) ([]byte, error) {
	contents, err := d.open(keys, []string{IndexPath})
	if err != nil {
		return nil, err
	}
	return contents.read(EnvPath)
}

// Open lists all parts.
func (d Drive) Open(keys Keys) (*Contents, error) { return d.open(keys, d.parts()) }

func (d Drive) open(keys Keys, parts []string) (*Contents, error) {
	c := &Contents{files: map[string]*io.SectionReader{}}
	for _, part := range parts {
		file, err := d.File(part)
		if err == nil {
			err = c.list(file, keys[part])
		}
		if err != nil {
			return nil, damaged(part, err)
		}
	}
	text, err := c.read(ManifestPath)
	if err != nil {
		return nil, err
	}
	inner, err := manifest.Parse(text)
	if err != nil {
		return nil, damaged(IndexPath, err)
	}
	if inner.ID != d.Manifest.ID {
		return nil, damaged(IndexPath, errors.New("it is another drive's"))
	}
	c.Manifest, err = join(d.Manifest, inner)
	return c, err
}

// list notes where the files of one part lie.
func (c *Contents) list(part *io.SectionReader, key []byte) error {
	decrypted, size, err := age.DecryptReaderAt(part, part.Size(), age.NewInjectedFileKeyIdentity(key))
	if err != nil {
		return err
	}
	plain := io.NewSectionReader(decrypted, 0, size)
	archive := tar.NewReader(plain)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		offset, err := plain.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		if header.Size > size-offset {
			return io.ErrUnexpectedEOF
		}
		if header.Typeflag == tar.TypeReg {
			c.files[header.Name] = io.NewSectionReader(decrypted, offset, header.Size)
		}
		c.Epoch = header.ModTime
	}
}

func (c *Contents) read(path string) ([]byte, error) {
	file := c.File(path)
	if file == nil {
		return nil, damaged(IndexPath, fmt.Errorf("it lacks %s", path))
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, damaged(IndexPath, err)
	}
	return data, nil
}

// join keeps each folder before its content. A folder may be in both manifests.
func join(outer, inner *manifest.Manifest) (*manifest.Manifest, error) {
	whole := *outer
	whole.Format = manifest.Version
	whole.Sources = inner.Sources
	whole.Entries = slices.DeleteFunc(slices.Clone(outer.Entries), func(e manifest.Entry) bool { return Holds(e.Path) })
	inTheClear := map[string]manifest.Type{manifest.Path: manifest.File}
	for _, entry := range whole.Entries {
		inTheClear[entry.Path] = entry.Type
	}
	for _, entry := range inner.Entries {
		switch other, twice := inTheClear[entry.Path]; {
		case !twice:
			whole.Entries = append(whole.Entries, entry)
		case other != manifest.Dir || entry.Type != manifest.Dir:
			return nil, damaged(IndexPath, fmt.Errorf("%q is both sealed and in the clear", entry.Path))
		}
	}
	return &whole, nil
}
