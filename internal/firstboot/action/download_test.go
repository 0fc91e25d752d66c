package action

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

var sumOfDownload = fmt.Sprintf("%X", sha256.Sum256([]byte("content")))

// downloadHost is a node with an empty root.
func downloadHost(t *testing.T) *Host {
	h := scratchHost(t)
	h.Root = t.TempDir()
	return h
}

func downloadOf(address, sum string) *Download {
	return &Download{Source: Source{URL: address, SHA256: sum}, Path: "/srv/file"}
}

func wantDownloaded(t *testing.T, h *Host) {
	t.Helper()
	got := listing(t, h.Path("/srv")) + " " + testkit.ReadFile(t, h.Path("/srv/file"))
	if got != "file:600 content" {
		t.Errorf("the folder holds %s", got)
	}
}

func TestDownload(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/cut":
			w.Header().Set("Content-Length", "100")
		case password != "s3cret" || r.URL.Path != "/file":
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, "content")
	}))
	defer server.Close()
	h := downloadHost(t)
	schemeless := "me:s3cret@" + server.Listener.Addr().String()
	for _, base := range []string{"http://" + schemeless, schemeless} {
		twice(t, h, downloadOf(base+"/file", sumOfDownload))
		for want, failing := range map[string]*Download{
			"/none: HTTP 404":       downloadOf(base+"/none?token=s3cret", ""),
			"/cut: unexpected EOF":  downloadOf(base+"/cut", ""),
			"/file: wrong checksum": downloadOf(base+"/file", strings.Repeat("0", 64)),
		} {
			wantError(t, failing.Run(t.Context(), h), server.URL+want)
		}
		wantDownloaded(t, h)
	}
}

func TestDownloadGuardsRedirects(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if leak := r.Referer() + r.Header.Get("Authorization"); leak != "" {
			t.Errorf("the second server got %s", leak)
		}
		fmt.Fprint(w, "content")
	}))
	defer plain.Close()
	redirect := http.RedirectHandler(plain.URL, http.StatusFound)
	open, secure := httptest.NewServer(redirect), httptest.NewTLSServer(redirect)
	defer open.Close()
	defer secure.Close()
	usual := http.DefaultTransport
	http.DefaultTransport = secure.Client().Transport // It trusts the test's certificate.
	t.Cleanup(func() { http.DefaultTransport = usual })

	h := downloadHost(t)
	twice(t, h, downloadOf(strings.Replace(open.URL, "//", "//me:s3cret@", 1)+"/?token=s3cret", ""))
	twice(t, h, downloadOf(secure.URL, sumOfDownload))
	err := downloadOf(secure.URL, "").Run(t.Context(), h)
	wantError(t, err, "redirects from https to http; give its `sha256`")
	if _, permanent := errors.AsType[permanentError](err); !permanent {
		t.Error("the refusal would be tried again")
	}
	wantDownloaded(t, h)
}

func TestDownloadFromTheNode(t *testing.T) {
	h := downloadHost(t)
	testkit.WriteFiles(t, h.Root, map[string]string{
		"opt/original": "content",
		"etc/passwd":   fmt.Sprintf("app:x:%d:0::/:/bin/sh\n", os.Getuid()),
	})
	twice(t, h, downloadOf("file:///opt/original", sumOfDownload))
	wantError(t, downloadOf("/opt/none", "").Run(t.Context(), h), "no such file")

	d := downloadOf("/opt/original", "")
	d.Owner = "app"
	twice(t, h, d)
	d.Owner = "nobody"
	wantError(t, d.Run(t.Context(), h), `has no "nobody"`)
	wantDownloaded(t, h)

	d = downloadOf("/opt/original", "")
	d.Path = "/srv/file/below"
	wantError(t, d.Run(t.Context(), h), "not a directory")
}

func TestDownloadWithWget(t *testing.T) {
	h := downloadHost(t)
	var ran string
	h.Runner = func(_ context.Context, c Command, _, _ *os.File) error {
		ran = strings.Join(c.Argv, " ")
		return os.WriteFile(c.Argv[len(c.Argv)-2], []byte("content"), 0o600)
	}
	temp := beside(h.Path("/srv/file"))
	for want, source := range map[string]Source{
		"wget -O " + temp + " ftp://files.invalid/a":          {URL: "ftp://files.invalid/a", SHA256: sumOfDownload},
		"wget -4 -t 1 -O " + temp + " http://files.invalid/a": {URL: "files.invalid/a", WgetOptions: "-4 -t 1"},
	} {
		twice(t, h, &Download{Source: source, Path: "/srv/file"})
		if ran != want {
			t.Errorf("ran %q, want %q", ran, want)
		}
		wantDownloaded(t, h)
	}
}

func TestDownloadCheck(t *testing.T) {
	testkit.Must(t, downloadOf("/srv/100%", sumOfDownload).Check())
	wantError(t, downloadOf("", "").Check(), "needs `url`")
	wantError(t, downloadOf("files.invalid/a", "abcd").Check(), "64 hexadecimal digits")
	wantError(t, downloadOf("http://me:10%@files.invalid/a", "").Check(), "is not a URL")
}
