package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cfgdrive/test/testkit"
)

// serve starts a server that redirects to the option `to`, or else says what it was sent.
func serve(t *testing.T, start func(http.Handler) *httptest.Server) *httptest.Server {
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch to := r.URL.Query().Get("to"); {
		case to != "":
			http.Redirect(w, r, to, http.StatusFound)
		case r.URL.Path == "/missing":
			http.NotFound(w, r)
		case r.URL.Path == "/cut":
			w.Header().Set("Content-Length", "100")
		case r.URL.Path == "/silent":
			<-r.Context().Done()
		case r.URL.Path == "/packed":
			w.Header().Set("Content-Encoding", "gzip")
			fmt.Fprint(w, "asked for "+r.Header.Get("Accept-Encoding"))
		default:
			_, password, _ := r.BasicAuth()
			fmt.Fprintf(w, "password=%s referer=%s", password, r.Referer())
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func withLogin(address, login string) string {
	return strings.Replace(address, "//", "//"+login+"@", 1)
}

// outcome is the file, or the error's text.
func outcome(t *testing.T, guard Guard, address string) string {
	var file strings.Builder
	if err := Get(t.Context(), guard, address, &file, time.Minute); err != nil {
		return err.Error()
	}
	return file.String()
}

func TestGet(t *testing.T) {
	own, other := serve(t, httptest.NewServer).URL, serve(t, httptest.NewServer).URL
	private := withLogin(own, "me:s3cret")
	for address, want := range map[string]string{
		private:                                            "password=s3cret referer=",
		private + "/?token=s3cret&to=/a":                   "password=s3cret referer=",
		private + "/?token=s3cret&to=" + own:               "password=s3cret referer=",
		private + "/?token=s3cret&to=" + other:             "password= referer=",
		private + "/?to=" + other + "/?to=/a":              "password= referer=",
		private + "/?to=" + withLogin(other, "you:theirs"): "password=theirs referer=",

		own + "/packed":                   "asked for identity",
		private + "/missing?token=s3cret": "HTTP 404",
		private + "/cut":                  "unexpected EOF",
		private + "/%zz":                  `invalid URL escape "%zz"`,
	} {
		if got := outcome(t, Guard{}, address); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func TestAHeaderDoesNotFollowARedirectToAnotherPort(t *testing.T) {
	own, other := serve(t, httptest.NewServer).URL, serve(t, httptest.NewServer).URL
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, own+"/?to="+other, nil)
	testkit.Must(t, err)
	request.SetBasicAuth("me", "s3cret")
	response, err := (&http.Client{Transport: Guard{}}).Do(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	if got, _ := io.ReadAll(response.Body); string(got) != "password= referer=" {
		t.Errorf("the other server got %q", got)
	}
}

func TestOnlyAChecksumAllowsHTTPSToHTTP(t *testing.T) {
	plain, secure := serve(t, httptest.NewServer), serve(t, httptest.NewTLSServer)
	const arrived = "password= referer="
	for _, c := range []struct {
		address     string
		hasChecksum bool
		want        string
	}{
		{secure.URL + "/?to=" + plain.URL, false, ErrDowngrade.Error()},
		{plain.URL + "/?to=" + secure.URL + "/?to=" + plain.URL, false, ErrDowngrade.Error()},
		{withLogin(secure.URL, "me:s3cret") + "/?to=" + plain.URL, true, arrived},
		{plain.URL + "/?to=" + secure.URL, false, arrived},
	} {
		guard := Guard{Base: secure.Client().Transport, HasChecksum: c.hasChecksum}
		if got := outcome(t, guard, c.address); got != c.want {
			t.Errorf("%s: got %q, want %q", c.address, got, c.want)
		}
	}
}

func TestASilentServerIsLeft(t *testing.T) {
	err := Get(t.Context(), Guard{}, serve(t, httptest.NewServer).URL+"/silent", io.Discard, 20*time.Millisecond)
	if !errors.Is(err, context.DeadlineExceeded) || err.Error() != "the server sent nothing for 20ms" {
		t.Errorf("got %v", err)
	}
}

func TestWatchLimitsSilenceAndNotLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := Watch(t.Context(), time.Minute, func(ctx context.Context, alive func()) error {
			for range 10 {
				time.Sleep(30 * time.Second)
				alive()
			}
			<-ctx.Done()
			return ctx.Err()
		})
		if took := time.Since(start); !errors.Is(err, SilenceError{time.Minute}) || took != 6*time.Minute {
			t.Errorf("got %v after %v", err, took)
		}
	})
}
