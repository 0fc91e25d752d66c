package fat

import (
	"bytes"
	"fmt"
	"io"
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

func comesBack(t *testing.T, root *tree.Entry) []byte {
	t.Helper()
	image := write(t, root)
	v, err := read(image)
	testkit.Must(t, err)
	trees.Same(t, trees.ListVolume(t, v, bytes.NewReader(image)).Bare(), trees.List(t, root).Bare())
	return image
}

func TestRandomTreesComeBack(t *testing.T) {
	for seed := range uint64(60) {
		root := trees.Random(seed, trees.Rules{
			Letters: "abAB01._- ~;+é日😀", NameBytes: 255, LinkBytes: 50, Depth: 20, FoldedCase: true,
		})
		if !bytes.Equal(comesBack(t, root), write(t, root)) {
			t.Fatal("a second image differs")
		}
	}
}

func TestSmallDrive(t *testing.T) {
	root := trees.Of(t, map[string]string{"user-data": "#cloud-config\n"})
	image := comesBack(t, root)
	if labels := bytes.Count(image, []byte("config-2   ")); len(image) != 32<<10 || labels != 2 {
		t.Errorf("%d bytes, and the label in %d places", len(image), labels)
	}
	v, _ := read(image)
	got, want := v.Entries[0].ModTime, root.Children[0].ModTime(tree.DefaultEpoch).Truncate(2*time.Second)
	if !got.Equal(want) || v.Label != "config-2" {
		t.Errorf("label %q and time %v, want %v", v.Label, got, want)
	}
}

func TestGeometryFitsEverySize(t *testing.T) {
	for size := int64(1); size < 1<<32; size += 1 + size/500 {
		g, total, err := fit(64, []*node{{bytes: size}})
		testkit.Must(t, err)
		bits := int64(32)
		if g.clusters <= maxClusters12 {
			bits = 12
		} else if g.clusters <= maxClusters16 {
			bits = 16
		}
		if bits != g.bits || g.clusters*g.clusterSize < size || g.tableSize*8/g.bits < firstCluster+g.clusters ||
			total > size+size/12+80<<10 {
			t.Fatalf("%d bytes get %d: %+v", size, total, g)
		}
	}
}

func TestWideRootTakesFAT32(t *testing.T) {
	root := tree.NewDir(0o755)
	for i := range 9000 {
		root.Children = append(root.Children, tree.NewFile(0o644, fmt.Append(nil, i)))
		root.Children[i].Name = fmt.Sprintf("file-%05d", i)
	}
	if image := comesBack(t, root); string(image[82:87]) != "FAT32" {
		t.Errorf("the type is %q", image[82:87])
	}
}

func TestShortNameIsNoOtherLongName(t *testing.T) {
	dir := trees.Of(t, map[string]string{"longfilename.txt": "", "longfi~1.txt": ""})
	namer := newShortNamer(dir)
	if got := namer.name("longfilename.txt") + "|" + namer.name("longfi~1.txt"); got != "LONGFI~2TXT|LONGFI~1TXT" {
		t.Error(got)
	}
}

func TestCheckNamesWhatCannotBeKept(t *testing.T) {
	root := trees.Of(t, map[string]string{
		"a/Readme": "", "a/README/x": "", "É": "", "é": "", "b:c": "", "dot.": "", "tab\t": "", "link?": "-> a",
	})
	root, _ = root.With("big", tree.NewFileFrom(0o644, nil, 1<<32))
	wide := tree.NewDir(0o755)
	for i := range 4000 {
		wide.Children = append(wide.Children, &tree.Entry{Name: fmt.Sprintf("%0250d", i)})
	}
	root, _ = root.With("wide", wide)
	_, err := Write(t.Context(), nil, root, Options{})
	for _, want := range []string{`"a/Readme": its name differs from "a/README"`, `"é": its name differs`, `"b:c": its name holds ':'`, `"dot."`, `"tab\t"`, `"big"`, "/wide"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("no %s in\n%v", want, err)
		}
	}
	if strings.Contains(err.Error(), "link") {
		t.Error("a link, which is not stored, was refused")
	}
}

func sample(t testing.TB) []byte {
	return write(t, trees.Of(t, map[string]string{
		"dir/a-rather-long-name": strings.Repeat("x", 1200), "dir/sub/file": "text",
	}))
}

func TestDamageIsRefused(t *testing.T) {
	slot := func(image []byte, short string) []byte { return image[bytes.Index(image, []byte(short)):] }
	for want, damage := range map[string]func([]byte) []byte{
		"truncated": func(image []byte) []byte { return image[:len(image)-1] },
		"tables differ": func(image []byte) []byte {
			image[sectorSize+6]++
			return image
		},
		"dir/sub loops": func(image []byte) []byte {
			slot(image, "SUB  ")[26] = firstCluster
			return image
		},
		"dir loops": func(image []byte) []byte {
			copy(image[515:], "\x02\xf0")
			copy(image[1027:], "\x02\xf0")
			return image
		},
		"holds no data": func(image []byte) []byte {
			slot(image, "FILE  ")[27] = 9
			return image
		},
		"in clusters that": func(image []byte) []byte {
			slot(image, "FILE  ")[29] = 9
			return image
		},
		"broken long name": func(image []byte) []byte {
			slot(image, "FILE  ")[0] = 0
			return image
		},
		`the name "/ile"`: func(image []byte) []byte {
			slot(image, "f\x00i\x00l")[0] = '/'
			return image
		},
	} {
		if _, err := read(damage(sample(t))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func holdsItsPromises(t *testing.T, image []byte) {
	if v, err := read(image); err == nil {
		trees.CheckVolume(t, v, image)
	}
}

func TestEveryByteOfTheStructureMayChange(t *testing.T) {
	image := sample(t)
	for i, old := range image {
		if i < 64 || old != 0 && old != 'x' {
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
	f.Add(uint16(16), []byte{1}, uint16(515), []byte{3, 0x20, 0})
	f.Add(uint16(22), []byte{0, 0}, uint16(36), []byte{1, 0, 0, 0, 0x80, 0, 0, 0, 2, 0, 0, 0})
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, alsoAt uint16, alsoPatch []byte) {
		image := bytes.Clone(sound)
		copy(image[int(at)%len(image):], patch)
		copy(image[int(alsoAt)%len(image):], alsoPatch)
		holdsItsPromises(t, image)
	})
}
