//go:build e2e

// Package images holds our ISO and FAT images against independent readers, and our readers against other writers.
package images

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kdomanski/iso9660"

	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

func TestMain(m *testing.M) {
	os.Setenv("LC_ALL", "C.UTF-8")
	testkit.Main(m)
}

const seeds = 8

func writeISO(t *testing.T, root *tree.Entry, label string) string {
	t.Helper()
	return trees.Image(t, func(image io.WriterAt) (int64, error) {
		return iso.Write(t.Context(), image, root, iso.Options{Label: label, Epoch: tree.DefaultEpoch})
	})
}

// unpack runs a script in an empty folder, with the image as $0, and lists what it leaves.
func unpack(t *testing.T, image, script string) trees.Listing {
	t.Helper()
	dir := t.TempDir()
	testkit.Run(t, dir, "sh", "-ec", script, image)
	return trees.ListFolder(t, dir)
}

const (
	bsdtar  = `bsdtar -xpPf "$0"` // Without -P it drops a backslash that starts a name.
	xorriso = `xorriso -abort_on WARNING -osirrox on -indev "$0" -extract / .`
)

func TestRockRidgeReaders(t *testing.T) {
	for _, reader := range []struct {
		name, script string
		linkBytes    int // the longest that it can read
	}{
		{"bsdtar", bsdtar, 4095},
		{"xorriso", xorriso, 1023},
		{"pycdlib", `/usr/bin/python3 ` + filepath.Join(testkit.Root(), "test/e2e/images/extract.py") + ` "$0"`, 1023},
	} {
		t.Run(reader.name, func(t *testing.T) {
			for seed := range uint64(seeds) {
				root := trees.Random(seed, trees.Rules{
					Letters: trees.AnyLetters, NameBytes: 255, LinkBytes: reader.linkBytes, Depth: 20,
				})
				trees.Same(t, unpack(t, writeISO(t, root, "config-2"), reader.script), trees.List(t, root))
			}
		})
	}
}

// contents is the sorted hashes of a listing's files.
func contents(l trees.Listing) (hashes []string) {
	for _, item := range l.Bare() {
		hashes = append(hashes, item.Content)
	}
	slices.Sort(hashes)
	return hashes
}

func TestJolietReaders(t *testing.T) {
	for seed := range uint64(seeds) {
		fitting := trees.Random(seed, trees.Rules{
			Letters: "abAB01._- é日", NameBytes: 103, LinkBytes: 99, Depth: 20, FoldedCase: true,
		})
		image, want := writeISO(t, fitting, "config-2"), trees.List(t, fitting).Bare()
		trees.Same(t, unpack(t, image, `7zz x "$0"`).Bare(), want)

		// Names that Joliet cannot keep are changed, but no file is lost.
		awkward := trees.Random(seed, trees.Rules{Letters: trees.AnyLetters, NameBytes: 255, LinkBytes: 99})
		got := unpack(t, writeISO(t, awkward, "config-2"), `7zz x "$0"`)
		if !slices.Equal(contents(got), contents(trees.List(t, awkward))) {
			t.Errorf("seed %d: 7zz lost or changed a file", seed)
		}
	}
}

func TestIsoinfo(t *testing.T) {
	for seed := range uint64(seeds) {
		root := trees.Random(seed, trees.Rules{Letters: "abAB01._-", NameBytes: 103, Depth: 12, FoldedCase: true})
		image, want := writeISO(t, root, "config-2"), trees.List(t, root)
		got := strings.Fields(strings.ReplaceAll("\n"+testkit.Run(t, "", "isoinfo", "-J", "-f", "-i", image), "\n/", "\n"))
		slices.Sort(got)
		if !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
			t.Fatalf("seed %d: isoinfo lists %q", seed, got)
		}
		for at, item := range want {
			if item.Mode.IsRegular() &&
				fmt.Sprintf("%x", sha256.Sum256([]byte(testkit.Run(t, "", "isoinfo", "-J", "-x", "/"+at, "-i", image)))) != item.Content {
				t.Fatalf("seed %d: isoinfo reads %s wrongly", seed, at)
			}
		}
		if report := testkit.Run(t, "", "isovfy", image); !strings.Contains(report, "No errors found") {
			t.Fatalf("seed %d: %s", seed, report)
		}
	}
}

