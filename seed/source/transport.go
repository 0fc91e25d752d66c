package source

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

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
	body := watch(response.Body, func(n int, err error) {
		t.alive()
		if received += int64(n); time.Since(reported) > 200*time.Millisecond {
			reported = time.Now()
			t.report(amount(received, response.ContentLength), true)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			t.failure = passing{failf("the download broke off: %v", err).Fix(unreachableHint)}
		}
	})
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return response, nil
}

func amount(received, total int64) string {
	if total <= 0 {
		return progress.Size(received)
	}
	return fmt.Sprintf("%d%% of %s", received*100/total, progress.Size(total))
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
	problem := failf("the server answered %d %s", code, http.StatusText(code))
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
