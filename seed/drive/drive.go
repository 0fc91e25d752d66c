// Package drive reads a finished drive, ours or another tool's, without
// mounting it.
//
// Open takes an ISO, a FAT image, Ironic's encoding of either, an installer or a folder, and
// lists it whole, refusing one whose structure is damaged. Inspect, Verify,
// Extract and Diff then work on that list alike for every format. On our drives
// the manifest supplies the hashes, and the links and modes that FAT cannot hold.
// Unseal puts the entries of a sealed drive into the list.
package drive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/progress"
	"cfgdrive/seed/image/installer"
	"cfgdrive/seed/image/volume"
)

// ErrNotADrive is what Open's error wraps for a file in none of the formats.
var ErrNotADrive = errors.New("not an ISO, FAT or Ironic image")

// Format is how a drive is stored, as `build --format` names it.
type Format string

// The formats.
const (
	ISO    Format = "iso"
	VFAT   Format = "vfat"
	Ironic Format = "ironic"
	Dir    Format = "dir"

	Installer Format = "installer"
)

// maxText is the most that ReadFile returns.
const maxText = 1 << 30

// Drive is an open drive. Its methods may be called concurrently.
type Drive struct {
	Path     string
	Format   Format
	Label    string             // "" for a folder
	Layout   layout.Layout      // by the label if that names one, else by the files; "" if neither does
	Bootable bool               // it has an El Torito catalog
	Manifest *manifest.Manifest // nil on another tool's drive
	Progress *progress.Meter    // set it to have the reading of files shown

	// Installer is nil unless the file is one. Raw is then the whole ISO, and all else is of the drive inside it.
	Installer *installer.Info

	volume     *volume.Volume
	file       *os.File
	raw        *io.SectionReader // the image, decoded
	filesystem *io.SectionReader // raw, one of its partitions, or an installer's drive
	root       *os.Root          // of a folder
	parts      []*os.File        // a folder's sealed parts
	unsealed   *unsealed
}

// Open lists the drive at path.
func Open(path string) (*Drive, error) {
	d := &Drive{Path: path}
	err := d.open()
	if err == nil {
		d.Layout = cmp.Or(layoutOfLabel(d.Label), d.layoutOfFiles())
		err = d.readManifest()
	}
	if err != nil {
		d.Close()
		return nil, d.failure(err)
	}
	return d, nil
}

// Close releases the image.
func (d *Drive) Close() error {
	for _, part := range d.parts {
		part.Close()
	}
	if d.root != nil {
		return d.root.Close()
	}
	return d.file.Close()
}

// Raw is the image as a machine would be given it, or nil for a folder.
func (d *Drive) Raw() *io.SectionReader {
	if d.raw == nil {
		return nil
	}
	return io.NewSectionReader(d.raw, 0, d.raw.Size())
}

// HasPlan reports whether the drive runs a plan at first boot.
func (d *Drive) HasPlan() bool { return d.volume.Find(manifest.PlanPath) != nil }

// ReadFile returns the bytes of a regular file. It follows no link.
func (d *Drive) ReadFile(path string) ([]byte, error) {
	entry := d.volume.Find(path)
	switch {
	case entry == nil || !entry.Mode.IsRegular():
		return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	case entry.Size > maxText:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxText>>20)
	}
	content, err := d.content(entry)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data := make([]byte, entry.Size)
	if _, err := io.ReadFull(content, data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

func (d *Drive) content(entry *volume.Entry) (io.ReadCloser, error) {
	if content := d.unsealed.content(entry.Path); content != nil {
		return io.NopCloser(content), nil
	}
	if d.root != nil {
		return d.root.Open(entry.Path)
	}
	return io.NopCloser(entry.Open(d.filesystem)), nil
}

func (d *Drive) pos() diag.Pos { return diag.Pos{File: d.Path} }

// placedError shows as a problem of the drive, and still matches its cause.
type placedError struct {
	*diag.Problem
	cause error
}

func (e placedError) Unwrap() []error { return []error{e.Problem, e.cause} }

func (d *Drive) failure(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == d.Path {
		err = failure.Err
	}
	var problems diag.List
	problems.Add(d.pos(), err)
	return placedError{problems[0], err}
}
