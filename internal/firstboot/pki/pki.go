// Package pki makes keys, certificate authorities and certificates, all as PEM.
// `cfgdrive init` and the agent's actions share it.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// Days that a certificate lasts unless a request says otherwise.
const (
	AuthorityDays   = 3650
	CertificateDays = 730
)

// backdating covers a node whose clock is behind, as one that keeps local time is until NTP corrects it.
const backdating = 48 * time.Hour

// Pair is a certificate and its private key.
type Pair struct{ Cert, Key []byte }

// Request says what a certificate is for.
type Request struct {
	Name           string
	Groups         []string // the organisations, which Kubernetes takes for groups
	Hosts          []string // names and addresses
	Server, Client bool
	Days           int
}

// NewKey makes an ECDSA P-256 key.
func NewKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// Kubernetes finds the public half of a service account key only in this form.
	der, err := x509.MarshalECPrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

func parseKey(data []byte) (crypto.Signer, error) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(block.Bytes)
		case "RSA PRIVATE KEY":
			return x509.ParsePKCS1PrivateKey(block.Bytes)
		case "PRIVATE KEY":
			key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
			if signer, ok := key.(crypto.Signer); ok || err != nil {
				return signer, err
			}
		}
	}
	return nil, errors.New("the key is not a private key in PEM form, or it has a passphrase")
}

func (p Pair) parse() (*x509.Certificate, error) {
	pair, err := tls.X509KeyPair(p.Cert, p.Key)
	return pair.Leaf, err
}

func (r Request) template() *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: r.Name, Organization: r.Groups},
		NotBefore:             now.Add(-backdating),
		NotAfter:              now.AddDate(0, 0, r.Days),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
}

func sign(cert, issuer *x509.Certificate, key, issuerKey []byte) ([]byte, error) {
	subject, err := parseKey(key)
	if err != nil {
		return nil, err
	}
	signer, err := parseKey(issuerKey)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, cert, issuer, subject.Public(), signer)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}

// NewAuthority makes a self-signed CA certificate for key.
func NewAuthority(name string, days int, key []byte) ([]byte, error) {
	cert := Request{Name: name, Days: days}.template()
	cert.IsCA = true
	cert.KeyUsage |= x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	return sign(cert, cert, key, key)
}

// Issue makes a certificate for key, signed by the CA p. It ends no later than p does.
func (p Pair) Issue(r Request, key []byte) ([]byte, error) {
	issuer, err := p.parse()
	switch {
	case err != nil:
		return nil, fmt.Errorf("the CA cannot be used: %w", err)
	case !issuer.IsCA:
		return nil, fmt.Errorf("%q is not a CA", issuer.Subject.CommonName)
	case time.Now().After(issuer.NotAfter):
		return nil, fmt.Errorf("the CA expired on %s", issuer.NotAfter.Format(time.DateOnly))
	}
	cert := r.template()
	if cert.NotAfter.After(issuer.NotAfter) {
		cert.NotAfter = issuer.NotAfter
	}
	cert.ExtKeyUsage = r.usages()
	for i, host := range r.Hosts {
		if slices.Contains(r.Hosts[:i], host) {
			continue
		}
		if ip := net.ParseIP(host); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	return sign(cert, issuer, key, p.Key)
}

func (r Request) usages() (usages []x509.ExtKeyUsage) {
	if r.Server {
		usages = append(usages, x509.ExtKeyUsageServerAuth)
	}
	if r.Client {
		usages = append(usages, x509.ExtKeyUsageClientAuth)
	}
	return usages
}

// Meets checks that p is what r asks for, and that ca has signed it. The error says how it falls short.
func (p Pair) Meets(r Request, ca []byte) error {
	cert, err := p.parse()
	if err != nil {
		return err
	}
	isMissing := func(group string) bool { return !slices.Contains(cert.Subject.Organization, group) }
	if cert.Subject.CommonName != r.Name || slices.ContainsFunc(r.Groups, isMissing) {
		return fmt.Errorf("it is for %s", cert.Subject)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	for _, usage := range r.usages() {
		if _, err := cert.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{usage}}); err != nil {
			return err
		}
	}
	for _, host := range r.Hosts {
		if err := cert.VerifyHostname(host); err != nil {
			return err
		}
	}
	return nil
}

// IsHost reports whether a certificate can name host: an address, or a DNS name that may start with "*.".
func IsHost(host string) bool {
	if net.ParseIP(host) != nil {
		return true
	}
	name := strings.ToLower(strings.TrimPrefix(host, "*."))
	if strings.Trim(name, "0123456789.") == "" { // Digits alone are a mistyped address.
		return false
	}
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789-_"
	isBad := func(label string) bool { return label == "" || strings.Trim(label, letters) != "" }
	return !slices.ContainsFunc(strings.Split(name, "."), isBad)
}
