package disk

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"cfgdrive/seed/image/ext4"
	"cfgdrive/seed/image/volume"
)

// Root is the files of the system on a disk. Links are followed as the system would, and never leave it. Only
// fs.ErrNotExist means that a file is absent: a path under a mount that cannot be read gives errors.ErrUnsupported.
// An open file is an io.ReaderAt too. Root is safe for concurrent use.
type Root struct {
	Partition int // the number of the one that holds it; 0 for a whole disk

	top    *ext4.Inode
	mounts map[string]mount // by path, without the leading slash
}

// MaxReadFile is the largest file that ReadFile takes. A damaged inode may claim any size.
const MaxReadFile = 256 << 20

// A place is a file that a walk has come to.
type place struct {
	*ext4.Inode
	path   string
	hidden error // why the content of this folder is not known
}

func (r *Root) child(parent place, name string) (place, error) {
	switch {
	case parent.hidden != nil:
		return place{}, parent.hidden
	case !parent.Mode.IsDir():
		return place{}, fs.ErrNotExist
	}
	at := path.Join(parent.path, name)
	mounted := r.mounts[at]
	if mounted.top != nil {
		return place{Inode: mounted.top, path: at}, nil
	}
	inode, err := parent.Child(name)
	if errors.Is(err, fs.ErrNotExist) && mounted.err != nil { // The folder is made at boot.
		err = mounted.err
	}
	return place{inode, at, mounted.err}, err
}

// walk finds name, and follows a link at its end too if follow is set.
func (r *Root) walk(name string, follow bool) (place, error) {
	const mostLinks = 40 // as in Linux
	if !fs.ValidPath(name) {
		return place{}, fs.ErrInvalid
	}
	trail, ahead, links := []place{{Inode: r.top}}, strings.Split(name, "/"), 0
	for len(ahead) > 0 {
		step := ahead[0]
		ahead = ahead[1:]
		if step == ".." && len(trail) > 1 {
			trail = trail[:len(trail)-1]
		}
		if step == "" || step == "." || step == ".." {
			continue
		}
		next, err := r.child(trail[len(trail)-1], step)
		if err != nil {
			return place{}, err
		}
		if next.Mode.Type() != fs.ModeSymlink || len(ahead) == 0 && !follow {
			trail = append(trail, next)
			continue
		}
		links++
		if links > mostLinks {
			return place{}, fs.ErrNotExist // A loop leads to no file.
		}
		target, err := next.Target()
		if err != nil {
			return place{}, err
		}
		if path.IsAbs(target) {
			trail = trail[:1]
		}
		ahead = append(strings.Split(target, "/"), ahead...)
	}
	return trail[len(trail)-1], nil
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// Stat describes a file.
func (r *Root) Stat(name string) (fs.FileInfo, error) { return r.stat(name, true) }

// Lstat describes a file, or a link itself.
func (r *Root) Lstat(name string) (fs.FileInfo, error) { return r.stat(name, false) }

func (r *Root) stat(name string, follow bool) (fs.FileInfo, error) {
	found, err := r.walk(name, follow)
	if err != nil {
		return nil, pathError("stat", name, err)
	}
	return info{path.Base(name), found.Inode}, nil
}

// ReadLink gives what a link points to.
func (r *Root) ReadLink(name string) (target string, err error) {
	found, err := r.walk(name, false)
	switch {
	case err != nil:
	case found.Mode.Type() != fs.ModeSymlink:
		err = fs.ErrInvalid
	default:
		target, err = found.Target()
	}
	return target, pathError("readlink", name, err)
}

// Open opens a file or folder.
func (r *Root) Open(name string) (fs.File, error) {
	found, err := r.walk(name, true)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	described := opened{info{path.Base(name), found.Inode}}
	var made fs.File
	switch {
	case found.hidden != nil:
		err = found.hidden
	case found.Mode.IsDir():
		made, err = r.openFolder(described, found)
	case found.Mode.IsRegular():
		var data *io.SectionReader
		data, err = found.Data()
		made = &file{described, data}
	default:
		err = volume.Unsupportedf("it is a device, pipe or socket")
	}
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return made, nil
}

// ReadFile gives the content of a file of up to MaxReadFile bytes.
func (r *Root) ReadFile(name string) ([]byte, error) {
	found, err := r.Open(name)
	if err != nil {
		return nil, err
	}
	regular, ok := found.(*file)
	switch {
	case !ok:
		return nil, pathError("read", name, errIsFolder)
	case regular.Size() > MaxReadFile:
		return nil, pathError("read", name, volume.Unsupportedf("it is past the limit of %d MiB", MaxReadFile>>20))
	}
	data := make([]byte, regular.Size())
	return data, pathError("read", name, volume.ReadFull(regular, data, 0))
}

func (r *Root) openFolder(described opened, at place) (*folder, error) {
	names, err := at.Entries()
	if err != nil {
		return nil, err
	}
	entries := make([]fs.DirEntry, len(names))
	for i, entry := range names {
		child, err := r.child(at, entry.Name)
		if err != nil {
			return nil, err
		}
		entries[i] = fs.FileInfoToDirEntry(info{entry.Name, child.Inode})
	}
	return &folder{described, entries}, nil
}

type info struct {
	name  string
	inode *ext4.Inode
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.inode.Size }
func (i info) Mode() fs.FileMode  { return i.inode.Mode }
func (i info) ModTime() time.Time { return i.inode.ModTime }
func (i info) IsDir() bool        { return i.inode.Mode.IsDir() }
func (info) Sys() any             { return nil }

type opened struct{ info info }

func (o opened) Stat() (fs.FileInfo, error) { return o.info, nil }
func (opened) Close() error                 { return nil }

type file struct {
	opened
	*io.SectionReader
}

type folder struct {
	opened
	unread []fs.DirEntry
}

var errIsFolder = errors.New("it is a folder")

func (*folder) Read([]byte) (int, error) { return 0, errIsFolder }

func (f *folder) ReadDir(most int) ([]fs.DirEntry, error) {
	switch {
	case most <= 0:
		most = len(f.unread)
	case len(f.unread) == 0:
		return nil, io.EOF
	}
	entries := slices.Clip(f.unread[:min(most, len(f.unread))])
	f.unread = f.unread[len(entries):]
	return entries, nil
}
