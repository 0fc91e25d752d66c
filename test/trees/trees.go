// Package trees makes awkward trees for tests of the image formats, and
// describes trees, listings and folders alike so that tests can compare them.
package trees

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
)

// Rules says what a random tree may hold.
type Rules struct {
	Letters    string // of names
	NameBytes  int
	LinkBytes  int  // 0 for no links
	Depth      int  // of one chain of folders
	FoldedCase bool // no two names in a folder differ only in case, and none ends in a dot or a space
}

// AnyLetters is a sample of what POSIX names may hold.
const AnyLetters = "abAB01._- ~;:*?\\\"'é日😀"

// Random makes the same tree for the same seed.
func Random(seed uint64, rules Rules) *tree.Entry {
	g := generator{rand.New(rand.NewPCG(seed, 0)), rules}
	return g.folder(2, rules.Depth)
}

type generator struct {
	*rand.Rand
	Rules
}

// length favours short ones, which collide, and those near the limit.
func (g generator) length(most int) int {
	return 1 + []int{g.IntN(3), g.IntN(14), g.IntN(most), most - 1 - g.IntN(8)}[g.IntN(4)]
}

func (g generator) text(start string, bytes int) string {
	letters := []rune(g.Letters)
	for text := start; ; {
		letter := letters[g.IntN(len(letters))]
		if len(text)+utf8.RuneLen(letter) > bytes {
			return text + strings.Repeat("x", max(bytes-len(text), 0))
		}
		text += string(letter)
	}
}

func (g generator) target() string {
	var parts []string
	for size := g.length(g.LinkBytes); size > 0; size -= len(parts[len(parts)-1]) + 1 {
		part := g.text("", min(size, g.length(255)))
		if dots := g.IntN(8); dots < 2 && size > 2 {
			part = ".."[dots:]
		}
		parts = append(parts, part)
	}
	target := strings.Join(parts, "/")
	if len(target) < g.LinkBytes && g.IntN(4) == 0 {
		return "/" + target
	}
	return target
}

func (g generator) folder(spread, chain int) *tree.Entry {
	dir, taken := tree.NewDir([]fs.FileMode{0o755, 0o700}[g.IntN(2)]), map[string]bool{".": true, "..": true}
	if chain > 0 {
		dir.Children = append(dir.Children, g.folder(0, chain-1))
		dir.Children[0].Name = "deep"
	}
	for range g.IntN(1 + 14*spread) {
		var child *tree.Entry
		switch kind := g.IntN(6); {
		case kind == 0:
			child = g.folder(max(spread-1, 0), 0)
		case kind == 1 && g.LinkBytes > 0:
			child = tree.NewLink(g.target())
		default:
			size := []int{0, 1, 511, 512, 2047, 2048, 2049, g.IntN(20000)}[g.IntN(8)]
			child = tree.NewFile([]fs.FileMode{0o644, 0o755, 0o600}[g.IntN(3)], Noise(g.Uint64(), size))
		}
		// Names that share a long start clash once they are cut short.
		size := g.length(g.NameBytes)
		child.Name = g.text(strings.Repeat("p", g.IntN(2)*max(size-3, 0)), size)
		key := child.Name
		if g.FoldedCase {
			child.Name = strings.TrimRight(child.Name, ". ")
			key = strings.ToUpper(child.Name)
		}
		if key != "" && !taken[key] {
			taken[key] = true
			dir.Children = append(dir.Children, child)
		}
	}
	slices.SortFunc(dir.Children, func(a, b *tree.Entry) int { return strings.Compare(a.Name, b.Name) })
	return dir
}

// Noise makes the same bytes for the same seed.
func Noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed))).Read(data) // It cannot fail.
	return data
}

// Of makes a tree of files by path. A text that starts with "-> " makes a link.
func Of(t testing.TB, files map[string]string) *tree.Entry {
	t.Helper()
	root := tree.NewDir(0o755)
	for at, text := range files {
		entry := tree.NewFile(0o644, []byte(text))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			entry = tree.NewLink(target)
		}
		var err error
		root, err = root.With(at, entry)
		testkit.Must(t, err)
	}
	return root
}

