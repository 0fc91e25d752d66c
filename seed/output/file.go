// Package output puts finished images in place: whole, synced and private, or not at all.
package output

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/tree"
)

// Pending is a 0600 file that takes its name only once it is complete.
type Pending struct {
	*os.File
	path, temporary string
	named           bool
	syncer          *syncer
}

// CheckFile refuses a path that File must not replace, such as a device.
func CheckFile(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return diag.Errorf(diag.Pos{File: path}, "the output exists and is not a regular file").
			Fix("name a file, and copy that to a device")
	}
	return nil
}

// create starts a file that is to replace path, or what path links to.
func create(path string) (*Pending, error) {
	if err := CheckFile(path); err != nil {
		return nil, err
	}
	p := &Pending{path: Resolve(path)}
	p.temporary = temporaryName(p.path)
	var err error
	p.File, err = createUnnamed(filepath.Dir(p.path))
	if err != nil {
		p.named = true
		p.File, err = os.OpenFile(p.temporary, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err != nil {
		return nil, Failure(path, err)
	}
	p.syncer = newSyncer(p.Sync)
	return p, nil
}

// Resolve gives the absolute path that writing to path would change.
func Resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Resolve(parent), filepath.Base(path))
	}
	return path
}

func temporaryName(path string) string {
	return filepath.Join(filepath.Dir(path), tree.UnfinishedPrefix+rand.Text())
}

// Failure words a system error as being about path, not about a temporary name.
func Failure(path string, err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return diag.Errorf(diag.Pos{File: path}, "cannot write it: %v", err)
}

// WriteAt sends every few megabytes on their way, so that the disk has work waiting when a sync ends.
func (p *Pending) WriteAt(data []byte, offset int64) (int, error) {
	const stride = 4 << 20 // The disk takes large requests faster.
	if _, err := p.File.WriteAt(data, offset); err != nil {
		return 0, Failure(p.path, err)
	}
	size := int64(len(data))
	total := p.syncer.wrote(size)
	if total%stride < size {
		startWriteback(p.File)
	}
	return len(data), nil
}

func (p *Pending) commit() error {
	steps := []func() error{
		func() error { return p.Chmod(0o600) }, // whatever the umask
		p.syncer.finish, p.name, p.Close,
		func() error { return os.Rename(p.temporary, p.path) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return Failure(p.path, err)
		}
	}
	return nil
}

func (p *Pending) name() error {
	if p.named {
		return nil
	}
	p.named = true
	return giveName(p.File, p.temporary)
}

// discard drops the file unless it was committed.
func (p *Pending) discard() {
	p.Close()
	if p.named {
		os.Remove(p.temporary)
	}
}

// File replaces path with what write writes, or leaves it as it was.
func File(path string, write func(*Pending) error) error {
	if err := FileInBatch(path, write); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(Resolve(path)))
}

// FileInBatch is File for one of many in a folder: Batch syncs the folder after the last.
func FileInBatch(path string, write func(*Pending) error) error {
	defer Hold()()
	pending, err := create(path)
	if err != nil {
		return err
	}
	defer pending.discard()
	if err := write(pending); err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == pending.Name() {
			return Failure(path, failure)
		}
		return err
	}
	return pending.commit()
}

// SyncFolder makes the names in a folder last through a power cut.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
