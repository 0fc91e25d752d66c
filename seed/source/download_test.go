package source

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"pgregory.net/rapid"

	"cfgdrive/internal/download/archive"
	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

type member struct {
	tar.Header
	content string
}

func file(name, content string) member {
	m := member{tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}, content}
	if strings.HasPrefix(content, "#!") {
		m.Mode = 0o755
	}
	return m
}

func special(flag byte, name, target string) member {
	return member{Header: tar.Header{Typeflag: flag, Name: name, Linkname: target, Mode: 0o555}}
}

func tarOf(t *testing.T, members ...member) string {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, m := range members {
		testkit.Must(t, archive.WriteHeader(&m.Header))
		_, err := io.WriteString(archive, m.content)
		testkit.Must(t, err)
	}
	_ = archive.Close() // A test may have promised more content than it gave.
	return out.String()
}

func compressed(t *testing.T, format, text string) string {
	var out bytes.Buffer
	var stream io.WriteCloser = gzip.NewWriter(&out)
	switch format {
	case "xz":
		stream, _ = xz.NewWriter(&out)
	case "zst":
		stream, _ = zstd.NewWriter(&out)
	}
	_, err := io.WriteString(stream, text)
	testkit.Must(t, err)
	testkit.Must(t, stream.Close())
	return out.String()
}

func tarGz(t *testing.T, members ...member) string { return compressed(t, "gz", tarOf(t, members...)) }

// zipOf takes a mode of 0 for an entry made on Windows.
func zipOf(t *testing.T, members ...member) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.Name}
		if m.Mode != 0 {
			header.SetMode(m.FileInfo().Mode())
		}
		content, err := archive.CreateHeader(header)
		testkit.Must(t, err)
		_, err = io.WriteString(content, m.content+m.Linkname)
		testkit.Must(t, err)
	}
	testkit.Must(t, archive.Close())
	return out.String()
}

func TestArchivesKeepLinksAndModes(t *testing.T) {
	t.Parallel()
	s, options := serve(t), newCache(t)
	members := []member{
		special(tar.TypeDir, "./top/", ""), file("top/é t.txt", "old"), file("top/é t.txt", "text"), file("top/bin/run", "#!"),
		special(tar.TypeSymlink, "top/link", "bin/run"), special(tar.TypeSymlink, "top/service", "/usr/share/formula"),
	}
	plain := tarOf(t, members...)
	archives := files{
		"a.tar": plain, "a.TGZ": compressed(t, "gz", plain), "a.tar.xz": compressed(t, "xz", plain),
		"a.tar.zst": compressed(t, "zst", plain), "a.zip": zipOf(t, members...),
	}
	testkit.WriteFiles(t, s.Dir, archives)
	want := files{"é t.txt": "text", "bin/run": "#! (executable)", "link": "-> bin/run", "service": "-> /usr/share/formula"}
	for name := range archives {
		sameFiles(t, filesOf(t, fetch(t, options, Checkout, s.URL+"/"+name+"//*").Path), want)
	}
	sameFiles(t, filesOf(t, fetch(t, options, Files, "file://"+s.Dir+"/a.tar//top").Path), want)

	fromWindows := file(`dir\a.txt`, "a")
	fromWindows.Mode = 0
	testkit.WriteFiles(t, s.Dir, files{
		"hard": tarGz(t, file("a", "a"), special(tar.TypeLink, "b", "a")), "windows.zip": zipOf(t, fromWindows),
		"disk.img.gz": compressed(t, "gz", "disk"),
	})
	sameFiles(t, filesOf(t, fetch(t, options, Files, s.URL+"/hard?archive=tar.gz").Path), files{"a": "a", "b": "a"})
	sameFiles(t, filesOf(t, fetch(t, options, Files, s.URL+"/windows.zip").Path), files{"dir/a.txt": "a"})
	disk := fetch(t, options, Files, s.URL+"/disk.img.gz").Path
	equal(t, filepath.Base(disk)+" "+testkit.ReadFile(t, disk), "disk.img disk")
	byOption := Request{Address: s.URL + "/a.tar?archive=false", Use: Files}
	byDest := Request{Address: s.URL + "/a.tar", Use: Files, Dest: "files/b.tar"}
	for _, kept := range fetchAll(t, options, byOption, byDest) {
		equal(t, testkit.ReadFile(t, kept.Path), plain)
	}
}

