package serve

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
)

// loadCertificate reads the user's certificate or, if none is named, signs one for host.
func loadCertificate(certFile, keyFile, host string) (tls.Certificate, error) {
	if certFile == "" {
		return selfSigned(host)
	}
	chain, err := textfile.Read(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := textfile.Read(cmp.Or(keyFile, certFile))
	if err != nil {
		return tls.Certificate{}, err
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		err = diag.Errorf(diag.Pos{File: certFile}, "%v", err).
			Fix("--tls-cert and --tls-key take PEM files, and the key must have no passphrase")
	}
	return certificate, err
}

func selfSigned(host string) (tls.Certificate, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048) // Older BMCs know no other kind.
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "cfgdrive serve"},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}
