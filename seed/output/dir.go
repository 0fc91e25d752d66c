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
	"cfgdrive/internal/parallel"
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

// Dir replaces the folder at path with root, whose files must have their sums.
func Dir(ctx context.Context, path string, root *tree.Entry, epoch time.Time) error {
	return DirWithLate(ctx, path, root, epoch, func() error { return nil })
}

// DirWithLate is Dir for a tree whose late files get their data from fillLate, once the others are written.
func DirWithLate(ctx context.Context, path string, root *tree.Entry, epoch time.Time, fillLate func() error) error {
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

func fill(ctx context.Context, dir string, root *tree.Entry, epoch time.Time, fillLate func() error) error {
	var early, late []placedFile
	for at, entry := range root.All() {
		var err error
		switch path := filepath.Join(dir, at); {
		case entry.IsDir():
			err = makeFolder(path, entry.Mode.Perm())
		case entry.IsLink():
			err = os.Symlink(entry.Target, path)
		case entry.Late:
			late = append(late, placedFile{path, entry})
		default:
			early = append(early, placedFile{path, entry})
		}
		if err != nil {
			return err
		}
	}
	if err := writeFiles(ctx, early, epoch); err != nil {
		return err
	}
	if err := fillLate(); err != nil {
		return err
	}
	if err := writeFiles(ctx, late, epoch); err != nil {
		return err
	}
	return syncFilesystem(dir)
}

type placedFile struct {
	path  string
	entry *tree.Entry
}

func writeFiles(ctx context.Context, files []placedFile, epoch time.Time) error {
	const atOnce = 8 // Making a file mostly waits for the filesystem.
	return parallel.Try(ctx, atOnce, len(files), func(_ context.Context, _, i int) error {
		return writeFile(files[i].path, files[i].entry, epoch)
	})
}

// makeFolder gives the folder perm, whatever the umask.
func makeFolder(path string, perm fs.FileMode) error {
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return os.Chmod(path, perm)
}

func writeFile(path string, entry *tree.Entry, epoch time.Time) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := entry.WriteTo(file); err != nil {
		return err
	}
	if err := file.Chmod(entry.Mode.Perm()); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, entry.ModTime(epoch))
}
