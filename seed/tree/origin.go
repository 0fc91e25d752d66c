package tree

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cfgdrive/internal/diag"
)

// origin is a local file as the scan saw it.
type origin struct {
	dir, name string
	stamp     stamp // zero while the file is unmeasured
}

// stamp differs after any write to a file.
type stamp struct {
	inode             uint64
	size              int64
	modified, changed int64
}

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

// adopt gives a local file the size and mode in stat. It refuses what is not a regular file.
func (e *Entry) adopt(stat *unix.Stat_t) bool {
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	e.Mode = 0o644
	if stat.Mode&unix.S_IXUSR != 0 {
		e.Mode = 0o755
	}
	e.Size = stat.Size
	e.origin.stamp = stampOf(stat)
	return true
}

func (e *Entry) isUnmeasured() bool { return e.origin != nil && e.origin.stamp == stamp{} }

// IsMeasured reports whether all files at and below e have their sizes. See [ScanOptions.Lazy].
func (e *Entry) IsMeasured() bool {
	return !e.isUnmeasured() && !slices.ContainsFunc(e.Children, func(child *Entry) bool { return !child.IsMeasured() })
}

// Measure gives a file its size and mode, if the scan has left that for later.
func (e *Entry) Measure() error {
	if !e.isUnmeasured() {
		return nil
	}
	r := newReader(0)
	defer r.close()
	_, err := r.measure(e, nil, time.Time{})
	return err
}

func (o *origin) path() string { return filepath.Join(o.dir, o.name) }

func (o *origin) failure(op string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		return o.changed()
	}
	return &fs.PathError{Op: op, Path: o.path(), Err: err}
}

func (o *origin) changed() error {
	return diag.Errorf(diag.Pos{File: o.path()}, "the file changed while it was being read").
		Fix("build again once nothing writes to it")
}
