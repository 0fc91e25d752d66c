package action

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/download"
	"cfgdrive/internal/secret"
)

// Wait probes until something is ready.
type Wait struct {
	HTTP
	TCP     string   `plan:"tcp"`
	Command []string `plan:"command"`

	ProbeTimeout time.Duration `plan:"probe-timeout"`
}

// Check implements Checker.
func (w *Wait) Check() error {
	if count(w.URL != "", w.TCP != "", len(w.Command) > 0) != 1 {
		return errors.New("needs one of `http`, `tcp` and `command`")
	}
	host, port, err := net.SplitHostPort(w.TCP)
	if w.TCP != "" && (err != nil || host == "" || port == "") {
		return BadField("tcp", "must be HOST:PORT")
	}
	if err := checkProgram(w.Command); err != nil {
		return err
	}
	return w.HTTP.Check()
}

// ProbeLimit is how long one probe may take.
const ProbeLimit = 30 * time.Second

// Run implements Action.
func (w *Wait) Run(ctx context.Context, h *Host) error {
	limit := cmp.Or(w.ProbeTimeout, ProbeLimit)
	switch {
	case w.URL != "":
		return h.Poll(ctx, limit, func(ctx context.Context) error { return w.probeHTTP(ctx, h) })
	case w.TCP != "":
		return h.Poll(ctx, limit, w.probeTCP)
	}
	limit = cmp.Or(w.ProbeTimeout, 4*ProbeLimit)
	return h.Poll(ctx, limit, func(ctx context.Context) error { return w.probeCommand(ctx, h) })
}

func (w *Wait) probeTCP(ctx context.Context) error {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", w.TCP)
	if err != nil {
		return err
	}
	return connection.Close()
}

func (w *Wait) probeCommand(ctx context.Context, h *Host) error {
	out, err := h.Output(ctx, w.Command...)
	if err == nil && !strings.Contains(out, w.Contains) {
		return fmt.Errorf("%s does not print %q, but: %s", w.Command[0], w.Contains, lastLine(out))
	}
	return err
}

// HTTP is a health check. It uses no proxy, as it is meant for the node's own services.
type HTTP struct {
	URL       string `plan:"http"`
	Status    []int  `plan:"status"` // 200 unless given
	Contains  string `plan:"contains"`
	CA        string `plan:"ca,absolute"`
	Cert      string `plan:"cert,absolute"`
	Key       string `plan:"key,absolute"`
	TokenFile string `plan:"token-file,absolute"` // holds a bearer token
}

// Check implements Checker.
func (p *HTTP) Check() error {
	parsed, err := url.Parse(p.URL)
	isWeb := err == nil && parsed.Hostname() != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
	if p.URL != "" && !isWeb {
		return BadField("http", "must be a URL that starts with http:// or https://")
	}
	if (p.Cert == "") != (p.Key == "") {
		return errors.New("`cert` and `key` go together")
	}
	return nil
}

// probeHTTP makes one request. Its error never quotes the body.
func (p *HTTP) probeHTTP(ctx context.Context, h *Host) error {
	if err := p.request(ctx, h); err != nil {
		return fmt.Errorf("%s: %w", secret.PublicURL(p.URL), download.WithoutURL(err))
	}
	return nil
}

func (p *HTTP) request(ctx context.Context, h *Host) error {
	config, err := p.tls(h)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL, nil)
	if err != nil {
		return err
	}
	if p.TokenFile != "" {
		token, err := os.ReadFile(h.Path(p.TokenFile))
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(token)))
	}
	client := http.Client{Transport: download.Guard{
		Base:        &http.Transport{TLSClientConfig: config, DisableKeepAlives: true},
		HasChecksum: true, // Nothing of the answer is kept, so a redirect may lead to http, without the token.
	}}
	if slices.ContainsFunc(p.Status, func(status int) bool { return status/100 == 3 }) {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	wanted := p.Status
	if len(wanted) == 0 {
		wanted = []int{http.StatusOK}
	}
	if !slices.Contains(wanted, response.StatusCode) {
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	if p.Contains == "" {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, 4<<20))
	if err == nil && !bytes.Contains(body, []byte(p.Contains)) {
		return fmt.Errorf("HTTP %d, but without %q", response.StatusCode, p.Contains)
	}
	return err
}

// tls reads the files at each probe, since the service that is awaited may be the one to write them.
func (p *HTTP) tls(h *Host) (*tls.Config, error) {
	config := new(tls.Config)
	if p.CA != "" {
		pem, err := os.ReadFile(h.Path(p.CA))
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", p.CA)
		}
	}
	if p.Cert != "" {
		pair, err := tls.LoadX509KeyPair(h.Path(p.Cert), h.Path(p.Key))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
