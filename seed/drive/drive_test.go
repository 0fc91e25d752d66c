package drive_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/output"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

// withManifest adds a manifest that lists root, and then more.
func withManifest(t testing.TB, root *tree.Entry, more ...manifest.Entry) *tree.Entry {
	t.Helper()
	root, err := root.With(".", trees.Of(t, map[string]string{
		"user-data": "#cloud-config\n", "meta-data": "instance-id: a\n", manifest.IDPath: "a\n",
	}))
	testkit.Must(t, err)
	var m manifest.Manifest
	for at, entry := range root.All() {
		listed := manifest.Entry{Path: at, Type: manifest.Dir, Mode: manifest.Mode(entry.Mode.Perm()), Target: entry.Target}
		if entry.IsLink() {
			listed.Type = manifest.Link
		} else if entry.IsFile() {
			listed.Type, listed.Size, listed.SHA256 = manifest.File, entry.Size, fmt.Sprintf("%x", entry.Sum)
		}
		m.Entries = append(m.Entries, listed)
	}
	m.Entries = append(m.Entries, more...)
	root, err = root.With(manifest.Path, tree.NewFile(0o644, m.Marshal()))
	testkit.Must(t, err)
	return root
}

func write(t testing.TB, format drive.Format, label string, root *tree.Entry) string {
	t.Helper()
	if format == drive.Dir {
		dir := filepath.Join(t.TempDir(), "drive")
		testkit.Must(t, output.Dir(t.Context(), dir, root, tree.DefaultEpoch, func() error { return nil }))
		return dir
	}
	return trees.Image(t, func(image io.WriterAt) (int64, error) {
		if format == drive.VFAT {
			return fat.Write(t.Context(), image, root, fat.Options{Label: label, Epoch: tree.DefaultEpoch})
		}
		return iso.Write(t.Context(), image, root, iso.Options{Label: label, Epoch: tree.DefaultEpoch})
	})
}

