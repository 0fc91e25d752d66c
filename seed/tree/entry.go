// Package tree holds the entries of a drive before they are written: names,
// modes and where each file's bytes will come from. Nothing is staged on disk.
//
// Scan turns a local folder into entries, NewFile and NewDir make the rest, and
// With joins them. An image writer then reads each file once, through Copy or
// WriteTo, which hash it on the way and fail if it changed since the scan.
//
// With never changes a tree, so drives can share a subtree once Load has hashed it.
package tree

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"time"
)

// Entry is a file, a folder or a symbolic link.
type Entry struct {
	Name     string
	Mode     fs.FileMode // the type and the permission bits
	Size     int64       // of a file
	Target   string      // of a link
	Children []*Entry    // of a folder, sorted by name
	Sum      [sha256.Size]byte

	// Late marks a file whose bytes depend on the others' sums. SetData gives them.
	Late bool

	hashed   bool
	data     []byte
	reader   io.ReaderAt
	origin   *origin
	generate func(io.Writer) error
}

// NewDir makes an empty folder.
func NewDir(perm fs.FileMode) *Entry { return &Entry{Mode: fs.ModeDir | perm} }

// NewLink makes a symbolic link.
func NewLink(target string) *Entry { return &Entry{Mode: fs.ModeSymlink | 0o777, Target: target} }

// NewFile makes a file that holds data.
func NewFile(perm fs.FileMode, data []byte) *Entry {
	file := &Entry{Mode: perm}
	file.SetData(data)
	return file
}

// NewLateFile makes a file whose bytes are not known yet.
func NewLateFile(perm fs.FileMode) *Entry { return &Entry{Mode: perm, Late: true} }

// NewFileFrom makes a file that holds the first size bytes of r.
func NewFileFrom(perm fs.FileMode, r io.ReaderAt, size int64) *Entry {
	return &Entry{Mode: perm, Size: size, reader: r}
}

// NewGeneratedFile makes a file whose size bytes generate writes as the file is read. That can be done once.
func NewGeneratedFile(perm fs.FileMode, size int64, generate func(io.Writer) error) *Entry {
	return &Entry{Mode: perm, Size: size, generate: generate}
}

// SetData replaces a file's bytes.
func (e *Entry) SetData(data []byte) {
	e.hold(data)
	e.Size = int64(len(data))
	e.Sum = sha256.Sum256(data)
	e.hashed = true
}

func (e *Entry) hold(data []byte) {
	e.data = data
	e.reader, e.origin, e.generate = nil, nil, nil
}

// IsDir reports whether e is a folder.
func (e *Entry) IsDir() bool { return e.Mode.IsDir() }

// IsFile reports whether e is a regular file.
func (e *Entry) IsFile() bool { return e.Mode.IsRegular() }

// IsGenerated reports whether e is a file that can be read only once.
func (e *Entry) IsGenerated() bool { return e.generate != nil }

// IsLink reports whether e is a symbolic link.
func (e *Entry) IsLink() bool { return e.Mode&fs.ModeSymlink != 0 }

// ModTime is epoch, less an offset that a file's Sum decides. Equal inputs so get
// equal times, and rsync still sees that a file of unchanged size has changed.
func (e *Entry) ModTime(epoch time.Time) time.Time {
	const eightYears = 1 << 28
	const oldest = 315532800 // 1980, where FAT's times begin. An epoch too near it would leave all files one time.
	if !e.IsFile() {
		return epoch.UTC()
	}
	offset := int64(binary.BigEndian.Uint32(e.Sum[:])) % eightYears
	return time.Unix(max(epoch.Unix(), oldest+eightYears)-offset, 0).UTC()
}

func (e *Entry) find(name string) (int, bool) {
	return slices.BinarySearchFunc(e.Children, name, func(child *Entry, name string) int {
		return strings.Compare(child.Name, name)
	})
}

// Lookup returns the entry at a slash-separated path below e, or nil. It follows no link.
func (e *Entry) Lookup(at string) *Entry {
	for name := range strings.SplitSeq(at, "/") {
		i, found := e.find(name)
		if !found {
			return nil
		}
		e = e.Children[i]
	}
	return e
}

// With returns the folder e with a copy of entry added at a clean, relative
// path; "." adds a folder's content to e. Missing folders are made 0755. Two
// folders at one path are merged, and anything else that meets is an error.
func (e *Entry) With(at string, entry *Entry) (*Entry, error) {
	for ; at != "."; at = path.Dir(at) {
		named := *entry
		named.Name = path.Base(at)
		entry = NewDir(0o755)
		entry.Children = []*Entry{&named}
	}
	return merge(e, entry, ".")
}

func merge(old, added *Entry, at string) (*Entry, error) {
	if !old.IsDir() || !added.IsDir() {
		return nil, fmt.Errorf("%s is on the drive already", at)
	}
	merged := *old
	merged.Children = slices.Clone(old.Children)
	for _, child := range added.Children {
		i, found := merged.find(child.Name)
		if !found {
			merged.Children = slices.Insert(merged.Children, i, child)
			continue
		}
		var err error
		merged.Children[i], err = merge(merged.Children[i], child, path.Join(at, child.Name))
		if err != nil {
			return nil, err
		}
	}
	return &merged, nil
}

// All yields every entry below e with its path, each folder before its content.
func (e *Entry) All() iter.Seq2[string, *Entry] {
	return func(yield func(string, *Entry) bool) { e.walk("", yield) }
}

func (e *Entry) walk(prefix string, yield func(string, *Entry) bool) bool {
	for _, child := range e.Children {
		at := prefix + child.Name
		if !yield(at, child) || len(child.Children) > 0 && !child.walk(at+"/", yield) {
			return false
		}
	}
	return true
}

// Totals counts the entries below e, and the bytes of the files at and below it.
func (e *Entry) Totals() (entries int, bytes int64) {
	entries, bytes = len(e.Children), e.Size
	for _, child := range e.Children {
		moreEntries, moreBytes := child.Totals()
		entries, bytes = entries+moreEntries, bytes+moreBytes
	}
	return entries, bytes
}

// Files lists the regular files at and below e, in the order of All.
func (e *Entry) Files() []*Entry { return e.appendFiles(nil) }

func (e *Entry) appendFiles(files []*Entry) []*Entry {
	if e.IsFile() {
		return append(files, e)
	}
	for _, child := range e.Children {
		files = child.appendFiles(files)
	}
	return files
}
