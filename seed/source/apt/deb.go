package apt

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"pault.ag/go/debian/deb"
)

// Limits on one package, unpacked.
const (
	maxControl  = 1 << 20
	maxUnpacked = 1 << 30
	maxEntries  = 500_000
)

// Visit is given each entry of a package, with the absolute path that it has once installed.
type Visit func(at string, header *tar.Header, content io.Reader) error

// ReadDeb describes a package and visits its files. The checksum, size and file name are left to the caller.
func ReadDeb(file io.ReaderAt, visit Visit) (Package, error) {
	archive, err := deb.LoadAr(file)
	if err != nil {
		return Package{}, errors.New("it does not start as a Debian package does")
	}
	var p Package
	for {
		member, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) || err == nil && !isWhole(member):
			return p, errors.New("it is cut short")
		case err != nil:
			return p, err
		case strings.HasPrefix(member.Name, "control.tar"):
			p, err = readControl(member)
		case strings.HasPrefix(member.Name, "data.tar") && p.Name == "":
			return p, errors.New("it has no control file")
		case strings.HasPrefix(member.Name, "data.tar"):
			p.Compression = strings.TrimPrefix(member.Name, "data.tar.")
			return p, walk(member, visit)
		}
		if err != nil {
			return p, err
		}
	}
}

func isWhole(member *deb.ArEntry) bool {
	if member.Size <= 0 {
		return member.Size == 0
	}
	read, _ := member.Data.ReadAt(make([]byte, 1), member.Size-1)
	return read == 1
}

func readControl(member *deb.ArEntry) (p Package, err error) {
	err = walk(member, func(at string, header *tar.Header, content io.Reader) error {
		if at != "/control" {
			return nil
		}
		if header.Size > maxControl {
			return fmt.Errorf("its control file is over the limit of %d MiB", maxControl>>20)
		}
		text, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return eachParagraph(bytes.NewReader(text), func(fields paragraph) error {
			p = fields.describe()
			if err := p.checkNames(); err != nil {
				return err
			}
			_, err := p.relations("Pre-Depends", "Depends", "Provides", "Conflicts", "Breaks")
			return err
		})
	})
	return p, err
}

func walk(member *deb.ArEntry, visit Visit) error {
	stream, err := deb.DecompressorFor(path.Ext(member.Name))(member.Data)
	if err != nil {
		return err
	}
	defer stream.Close()
	limited := &io.LimitedReader{R: stream, N: maxUnpacked}
	archive := tar.NewReader(limited)
	for range maxEntries {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err := io.Copy(io.Discard, limited) // The stream's own checksum comes last.
			return err
		case limited.N == 0 || err == nil && header.Size > limited.N:
			return fmt.Errorf("it unpacks to more than the limit of %d MiB", maxUnpacked>>20)
		case err != nil:
			return err
		}
		if err := visit(path.Join("/", header.Name), header, archive); err != nil {
			return err
		}
	}
	return fmt.Errorf("it has more than the limit of %d entries", maxEntries)
}