func TestArchivesThatAreRefused(t *testing.T) {
	t.Parallel()
	s, outside := serve(t), t.TempDir()
	huge := file("huge", "")
	huge.Size = 512<<20 + 1
	sound := tarGz(t, file("a", revision(1)))
	for name, test := range map[string][2]string{
		"up.tar":       {tarOf(t, file("a/../../x", "x")), "outside its folder"},
		"up.zip":       {zipOf(t, file("../x", "x")), "outside its folder"},
		"absolute.tar": {tarOf(t, file(outside+"/x", "x")), "outside its folder"},
		"through.tar":  {tarOf(t, special(tar.TypeSymlink, "out", outside), file("out/x", "x")), "which is a link"},
		"through.zip":  {zipOf(t, special(tar.TypeSymlink, "out", outside), file("out/x", "x")), "which is a link"},
		"hard.tar":     {tarOf(t, special(tar.TypeLink, "x", s.Dir+"/up.tar")), "hard link"},
		"device.tar":   {tarOf(t, special(tar.TypeFifo, "pipe", "")), "device or a pipe"},
		"huge.tar":     {tarOf(t, huge), "limit of 512 MiB"},
		"deep.tar":     {tarOf(t, file(strings.Repeat("d/", 128)+"x", "x")), "deeper than the limit"},
		"empty.tar":    {"", "empty"},
		"short.tgz":    {sound[:len(sound)-4], "not a sound tgz archive"},
		"page.tar.bz2": {"<html>Sign in</html>", "not a sound tar.bz2 archive"},
	} {
		testkit.WriteFiles(t, s.Dir, files{name: test[0]})
		options := newCache(t)
		refused(t, options, Files, s.URL+"/"+name, test[1])
		for name := range snapshot(t, options.Cache) {
			equal(t, strings.Contains(name, ".tmp") || strings.Contains(name, ".lock"), false)
		}
	}
	sameFiles(t, filesOf(t, outside), nil)
}

func TestAStreamCannotExpandWithoutLimit(t *testing.T) {
	t.Parallel()
	zeros := strings.Repeat("\x00", 1<<20)
	for format, text := range map[string]string{"gz": zeros, "tgz": tarOf(t, file("a", "a")) + zeros, "zip": zipOf(t, file("a", zeros))} {
		if format != "zip" {
			text = compressed(t, "gz", text)
		}
		dir := t.TempDir()
		testkit.WriteFiles(t, dir, files{"packed": text})
		options := archive.Options{Format: format, Limit: 1 << 19}
		err := archive.Unpack(t.Context(), filepath.Join(dir, "packed"), filepath.Join(dir, "out"), options)
		equal(t, errors.Is(err, archive.ErrTooLarge), true)
	}
}

func TestNoArchiveWritesOutsideItsFolder(t *testing.T) {
	t.Parallel()
	path := rapid.Custom(func(t *rapid.T) string {
		part := rapid.SampledFrom([]string{"a", "a", "b", ".", "..", "kept"})
		return strings.Join(rapid.SliceOfN(part, 1, 3).Draw(t, "parts"), "/")
	})
	entries := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) member {
		flag := rapid.SampledFrom([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink}).Draw(t, "type")
		if flag != tar.TypeReg {
			return special(flag, path.Draw(t, "name"), path.Draw(t, "target"))
		}
		return file(path.Draw(t, "name"), "written")
	}), 1, 5)
	dir := t.TempDir()
	for seed := range 300 {
		archive := tarOf(t, entries.Example(seed)...)
		testkit.WriteFiles(t, dir, files{"a.tar": archive, "kept": "kept"})
		_ = unpack(t.Context(), filepath.Join(dir, "a.tar"), "tar", filepath.Join(dir, "out")) // Refusing is fine.
		testkit.Must(t, os.RemoveAll(filepath.Join(dir, "out")))
		sameFiles(t, snapshot(t, dir), files{"/": "", "a.tar": archive, "kept": "kept"})
	}
}

