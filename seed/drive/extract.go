package drive

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/output"
	"cfgdrive/seed/tree/rawfile"
)

// Extracted is what Extract wrote.
type Extracted struct {
	Folder   string    `json:"folder"`
	Files    int       `json:"files"`
	Bytes    int64     `json:"bytes"`
	Problems diag.List `json:"problems"`
}

// Extract copies the drive into dir, which must be new or empty, and holds it
// against its manifest on the way. If it fails, it takes back all that it wrote.
//
// It cannot write outside dir: every entry is made exclusively, by one clean
// name, in a folder that Extract itself has made and holds open.
func (d *Drive) Extract(ctx context.Context, dir string) Extracted {
	result := Extracted{Folder: dir, Problems: diag.List{}}
	x := &extraction{Drive: d, dir: dir, hashes: d.checkListing(&result.Problems)}
	if result.Problems.Failed() {
		return result
	}
	if note := d.SealedNote(); note != "" {
		result.Problems.Notef(d.pos(), "%s", note)
	}
	if d.Installer != nil {
		result.Problems.Notef(d.pos(), "only the installer's drive is extracted; its image is %s in the ISO", payload.ImagePath)
	}
	x.children = map[string][]int{}
	for i := range d.volume.Entries {
		entry := &d.volume.Entries[i]
		if typeOf(entry.Mode) == "device" {
			result.Problems.Warnf(d.pos(), "%q is a device, pipe or socket, and is left out", entry.Path)
			continue
		}
		parent := entry.Path[:max(strings.LastIndexByte(entry.Path, '/'), 0)]
		x.children[parent] = append(x.children[parent], i)
	}
	result.Files, result.Bytes = d.count()
	d.Progress.Stage("extracting", result.Bytes)
	result.Problems.Add(d.pos(), x.runOrUndo(ctx))
	return result
}

func (x *extraction) runOrUndo(ctx context.Context) error {
	held, err := os.ReadDir(x.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return output.Failure(x.dir, err)
	}
	if len(held) > 0 {
		return diag.Errorf(diag.Pos{File: x.dir}, "the folder is not empty").Fix("name a new or empty folder")
	}
	defer output.Hold()()
	var made output.NewFolders
	// Drives hold secrets, so a new folder is for its owner alone.
	if err := made.Make(x.dir, 0o700); err != nil {
		made.Remove()
		return err
	}
	err = x.run(ctx)
	if err != nil {
		for _, i := range x.children[""] {
			os.RemoveAll(filepath.Join(x.dir, x.volume.Entries[i].Path))
		}
		made.Remove()
	}
	return err
}

type extraction struct {
	*Drive
	dir      string
	hashes   []string
	children map[string][]int
	idle     atomic.Int64 // how many more goroutines may work
	fail     context.CancelCauseFunc
}

func (x *extraction) run(ctx context.Context) error {
	top, err := os.Open(x.dir)
	if err != nil {
		return err
	}
	defer top.Close()
	x.idle.Store(int64(workers())) // One over, so that no core waits for the next to start.
	ctx, x.fail = context.WithCancelCause(ctx)
	defer x.fail(nil)
	folder := rawfile.File(top.Fd())
	x.fill(ctx, &folder, "")
	return context.Cause(ctx)
}

// isDeep reports whether a folder lies so deep that it is closed while one below it is filled, to spare descriptors.
// One goroutine alone may then use it.
func isDeep(at string) bool { return strings.Count(at, "/") >= 16 }

// fill makes the content of one folder. Runs of small files, large files and folders go to spare cores.
func (x *extraction) fill(ctx context.Context, folder *rawfile.File, at string) {
	const runLength, large = 256, 1 << 20
	endsRun := func(i int) bool { return x.volume.Entries[i].Mode.IsDir() || x.volume.Entries[i].Size > large }
	var running sync.WaitGroup
	for rest := x.children[at]; len(rest) > 0; {
		run := rest[:min(len(rest), runLength)]
		if i := slices.IndexFunc(run, endsRun); i >= 0 {
			run = run[:i+1]
		}
		rest = rest[len(run):]
		if len(rest) == 0 || x.idle.Load() <= 0 || isDeep(at) {
			x.makeAll(ctx, folder, run)
			continue
		}
		x.idle.Add(-1)
		running.Go(func() {
			x.makeAll(ctx, folder, run)
			x.idle.Add(1)
		})
	}
	x.idle.Add(1) // While this goroutine waits, another may take its place.
	running.Wait()
	x.idle.Add(-1)
}

func (x *extraction) makeAll(ctx context.Context, folder *rawfile.File, run []int) {
	for _, i := range run {
		if ctx.Err() != nil {
			return
		}
		err := x.make(ctx, folder, i)
		if errno, failed := err.(unix.Errno); failed { //nolint:errorlint // A wrapped one came from reading.
			err = output.Failure(filepath.Join(x.dir, x.volume.Entries[i].Path), errno)
		}
		if err != nil {
			x.fail(err)
		}
	}
}

func (x *extraction) make(ctx context.Context, folder *rawfile.File, i int) (err error) {
	entry := &x.volume.Entries[i]
	name := entry.Path[strings.LastIndexByte(entry.Path, '/')+1:]
	switch {
	case entry.Mode.IsDir():
		err = x.makeFolder(ctx, folder, name, entry)
	case entry.Mode.IsRegular():
		err = x.makeFile(ctx, *folder, name, entry, x.hashes[i])
	default:
		err = unix.Symlinkat(entry.Target, int(*folder), name)
	}
	if err != nil {
		return err
	}
	modified := unix.NsecToTimespec(entry.ModTime.UnixNano())
	return unix.UtimesNanoAt(int(*folder), name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func (x *extraction) makeFolder(ctx context.Context, parent *rawfile.File, name string, entry *volume.Entry) error {
	// Discs often have read-only folders, whose owner could not remove what is in them.
	perm := uint32(entry.Mode.Perm() | 0o700)
	if err := unix.Mkdirat(int(*parent), name, perm); err != nil {
		return err
	}
	folder, err := parent.Open(name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	letsGo := isDeep(path.Dir(entry.Path))
	if letsGo {
		parent.Close()
	}
	x.fill(ctx, &folder, entry.Path)
	if letsGo {
		*parent, err = folder.Open("..", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	}
	if err != nil {
		folder.Close()
		return err
	}
	return finish(folder, perm)
}

func (x *extraction) makeFile(ctx context.Context, folder rawfile.File, name string, entry *volume.Entry, hash string) error {
	file, err := folder.Open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, uint32(entry.Mode.Perm()))
	if err != nil {
		return err
	}
	got, err := x.copy(ctx, file, entry)
	if err == nil && hash != "" && !matches(got, hash) {
		err = x.changed(entry.Path)
	}
	if err != nil {
		file.Close()
		return err
	}
	return finish(file, uint32(entry.Mode.Perm()))
}

// finish gives a new entry the permissions that the umask took, and closes it.
func finish(made rawfile.File, perm uint32) error {
	if err := unix.Fchmod(int(made), perm); err != nil {
		made.Close()
		return err
	}
	return made.Close()
}
