package drive

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/output"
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
	undo, err := prepare(dir)
	if err == nil {
		if err = x.run(ctx); err != nil {
			undo()
		}
	}
	result.Problems.Add(d.pos(), err)
	return result
}

// prepare makes dir, for its owner alone since drives hold secrets, and returns how to undo an extraction into it.
func prepare(dir string) (undo func(), err error) {
	switch held, err := os.ReadDir(dir); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, output.Failure(dir, err)
	case len(held) > 0:
		return nil, diag.Errorf(diag.Pos{File: dir}, "the folder is not empty").Fix("name a new or empty folder")
	default:
		return func() {
			held, _ := os.ReadDir(dir)
			for _, entry := range held {
				os.RemoveAll(filepath.Join(dir, entry.Name()))
			}
		}, nil
	}
	var made []string
	for at := filepath.Clean(dir); at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(at); err == nil {
			break
		}
		made = append(made, at)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, output.Failure(dir, err)
	}
	return func() {
		os.RemoveAll(dir)
		for _, at := range made {
			os.Remove(at)
		}
	}, nil
}

type extraction struct {
	*Drive
	dir      string
	hashes   []string
	children map[string][]int
	idle     atomic.Int64 // how many more goroutines may work
	granted  uint32
	fail     context.CancelCauseFunc
}

func (x *extraction) run(ctx context.Context) error {
	top, err := os.Open(x.dir)
	if err != nil {
		return err
	}
	defer top.Close()
	x.granted = grantedIn(x.dir)
	x.idle.Store(int64(workers())) // One over, so that no core waits for the next to start.
	ctx, x.fail = context.WithCancelCause(ctx)
	defer x.fail(nil)
	x.fill(ctx, descriptor(top.Fd()), "")
	return context.Cause(ctx)
}

// fill makes the content of one folder. Runs of small files, large files and folders go to spare cores.
func (x *extraction) fill(ctx context.Context, folder descriptor, at string) {
	const runLength, large = 256, 1 << 20
	var running sync.WaitGroup
	for rest := x.children[at]; len(rest) > 0; {
		run := rest[:min(len(rest), runLength)]
		if i := slices.IndexFunc(run, func(i int) bool { return x.volume.Entries[i].Mode.IsDir() || x.volume.Entries[i].Size > large }); i >= 0 {
			run = run[:i+1]
		}
		if rest = rest[len(run):]; len(rest) == 0 || x.idle.Load() <= 0 {
			x.makeAll(ctx, folder, run)
			continue
		}
		x.idle.Add(-1)
		running.Go(func() {
			x.makeAll(ctx, folder, run)
			x.idle.Add(1)
		})
	}
	x.idle.Add(1) // Waiting is not work.
	running.Wait()
	x.idle.Add(-1)
}

func (x *extraction) makeAll(ctx context.Context, folder descriptor, run []int) {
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

func (x *extraction) make(ctx context.Context, folder descriptor, i int) (err error) {
	entry := &x.volume.Entries[i]
	name := entry.Path[strings.LastIndexByte(entry.Path, '/')+1:]
	switch {
	case entry.Mode.IsDir():
		err = x.makeFolder(ctx, folder, name, entry)
	case entry.Mode.IsRegular():
		err = x.makeFile(ctx, folder, name, entry, x.hashes[i])
	default:
		err = unix.Symlinkat(entry.Target, int(folder), name)
	}
	if err != nil {
		return err
	}
	modified := unix.NsecToTimespec(entry.ModTime.UnixNano())
	return unix.UtimesNanoAt(int(folder), name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func (x *extraction) makeFolder(ctx context.Context, parent descriptor, name string, entry *volume.Entry) error {
	// Discs often have read-only folders, whose owner could not remove what is in them.
	perm := uint32(entry.Mode.Perm() | 0o700)
	if err := unix.Mkdirat(int(parent), name, perm); err != nil {
		return err
	}
	folder, err := parent.open(name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	x.fill(ctx, folder, entry.Path)
	return x.finish(folder, perm)
}

func (x *extraction) makeFile(ctx context.Context, folder descriptor, name string, entry *volume.Entry, hash string) error {
	file, err := folder.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, uint32(entry.Mode.Perm()))
	if err != nil {
		return err
	}
	got, err := x.copy(ctx, file, entry)
	if err == nil && hash != "" && !matches(got, hash) {
		err = x.changed(entry.Path)
	}
	return cmp.Or(err, x.finish(file, uint32(entry.Mode.Perm())))
}

// finish closes a new entry, and gives it the permissions that the umask took.
func (x *extraction) finish(made descriptor, perm uint32) (err error) {
	if perm&^x.granted != 0 {
		err = unix.Fchmod(int(made), perm)
	}
	return cmp.Or(err, unix.Close(int(made)))
}

// grantedIn finds out which permissions new entries get, since the umask cannot be read without being changed.
func grantedIn(dir string) uint32 {
	probe := filepath.Join(dir, "probe")
	if os.Mkdir(probe, 0o777) != nil {
		return 0
	}
	defer os.Remove(probe)
	info, err := os.Lstat(probe)
	if err != nil {
		return 0
	}
	return uint32(info.Mode().Perm())
}
