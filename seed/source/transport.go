package source

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"cfgdrive/internal/download"
	"cfgdrive/internal/progress"
)

// transport gives go-getter's requests their credentials, progress and a
// timeout, and keeps the cause of a failure, which go-getter flattens to text.
type transport struct {
	*fetcher
	base    *http.Transport
	alive   func()
	failure error
}

func newTransport(f *fetcher, alive func()) *transport {
	// Unlike the default transport, this one has no timeouts that would cut --fetch-timeout short.
	base := &http.Transport{Proxy: http.ProxyFromEnvironment}
	return &transport{fetcher: f, base: base, alive: alive}
}

// blame puts the cause that the transport saw in place of go-getter's error.
func (t *transport) blame(err error) error {
	if err != nil && t.failure != nil {
		return t.failure
	}
	return err
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	target := *request.URL
	target.User = nil
	isRedirect := request.Response != nil
	isSource := target.String() == t.address.url
	secrets := t.address.secrets
	if isSource && !isRedirect {
		request.URL.RawQuery = secrets.query
	}
	if err := secrets.authorize(request); err != nil {
		t.failure = err
		return nil, err
	}
	guard := download.Guard{Base: t.base, HasChecksum: t.pin.complete() || t.address.hasFixedChecksum()}
	response, err := guard.RoundTrip(request)
	if err != nil {
		t.failure = connectionFailure(err)
		return nil, err
	}
	t.alive()
	if response.StatusCode >= http.StatusBadRequest {
		t.failure = statusFailure(response, !isSource && !isRedirect)
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{t.withProgress(response), response.Body}
	return response, nil
}

// authorize gives a request the address's credentials if they are for its server, or else those in .netrc.
func (s secrets) authorize(request *http.Request) error {
	user := ""
	if download.Origin(request.URL) == s.origin {
		user = s.user
		request.SetBasicAuth(s.user, s.password)
	}
	if _, password, _ := request.BasicAuth(); password != "" {
		return nil
	}
	entry, found, err := netrcLogin(request.URL, user)
	if found {
		request.SetBasicAuth(entry.login, entry.password)
	}
	return err
}

func (t *transport) withProgress(response *http.Response) io.Reader {
	var received int64
	var reported time.Time
	return download.Observe(response.Body, func(n int, err error) {
		t.alive()
		received += int64(n)
		if time.Since(reported) > 200*time.Millisecond {
			reported = time.Now()
			t.report(amount(received, response.ContentLength), true)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			t.failure = passing{failf("the download broke off: %v", err).Fix(unreachableHint)}
		}
	})
}

func amount(received, total int64) string {
	if total <= 0 {
		return progress.Size(received)
	}
	return fmt.Sprintf("%d%% of %s", received*100/total, progress.Size(total))
}

func connectionFailure(err error) error {
	if errors.Is(err, download.ErrDowngrade) {
		return failf("%v", err).Fix("add ?checksum=sha256:HEX, so that the file can be trusted")
	}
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
	problem := failf("the server answered %d %s", code, http.StatusText(code))
	if ofChecksums {
		problem.Message += " for the checksum file"
	}
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return problem.Fix("give credentials in ~/.netrc, or as USER:PASSWORD@ in the address")
	case code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return busy{passing{problem.Fix(unreachableHint)}, retryAfter(response.Header)}
	}
	return problem.Fix("check the address")
}

// retryAfter is the pause that a server asks for, in seconds or as a date. A date is held to the server's own clock.
func retryAfter(header http.Header) time.Duration {
	asked := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(asked, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(asked)
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return until.Sub(now)
	}
	return time.Until(until)
}
