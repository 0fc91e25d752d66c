package image

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

func TestEveryFormatReadsBackWithItsLateFile(t *testing.T) {
	for _, name := range Names() {
		if Named(name).Installs { // It needs an image and a kernel, which package installer's tests have.
			continue
		}
		root, err := trees.Of(t, map[string]string{"early": "text"}).With("late", tree.NewLateFile(0o644))
		testkit.Must(t, err)
		content := Content{Root: root, Label: "config-2", Epoch: tree.DefaultEpoch, FillLate: func() error {
			root.Lookup("late").SetData(root.Lookup("early").Sum[:])
			return nil
		}}
		opened, err := drive.Open(store(t, Named(name), content))
		testkit.Must(t, err)
		defer opened.Close()
		late, err := opened.ReadFile("late")
		testkit.Must(t, err)
		want := tree.NewFile(0o644, []byte("text")).Sum
		if string(opened.Format) != name || string(late) != string(want[:]) {
			t.Errorf("%s opens as %s, and its late file holds %x", name, opened.Format, late)
		}
	}
}

func store(t *testing.T, format Format, content Content) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "drive"+format.Extension)
	if HasExtension(path) == format.IsFolder() {
		t.Errorf("%s is taken for the wrong kind of output", path)
	}
	if format.IsFolder() {
		testkit.Must(t, format.WriteFolder(t.Context(), path, content))
		return path
	}
	file, err := os.Create(path)
	testkit.Must(t, err)
	defer file.Close()
	_, err = format.Write(t.Context(), file, content)
	testkit.Must(t, err)
	return path
}

func TestIronicBytesDependOnNeitherCoresNorTheClock(t *testing.T) {
	image := ironicImage{image: bytes.Repeat(trees.Noise(0, 20_000), 300)}
	encode := func(cores int) string {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		var text strings.Builder
		testkit.Must(t, image.encode(&text))
		return text.String()
	}
	text := encode(1)
	if encode(8) != text {
		t.Error("eight cores give other bytes than one")
	}
	packed, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	testkit.Must(t, err)
	unpacked, err := io.ReadAll(packed)
	testkit.Must(t, err)
	if !packed.ModTime.IsZero() || !bytes.Equal(unpacked, image.image) {
		t.Errorf("it unpacks to %d bytes of %v", len(unpacked), packed.ModTime)
	}
}

func TestIronicLimitIsExact(t *testing.T) {
	var image ironicImage
	if _, err := image.WriteAt([]byte{1}, IronicLimit-1); err != nil {
		t.Error(err)
	}
	if _, err := image.WriteAt([]byte{1}, IronicLimit); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestIronicIsWarnedOfADriveThatItsAPIRefuses(t *testing.T) {
	noise := make([]byte, 50<<20)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	testkit.Must(t, err)
	for _, c := range []struct {
		data     []byte
		warnings int
	}{{noise, 1}, {noise[:47<<20], 0}, {make([]byte, 50<<20), 0}} {
		root, err := tree.NewDir(0o755).With("bulk", tree.NewFile(0o644, c.data))
		testkit.Must(t, err)
		var problems diag.List
		Named("ironic").CheckTree(root, CheckOptions{}, &problems)
		if len(problems) != c.warnings || problems.Failed() {
			t.Errorf("%d MiB draw %q", len(c.data)>>20, problems)
		}
	}
}

func TestIronicCountsASealedPartWithoutUsingItUp(t *testing.T) {
	const size = 50 << 20
	part := tree.NewGeneratedFile(0o644, size, func(w io.Writer) error {
		_, err := io.CopyN(w, rand.NewChaCha8([32]byte{}), size)
		return err
	})
	root, err := tree.NewDir(0o755).With("part", part)
	testkit.Must(t, err)
	var problems diag.List
	Named("ironic").CheckTree(root, CheckOptions{}, &problems)
	if len(problems) != 1 || problems.Failed() {
		t.Errorf("it draws %q", problems)
	}
	_, err = root.Lookup("part").WriteTo(io.Discard)
	testkit.Must(t, err)
}
