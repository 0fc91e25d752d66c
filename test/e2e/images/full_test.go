//go:build e2e && full

package images

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"cfgdrive/test/testkit"
)

func TestFileOver4GiB(t *testing.T) {
	dir := t.TempDir()
	files := map[string]string{"tree/large": "start", "tree/next": "the file after it"}
	for i := range 2000 { // In a tree this large, sizes are learnt only after the folders have been laid out.
		files[fmt.Sprint("tree/", i)] = fmt.Sprint(i)
	}
	testkit.WriteFiles(t, dir, files)
	file, err := os.OpenFile(filepath.Join(dir, "tree/large"), os.O_WRONLY, 0)
	testkit.Must(t, err)
	defer file.Close()
	for _, offset := range []int64{1<<32 - 2052, 1<<32 - 4, 1<<32 + 5000} { // around the end of the first extent
		_, err := file.WriteAt([]byte("a mark"), offset)
		testkit.Must(t, err)
	}
	testkit.Cfgdrive(t, dir, "build", "--hostname", "a", "--add", "tree:tree", "-o", "ours.iso")
	testkit.Cfgdrive(t, dir, "verify", "ours.iso")
	for _, script := range []string{
		`bsdtar -xOf ours.iso tree/large`,
		`7zz x -so ours.iso tree/large`,
		`xorriso -osirrox on -indev ours.iso -concat append - /tree/large`,
	} {
		testkit.Run(t, dir, "sh", "-ec", script+" | cmp - tree/large")
	}
	testkit.Run(t, dir, "sh", "-ec", `rm ours.iso; xorriso -as mkisofs -R -iso-level 3 -o theirs.iso tree`)
	testkit.Cfgdrive(t, dir, "diff", "--exit-code", "theirs.iso", "tree")
}
