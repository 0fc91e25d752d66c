package action

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
)

// foreignPrefix starts the id of a drive that has no manifest.
const foreignPrefix = "content-"

// HasManifest reports whether an id is that of a drive that cfgdrive built.
func HasManifest(id string) bool { return id != "" && !strings.HasPrefix(id, foreignPrefix) }

// stage copies a mounted drive to DriveDir, which appears only when all of it has been checked.
// Types, modes and links come from the manifest, as FAT has none of them.
func (d *Drive) stage(ctx context.Context, h *Host, disc string) (id string, err error) {
	contents, err := d.manifestOf(ctx, disc)
	if err != nil {
		return "", err
	}
	id = sealed.FullID(contents)
	read := filesIn(disc)
	if contents.IsSealed() {
		drive, release := SealedDisc(disc, contents)
		defer release()
		opened, err := h.unseal(drive)
		if err != nil {
			return "", err
		}
		contents = opened.Manifest
		read = read.orSealed(opened)
	}
	dest := h.Path(DriveDir)
	temp := dest + ".new"
	if err := os.RemoveAll(temp); err != nil {
		return "", err
	}
	if err := os.Mkdir(temp, 0o755); err != nil {
		return "", err
	}
	defer os.RemoveAll(temp)
	root, err := os.OpenRoot(temp)
	if err != nil {
		return "", err
	}
	defer root.Close()
	for _, entry := range contents.Entries {
		if !d.Takes(entry.Path) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if err := restore(entry, read, root); err != nil {
			return "", err
		}
	}
	if err := os.RemoveAll(dest); err != nil {
		return "", err
	}
	return id, os.Rename(temp, dest)
}

// A fileReader writes a file of a drive to w.
type fileReader func(path string, w io.Writer) error

func filesIn(disc string) fileReader {
	return func(path string, w io.Writer) error { return copyFrom(filepath.Join(disc, path), w) }
}

func restore(entry manifest.Entry, read fileReader, root *os.Root) error {
	mode := fs.FileMode(entry.Mode)
	switch entry.Type {
	case manifest.Dir:
		if err := root.Mkdir(entry.Path, 0o700); err != nil {
			return err
		}
		return root.Chmod(entry.Path, mode|0o700)
	case manifest.Link:
		return root.Symlink(entry.Target, entry.Path)
	}
	file, err := root.OpenFile(entry.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	sum, err := read.hashed(entry.Path, file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("the drive is damaged: %s is missing", entry.Path)
	case err == nil && sum != entry.SHA256:
		err = fmt.Errorf("the drive is damaged: %s does not match the manifest", entry.Path)
	case err == nil:
		err = file.Chmod(mode | 0o200)
	}
	return errors.Join(err, file.Close())
}

func copyAndHash(path string, w io.Writer) (string, error) {
	return fileReader(copyFrom).hashed(path, w)
}

func (read fileReader) hashed(path string, w io.Writer) (string, error) {
	hash := sha256.New()
	err := read(path, io.MultiWriter(w, hash))
	return hex.EncodeToString(hash.Sum(nil)), err
}

func (d *Drive) identify(ctx context.Context, disc string) (string, error) {
	contents, err := d.manifestOf(ctx, disc)
	if err != nil {
		return "", err
	}
	return sealed.FullID(contents), nil
}

// manifestOf reads the drive's manifest or, for a drive from another tool, makes one.
func (d *Drive) manifestOf(ctx context.Context, disc string) (*manifest.Manifest, error) {
	if exists(filepath.Join(disc, filepath.Dir(manifest.Path))) {
		return ReadManifest(disc)
	}
	contents := new(manifest.Manifest)
	id := sha256.New()
	err := filepath.WalkDir(disc, func(path string, found fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		name, inside := strings.CutPrefix(path, disc+"/")
		if !inside || !d.Takes(name) {
			return nil
		}
		entry, err := describe(disc, name, found)
		contents.Entries = append(contents.Entries, entry)
		fmt.Fprintf(id, "%q %s %o %q %s\n", name, entry.Type, entry.Mode, entry.Target, entry.SHA256)
		return err
	})
	contents.ID = foreignPrefix + hex.EncodeToString(id.Sum(nil)[:16])
	return contents, err
}

func describe(disc, name string, found fs.DirEntry) (manifest.Entry, error) {
	entry := manifest.Entry{Path: name, Type: manifest.File, Mode: 0o644}
	info, err := found.Info()
	switch {
	case err != nil:
	case info.IsDir():
		entry.Type = manifest.Dir
		entry.Mode = 0o755
	case info.Mode()&fs.ModeSymlink != 0:
		entry.Type = manifest.Link
		entry.Target, err = os.Readlink(filepath.Join(disc, name))
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s on the drive is not a file, folder or link", name)
	default:
		if info.Mode()&0o100 != 0 {
			entry.Mode = 0o755
		}
		entry.SHA256, err = copyAndHash(filepath.Join(disc, name), io.Discard)
	}
	return entry, err
}
