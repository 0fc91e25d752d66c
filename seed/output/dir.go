package output

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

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
			return diag.Errorf(diag.Pos{File: path}, "the output folder holds %s, which is no part of a drive", at).Fix("name a new or empty folder with -o")
		}
		return err
	})
	if _, failed := errors.AsType[*fs.PathError](err); failed && !errors.Is(err, fs.ErrNotExist) {
		return Failure(path, err)
	} else if failed {
		return nil
	}
	return err
}

// Dir replaces the folder at path with root, whose files must have their sums.
func Dir(ctx context.Context, path string, root *tree.Entry, epoch time.Time) error {
	target := Resolve(path)
	fresh, old := temporaryName(target), temporaryName(target)
	if err := os.Mkdir(fresh, 0o700); err != nil {
		return Failure(path, err)
	}
	defer os.RemoveAll(fresh)
	if err := fill(ctx, fresh, root, epoch); err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok && tree.Holds(fresh, failure.Path) {
			return Failure(path, failure)
		}
		return err
	}
	if err := os.Rename(target, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Failure(path, err)
	}
	if err := os.Rename(fresh, target); err != nil {
		return errors.Join(Failure(path, err), os.Rename(old, target))
	}
	return cmp.Or(SyncFolder(filepath.Dir(target)), os.RemoveAll(old))
}

func fill(ctx context.Context, dir string, root *tree.Entry, epoch time.Time) error {
	group, stopped := errgroup.WithContext(ctx)
	group.SetLimit(8)
	var err error
	for at, entry := range root.All() {
		switch path := filepath.Join(dir, at); {
		case entry.IsDir():
			err = cmp.Or(os.Mkdir(path, 0o700), os.Chmod(path, entry.Mode.Perm()))
		case entry.IsLink():
			err = os.Symlink(entry.Target, path)
		default:
			group.Go(func() error { return writeFile(path, entry, epoch) })
		}
		if err != nil || stopped.Err() != nil {
			break
		}
	}
	if err := cmp.Or(group.Wait(), err, ctx.Err()); err != nil {
		return err
	}
	return syncFilesystem(dir)
}

func writeFile(path string, entry *tree.Entry, epoch time.Time) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = entry.WriteTo(file)
	return cmp.Or(err, file.Chmod(entry.Mode.Perm()), file.Close(), os.Chtimes(path, time.Time{}, entry.ModTime(epoch)))
}
