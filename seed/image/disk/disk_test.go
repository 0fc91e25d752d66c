package disk

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"cfgdrive/test/testkit"
)

// testdata/make-samples writes these. The e2e tests make many more with the real tools.
var samples = []string{"bare-v2.qcow2", "gpt-zlib.qcow2", "mbr-zstd.qcow2", "overlay.qcow2"}

func openSample(t testing.TB, name string) *Disk {
	t.Helper()
	d, err := Open(filepath.Join("testdata", name), Options{})
	testkit.Must(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

// rawOf copies only the data, as one who writes the image to a disk would.
func rawOf(t testing.TB, d *Disk) []byte {
	t.Helper()
	extents, err := d.Data()
	testkit.Must(t, err)
	raw := make([]byte, d.Size())
	for _, e := range extents {
		_, err := d.ReadAt(raw[e.Offset:][:e.Size], e.Offset)
		testkit.Must(t, err)
	}
	return raw
}

func inMemory(raw []byte) *Disk {
	return &Disk{SectionReader: io.NewSectionReader(bytes.NewReader(raw), 0, int64(len(raw)))}
}

func TestBytesAreThoseOfQemu(t *testing.T) {
	sums := testkit.ReadFile(t, "testdata/raw.sha256")
	for _, name := range samples {
		d := openSample(t, name)
		whole, err := io.ReadAll(d)
		testkit.Must(t, err)
		if !strings.Contains(sums, fmt.Sprintf("%x %s", sha256.Sum256(whole), name)) || !bytes.Equal(whole, rawOf(t, d)) {
			t.Errorf("%s reads differently", name)
		}
	}
}

func TestFiles(t *testing.T) {
	var numbers strings.Builder
	for i := range 5000 {
		fmt.Fprintln(&numbers, i+1)
	}
	sparse := make([]byte, 300<<10+1)
	for _, block := range []int{0, 2, 4, 6, 8, 10, 300} {
		sparse[block<<10] = 'x'
	}
	for _, name := range samples {
		root, err := openSample(t, name).Root()
		testkit.Must(t, err)
		for path, want := range map[string]string{
			"etc/os-release": "ID=debian\nVERSION_ID=\"12\"\n", "etc/long": numbers.String(),
			"usr/sparse": string(sparse), "boot/vmlinuz": "kernel\n",
		} {
			if got, err := root.ReadFile(path); err != nil || string(got) != want {
				t.Errorf("%s: %s has %d bytes, %v", name, path, len(got), err)
			}
		}
		for path, want := range map[string]error{
			"etc/loop": fs.ErrNotExist, "etc/passwd/x": fs.ErrNotExist, "lib/none": fs.ErrNotExist,
			"run/x": errors.ErrUnsupported, "../x": fs.ErrInvalid,
		} {
			if _, err := root.Stat(path); !errors.Is(err, want) {
				t.Errorf("%s: %s gives %v, want %v", name, path, err, want)
			}
		}
		if _, err := root.Stat("srv/x"); errors.Is(err, errors.ErrUnsupported) == (name == "bare-v2.qcow2") {
			t.Errorf("%s: a path under a mount from another disk gives %v", name, err)
		}
		usr, err := fs.Sub(root, "usr/lib")
		testkit.Must(t, err)
		testkit.Must(t, fstest.TestFS(usr, "os-release", "systemd/systemd"))
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	const incompat = 1024 + 0x60
	sound := rawOf(t, openSample(t, "bare-v2.qcow2"))
	for want, change := range map[string]func(raw []byte){
		"needs replay":           func(raw []byte) { raw[incompat] |= 0x4 },
		"inline_data":            func(raw []byte) { raw[incompat+1] |= 0x80 },
		"unknown feature 0x1000": func(raw []byte) { raw[incompat+3] |= 0x10 },
		"XFS":                    func(raw []byte) { copy(raw, "XFSB") },
		"LVM":                    func(raw []byte) { copy(raw[512:], "LABELONE") },
		"btrfs":                  func(raw []byte) { copy(raw[0x10040:], "_BHRfS_M") },
		"no filesystem":          func(raw []byte) { clear(raw) },
	} {
		raw := slices.Clone(sound)
		change(raw)
		_, err := inMemory(raw).Root()
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestChecksumsShowDamage(t *testing.T) {
	raw := rawOf(t, openSample(t, "gpt-zlib.qcow2"))
	raw[bytes.Index(raw, []byte("passwd"))] = 'q'
	if _, err := inMemory(raw).Root(); err == nil || !strings.Contains(err.Error(), "wrong checksum") {
		t.Errorf("a changed name gave %v", err)
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	packed, overlay := testkit.ReadFile(t, "testdata/gpt-zlib.qcow2"), testkit.ReadFile(t, "testdata/overlay.qcow2")
	for _, c := range []struct {
		name, content string
		options       Options
		want          string
	}{
		{"a", packed[:len(packed)*4/5], Options{}, "truncated"},
		{"a", packed[:50], Options{}, "cut off"},
		{"a", "\xfd7zXZ", Options{}, "format xz"},
		{"a", overlay, Options{}, "its backing file"},
		{"a", overlay, Options{Alone: true}, "another file"},
		{"gpt-zlib.qcow2", overlay, Options{}, "form a loop"},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		testkit.Must(t, os.WriteFile(path, []byte(c.content), 0o600))
		if _, err := Open(path, c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

// explore reads what it can of a disk. Its limits are for folders that hold themselves, and for vast holes.
func explore(d *Disk) {
	root, err := d.Root()
	if err != nil {
		return
	}
	seen := 0
	_ = fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, _ error) error {
		seen++
		if seen > 100 {
			return fs.SkipAll
		}
		if file, err := root.Open(path); err == nil {
			_, _ = io.CopyN(io.Discard, file, 1<<19)
		}
		return nil
	})
}

// fuzzChanges calls try with each sample changed in a few places. A change is three bytes of place and one of value.
// The places are near bytes that are not zero, since most of an image is unused.
func fuzzChanges(f *testing.F, images [][]byte, try func([]byte)) {
	const changeSize, reach = 4, 16
	places := make([][]int, len(images))
	for i, image := range images {
		for at := 0; at+reach <= len(image); at += reach {
			if len(bytes.Trim(image[at:at+reach], "\x00\xff\n0123456789")) > 0 {
				places[i] = append(places[i], at)
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		var changes []byte
		for range 1 + i%20 {
			changes = binary.LittleEndian.AppendUint32(changes, random.Uint32())
		}
		f.Add(uint8(i), changes)
	}
	f.Fuzz(func(_ *testing.T, which uint8, changes []byte) {
		i := int(which) % len(images)
		flip := func() {
			for change := range slices.Chunk(changes[len(changes)%changeSize:], changeSize) {
				place := places[i][int(binary.LittleEndian.Uint16(change))%len(places[i])]
				images[i][place+int(change[2])%reach] ^= change[3]
			}
		}
		flip()
		defer flip()
		try(images[i])
	})
}

func FuzzRaw(f *testing.F) {
	var images [][]byte
	for _, name := range samples[:3] {
		images = append(images, rawOf(f, openSample(f, name)))
	}
	fuzzChanges(f, images, func(raw []byte) { explore(inMemory(raw)) })
}

func FuzzQcow2(f *testing.F) {
	var images [][]byte
	for _, name := range samples {
		images = append(images, []byte(testkit.ReadFile(f, "testdata", name)))
	}
	fuzzChanges(f, images, func(file []byte) {
		top, err := openQcow2(inMemory(file).SectionReader, Options{})
		if err != nil {
			return
		}
		d := &Disk{SectionReader: io.NewSectionReader(top, 0, top.Size()), top: top}
		_, _ = d.Data()
		explore(d)
	})
}
