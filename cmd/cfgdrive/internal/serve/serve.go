// Package serve offers drives over HTTP, to a BMC as virtual media or to cloud-init as a seed.
package serve

import (
	"cmp"
	"context"
	"crypto/rand"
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
	"strconv"
	"strings"
	"sync"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
)

const idleTime = time.Hour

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
	base     url.URL
	log      *log.Logger

	mutex    sync.RWMutex
	byFolder map[[sha256.Size]byte]*Offer // hashed, so that a look-up's time tells nothing of the secret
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
	s.base = base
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
			base.Path += offer.imageName
			offer.ImageURL = base.String()
		}
	}
	return nil
}

// A Loan is an image that a running Server offers for a while.
type Loan struct {
	URL    string
	Origin string // its scheme, host and port
	Secret string // the part of URL that no message may show

	server *Server
	offer  *Offer
}

// Lend offers the file at path under name. It calls sent, from any goroutine, for each piece that a client is given.
func (s *Server) Lend(path, name string, sent func(Piece)) (*Loan, error) {
	offer := &Offer{Path: path, files: map[string]*io.SectionReader{}, sent: sent}
	if err := offer.openImage(name); err != nil {
		return nil, err
	}
	folder := offer.folder(rand.Text())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.byFolder[sha256.Sum256([]byte(folder))] = offer
	address := s.base
	address.Path = "/" + folder + "/" + name
	return &Loan{URL: address.String(), Origin: s.base.String(), Secret: folder, server: s, offer: offer}, nil
}

// End takes the image off the server.
func (l *Loan) End() {
	l.server.mutex.Lock()
	defer l.server.mutex.Unlock()
	delete(l.server.byFolder, sha256.Sum256([]byte(l.Secret)))
	l.offer.image.Close()
}

// find gives the offer that a request's secret leads to, or nil, and the name that it asks for there.
func (s *Server) find(r *http.Request) (_ *Offer, name string) {
	folder, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	return s.byFolder[sha256.Sum256([]byte(folder))], name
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
	server := &http.Server{ErrorLog: s.log, ReadHeaderTimeout: time.Minute, IdleTimeout: idleTime}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if offer, name := s.find(r); offer != nil && name == offer.imageName && isRangeInASeries(r) {
			s.takeOver(ctx, w, r)
		} else {
			s.answer(w, r)
		}
	})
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
