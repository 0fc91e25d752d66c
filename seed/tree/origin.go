package tree

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cfgdrive/internal/diag"
)

// origin is a local file as the scan saw it.
type origin struct {
	dir, name string
	stamp     stamp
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
