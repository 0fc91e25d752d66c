package tree

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

func listing(root *Entry) (lines []string) {
	for at, entry := range root.All() {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(entry.Mode, " ", at, " ", entry.Target)))
	}
	return lines
}

func scan(t *testing.T, path string, options ScanOptions) *Entry {
	t.Helper()
	root, err := Scan(t.Context(), path, options)
	testkit.Must(t, err)
	return root
}

func TestScanNormalisesModesAndOmitsOutputs(t *testing.T) {
	dir, err := RealPath(t.TempDir())
	testkit.Must(t, err)
	testkit.WriteFiles(t, dir, map[string]string{"b/run": "#!/bin/sh", ".a": "", "b/out.iso": "x", "out.iso": "x"})
	testkit.Must(t, os.Chmod(filepath.Join(dir, "b/run"), 0o700))
	testkit.Must(t, os.Chmod(filepath.Join(dir, ".a"), 0o611))
	got := listing(scan(t, dir, ScanOptions{Omit: []string{filepath.Join(dir, "b/out.iso")}}))
	want := []string{"-rw-r--r-- .a", "drwxr-xr-x b", "-rwxr-xr-x b/run", "-rw-r--r-- out.iso"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestLinksThatLeaveAreRefusedByName(t *testing.T) {
	inKept := func(at string) bool { return strings.HasPrefix(at, "kept/") }
	for _, c := range []struct {
		links   map[string]string
		refused string
	}{
		{map[string]string{"a/l": "../b/missing", "loop": "loop", "self": "."}, ""},
		{map[string]string{"kept/linux": "/usr/share/x", "a/y": "../kept/linux/y"}, ""},
		{map[string]string{"kept/linux": "/usr/share/x", "l": "kept/linux/../y"}, "l"},
		{map[string]string{"classes/service/l": "/usr/share/x"}, "classes/service/l"},
		{map[string]string{"l": "/etc/passwd"}, "l"},
		{map[string]string{"a/l": "../../tree/a"}, "a/l"},
		{map[string]string{"a/up": "..", "l": "a/up/.."}, "l"},
		{map[string]string{"kept/l": "../../x"}, "kept/l"},
	} {
		dir := filepath.Join(t.TempDir(), "tree")
		for name, target := range c.links {
			testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			testkit.Must(t, os.Symlink(target, filepath.Join(dir, name)))
		}
		for _, outside := range []OutsideLinks{RefuseOutside, RefuseFetched} {
			_, err := Scan(t.Context(), dir, ScanOptions{Outside: outside, KeepAbsolute: inKept})
			if (err != nil) != (c.refused != "") ||
				err != nil && !strings.Contains(err.Error(), "tree/"+c.refused+": error: the link") {
				t.Errorf("%v: got %v", c.links, err)
			}
		}
	}
}

func TestFollowedLinksBecomeTheirTargets(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"tree/keep": "", "other/file": "text"})
	for name, target := range map[string]string{"tree/dir": "../other", "tree/file": "../other/file", "tree/in": "keep", "other/in": "file"} {
		testkit.Must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	root := scan(t, filepath.Join(dir, "tree"), ScanOptions{Outside: FollowOutside})
	want := []string{
		"drwxr-xr-x dir", "-rw-r--r-- dir/file", "Lrwxrwxrwx dir/in file", "-rw-r--r-- file", "Lrwxrwxrwx in keep",
		"-rw-r--r-- keep",
	}
	if text, _ := root.Lookup("file").Bytes(); !slices.Equal(listing(root), want) || string(text) != "text" {
		t.Errorf("got %q, %q", listing(root), text)
	}

	testkit.Must(t, os.Symlink("../tree", filepath.Join(dir, "other/back")))
	if _, err := Scan(t.Context(), filepath.Join(dir, "tree"), ScanOptions{Outside: FollowOutside}); err == nil ||
		!strings.Contains(err.Error(), "holds the link") {
		t.Errorf("a cycle gave %v", err)
	}
}

func TestPipeIsRefused(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	if _, err := Scan(t.Context(), dir, ScanOptions{}); err == nil || !strings.Contains(err.Error(), "pipe: error") {
		t.Errorf("got %v", err)
	}
}

func TestPathsLongerThanTheKernelTakes(t *testing.T) {
	dir, deep := t.TempDir(), strings.Repeat(strings.Repeat("d", 200)+"/", 30)
	confined, err := os.OpenRoot(dir)
	testkit.Must(t, err)
	defer confined.Close()
	testkit.Must(t, confined.MkdirAll(deep, 0o755))
	testkit.Must(t, confined.WriteFile(deep+"f", []byte("deep"), 0o644))
	if text, err := scan(t, dir, ScanOptions{}).Lookup(deep + "f").Bytes(); string(text) != "deep" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestAnyChangeAfterTheScanFailsTheRead(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"grown":     func(path string) error { return os.WriteFile(path, []byte("longer"), 0o644) },
		"cut":       func(path string) error { return os.Truncate(path, 1) },
		"rewritten": func(path string) error { return os.WriteFile(path, []byte("TEXT"), 0o644) },
		"removed":   os.Remove,
	} {
		path := filepath.Join(t.TempDir(), "f")
		testkit.Must(t, os.WriteFile(path, []byte("text"), 0o644))
		testkit.Must(t, os.Chtimes(path, DefaultEpoch, DefaultEpoch))
		file := scan(t, path, ScanOptions{})
		testkit.Must(t, change(path))
		if err := Load(t.Context(), file.Files(), 0); err == nil || !strings.Contains(err.Error(), "changed while") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

type buffer []byte

func (b buffer) WriteAt(p []byte, offset int64) (int, error) { return copy(b[offset:], p), nil }

func TestCopyPlacesAndHashesEveryFile(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random, dir, contents := rand.New(source), t.TempDir(), map[string]string{}
	for i := range 200 {
		data := make([]byte, random.IntN(1<<random.IntN(22)))
		_, _ = source.Read(data)
		contents[fmt.Sprintf("%d/%d", i%7, i)] = string(data)
	}
	testkit.WriteFiles(t, dir, contents)
	for _, keep := range []int64{-1, 0, 1 << 20} {
		root := scan(t, dir, ScanOptions{})
		if keep >= 0 {
			testkit.Must(t, Load(t.Context(), root.Files(), keep))
		}
		var places []Placement
		var want []byte
		for at, entry := range root.All() {
			if entry.IsFile() {
				places = append(places, Placement{File: entry, Offset: int64(len(want))})
				want = append(append(want, contents[at]...), make([]byte, random.IntN(2048))...)
			}
		}
		got := make(buffer, len(want))
		testkit.Must(t, Copy(t.Context(), got, places))
		if !bytes.Equal(got, want) {
			t.Errorf("keep %d: the image differs", keep)
		}
		for at, content := range contents {
			if root.Lookup(at).Sum != sha256.Sum256([]byte(content)) {
				t.Errorf("keep %d: wrong sum for %s", keep, at)
			}
		}
	}
}

func TestWithMergesFoldersAndLeavesItsReceiverAlone(t *testing.T) {
	first, err := NewDir(0o755).With("a/x", NewFile(0o600, nil))
	testkit.Must(t, err)
	second, err := first.With("a/b/y", NewLink("x"))
	testkit.Must(t, err)
	if len(listing(first)) != 2 ||
		!slices.Equal(listing(second), []string{"drwxr-xr-x a", "drwxr-xr-x a/b", "Lrwxrwxrwx a/b/y x", "-rw------- a/x"}) {
		t.Errorf("got %q and %q", listing(first), listing(second))
	}
	if _, err := second.With("a/x/z", NewFile(0o600, nil)); err == nil ||
		!strings.Contains(err.Error(), "a/x is on the drive already") {
		t.Errorf("got %v", err)
	}
}

func TestTimesFollowContentAndStayWithinTheEpoch(t *testing.T) {
	a, b := NewFile(0o644, []byte("a")), NewFile(0o644, []byte("b"))
	if a.ModTime(DefaultEpoch).Equal(b.ModTime(DefaultEpoch)) {
		t.Error("rsync would take two files of one size for equal")
	}
	if got := a.ModTime(time.Unix(1e9, 0)).Unix(); got > 1e9 {
		t.Errorf("%d is after the epoch", got)
	}
	for _, seconds := range []int64{0, 1, 315532800} {
		epoch := time.Unix(seconds, 0)
		if got := a.ModTime(epoch); got.Year() < 1980 || got.Equal(b.ModTime(epoch)) {
			t.Errorf("epoch %d gave %v, which FAT cannot tell from another file's", seconds, got)
		}
	}
}
