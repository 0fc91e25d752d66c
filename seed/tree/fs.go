package tree

import (
	"bytes"
	"io/fs"
	"syscall"
	"time"
)

// FS shows the folder e as the node will see it, following links. Its folders can be found but not listed.
func (e *Entry) FS() fs.FS { return view{e} }

// DirEntries lists the folder e as package os would.
func (e *Entry) DirEntries() []fs.DirEntry {
	entries := make([]fs.DirEntry, len(e.Children))
	for i, child := range e.Children {
		entries[i] = fs.FileInfoToDirEntry(&opened{entry: child})
	}
	return entries
}

type view struct{ root *Entry }

func (v view) Open(name string) (fs.File, error) {
	entry := v.root.resolve(name)
	if entry == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return &opened{entry: entry}, nil
}

// opened is both the file and its description. It reads nothing until asked to.
type opened struct {
	entry   *Entry
	content *bytes.Reader
}

func (o *opened) Read(p []byte) (int, error) {
	if o.entry.IsDir() {
		return 0, &fs.PathError{Op: "read", Path: o.entry.Name, Err: syscall.EISDIR}
	}
	if o.content == nil {
		data, err := o.entry.Bytes()
		if err != nil {
			return 0, err
		}
		o.content = bytes.NewReader(data)
	}
	return o.content.Read(p)
}

func (o *opened) Stat() (fs.FileInfo, error) { return o, nil }
func (o *opened) Close() error               { return nil }
func (o *opened) Name() string               { return o.entry.Name }
func (o *opened) Size() int64                { return o.entry.Size }
func (o *opened) Mode() fs.FileMode          { return o.entry.Mode }
func (o *opened) ModTime() time.Time         { return time.Time{} }
func (o *opened) IsDir() bool                { return o.entry.IsDir() }
func (o *opened) Sys() any                   { return nil }