// Image writes a new file with write, and returns its path.
func Image(t testing.TB, write func(io.WriterAt) (int64, error)) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "image"))
	testkit.Must(t, err)
	defer file.Close()
	size, err := write(file)
	testkit.Must(t, err)
	if end, _ := file.Seek(0, io.SeekEnd); end != size || size%4096 != 0 {
		t.Fatalf("the image has %d bytes and claims %d, which must be whole 4 KiB", end, size)
	}
	return file.Name()
}

// Item is what must survive of an entry.
type Item struct {
	Mode    fs.FileMode
	Content string // a file's hash, or a link's target
}

// Listing holds the items by path.
type Listing map[string]Item

// Add lists one entry.
func (l Listing) Add(t testing.TB, at string, mode fs.FileMode, target string, content io.WriterTo) {
	t.Helper()
	if mode.IsRegular() {
		hash := sha256.New()
		_, err := content.WriteTo(hash)
		testkit.Must(t, err)
		target = fmt.Sprintf("%x", hash.Sum(nil))
	}
	l[at] = Item{mode, target}
}

// List describes a tree.
func List(t testing.TB, root *tree.Entry) Listing {
	t.Helper()
	l := Listing{}
	for at, entry := range root.All() {
		l.Add(t, at, entry.Mode, entry.Target, entry)
	}
	return l
}

// ListVolume describes what a reader listed.
func ListVolume(t testing.TB, v *volume.Volume, image io.ReaderAt) Listing {
	t.Helper()
	l := Listing{}
	for _, entry := range v.Entries {
		l.Add(t, entry.Path, entry.Mode, entry.Target, bufio.NewReader(entry.Open(image)))
	}
	return l
}

// ListFolder describes a folder, however long its paths are.
func ListFolder(t testing.TB, dir string) Listing {
	t.Helper()
	root, err := os.OpenRoot(dir)
	testkit.Must(t, err)
	defer root.Close()
	l := Listing{}
	testkit.Must(t, fs.WalkDir(root.FS(), ".", func(at string, _ fs.DirEntry, err error) error {
		if err != nil || at == "." {
			return err
		}
		info, err := root.Lstat(at)
		testkit.Must(t, err)
		mode, target, data := info.Mode(), "", []byte(nil)
		if mode.IsRegular() {
			data, err = root.ReadFile(at)
		} else if !mode.IsDir() {
			mode |= 0o777
			target, err = root.Readlink(at)
		}
		l.Add(t, at, mode, target, bytes.NewReader(data))
		return err
	}))
	return l
}

// Bare is what a format without links and modes keeps.
func (l Listing) Bare() Listing {
	bare := Listing{}
	for at, item := range l {
		if item.Mode.Type() != fs.ModeSymlink {
			bare[at] = Item{item.Mode.Type(), item.Content}
		}
	}
	return bare
}

// Same fails the test at the first path where two listings differ.
func Same(t testing.TB, got, want Listing) {
	t.Helper()
	for _, listing := range []Listing{want, got} {
		for _, at := range slices.Sorted(maps.Keys(listing)) {
			gotItem, isThere := got[at]
			if wantItem, isWanted := want[at]; gotItem != wantItem || isThere != isWanted {
				t.Fatalf("%q:\n got %v (%t)\nwant %v (%t)", at, gotItem, isThere, wantItem, isWanted)
			}
		}
	}
}

// CheckVolume fails the test if a listing breaks what package volume promises.
func CheckVolume(t testing.TB, v *volume.Volume, image []byte) {
	t.Helper()
	folders := map[string]bool{".": true}
	for _, entry := range v.Entries {
		_, seen := folders[entry.Path]
		if seen || !filepath.IsLocal(entry.Path) || path.Clean(entry.Path) != entry.Path || !folders[path.Dir(entry.Path)] {
			t.Fatalf("the path %q is repeated, unclean or in no folder", entry.Path)
		}
		folders[entry.Path] = entry.Mode.IsDir()
		if size, err := io.Copy(io.Discard, entry.Open(bytes.NewReader(image))); err != nil || size != entry.Size {
			t.Fatalf("%q gave %d of %d bytes: %v", entry.Path, size, entry.Size, err)
		}
	}
}
