package action

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
)

// ReadManifest reads that of the drive mounted at disc.
func ReadManifest(disc string) (*manifest.Manifest, error) {
	data, err := os.ReadFile(filepath.Join(disc, manifest.Path))
	if err != nil {
		return nil, fmt.Errorf("the drive is damaged: %w", err)
	}
	return manifest.Parse(data)
}

// DiscID gives the full id of the drive mounted at disc, or "". If its manifest is damaged, it is the plain id.
func DiscID(disc string) string {
	if exists(filepath.Join(disc, sealed.Dir)) {
		if contents, err := ReadManifest(disc); err == nil {
			return sealed.FullID(contents)
		}
	}
	return ReadID(filepath.Join(disc, manifest.IDPath))
}

// SealedDisc is the sealed drive mounted at disc. It must be released before the disc is unmounted.
func SealedDisc(disc string, contents *manifest.Manifest) (drive sealed.Drive, release func()) {
	var files []*os.File
	open := func(path string) (*io.SectionReader, error) {
		file, err := os.Open(filepath.Join(disc, path))
		if err != nil {
			return nil, err
		}
		files = append(files, file)
		return io.NewSectionReader(file, 0, sizeOf(file)), nil
	}
	return sealed.Drive{Manifest: contents, File: open}, func() {
		for _, file := range files {
			file.Close()
		}
	}
}

// unseal opens the drive that the agent has been given the keys of.
func (h *Host) unseal(drive sealed.Drive) (*sealed.Contents, error) {
	if sealed.FullID(drive.Manifest) != h.Launched || h.Keys == nil {
		return nil, errors.New("the drive is sealed, and a plan cannot open it by itself: " +
			"give its device, or a copy of its image, to `cfgdrive-agent run --drive FILE`")
	}
	return drive.Open(h.Keys)
}

// orSealed also reads the sealed files.
func (read fileReader) orSealed(contents *sealed.Contents) fileReader {
	return func(path string, w io.Writer) error {
		file := contents.File(path)
		if file == nil {
			return read(path, w)
		}
		if _, err := io.Copy(w, file); err != nil {
			return fmt.Errorf("cannot unseal %s: %w", path, err)
		}
		return nil
	}
}
