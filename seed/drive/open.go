package drive

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/textfile"
	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/image/installer"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/partition"
	"cfgdrive/seed/image/volume"
)

// maxIronic is the most that Ironic takes, once unpacked.
const maxIronic = 64 << 20

func (d *Drive) open() error {
	info, err := os.Stat(d.Path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return d.openFolder()
	case !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeDevice:
		return fmt.Errorf("%w: an image must be a file or a disk, since it is not read in order", ErrNotADrive)
	}
	d.file, err = os.Open(d.Path)
	if err != nil {
		return err
	}
	size, err := d.file.Seek(0, io.SeekEnd) // A disk's size is not in its stat.
	if err != nil {
		return err
	}
	return d.openImage(io.NewSectionReader(d.file, 0, size))
}

func (d *Drive) openImage(image *io.SectionReader) (err error) {
	start := make([]byte, 64)
	n, _ := image.ReadAt(start, 0)
	start = start[:n]
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(textfile.Clean(start)), []byte("H4sI")): // gzip's first bytes, in base64
		image, err = decodeIronic(image)
		d.Format = Ironic
	case bytes.HasPrefix(start, []byte("\x1f\x8b\x08")):
		image, err = unpack(image)
	case bytes.HasPrefix(start, []byte("QFI\xfb")):
		return fmt.Errorf("%w but a qcow2 disk; `qemu-img convert -O raw` makes an image of it", ErrNotADrive)
	}
	if err != nil {
		return err
	}
	d.raw = image
	format, err := d.openFilesystem(image)
	if errors.Is(err, ErrNotADrive) {
		format, err = d.openPartition()
	}
	if d.Format == "" {
		d.Format = format
	}
	if err == nil && installer.Is(d.volume) {
		return d.openInstaller()
	}
	return err
}

// openInstaller goes on to the drive inside.
func (d *Drive) openInstaller() (err error) {
	d.Installer, err = installer.Read(d.filesystem, d.volume)
	if err != nil {
		return err
	}
	if _, err := d.openFilesystem(d.Installer.Drive()); err != nil {
		return fmt.Errorf("the drive in the installer: %v", err) //nolint:errorlint // The file is ours, whatever that is.
	}
	d.Format = Installer
	d.Bootable = true
	return nil
}

func decodeIronic(file io.Reader) (*io.SectionReader, error) {
	text, err := io.ReadAll(io.LimitReader(file, 3*maxIronic)) // enough for base64 saved as UTF-16
	if err != nil {
		return nil, err
	}
	digits := slices.DeleteFunc(textfile.Clean(text), func(c byte) bool { return c == ' ' || c == '\t' })
	return unpack(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(digits)))
}

func unpack(packed io.Reader) (*io.SectionReader, error) {
	var image bytes.Buffer
	unpacker, err := gzip.NewReader(packed)
	if err == nil {
		_, err = image.ReadFrom(io.LimitReader(unpacker, maxIronic+1))
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the image is truncated: its gzip data has no end")
	case err != nil:
		return nil, volume.Damagedf("%v", err)
	case image.Len() > maxIronic:
		return nil, fmt.Errorf("the image unpacks to more than Ironic's limit of %d MiB", maxIronic>>20)
	}
	return io.NewSectionReader(bytes.NewReader(image.Bytes()), 0, int64(image.Len())), nil
}

func (d *Drive) openFilesystem(image *io.SectionReader) (format Format, err error) {
	// A FAT image may hold an ISO's signature as file data, but an ISO never starts as FAT does.
	switch {
	case fat.Detect(image):
		format = VFAT
		d.volume, err = fat.Read(image, image.Size())
	case iso.Detect(image):
		format = ISO
		var header *iso.Header
		header, err = iso.ReadHeader(image, image.Size())
		if err == nil {
			d.Bootable = header.BootCatalog != 0
			d.volume, err = iso.Read(image, image.Size())
		}
	default:
		return "", fmt.Errorf("%w, or one that is truncated or damaged at its start", ErrNotADrive)
	}
	if err != nil {
		return format, err
	}
	d.Label, d.filesystem = d.volume.Label, image
	return format, d.checkExpansion()
}

// openPartition takes the partition that cloud-init would, or else the last with a filesystem that we read.
func (d *Drive) openPartition() (Format, error) {
	table, err := partition.Read(d.raw)
	if err != nil {
		return "", err
	}
	var found Format
	for _, part := range table.Partitions {
		format, err := d.openFilesystem(io.NewSectionReader(d.raw, part.Offset, part.Size))
		if errors.Is(err, ErrNotADrive) {
			continue
		}
		found = format
		if err != nil || layoutOfLabel(d.Label) != "" {
			return found, err
		}
	}
	if found == "" {
		return d.openFilesystem(d.raw)
	}
	return found, nil
}

func (d *Drive) openFolder() (err error) {
	d.root, err = os.OpenRoot(d.Path)
	if err != nil {
		return err
	}
	d.Format, d.volume = Dir, new(volume.Volume)
	return fs.WalkDir(d.root.FS(), ".", func(at string, found fs.DirEntry, err error) error {
		if err != nil || at == "." {
			return err
		}
		info, err := d.root.Lstat(at)
		if err != nil {
			return err
		}
		entry := volume.Entry{Mode: info.Mode() & (fs.ModeType | fs.ModePerm), ModTime: info.ModTime()}
		switch {
		case entry.Mode.IsRegular():
			entry.Size = info.Size()
		case entry.Mode.Type() == fs.ModeSymlink:
			entry.Mode = fs.ModeSymlink | 0o777
			entry.Target, err = d.root.Readlink(at)
			if err != nil {
				return err
			}
		}
		dir, _ := path.Split(at)
		_, err = d.volume.Add(strings.TrimSuffix(dir, "/"), found.Name(), entry)
		return err
	})
}