func TestKdomanski(t *testing.T) {
	var list func(dir *iso9660.File, at string, into trees.Listing)
	list = func(dir *iso9660.File, at string, into trees.Listing) {
		children, err := dir.GetChildren()
		testkit.Must(t, err)
		for _, child := range children {
			if child.IsDir() {
				into[path.Join(at, child.Name())] = trees.Item{Mode: child.Mode() & (fs.ModeDir | fs.ModePerm)}
				list(child, path.Join(at, child.Name()), into)
			} else {
				into.Add(t, path.Join(at, child.Name()), child.Mode(), "", bufio.NewReader(child.Reader()))
			}
		}
	}
	// It reads a folder's sectors into one buffer, and so gets Rock Ridge right only in a folder of one sector.
	root := trees.Of(t, map[string]string{
		"user-data": "a", ".gitignore": "b", "git/HEAD": "c", "git/head": "", strings.Repeat("日", 85): "d",
		strings.Repeat("deep/", 20) + "file": "e",
	})
	file, err := os.Open(writeISO(t, root, "cidata"))
	testkit.Must(t, err)
	defer file.Close()
	image, err := iso9660.OpenImage(file)
	testkit.Must(t, err)
	top, err := image.RootDir()
	testkit.Must(t, err)
	got := trees.Listing{}
	list(top, "", got)
	trees.Same(t, got, trees.List(t, root))
}

func TestBlkid(t *testing.T) {
	dir := t.TempDir()
	for layout, label := range map[string]string{"config-2": "config-2", "nocloud": "cidata"} {
		for format, kind := range map[string]string{"iso": "iso9660", "vfat": "vfat"} {
			testkit.Cfgdrive(t, dir, "build", "--hostname", "a", "--layout", layout, "--format", format, "-o", "image")
			got := testkit.Run(t, dir, "blkid", "-p", "-o", "export", "image")
			if !strings.Contains(got, "\nLABEL="+label+"\n") || !strings.Contains(got, "\nTYPE="+kind+"\n") ||
				strings.Contains(got, "PTTYPE") ||
				format == "vfat" && !strings.Contains(got, "LABEL_FATBOOT="+label) {
				t.Errorf("%s as %s:\n%s", layout, format, got)
			}
		}
	}
}

func TestHundredThousandInOneFolder(t *testing.T) {
	const count = 100_000
	root, folder := tree.NewDir(0o755), tree.NewDir(0o755)
	root.Children, folder.Name = []*tree.Entry{folder}, "wide"
	var want strings.Builder
	for i := range count { // Alike in their first 30 characters, and so in the plain names.
		file := tree.NewFile(0o644, nil)
		if i%1000 == 999 {
			file.SetData(fmt.Appendln(nil, i))
		}
		file.Name = fmt.Sprintf("a-name-that-is-long-and-the-same-until-%06d", i)
		folder.Children = append(folder.Children, file)
		want.WriteString(file.Name + "\n")
	}
	image := writeISO(t, root, "config-2")
	for _, script := range []string{`bsdtar -tf "$0"`, `isoinfo -J -f -i "$0"`, `isoinfo -R -f -i "$0"`, `7zz l "$0"`} {
		if testkit.Run(t, "", "sh", "-ec", script+` | grep -o 'a-name-.*' | sort`, image) != want.String() {
			t.Errorf("%s lists other names", script)
		}
	}
	if got := testkit.Run(t, "", "bsdtar", "-xOf", image, "wide/"+folder.Children[count-1].Name); got != "99999\n" {
		t.Errorf("the last file holds %q", got)
	}
}
