package magic

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"

	"cfgdrive/test/testkit"
)

func all(t *testing.T, data io.ReaderAt, size int64) []string {
	kinds, err := All(io.NewSectionReader(data, 0, size))
	testkit.Must(t, err)
	return kinds
}

// An installer clears Reach bytes at each end of a disk.
func TestEveryMarkIsWithinReach(t *testing.T) {
	const size = 100<<20 + 512
	for _, m := range slices.Concat(contents, outerMarks(size)) {
		if m.offset+int64(len(m.bytes)) > Reach && m.offset < size-Reach {
			t.Errorf("%s at %d", m.kind, m.offset)
		}
	}
}

func TestBlankDisksHoldNothing(t *testing.T) {
	for _, size := range []int{0, 512, 3 << 20} {
		if kinds := all(t, bytes.NewReader(make([]byte, size)), int64(size)); kinds != nil {
			t.Errorf("%d zeros hold %v", size, kinds)
		}
	}
}

type unreadable struct{}

func (unreadable) ReadAt([]byte, int64) (int, error) { return 0, iotest.ErrTimeout }

func TestUnreadableIsNotBlank(t *testing.T) {
	if _, err := All(io.NewSectionReader(unreadable{}, 0, 1<<30)); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestWhatRealProgramsMake(t *testing.T) {
	for kind, argv := range map[string][]string{
		Ext4: {"mkfs.ext4", "-q"}, FAT: {"mkfs.vfat"}, Swap: {"mkswap"}, "btrfs": {"mkfs.btrfs", "-q"},
	} {
		t.Run(kind, func(t *testing.T) {
			const size = 128 << 20
			if _, err := exec.LookPath(argv[0]); err != nil {
				t.Skip(err)
			}
			file, err := os.Create(filepath.Join(t.TempDir(), "disk"))
			testkit.Must(t, err)
			testkit.Must(t, file.Truncate(size))
			testkit.Run(t, ".", append(argv, file.Name())...)
			if Content(file) != kind || !slices.Contains(all(t, file, size), kind) {
				t.Errorf("it holds %v", all(t, file, size))
			}
			testkit.Must(t, file.Close())
		})
	}
}
