package download

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
)

// ErrDowngrade is the refusal of a redirect after which anyone on the way could change the file.
var ErrDowngrade = errors.New("the server redirects from https to http")

// Guard is a transport that holds each request to four rules:
//
//   - It has no Referer, which would tell the next server the last one's query.
//   - The first request's Authorization goes to that scheme, host and port alone.
//   - A redirect from https to http is refused, unless the file has a checksum.
//   - The file is asked for, and handed on, as it is stored: a .gz stays packed.
type Guard struct {
	Base        http.RoundTripper // nil for http.DefaultTransport
	HasChecksum bool              // the caller will hold the file to a checksum that it trusts
}

// RoundTrip implements http.RoundTripper.
func (g Guard) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("Referer")
	request.Header.Set("Accept-Encoding", "identity")
	if redirect := request.Response; redirect != nil {
		if redirect.Request.URL.Scheme == "https" && request.URL.Scheme != "https" && !g.HasChecksum {
			return nil, ErrDowngrade
		}
		authorizeRedirect(request)
	}
	return cmp.Or(g.Base, http.DefaultTransport).RoundTrip(request)
}

// authorizeRedirect replaces net/http's choice, which also trusts other ports, schemes and subdomains.
func authorizeRedirect(request *http.Request) {
	first := request
	for first.Response != nil {
		first = first.Response.Request
	}
	request.Header.Del("Authorization")
	authorization := first.Header.Get("Authorization")
	switch user := request.URL.User; {
	case authorization != "" && Origin(request.URL) == Origin(first.URL):
		request.Header.Set("Authorization", authorization)
	case user != nil: // The redirect brings credentials of its own.
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
}

// Origin is the scheme, host and port that an address's credentials are for.
func Origin(u *url.URL) string { return u.Scheme + "://" + u.Host }
