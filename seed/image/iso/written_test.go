package iso

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
)

func TestAFileThatIsWrittenAlreadyKeepsItsPlace(t *testing.T) {
	const offset, size = 1 << 20, 5<<30 + 3 // more than one record covers
	image, err := os.Create(filepath.Join(t.TempDir(), "sparse.iso"))
	testkit.Must(t, err)
	defer image.Close()
	_, err = image.WriteAt([]byte("end"), offset+size-3)
	testkit.Must(t, err)
	root, err := tree.NewDir(0o755).With("large", &tree.Entry{Mode: 0o400, Size: size})
	testkit.Must(t, err)

	total, err := Write(t.Context(), image, root, Options{Written: map[*tree.Entry]int64{root.Lookup("large"): offset}})
	testkit.Must(t, err)
	listed, err := Read(image, total)
	testkit.Must(t, err)
	end, err := io.ReadAll(io.NewSectionReader(listed.Find("large").Open(image), size-3, 100))
	if err != nil || string(end) != "end" {
		t.Errorf("the file ends in %q, %v", end, err)
	}

	tooEarly := Options{Written: map[*tree.Entry]int64{root.Lookup("large"): SectorSize}}
	if _, err := Write(t.Context(), image, root, tooEarly); err == nil {
		t.Error("the folders were written over the file")
	}
}
