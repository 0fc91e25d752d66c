package redfish

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strings"
	"time"
	"unicode"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/secret"
)

const (
	maxReply     = 4 << 20
	maxRedirects = 5
	// grace lets a change that is under way at an interruption finish, so that it can be undone.
	grace = 5 * time.Second
)

// client speaks HTTP to one BMC, and to no other host: it uses no proxy, and follows no link or redirect elsewhere.
// It is not safe for concurrent use.
type client struct {
	keys      keys
	pace      pace
	transport *http.Transport
	local     netip.Addr // our end of the latest connection
	secrets   []string   // what the BMC might quote in an error
	reached   bool       // it has answered, so the address is right and silence may pass

	basic    bool
	sessions string // where to log in
	session  string // what to delete to log out
	token    string
}

func newClient(keys keys, pace pace) *client {
	trust := &tls.Config{RootCAs: keys.authorities}
	if keys.fingerprint != nil {
		// The fingerprint stands in for the chain, the name and the dates, which BMCs mostly have wrong.
		trust.InsecureSkipVerify = true
		trust.VerifyConnection = func(state tls.ConnectionState) error {
			if seen := sha256.Sum256(state.PeerCertificates[0].Raw); bytes.Equal(seen[:], keys.fingerprint) {
				return nil
			}
			mismatch := errors.New("it is not the one that bmc-fingerprint names")
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: mismatch}
		}
	}
	c := &client{keys: keys, pace: pace, transport: &http.Transport{
		DialContext:     (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig: trust, TLSHandshakeTimeout: time.Minute,
		// Some BMCs hang on a connection that is used again, and some weaken the ETag of what they compress.
		DisableKeepAlives: true, DisableCompression: true,
	}}
	if keys.password != "" {
		c.secrets = []string{base64.StdEncoding.EncodeToString([]byte(keys.user + ":" + keys.password)), keys.password}
	}
	return c
}

type request struct {
	method, link string
	body         []byte
	etag         string
}

// newRequest takes a body of our own making, which JSON can always hold.
func newRequest[Body any](method, link string, body Body) request {
	encoded, _ := json.Marshal(body)
	return request{method: method, link: link, body: encoded}
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// exchange sends a request once, and again for each redirect within the BMC.
func (c *client) exchange(ctx context.Context, r request) (reply, error) {
	address := &c.keys.origin
	link := r.link
	for range maxRedirects {
		next, err := address.Parse(link)
		if err != nil || next.User != nil || origin(next) != origin(&c.keys.origin) {
			return reply{}, diag.Errorf(c.keys.at, "the BMC sends us on to %s, which is not its address",
				c.quote(secret.PublicURL(link))).Fix("if that is the BMC's real address, make it the target")
		}
		address = next
		answer, err := c.roundTrip(ctx, r, address)
		link = answer.header.Get("Location")
		if err != nil || answer.status/100 != 3 || link == "" {
			return answer, err
		}
		if answer.status == http.StatusSeeOther {
			r = request{method: http.MethodGet}
		}
	}
	return reply{}, diag.Errorf(c.keys.at, "the BMC redirects %s without end", c.quote(r.link))
}

func origin(address *url.URL) string {
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), port)
}

func (c *client) roundTrip(ctx context.Context, r request, address *url.URL) (reply, error) {
	if ctx.Err() != nil {
		return reply{}, ctx.Err()
	}
	limit, delay := c.pace.request, grace
	if r.method == http.MethodGet {
		limit = min(limit, time.Minute)
		delay = 0
	}
	sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(delay, cancel) })()
	sending = httptrace.WithClientTrace(sending, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		c.local = got.Conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	}})
	message, err := http.NewRequestWithContext(sending, r.method, address.String(), bytes.NewReader(r.body))
	if err != nil {
		return reply{}, err
	}
	c.setHeaders(message, r)
	response, err := c.transport.RoundTrip(message)
	if err != nil {
		return reply{}, cmp.Or(ctx.Err(), c.unreachable(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	switch {
	case err != nil:
		return reply{}, cmp.Or(ctx.Err(), c.unreachable(err))
	case len(body) > maxReply:
		return reply{}, diag.Errorf(c.keys.at, "the BMC's answer is past the limit of %d MiB", maxReply>>20)
	}
	return reply{response.StatusCode, response.Header, body}, nil
}

func (c *client) setHeaders(message *http.Request, r request) {
	message.Header.Set("Accept", "application/json")
	message.Header.Set("OData-Version", "4.0")
	if r.body != nil {
		message.Header.Set("Content-Type", "application/json")
	}
	if r.etag != "" {
		message.Header.Set("If-Match", r.etag)
	}
	if c.token != "" {
		message.Header.Set("X-Auth-Token", c.token)
	}
	if c.basic {
		message.SetBasicAuth(c.keys.user, c.keys.password)
	}
}

// silence is a failure to get any answer.
type silence struct{ *diag.Problem }

func (s silence) Unwrap() error { return s.Problem }

func (c *client) unreachable(err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return diag.Errorf(c.keys.at, "the BMC's certificate is not trusted: %s", c.quote(untrusted.Err.Error())).
			Fix("give bmc-ca or, if the BMC's own pages show this SHA-256, `bmc-fingerprint: %x`",
				sha256.Sum256(untrusted.UnverifiedCertificates[0].Raw))
	}
	problem := diag.Errorf(c.keys.at, "the BMC at %s does not answer: %s", c.keys.origin.Host, c.quote(err.Error()))
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		problem.Fix("this port speaks no TLS; if that is meant, write redfish+http://")
	}
	return silence{problem}
}

// quote makes the BMC's words fit for a message: one short line, with no secret.
func (c *client) quote(text string) string {
	const longest = 400
	for _, hidden := range c.secrets {
		text = strings.ReplaceAll(text, hidden, "***")
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.*s", longest, strings.Join(words, " "))
}