func TestChecksums(t *testing.T) {
	t.Parallel()
	s := serve(t)
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("text")))
	testkit.WriteFiles(t, s.Dir, files{"a.txt": "text", "b.txt": "other", "SUMS": sum + "  a.txt\r\n" + sum + " *b.txt\r\n"})
	for _, checksum := range []string{
		"sha256:" + sum, strings.ToUpper(sum), fmt.Sprintf("sha512:%x", sha512.Sum512([]byte("text"))),
		"file:" + s.URL + "/private/SUMS", "file:" + s.Private() + "/SUMS",
	} {
		options := newCache(t)
		got := fetch(t, options, Files, s.Private()+"/a.txt?checksum="+checksum)
		equal(t, got.Source.SHA256, sum)
		equal(t, strings.Contains(got.Source.Address, upstream.Password), false)
		holdsNone(t, options.Cache, upstream.Password)
		s.Requests.Store(0)
		fetch(t, options, Files, s.Private()+"/a.txt?checksum="+checksum)
		equal(t, s.Requests.Load() > 0, strings.HasPrefix(checksum, "file:"))
		refused(t, newCache(t), Files, s.Private()+"/b.txt?checksum="+checksum, "its checksum is")
	}
	refused(t, newCache(t), Files, s.URL+"/a.txt?checksum=sha256:xyz", "invalid checksum")
	refused(t, newCache(t), Files, s.URL+"/a.txt?checksum=file:"+s.Private()+"/NONE", "404 Not Found for the checksum file")
	refused(t, newCache(t), Files, s.URL+"/private/a.txt", "401")
}

func TestDownloadsOverUnevenHTTP(t *testing.T) {
	t.Parallel()
	s, other := serve(t), serve(t)
	archive := tarGz(t, file("a", "a"))
	intercept(other, func(w http.ResponseWriter, r *http.Request) bool {
		equal(t, r.Header.Get("Authorization")+r.Referer()+r.URL.RawQuery, "")
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, archive)
		return true
	})
	var attempt atomic.Int64
	intercept(s, func(w http.ResponseWriter, r *http.Request) bool {
		equal(t, r.URL.RawQuery, "z=a+b%2f&token=1")
		if attempt.Add(1) == 1 {
			w.Header().Set("Content-Length", "9000")
			fmt.Fprint(w, strings.Repeat("x", 5000))
		} else {
			http.Redirect(w, r, other.URL+"/stored", http.StatusFound)
		}
		return true
	})
	got := fetch(t, newCache(t), Files, s.Private()+"/latest?z=a+b%2f&archive=tgz&token=1")
	equal(t, got.Source.SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(archive))))
}

func TestOnlyAChecksumAllowsHTTPSToHTTP(t *testing.T) {
	t.Parallel()
	plain := serve(t)
	testkit.WriteFiles(t, plain.Dir, files{"a.txt": "text"})
	secure := httptest.NewTLSServer(http.RedirectHandler(plain.URL+"/a.txt", http.StatusFound))
	defer secure.Close()
	sum := strings.Repeat("0", 64)
	for _, c := range []struct {
		job     job
		refused bool
	}{
		{job{}, true},
		{job{address: address{checksum: "file:" + plain.URL + "/SUMS"}}, true},
		{job{address: address{checksum: sum}}, false},
		{job{pin: Pin{SHA256: sum}}, false},
	} {
		web := newTransport(&fetcher{job: &c.job, report: func(string, bool) {}}, func() {})
		web.base = secure.Client().Transport.(*http.Transport) // It trusts the test's certificate.
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, secure.URL, nil)
		testkit.Must(t, err)
		response, err := (&http.Client{Transport: web}).Do(request)
		if err == nil {
			response.Body.Close()
		}
		equal(t, err != nil, c.refused)
		equal(t, strings.Contains(fmt.Sprint(web.blame(err)), "from https to http"), c.refused)
	}
}

func TestLocalPathsCostNothing(t *testing.T) {
	t.Parallel()
	options := newCache(t)
	got := fetchAll(t, options, Request{Address: "model.git", Dir: "site", Dest: "mcp/model"}, Request{Address: "file:///srv/a%20b"})
	equal(t, fmt.Sprint(got), fmt.Sprint([]Result{{Path: "site/model.git", Source: got[0].Source}, {Path: "/srv/a b"}}))
	equal(t, got[0].Source.Path+got[0].Source.Address, "mcp/model")
	_, err := os.Stat(options.Cache)
	equal(t, errors.Is(err, fs.ErrNotExist), true)
}
