// Package serve offers drives over HTTP, to a BMC as virtual media or to cloud-init as a seed.
package serve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
)

// Options say what to serve, and where.
type Options struct {
	Paths           []string
	Listen          string // HOST, HOST:PORT or :PORT; "" for a free port on loopback
	Advertise       string // the host to put in URLs
	TokenFile       string // keeps the URLs' secret between runs
	TLS             bool   // with a certificate made now, unless one is named
	TLSCert, TLSKey string
	Log             io.Writer
}

// Server offers drives, each under a path of its own that cannot be guessed.
type Server struct {
	Offers      []*Offer `json:"drives"`
	Fingerprint string   `json:"certificate_sha256,omitempty"`

	listener net.Listener
	byFolder map[[sha256.Size]byte]*Offer // hashed, so that a look-up's time tells nothing of the secret
	log      *log.Logger
}

// Listen opens the drives and the port. The Server is nil if problems gains an error.
func Listen(options Options, problems *diag.List) *Server {
	s := &Server{byFolder: map[[sha256.Size]byte]*Offer{}, log: log.New(options.Log, "", log.LstdFlags)}
	for _, path := range options.Paths {
		s.Offers = append(s.Offers, openOffers(path, problems)...)
	}
	if !problems.Failed() {
		problems.Add(diag.Pos{}, s.open(options, problems))
	}
	if problems.Failed() {
		s.close()
		return nil
	}
	return s
}

func (s *Server) open(options Options, problems *diag.List) (err error) {
	s.listener, err = net.Listen("tcp", withPort(options.Listen))
	if err != nil {
		return diag.Errorf(diag.Pos{File: "--listen"}, "%v", err)
	}
	bound := netip.MustParseAddrPort(s.listener.Addr().String())
	host := cmp.Or(strings.Trim(options.Advertise, "[]"), reachableAt(bound.Addr()))
	base := url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(int(bound.Port())))}
	if _, _, err := net.SplitHostPort(options.Advertise); err == nil {
		base.Host = options.Advertise
		host = base.Hostname()
	}
	if options.TLS || options.TLSCert != "" {
		certificate, err := loadCertificate(options.TLSCert, options.TLSKey, host)
		if err != nil {
			return err
		}
		base.Scheme = "https"
		s.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(certificate.Certificate[0]))
		s.listener = tls.NewListener(s.listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	} else if !bound.Addr().IsLoopback() {
		problems.Warnf(diag.Pos{}, "anyone who can watch this network can read the drives as they are fetched").
			Fix("--tls prevents that")
	}
	token, err := loadToken(options.TokenFile)
	if err != nil {
		return err
	}
	for _, offer := range s.Offers {
		folder := offer.folder(token)
		key := sha256.Sum256([]byte(folder))
		if other := s.byFolder[key]; other != nil {
			return diag.Errorf(diag.Pos{File: offer.Path}, "%s has the same name", other.Path).Fix("rename one")
		}
		s.byFolder[key] = offer
		base.Path = "/" + folder + "/"
		if offer.files[layout.NoCloud.Paths().MetaData] != nil {
			offer.SeedURL = base.String()
		}
		if offer.image != nil {
			base.Path += filepath.Base(offer.Path)
			offer.ImageURL = base.String()
		}
	}
	return nil
}

// withPort completes an address. A port alone stays on loopback.
func withPort(listen string) string {
	if _, err := strconv.Atoi(listen); err == nil || listen == "" {
		return "127.0.0.1:" + cmp.Or(listen, "0")
	}
	if _, _, err := net.SplitHostPort(listen); err != nil {
		return net.JoinHostPort(strings.Trim(listen, "[]"), "0")
	}
	return listen
}

// reachableAt picks one of this machine's addresses for a listener that has them all.
func reachableAt(bound netip.Addr) string {
	if !bound.IsUnspecified() {
		return bound.String()
	}
	own, _ := net.InterfaceAddrs() // Failing that, loopback is still right.
	for _, address := range own {
		if prefix, ok := address.(*net.IPNet); ok && prefix.IP.IsGlobalUnicast() && prefix.IP.To4() != nil {
			return prefix.IP.String()
		}
	}
	return "127.0.0.1"
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	defer s.close()
	// No limit on writing: a BMC reads for as long as the node installs.
	server := &http.Server{
		Handler: http.HandlerFunc(s.answer), ErrorLog: s.log,
		ReadHeaderTimeout: time.Minute, IdleTimeout: time.Hour,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) close() {
	if s.listener != nil {
		s.listener.Close()
	}
	for _, offer := range s.Offers {
		offer.image.Close()
	}
}

// answer never logs the requested path, since even a mistyped one holds most of the secret.
func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	folder, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	reply := &countedReply{ResponseWriter: w}
	what := "(unknown path)"
	switch offer := s.byFolder[sha256.Sum256([]byte(folder))]; {
	case offer == nil || offer.files[name] == nil:
		http.NotFound(reply, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(reply, "only GET and HEAD", http.StatusMethodNotAllowed)
	default:
		what = offer.Path
		if name != filepath.Base(offer.Path) {
			what += "/" + name
		}
		if offer.isStale() {
			what += " (as it was at the start; restart to serve the new one)"
		}
		var modified time.Time
		if offer.info != nil {
			modified = offer.info.ModTime()
			w.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, modified.UnixNano(), offer.files[name].Size()))
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Cache-Control", "no-store")
		http.ServeContent(reply, r, "", modified, io.NewSectionReader(offer.files[name], 0, offer.files[name].Size()))
	}
	span := strings.TrimPrefix(w.Header().Get("Content-Range"), "bytes ")
	line := fmt.Sprintf("%s %s %s %d %d bytes %s", r.RemoteAddr, r.Method, what, reply.status, reply.sent, span)
	s.log.Println(strings.TrimSpace(line))
}

type countedReply struct {
	http.ResponseWriter
	status int
	sent   int64
}

func (c *countedReply) WriteHeader(status int) {
	c.status = status
	c.ResponseWriter.WriteHeader(status)
}

func (c *countedReply) Write(data []byte) (int, error) {
	n, err := c.ResponseWriter.Write(data)
	c.sent += int64(n)
	return n, err
}