func open(t testing.TB, path string) *drive.Drive {
	t.Helper()
	d, err := drive.Open(path)
	testkit.Must(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

// verify gives the errors of opening and verifying a drive.
func verify(t testing.TB, path string) error {
	d, err := drive.Open(path)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Verify(t.Context()).Problems.Err()
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want %q, got %v", want, err)
	}
}

func TestEveryFormatExtractsAlike(t *testing.T) {
	for seed := range uint64(4) {
		root := withManifest(t, trees.Random(seed, trees.Rules{
			Letters: "abAB01._- ~é😀", NameBytes: 200, LinkBytes: 900, Depth: 20, FoldedCase: true,
		}))
		for _, format := range []drive.Format{drive.ISO, drive.VFAT, drive.Dir} {
			path, dir := write(t, format, "cidata", root), filepath.Join(t.TempDir(), "new", "folder")
			testkit.Must(t, verify(t, path))
			testkit.Must(t, open(t, path).Extract(t.Context(), dir).Problems.Err())
			trees.Same(t, trees.ListFolder(t, dir), trees.List(t, root))
		}
	}
}

func TestPathsLongerThanTheKernelTakes(t *testing.T) {
	dir := t.TempDir()
	root := withManifest(t, trees.Of(t, map[string]string{
		strings.Repeat(strings.Repeat("d", 200)+"/", 30) + "file": "text",
	}))
	testkit.Must(t, open(t, write(t, drive.ISO, "cidata", root)).Extract(t.Context(), dir).Problems.Err())
	trees.Same(t, trees.ListFolder(t, dir), trees.List(t, root))
	testkit.Must(t, verify(t, dir))
}

func TestEveryFlippedByteIsNamed(t *testing.T) {
	root := withManifest(t, trees.Of(t, map[string]string{"dir/file": string(trees.Noise(1, 600)), "dir/link": "-> file"}))
	for _, format := range []drive.Format{drive.ISO, drive.VFAT} {
		path := write(t, format, "cidata", root)
		image := []byte(testkit.ReadFile(t, path))
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		testkit.Must(t, err)
		defer file.Close()
		put := func(at int, b byte) {
			_, err := file.WriteAt([]byte{b}, int64(at))
			testkit.Must(t, err)
		}
		for _, at := range []string{"dir/file", "user-data", "meta-data", manifest.Path} {
			data, _ := root.Lookup(at).Bytes()
			start := bytes.Index(image, data)
			for i, b := range data {
				put(start+i, b^1<<(i%8))
				wantError(t, verify(t, path), at)
				put(start+i, b)
			}
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, format := range []drive.Format{drive.ISO, drive.VFAT} {
		path := write(t, format, "cidata", withManifest(t, tree.NewDir(0o755)))
		for size := len(testkit.ReadFile(t, path)) - 1; size >= 0; size -= 509 {
			testkit.Must(t, os.Truncate(path, int64(size)))
			_, err := drive.Open(path)
			wantError(t, err, "truncated")
		}
	}
}

func TestVerifyHoldsTheListingToTheManifest(t *testing.T) {
	for want, change := range map[string]string{
		"file is missing":          "rm file",
		`"extra" is not in the`:    "touch extra",
		"file has 0 bytes":         ": >file",
		"file has mode 0755":       "chmod 755 file",
		`link links to "other"`:    "ln -sf other link",
		"file is a dir":            "rm file; mkdir file",
		"manifest.json is missing": "rm cfgdrive/manifest.json",
	} {
		dir := write(t, drive.Dir, "", withManifest(t, trees.Of(t, map[string]string{"file": "text", "link": "-> file"})))
		testkit.Run(t, dir, "sh", "-ec", change)
		wantError(t, verify(t, dir), want)
	}
}

func TestVerifyReadsJolietToo(t *testing.T) {
	path := write(t, drive.ISO, "cidata", withManifest(t, tree.NewDir(0o755)))
	image := []byte(testkit.ReadFile(t, path))
	record := image[bytes.Index(image, []byte("\x00u\x00s\x00e\x00r"))-33:]
	record[10], record[17] = 1, 1 // its size, in both byte orders
	testkit.Must(t, os.WriteFile(path, image, 0o600))
	wantError(t, verify(t, path), "Joliet")
}

func TestHandMadeDrives(t *testing.T) {
	noCloud := map[string]string{"user-data": "#cloud-config\n", "meta-data": ""}
	const meta, latest = `{"uuid": "a"}`, "openstack/latest/meta_data.json"
	for _, c := range []struct {
		label string
		files map[string]string
		want  string
	}{
		{"CIDATA", noCloud, ""},
		{"CONFIG-2", map[string]string{latest: meta}, ""},
		{"config-2", map[string]string{"openstack/2018-08-27": "-> latest", latest: meta}, ""},
		{"CiData", noCloud, "mixed case"},
		{"CDROM", noCloud, "label it cidata"},
		{"config-2", noCloud, "in the nocloud layout"},
		{"cidata", map[string]string{latest: meta}, "label it config-2"},
		{"cidata", map[string]string{"user-data": ""}, "meta-data is missing"},
		{"cidata", map[string]string{"user-data.txt": "", "meta-data": ""},
			"the drive has user-data.txt: name it user-data"},
		{"cidata", map[string]string{"seed/user-data": "", "seed/meta-data": ""}, "the drive has seed/meta-data"},
		{"cidata", map[string]string{"user-data": "-> user-data", "meta-data": ""}, "user-data is missing"},
		{"config-2", map[string]string{"openstack/2015-10-15/x": "", latest: meta}, "a dated folder hides"},
		{"config-2", map[string]string{latest: meta, "openstack/latest/user-data": ""},
			"name it openstack/latest/user_data"},
		{"config-2", map[string]string{latest: "{}"}, "has no uuid"},
		{"config-2", map[string]string{latest: meta, "openstack/latest/network_data.json": "{"}, "network_data.json:1"},
		{"cidata", map[string]string{"user-data": "\ufeff#cloud-config\n", "meta-data": ""}, "byte order mark"},
		{"cidata", map[string]string{"user-data": "#cloud-config\nruncmds: [a]\n", "meta-data": ""}, "user-data:2:1"},
		{"FILES", map[string]string{"readme": ""}, "no config drive"},
	} {
		got := open(t, write(t, drive.ISO, c.label, trees.Of(t, c.files))).Inspect(false).Problems.Error()
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s with %v: want %q, got %q", c.label, c.files, c.want, got)
		}
	}
}

func TestFailedExtractLeavesNothing(t *testing.T) {
	outside := t.TempDir()
	link := func(at, target string) manifest.Entry {
		return manifest.Entry{Path: at, Type: manifest.Link, Mode: 0o777, Target: target}
	}
	root := trees.Of(t, map[string]string{"dir/file": "sound text"})
	damaged := write(t, drive.ISO, "cidata", withManifest(t, root))
	changed := strings.Replace(testkit.ReadFile(t, damaged), "sound text", "other text", 1)
	testkit.Must(t, os.WriteFile(damaged, []byte(changed), 0o600))
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, c := range []struct {
		ctx        context.Context
		path, want string
	}{
		{t.Context(), damaged, "dir/file is damaged"},
		{stopped, write(t, drive.ISO, "cidata", root), "canceled"},
		// On FAT, links come from the manifest, which must not put one through another or over a folder.
		{t.Context(), write(t, drive.VFAT, "cidata", withManifest(t, root, link("out", outside), link("out/planted", "x"))),
			"out/planted is missing"},
		{t.Context(), write(t, drive.VFAT, "cidata", withManifest(t, root, link("dir", outside))), "dir is a dir"},
	} {
		parent := t.TempDir()
		for _, dir := range []string{parent, filepath.Join(parent, "new", "folder")} {
			wantError(t, open(t, c.path).Extract(c.ctx, dir).Problems.Err(), c.want)
			trees.Same(t, trees.ListFolder(t, parent), trees.ListFolder(t, outside))
		}
	}
	trees.Same(t, trees.ListFolder(t, outside), nil)
}

func TestIronicTextAsPeopleSaveIt(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := io.WriteString(packer, testkit.ReadFile(t, write(t, drive.ISO, "cidata", withManifest(t, tree.NewDir(0o755)))))
	testkit.Must(t, err)
	testkit.Must(t, packer.Close())
	text, dir := base64.StdEncoding.EncodeToString(packed.Bytes()), t.TempDir()
	wrapped := "\ufeff" + text[:76] + "\r\n" + text[76:] + " \r\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, saved := range []string{text, wrapped, utf16} {
		testkit.WriteFiles(t, dir, map[string]string{"drive": saved})
		testkit.Must(t, verify(t, filepath.Join(dir, "drive")))
	}
}

func TestOpenSaysWhatIsNoDrive(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"spec": "hostname: a\n", "empty": "", "qcow2": "QFI\xfb", "cut": "H4sIAAAAAAAAA0tM",
	})
	for name, isNone := range map[string]bool{"spec": true, "empty": true, "qcow2": true, "cut": false, "absent": false} {
		_, err := drive.Open(filepath.Join(dir, name))
		problem, _ := errors.AsType[*diag.Problem](err)
		if problem == nil || filepath.Base(problem.File) != name || errors.Is(err, drive.ErrNotADrive) != isNone {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// FuzzDrive runs every command's work on a changed image of either format.
func FuzzDrive(f *testing.F) {
	root := trees.Of(f, map[string]string{
		"user-data": "#cloud-config\nruncmd: [a]\n", "meta-data": "instance-id: a\n", "dir/link": "-> ../user-data",
	})
	paths := map[bool]string{true: write(f, drive.ISO, "cidata", root), false: write(f, drive.VFAT, "cidata", root)}
	f.Add(true, uint32(19*2048+200), []byte("\x00\x01"))
	f.Add(false, uint32(0), []byte("H4sI"))
	f.Add(false, uint32(11), append(make([]byte, 435), "\x00\x00\x00\x00\xee\x00\x00\x00\x01\x00\x00\x00\x20"...))
	f.Fuzz(func(t *testing.T, isISO bool, at uint32, patch []byte) {
		image, dir := []byte(testkit.ReadFile(t, paths[isISO])), t.TempDir()
		copy(image[int(at)%len(image):], patch)
		testkit.WriteFiles(t, dir, map[string]string{"image": string(image)})
		d, err := drive.Open(filepath.Join(dir, "image"))
		if err != nil {
			return
		}
		defer d.Close()
		d.Inspect(false)
		d.Verify(t.Context())
		if difference, err := drive.Diff(t.Context(), d, d, false); err == nil && !difference.Same {
			t.Error("a drive differs from itself")
		}
		d.Extract(t.Context(), filepath.Join(dir, "out"))
		if made, _ := os.ReadDir(dir); len(made) > 2 {
			t.Errorf("extract wrote outside its folder: %v", made)
		}
	})
}
