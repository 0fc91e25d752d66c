package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-getter/v2"

	"cfgdrive/internal/diag"
)

// fetchDownload returns the file, or what it unpacks to.
func (f *fetcher) fetchDownload(ctx context.Context) (string, error) {
	a := f.address
	var fresh string
	if !f.pin.complete() {
		dir, release, err := f.cache.scratch(ctx, f.cache.path("trees", a.public))
		if err != nil {
			return "", err
		}
		defer release()
		fresh = filepath.Join(dir, "download")
		if f.pin.SHA256, err = f.download(ctx, fresh); err != nil {
			return "", err
		}
	}
	file := func() (tree, error) {
		return f.cache.tree(ctx, a.name, []string{f.pin.SHA256}, func(t *tree) error {
			if fresh != "" {
				return os.Rename(fresh, t.path)
			}
			sum, err := f.download(ctx, t.path)
			if err == nil && sum != f.pin.SHA256 {
				return failf("its checksum is now sha256:%s, and sha256:%s is pinned", sum, f.pin.SHA256).
					Fix("restore the file or the cache; to accept the new file, %s", relockHint)
			}
			return err
		})
	}
	if a.archive == "" {
		t, err := file()
		return t.path, err
	}
	name := cmp.Or(fileName(strings.TrimSuffix(a.name, "."+a.archive)), "archive")
	t, err := f.cache.tree(ctx, name, []string{f.pin.SHA256, a.archive}, func(t *tree) error {
		packed, err := file()
		if err != nil {
			return err
		}
		return unpack(ctx, packed.path, a.archive, t.path)
	})
	return t.path, err
}

// download writes the file to path, holds it to the address's checksum and returns its SHA-256.
func (f *fetcher) download(ctx context.Context, path string) (string, error) {
	a := f.address
	var checksum *getter.FileChecksum
	err := f.online(ctx, func(ctx context.Context, alive func()) (err error) {
		web := newTransport(f, alive)
		defer web.base.CloseIdleConnections()
		client := &getter.Client{
			Decompressors: map[string]getter.Decompressor{}, // The cache keeps the file as it came.
			Getters: []getter.Getter{
				&getter.HttpGetter{Netrc: true, DoNotCheckHeadFirst: true, Client: &http.Client{Transport: web}},
				new(getter.FileGetter),
			},
		}
		if !f.pin.complete() || a.hasFixedChecksum() {
			withSum := &getter.Request{Src: a.url + "?checksum=" + url.QueryEscape(a.checksum)}
			if checksum, err = client.GetChecksum(ctx, withSum); err != nil {
				return web.blame(fmt.Errorf("cannot use its checksum: %w", err))
			}
		}
		if filepath.IsAbs(a.url) {
			return copyLocal(ctx, a.url, path, alive)
		}
		os.Remove(path) // go-getter would write over an earlier attempt without truncating it.
		_, err = client.Get(ctx, &getter.Request{Src: a.url, Dst: path, GetMode: getter.ModeFile})
		return web.blame(err)
	})
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	if err := copyFile(ctx, sum, path); err != nil {
		return "", err
	}
	if checksum != nil {
		actual := sum.Sum(nil)
		if checksum.Type != "sha256" {
			if err := copyFile(ctx, checksum.Hash, path); err != nil {
				return "", err
			}
			actual = checksum.Hash.Sum(nil)
		}
		if string(actual) != string(checksum.Value) {
			return "", failf("its checksum is %s:%x, not %s", checksum.Type, actual, checksum).
				Fix("the file is damaged or has changed; if it is the right one, correct the checksum")
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

func copyLocal(ctx context.Context, from, to string, alive func()) error {
	file, err := os.Open(from)
	if err != nil {
		return failf("%v", err)
	}
	defer file.Close()
	return writeFile(ctx, to, 0o644, watchedReader{file, func(int, error) { alive() }})
}

// transport gives go-getter's requests their credentials, progress and a
// timeout, and keeps the cause of a failure, which go-getter flattens to text.
type transport struct {
	*fetcher
	base    *http.Transport
	alive   func()
	failure error
}

func newTransport(f *fetcher, alive func()) *transport {
	// With compression on, a .tar.gz sent as Content-Encoding: gzip would lose its checksum.
	base := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true}
	return &transport{fetcher: f, base: base, alive: alive}
}

func (t *transport) blame(err error) error {
	if err != nil && t.failure != nil {
		return t.failure
	}
	return err
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("Referer") // It would tell the next server this one's query.
	secrets, target := t.address.secrets, *request.URL
	if target.User = nil; request.Response == nil && target.String() == t.address.url {
		request.URL.RawQuery = secrets.query
	}
	if origin(request.URL) == secrets.origin {
		request.SetBasicAuth(secrets.user, secrets.password)
	}
	if before := request.Response; before != nil && before.Request.URL.Scheme == "https" && request.URL.Scheme != "https" &&
		!t.pin.complete() && !t.address.hasFixedChecksum() {
		t.failure = failf("the server redirects from https to http").Fix("add ?checksum=sha256:HEX, so that the file can be trusted")
		return nil, t.failure
	}
	response, err := t.base.RoundTrip(request)
	if err != nil {
		t.failure = connectionFailure(err)
		return nil, err
	}
	t.alive()
	if response.StatusCode >= http.StatusBadRequest {
		t.failure = statusFailure(response, target.String() != t.address.url && request.Response == nil)
	}
	var received int64
	var reported time.Time
	body := watchedReader{response.Body, func(n int, err error) {
		t.alive()
		if received += int64(n); time.Since(reported) > 200*time.Millisecond {
			reported = time.Now()
			t.report(amount(received, response.ContentLength), true)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			t.failure = passing{failf("the download broke off: %v", err).Fix(unreachableHint)}
		}
	}}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return response, nil
}

func amount(received, total int64) string {
	if total <= 0 {
		return fmt.Sprintf("%.1f MiB", float64(received)/(1<<20))
	}
	return fmt.Sprintf("%d%% of %.1f MiB", received*100/total, float64(total)/(1<<20))
}

func connectionFailure(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return failf("%v", err).Fix("add your CA to the system's, or name its file in SSL_CERT_FILE")
	}
	problem := failf("%v", err).Fix(unreachableHint)
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return problem
	}
	return passing{problem}
}

func statusFailure(response *http.Response, ofChecksums bool) error {
	code := response.StatusCode
	problem := diag.Errorf(diag.Pos{}, "the server answered %d %s", code, http.StatusText(code))
	if ofChecksums {
		problem.Message += " for the checksum file"
	}
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return problem.Fix("give credentials in ~/.netrc, or as USER:PASSWORD@ in the address")
	case code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return passing{problem.Fix(unreachableHint)}
	}
	return problem.Fix("check the address")
}

type watchedReader struct {
	io.Reader
	afterRead func(n int, err error)
}

func (w watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.afterRead(n, err)
	return n, err
}

func writeFile(ctx context.Context, path string, mode os.FileMode, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = getter.Copy(ctx, file, content)
	return cmp.Or(err, file.Close())
}
