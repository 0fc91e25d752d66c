package output

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"cfgdrive/test/testkit"
)

func TestFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"drive.iso": "old"})
	failure := errors.New("broken input")
	err := File(filepath.Join(dir, "drive.iso"), func(p *Pending) error {
		_, err := p.WriteString("partial")
		return errors.Join(err, failure)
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

func TestLargeUnalignedWritesAllArrive(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "drive.iso"), make([]byte, 48<<20+2048)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	testkit.Must(t, File(path, func(p *Pending) error {
		var writers errgroup.Group
		for at, size := 0, 0; at < len(want); at += size {
			size = min(len(want)-at, []int{200<<10 + 2048, 2048, 1 << 20, 300<<10 + 7, 2041}[at/2048%5])
			part, offset := slices.Clone(want[at:at+size]), int64(at)
			writers.Go(func() error {
				_, err := p.WriteAt(part, offset)
				return err
			})
		}
		return writers.Wait()
	}))
	if testkit.ReadFile(t, path) != string(want) {
		t.Error("the file differs from what was written")
	}
}
