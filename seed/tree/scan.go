package tree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/tree/rawfile"
)

// Limits on one scanned tree.
const (
	MaxEntries = 2_000_000
	MaxDepth   = 4096
)

// eagerEntries is the size up to which even a lazy scan measures a tree, so that its progress can be shown.
const eagerEntries = 1000

// UnfinishedPrefix and a random text name an output while it is being written.
const UnfinishedPrefix = ".cfgdrive-"

// isUnfinished recognises what another build is writing, or left when it was killed. It may hold that drive's secrets.
func isUnfinished(name string) bool {
	const shortestRandom = 26 // as rand.Text gives
	random, found := strings.CutPrefix(name, UnfinishedPrefix)
	return found && len(random) >= shortestRandom && strings.Trim(random, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

// ScanOptions says what a scan leaves out and how it treats links.
type ScanOptions struct {
	Outside OutsideLinks
	Omit    []string // real, absolute paths: the build's own outputs
	Keep    int64    // about how many bytes of small files to read at once, and hold in memory

	// Lazy lets the scan of a large tree leave files unmeasured: with no size or mode until Place or Measure gives them.
	Lazy bool

	// KeepAbsolute, if not nil, picks by their paths in the tree the absolute links that are packed as they are.
	KeepAbsolute func(at string) bool
}

// Scan lists the file or folder at path, which may itself be a link. Folders
// become 0755 and files 0644, or 0755 if their owner may execute them. The
// error is a diag.List of all that was found wrong.
func Scan(ctx context.Context, path string, options ScanOptions) (*Entry, error) {
	s := &scanner{ScanOptions: options, ctx: ctx, began: time.Now(), spare: make(chan struct{}, mostWorkers)}
	root, err := s.tree(path, nil)
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if s.entries.Load() > MaxEntries {
		s.problems.Errorf(diag.Pos{File: path}, "more than the limit of %d entries", MaxEntries).
			Fix("pack them as an archive")
	}
	slices.SortFunc(s.problems, func(a, b *diag.Problem) int { return strings.Compare(a.File, b.File) })
	return root, s.problems.Err()
}

type scanner struct {
	ScanOptions
	ctx     context.Context
	spare   chan struct{} // a place for each extra goroutine
	entries atomic.Int64
	links   atomic.Int64
	kept    atomic.Int64
	began   time.Time

	mutex    sync.Mutex
	problems diag.List
}

// tree scans path. Above lists the real paths of the trees whose links led here.
func (s *scanner) tree(path string, above []string) (*Entry, error) {
	resolved, err := RealPath(path)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err := unix.Stat(resolved, &stat); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	root := &Entry{Name: filepath.Base(resolved)}
	s.describe(root, filepath.Dir(resolved), &stat)
	if root.IsDir() {
		linksBefore := s.links.Load()
		var running sync.WaitGroup
		s.folder(root, resolved, 0, &running)
		running.Wait()
		if s.links.Load() > linksBefore {
			s.judgeLinks(root, append(slices.Clip(above), resolved))
		}
	}
	return root, nil
}

// RealPath makes path absolute and resolves its links.
func RealPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = path
	}
	return absolute, err
}

func (s *scanner) refuse(path, hint, format string, args ...any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.problems.Errorf(diag.Pos{File: path}, format, args...).Hint = hint
}

// share queues work for the next free core, or does it at once if enough is waiting. So no core idles between folders.
func (s *scanner) share(running *sync.WaitGroup, work func()) {
	select {
	case s.spare <- struct{}{}:
		running.Go(func() {
			work()
			<-s.spare
		})
	default:
		work()
	}
}

func (s *scanner) folder(dir *Entry, path string, depth int, running *sync.WaitGroup) {
	if depth > MaxDepth {
		s.refuse(path, "", "nested deeper than the limit of %d folders", MaxDepth)
		return
	}
	if s.ctx.Err() != nil || s.entries.Load() > MaxEntries {
		return
	}
	if err := s.list(dir, path); err != nil {
		s.refuse(path, "", "cannot read the folder: %v", err)
	}
	for _, child := range dir.Children {
		if child.IsDir() {
			s.share(running, func() { s.folder(child, path+"/"+child.Name, depth+1, running) })
		}
	}
}

func (s *scanner) list(dir *Entry, path string) error {
	fd, err := rawfile.OpenFolder(path)
	if err != nil {
		return err
	}
	folder := os.NewFile(uintptr(fd), path)
	defer folder.Close()
	listed, err := folder.ReadDir(-1)
	if err != nil {
		return err
	}
	for _, omitted := range s.Omit {
		if filepath.Dir(omitted) == path {
			listed = slices.DeleteFunc(listed, func(item fs.DirEntry) bool { return item.Name() == filepath.Base(omitted) })
		}
	}
	listed = slices.DeleteFunc(listed, func(item fs.DirEntry) bool { return isUnfinished(item.Name()) })
	slices.SortFunc(listed, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	s.entries.Add(int64(len(listed)))
	entries := make([]Entry, len(listed))
	dir.Children = make([]*Entry, len(listed))
	for i, item := range listed {
		entries[i].Name = item.Name()
		entries[i].Mode = item.Type()
		dir.Children[i] = &entries[i]
	}
	const perCore = 1024
	var running sync.WaitGroup
	rest := dir.Children
	for ; len(rest) > perCore; rest = rest[perCore:] {
		part := rest[:perCore]
		s.share(&running, func() { s.examine(fd, path, part) })
	}
	s.examine(fd, path, rest)
	running.Wait()
	return nil
}

func (s *scanner) examine(dir rawfile.File, path string, entries []*Entry) {
	for _, entry := range entries {
		err := s.learn(dir, path, entry)
		switch {
		case err != nil:
			s.refuse(filepath.Join(path, entry.Name), "", "cannot read it: %v", err)
		case !utf8.ValidString(entry.Name) || !utf8.ValidString(entry.Target):
			s.refuse(path, "rename it", "the name or link target of %q is not UTF-8", entry.Name)
		}
	}
}

// learn fills in an entry that has only its name and type.
func (s *scanner) learn(dir rawfile.File, path string, entry *Entry) (err error) {
	switch {
	case entry.IsDir():
		entry.Mode |= 0o755
	case entry.IsLink():
		s.links.Add(1)
		entry.Mode |= 0o777
		entry.Target, err = readLink(dir, entry.Name)
	case entry.IsFile() && s.Lazy && s.entries.Load() > eagerEntries:
		entry.origin = &origin{dir: path, name: entry.Name}
	case entry.IsFile() && s.keep(dir, path, entry):
	default:
		var stat unix.Stat_t
		if err := unix.Fstatat(int(dir), entry.Name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
		s.describe(entry, path, &stat)
	}
	return err
}

func readLink(dir rawfile.File, name string) (string, error) {
	var target [4096]byte
	n, err := unix.Readlinkat(int(dir), name, target[:])
	return string(target[:max(n, 0)]), err
}

func (s *scanner) describe(entry *Entry, dir string, stat *unix.Stat_t) {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		entry.Mode = fs.ModeDir | 0o755
	case unix.S_IFREG:
		entry.origin = &origin{dir: dir, name: entry.Name}
		entry.adopt(stat)
	default:
		s.refuse(filepath.Join(dir, entry.Name), "move it out of the tree", "a drive cannot hold a device, pipe or socket")
	}
}
