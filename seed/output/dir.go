package output

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/seed/tree"
)

// CheckDir refuses a path that Dir could not replace without loss: all but an
// empty folder and an earlier drive to which nothing was added.
func CheckDir(path string) error {
	listed := map[string]bool{".": true}
	if data, err := os.ReadFile(filepath.Join(path, manifest.Path)); err == nil {
		if earlier, err := manifest.Parse(data); err == nil {
			listed[manifest.Path] = true
			for _, entry := range earlier.Entries {
				listed[entry.Path] = true
			}
		}
	}
	err := fs.WalkDir(os.DirFS(path), ".", func(at string, _ fs.DirEntry, err error) error {
		if err == nil && !listed[at] {
			return diag.Errorf(diag.Pos{File: path}, "the output folder holds %s, which is no part of a drive", at).
				Fix("name a new or empty folder with -o")
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return Failure(path, err)
	}
	return err
}

// Dir replaces the folder at path with root. The late files get their data from fillLate, once the others are written.
func Dir(ctx context.Context, path string, root *tree.Entry, epoch time.Time, fillLate func() error) error {
	defer Hold()()
	target := Resolve(path)
	fresh, old := temporaryName(target), temporaryName(target)
	if err := os.Mkdir(fresh, 0o700); err != nil {
		return Failure(path, err)
	}
	defer os.RemoveAll(fresh)
	if err := fill(ctx, fresh, root, epoch, fillLate); err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok && tree.Holds(fresh, failure.Path) {
			return Failure(path, failure)
		}
		return err
	}
	if err := os.Rename(target, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Failure(path, err)
	}
	if err := os.Rename(fresh, target); err != nil {
		restoreErr := os.Rename(old, target)
		return errors.Join(Failure(path, err), restoreErr)
	}
	if err := SyncFolder(filepath.Dir(target)); err != nil {
		return err
	}
	return os.RemoveAll(old)
}
