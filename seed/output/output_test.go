package output

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

func TestFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"drive.iso": "old"})
	failure := errors.New("broken input")
	err := File(filepath.Join(dir, "drive.iso"), func(p *Pending) error {
		_, err := p.WriteString("partial")
		testkit.Must(t, err)
		return failure
	})
	left, _ := os.ReadDir(dir)
	if !errors.Is(err, failure) || len(left) != 1 || testkit.ReadFile(t, dir, "drive.iso") != "old" {
		t.Errorf("got %v, and %v left", err, left)
	}
}

func TestFileWritesThroughALinkAndIsPrivate(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"real.iso": "old"})
	testkit.Must(t, os.Symlink("real.iso", filepath.Join(dir, "latest.iso")))
	testkit.Must(t, File(filepath.Join(dir, "latest.iso"), func(p *Pending) error {
		_, err := p.WriteAt([]byte("new"), 0)
		return err
	}))
	info, err := os.Lstat(filepath.Join(dir, "real.iso"))
	testkit.Must(t, err)
	if info.Mode() != 0o600 || testkit.ReadFile(t, dir, "real.iso") != "new" {
		t.Errorf("mode %v", info.Mode())
	}
}

func TestWritesOfAnySizeArriveInAnyOrder(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "drive.iso"), trees.Noise(1, 1<<20)
	const cut = 2041
	testkit.Must(t, File(path, func(p *Pending) error {
		if _, err := p.WriteAt(want[cut:], cut); err != nil {
			return err
		}
		_, err := p.WriteAt(want[:cut], 0)
		return err
	}))
	if testkit.ReadFile(t, path) != string(want) {
		t.Error("the file differs from what was written")
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestFileErrorsNameTheOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Must(t, os.Mkdir("folder", 0o755))
	nothing := func(*Pending) error { return nil }
	wantError(t, File("folder", nothing), "folder: error: the output exists and is not a regular file")
	wantError(t, File("missing/a.iso", nothing), "missing/a.iso: error: cannot write it: no such file")
	wantError(t, File("a.iso", func(p *Pending) error {
		_, err := p.WriteAt([]byte("x"), -1)
		return err
	}), "a.iso: error: cannot write it: negative offset")
	wantError(t, File("a.iso", func(p *Pending) error {
		_, err := p.Seek(-1, io.SeekStart)
		return err
	}), "a.iso: error: cannot write it")
	// A folder takes the name while the file is being written.
	wantError(t, File("a.iso", func(*Pending) error { return os.Mkdir("a.iso", 0o755) }), "a.iso: error: cannot write it")
	if left, _ := os.ReadDir("."); len(left) != 2 {
		t.Errorf("%v are left", left)
	}
}

func TestFailedBatchTakesBackOnlyNewEmptyFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Must(t, os.Mkdir("old", 0o755))
	failure := errors.New("broken input")
	err := Batch([]string{"old", "old/a/b", "new/empty", "new/used"}, func() error {
		testkit.WriteFiles(t, ".", map[string]string{"new/used/a.iso": ""})
		return failure
	})
	left := slices.Sorted(maps.Keys(trees.ListFolder(t, ".")))
	if !errors.Is(err, failure) || !slices.Equal(left, []string{"new", "new/used", "new/used/a.iso", "old"}) {
		t.Errorf("got %v, and %q left", err, left)
	}
	wantError(t, Batch([]string{"new/used/a.iso/below"}, nil), "below: error: cannot write it: not a directory")
}

func TestDirReplacesAnEarlierDriveWholeOrNotAtAll(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Must(t, CheckDir("out"))
	noLate := func() error { return nil }
	listing := manifest.Manifest{Entries: []manifest.Entry{
		{Path: "cfgdrive", Type: manifest.Dir, Mode: 0o755},
		{Path: "link", Type: manifest.Link, Mode: 0o777, Target: "cfgdrive"},
	}}
	earlier := trees.Of(t, map[string]string{manifest.Path: string(listing.Marshal()), "link": "-> cfgdrive"})
	testkit.Must(t, Dir(t.Context(), "out", earlier, tree.DefaultEpoch, noLate))
	testkit.Must(t, CheckDir("out"))

	unwritable := trees.Of(t, map[string]string{strings.Repeat("n", 300): ""})
	wantError(t, Dir(t.Context(), "out", unwritable, tree.DefaultEpoch, noLate), "out: error: cannot write it: file name too long")
	wantError(t, Dir(t.Context(), "missing/out", earlier, tree.DefaultEpoch, noLate), "missing/out: error: cannot write it")
	trees.Same(t, trees.ListFolder(t, "out"), trees.List(t, earlier))

	later := trees.Of(t, map[string]string{"a/b": "text"})
	testkit.Must(t, Dir(t.Context(), "out", later, tree.DefaultEpoch, noLate))
	trees.Same(t, trees.ListFolder(t, "out"), trees.List(t, later))
	if left, _ := os.ReadDir("."); len(left) != 1 {
		t.Errorf("%v are left", left)
	}
	wantError(t, CheckDir("out"), "holds a, which is no part of a drive")
	wantError(t, CheckDir("out/a/b"), "not a directory")
}
