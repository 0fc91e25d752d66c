package iso

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

func write(t testing.TB, root *tree.Entry) []byte {
	t.Helper()
	return []byte(testkit.ReadFile(t, trees.Image(t, func(image io.WriterAt) (int64, error) {
		return Write(t.Context(), image, root, Options{Label: "config-2", Epoch: tree.DefaultEpoch})
	})))
}

func read(image []byte) (*volume.Volume, error) {
	return Read(bytes.NewReader(image), int64(len(image)))
}

func list(t *testing.T, image []byte) trees.Listing {
	t.Helper()
	v, err := read(image)
	testkit.Must(t, err)
	return trees.ListVolume(t, v, bytes.NewReader(image))
}

func TestRandomTreesComeBack(t *testing.T) {
	for seed := range uint64(60) {
		root := trees.Random(seed, trees.Rules{Letters: trees.AnyLetters, NameBytes: 255, LinkBytes: 4095, Depth: 20})
		image := write(t, root)
		want := trees.List(t, root)
		trees.Same(t, list(t, image), want)
		if !bytes.Equal(image, write(t, root)) {
			t.Fatal("a second image differs")
		}
		joliet, err := ReadJoliet(bytes.NewReader(image), int64(len(image)))
		testkit.Must(t, err)
		if len(joliet.Entries) != len(want.Bare()) {
			t.Fatalf("Joliet has %d entries of %d", len(joliet.Entries), len(want.Bare()))
		}
	}
}

func TestEveryLengthOfNameAndLink(t *testing.T) {
	files := map[string]string{
		"odd/root": "-> /", "odd/slash": "-> a/", "odd/slashes": "-> //a//b",
		"odd/dots": "-> " + strings.Repeat("../", 400) + ".",
	}
	for length := 1; length <= 255; length++ {
		files["names/"+strings.Repeat("n", length)] = "text"
	}
	for length := 1; length <= 600; length++ {
		files[fmt.Sprint("links/", length)] = "-> " + strings.Repeat("abcdefgh/", 70)[:length]
	}
	root := trees.Of(t, files)
	trees.Same(t, list(t, write(t, root)), trees.List(t, root))
}

func TestLateFilesAndTimes(t *testing.T) {
	root, err := trees.Of(t, map[string]string{"z": "early"}).With("a", tree.NewLateFile(0o600))
	testkit.Must(t, err)
	epoch := time.Unix(1700000000, 0)
	image := []byte(testkit.ReadFile(t, trees.Image(t, func(image io.WriterAt) (int64, error) {
		return Write(t.Context(), image, root, Options{Label: "cidata", Epoch: epoch, FillLate: func() error {
			root.Lookup("a").SetData(root.Lookup("z").Sum[:])
			return nil
		}})
	})))
	trees.Same(t, list(t, image), trees.List(t, root))
	v, _ := read(image)
	if got, want := v.Find("z").ModTime, root.Lookup("z").ModTime(epoch); v.Label != "cidata" || !got.Equal(want) {
		t.Errorf("label %q and time %v, want %v", v.Label, got, want)
	}
}

func TestNamesWithoutRockRidge(t *testing.T) {
	image := write(t, trees.Of(t, map[string]string{"Dir/User-Data": "a", "Dir/user-data": "b", "x:y.txt": "c"}))
	paths := func() string {
		return strings.Join(slices.Sorted(maps.Keys(list(t, image))), " ")
	}
	image[bytes.Index(image, []byte("SP\x07\x01"))] = 'X'
	if got := paths(); got != "Dir Dir/User-Data Dir/user-data x_y.txt" {
		t.Errorf("Joliet: %s", got)
	}
	image[17*SectorSize+88] = 0
	if got := paths(); got != "dir dir/user_data dir/user_data_1 x_y.txt" {
		t.Errorf("plain: %s", got)
	}
}

func sample(t testing.TB) []byte {
	return write(t, trees.Of(t, map[string]string{
		"dir/sub/file": "text", "dir/aa": "one", "dir/bb": "two", strings.Repeat("n", 200): "-> dir/aa",
	}))
}

