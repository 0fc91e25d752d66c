package output

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cfgdrive/internal/parallel"
	"cfgdrive/seed/tree"
)

// A filler writes a tree into a new folder.
type filler struct {
	epoch  time.Time
	syncer *syncer
}

func fill(ctx context.Context, dir string, root *tree.Entry, epoch time.Time, fillLate func() error) error {
	f := filler{epoch, newSyncer(func() error { return syncFilesystem(dir) })}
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
	if err := f.writeFiles(ctx, early); err != nil {
		return err
	}
	if err := fillLate(); err != nil {
		return err
	}
	if err := f.writeFiles(ctx, late); err != nil {
		return err
	}
	return f.syncer.finish()
}

type placedFile struct {
	path  string
	entry *tree.Entry
}

func (f filler) writeFiles(ctx context.Context, files []placedFile) error {
	const runLength = 64 // Workers in one folder would wait for each other.
	runs := slices.Collect(slices.Chunk(files, min(runLength, 1+len(files)/runLength)))
	copiers := make([]tree.Copier, min(2*parallel.Cores(), 16))
	return parallel.Try(ctx, len(copiers), len(runs), func(ctx context.Context, worker, i int) error {
		defer copiers[worker].Close()
		for _, file := range runs[i] {
			if err := f.writeFile(ctx, &copiers[worker], file.path, file.entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// makeFolder gives the folder perm, whatever the umask.
func makeFolder(path string, perm fs.FileMode) error {
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return os.Chmod(path, perm)
}

func (f filler) writeFile(ctx context.Context, copier *tree.Copier, path string, entry *tree.Entry) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := copier.Copy(f.watch(ctx, file), entry); err != nil {
		return err
	}
	if err := file.Chmod(entry.Mode.Perm()); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, entry.ModTime(f.epoch))
}

type writerFunc func(data []byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

// watch tells the syncer of each write, and fails once ctx has ended.
func (f filler) watch(ctx context.Context, file io.Writer) writerFunc {
	const block = 4 << 10 // The disk gets whole ones.
	return func(data []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		defer f.syncer.wrote(max(int64(len(data)), block))
		return file.Write(data)
	}
}
