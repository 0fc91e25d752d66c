package action

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"os"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// tarball makes a tar.gz. An entry is a private FOLDER/, a LINK>TARGET, a HARDLINK=TARGET or a file.
func tarball(t *testing.T, entries ...string) string {
	var out strings.Builder
	packed := gzip.NewWriter(&out)
	writer := tar.NewWriter(packed)
	for _, entry := range entries {
		header := &tar.Header{Name: entry, Mode: 0o4755, Size: int64(len(entry))}
		if name, target, ok := strings.Cut(entry, ">"); ok {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
		}
		if name, target, ok := strings.Cut(entry, "="); ok {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeLink}
		}
		if strings.HasSuffix(entry, "/") {
			header = &tar.Header{Name: entry, Mode: 0o700, Typeflag: tar.TypeDir}
		}
		testkit.Must(t, writer.WriteHeader(header))
		_, err := writer.Write([]byte(entry)[:header.Size])
		testkit.Must(t, err)
	}
	testkit.Must(t, writer.Close())
	testkit.Must(t, packed.Close())
	return out.String()
}

func TestUnpack(t *testing.T) {
	r := newRig(t, map[string]string{
		"/a.tgz":        tarball(t, "app-1/bin/run", "app-1/keys/", "app-1/old", "app-1/run>bin/run", "app-1/same=app-1/old"),
		"/opt/app/mine": "",
	})
	step := &Unpack{From: "/a.tgz", To: "/opt/app", Strip: 1, Owner: "me"}
	r.repeat(step)
	r.lists("/opt/app", "bin:700 bin/run:700 keys:700 mine:600 old:700 run>bin/run same:700")
	r.holds("/opt/app/bin/run", 0o755, "app-1/bin/run")
	r.hasMode("/opt/app/keys", os.ModeDir|0o700)

	r.write("/a.tgz", tarball(t, "app-1/bin/run"))
	r.repeat(step)
	r.lists("/opt/app", "bin:700 bin/run:700 mine:600")
}

func TestUnpackZip(t *testing.T) {
	var out strings.Builder
	writer := zip.NewWriter(&out)
	for _, name := range []string{"site/", `site\index.html`} {
		_, err := writer.Create(name)
		testkit.Must(t, err)
	}
	testkit.Must(t, writer.Close())
	r := newRig(t, map[string]string{"/download": out.String()})
	step := &Unpack{From: "/download", To: "/srv"}
	wantError(t, step.Check(), "give `format`")
	step.Format = "zip"
	r.repeat(step)
	r.hasMode("/srv/site", os.ModeDir|0o755)
	r.holds("/srv/site/index.html", 0o644, "")
}

func TestUnpackRefusesAndChangesNothing(t *testing.T) {
	for entries, want := range map[string]string{
		"ok ../out":          "outside its folder",
		"ok /etc/passwd":     "outside its folder",
		"ok l>/etc":          "leads out of the folder",
		"ok l>../none":       "leads out of the folder",
		"ok l>none/../../x":  "leads out of the folder",
		"ok a>. b>a/..":      "leads out of the folder",
		"ok l>.. l/out":      "which is a link or a file",
		"ok h=../etc/passwd": "no file in it",
		"ok bin/sh":          "where the node has a link",
	} {
		r := newRig(t, map[string]string{"/a.tar.gz": tarball(t, strings.Fields(entries)...)})
		r.run(&Link{Path: "/srv/bin", Target: "../etc"})
		before := r.snapshot()
		r.fails(&Unpack{From: "/a.tar.gz", To: "/srv"}, want)
		if r.snapshot() != before {
			t.Errorf("%s changed the node", entries)
		}
	}
	whole := tarball(t, "top/a", "top/up>../top/a")
	r := newRig(t, map[string]string{"/a.tgz": whole, "/cut.tgz": whole[:len(whole)-4]})
	r.fails(&Unpack{From: "/a.tgz", To: "/srv", Strip: 1}, "leads out of the folder")
	r.fails(&Unpack{From: "/a.tgz", To: "/srv", Strip: 2}, "inside one folder")
	r.fails(&Unpack{From: "/cut.tgz", To: "/srv"}, "not a sound tgz archive")
}
