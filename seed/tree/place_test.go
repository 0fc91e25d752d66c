package tree

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

const testUnit = 2048

// manyFiles makes more files than a lazy scan measures, with sizes around those at which Place changes its way.
func manyFiles(t *testing.T) (dir string) {
	t.Helper()
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	sizes := []int{0, 1, testUnit - 1, testUnit, testUnit + 1, largestGlanced - 1, largestGlanced, largestGlanced + 1, 40_000}
	files := map[string]string{}
	for i := range eagerEntries + 3*filesPerTurn {
		data := make([]byte, sizes[random.IntN(len(sizes))])
		_, _ = source.Read(data)
		files[fmt.Sprintf("%d/%d", i%3, i)] = string(data)
	}
	dir = t.TempDir()
	testkit.WriteFiles(t, dir, files)
	for i := 0; i < len(files); i += 30 {
		testkit.Must(t, os.Chmod(filepath.Join(dir, "0", fmt.Sprint(i)), 0o700))
	}
	return dir
}

func scanLazily(t *testing.T, dir string) *Entry {
	t.Helper()
	root := scan(t, dir, ScanOptions{Lazy: true})
	if root.IsMeasured() {
		t.Fatal("the scan measured every file")
	}
	return root
}

func TestALazyScanGivesTheSameImage(t *testing.T) {
	dir := manyFiles(t)
	pack := func(root *Entry, began time.Time) (image buffer, described []string) {
		image = make(buffer, 32<<20)
		places, end, err := placeSince(t.Context(), image, root.Files(), testUnit, testUnit, began)
		testkit.Must(t, err)
		testkit.Must(t, Copy(t.Context(), image, places))
		for _, place := range places {
			described = append(described, fmt.Sprint(place.File.Mode, place.File.Size, place.File.Sum, place.Offset))
		}
		return image[:end], described
	}
	wantImage, want := pack(scan(t, dir, ScanOptions{}), time.Now())
	for age, began := range map[string]time.Time{"new": time.Now(), "settled": time.Now().Add(time.Minute)} {
		image, got := pack(scanLazily(t, dir), began)
		if !slices.Equal(got, want) || !bytes.Equal(image, wantImage) {
			t.Errorf("%s files are packed otherwise", age)
		}
	}
}

func TestUnplaceLeavesNothingBehind(t *testing.T) {
	image := make(buffer, 32<<20)
	places, _, err := Place(t.Context(), image, scanLazily(t, manyFiles(t)).Files(), 0, testUnit)
	testkit.Must(t, err)
	isBlank := func() bool { return bytes.Count(image, []byte{0}) == len(image) }
	if isBlank() {
		t.Fatal("Place wrote nothing")
	}
	testkit.Must(t, Unplace(image, places))
	if !isBlank() {
		t.Error("some bytes are left")
	}
}

func TestAnUnmeasuredFileMustStillBeAFile(t *testing.T) {
	dir := manyFiles(t)
	for name, replace := range map[string]func(path string) error{
		"nothing":  func(string) error { return nil },
		"a folder": func(path string) error { return os.Mkdir(path, 0o755) },
		"a link":   func(path string) error { return os.Symlink("/etc/passwd", path) },
	} {
		files := scanLazily(t, dir).Files()
		path := files[slices.IndexFunc(files, (*Entry).isUnmeasured)].origin.path()
		testkit.Must(t, os.Remove(path))
		testkit.Must(t, replace(path))
		_, _, err := Place(t.Context(), make(buffer, 32<<20), files, 0, testUnit)
		if err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("a file that became %s gave %v", name, err)
		}
		testkit.Must(t, os.RemoveAll(path))
	}
}