func TestDamageIsRefused(t *testing.T) {
	// The first of each plain name is in its Rock Ridge record.
	record := func(image []byte, id string) []byte { return image[bytes.Index(image, []byte(id))-recordName:] }
	name := func(image []byte, text string) []byte {
		return image[bytes.Index(image, []byte("NM\x07\x01\x00"+text))+5:]
	}
	for want, damage := range map[string]func([]byte) []byte{
		"truncated": func(image []byte) []byte { return image[:len(image)-1] },
		"form a loop at": func(image []byte) []byte {
			copy(record(image, "SUB")[2:18], image[descriptorsAt+158:])
			return image
		},
		"past the image": func(image []byte) []byte {
			putBoth32(record(image, "AA.;1")[recordSize:], 1<<30)
			return image
		},
		"two addresses": func(image []byte) []byte {
			record(image, "AA.;1")[recordSector]++
			return image
		},
		"broken record": func(image []byte) []byte {
			record(image, "BB.;1")[0] = 0
			return image
		},
		"another name": func(image []byte) []byte {
			record(image, "AA.;1")[recordFlags] = flagMoreExtents
			return image
		},
		"folder and a file": func(image []byte) []byte {
			record(image, "AA.;1")[recordFlags] = flagDirectory
			return image
		},
		`the name ".."`: func(image []byte) []byte {
			copy(name(image, "aa"), "..")
			return image
		},
		`the name "/a"`: func(image []byte) []byte {
			copy(name(image, "aa"), "/a")
			return image
		},
		`"dir/bb" twice`: func(image []byte) []byte {
			copy(name(image, "aa"), "bb")
			return image
		},
		"have no end": func(image []byte) []byte {
			image[18*SectorSize+1] = 0
			return image
		},
		"areas form a loop": func(image []byte) []byte {
			long := record(image, "NNNNNN")
			pointer := long[bytes.Index(long, []byte("CE\x1c")):][:pointerSize]
			putBoth32(pointer[20:], pointerSize)
			copy(image[binary.LittleEndian.Uint32(pointer[4:])*SectorSize+binary.LittleEndian.Uint32(pointer[12:]):],
				pointer)
			return image
		},
	} {
		if _, err := read(damage(sample(t))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestFileInSeveralExtents(t *testing.T) {
	image := sample(t)
	first, second := bytes.Index(image, []byte("AA.;1")), bytes.Index(image, []byte("BB.;1"))
	image[first-recordName+recordFlags] = flagMoreExtents
	copy(image[second:], "AA")
	v, err := read(image)
	testkit.Must(t, err)
	if text, err := io.ReadAll(v.Find("dir/aa").Open(bytes.NewReader(image))); string(text) != "onetwo" {
		t.Errorf("got %q, %v", text, err)
	}
}

// holdsItsPromises reads an image that may be damaged in any way.
func holdsItsPromises(t *testing.T, image []byte) {
	for _, read := range []func(io.ReaderAt, int64) (*volume.Volume, error){Read, ReadJoliet} {
		if v, err := read(bytes.NewReader(image), int64(len(image))); err == nil && v != nil {
			trees.CheckVolume(t, v, image)
		}
	}
}

func TestEveryByteOfTheStructureMayChange(t *testing.T) {
	image := sample(t)
	for i := descriptorsAt; i < len(image); i++ {
		if old := image[i]; old != 0 && old != ' ' || image[i-1] != old {
			for _, image[i] = range []byte{0, 1, old + 1, 0xff} {
				holdsItsPromises(t, image)
			}
			image[i] = old
		}
	}
}

// FuzzRead changes a sound image at a few places, since random bytes would not get past its header.
func FuzzRead(f *testing.F) {
	sound := sample(f)
	f.Add(uint16(3*SectorSize), []byte{34}, uint16(5*SectorSize+300), []byte("CL\x0c\x01\x13\x00\x00\x00\x00\x00\x00\x13"))
	f.Add(uint16(158), []byte{21, 0, 0, 0, 0, 0, 0, 21}, uint16(4*SectorSize+237), []byte("SL\x09\x01\x01\x01\x02.."))
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, alsoAt uint16, alsoPatch []byte) {
		image := bytes.Clone(sound)
		copy(image[descriptorsAt+int(at)%(len(image)-descriptorsAt):], patch)
		copy(image[descriptorsAt+int(alsoAt)%(len(image)-descriptorsAt):], alsoPatch)
		holdsItsPromises(t, image)
	})
}

func TestCutByLinux(t *testing.T) {
	whole, cut := "a/"+strings.Repeat("n", 253), "a/"+strings.Repeat("é", 127)
	if got := CutByLinux(trees.Of(t, map[string]string{whole: "", cut: ""})); !slices.Equal(got, []string{cut}) {
		t.Error(got)
	}
}
