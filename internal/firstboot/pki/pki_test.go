package pki_test

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"

	"cfgdrive/internal/firstboot/pki"
	"cfgdrive/test/testkit"
)

func TestACAWithAnyKindOfKeySigns(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	_, edKey, err := ed25519.GenerateKey(nil)
	testkit.Must(t, err)
	key, err := pki.NewKey()
	testkit.Must(t, err)
	pkcs1 := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey)}
	caKeys := [][]byte{key, pem.EncodeToMemory(pkcs1)}
	for _, signer := range []crypto.Signer{rsaKey, edKey} {
		der, err := x509.MarshalPKCS8PrivateKey(signer)
		testkit.Must(t, err)
		caKeys = append(caKeys, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	}
	request := pki.Request{Name: "web", Hosts: []string{"*.lab.example", "2001:db8::1"}, Server: true, Days: 9}
	stranger, err := pki.NewAuthority("other", 1, key)
	testkit.Must(t, err)
	for _, caKey := range caKeys {
		ca, err := pki.NewAuthority("ca", 1, caKey)
		testkit.Must(t, err)
		cert, err := pki.Pair{Cert: ca, Key: caKey}.Issue(request, key)
		testkit.Must(t, err)
		issued := pki.Pair{Cert: cert, Key: key}
		testkit.Must(t, issued.Meets(request, ca))
		if issued.Meets(request, stranger) == nil || issued.Meets(pki.Request{Name: "web", Client: true}, ca) == nil {
			t.Error("a certificate passes for another CA's, or a server's for a client's")
		}
	}
}

func TestWhatCannotBeSigned(t *testing.T) {
	key, err := pki.NewKey()
	testkit.Must(t, err)
	expired, err := pki.NewAuthority("ca", -1, key)
	testkit.Must(t, err)
	valid, err := pki.NewAuthority("ca", 1, key)
	testkit.Must(t, err)
	for want, c := range map[string]struct{ ca, key []byte }{
		"the CA expired on":     {expired, key},
		"the CA cannot be used": {key, key},
		"not a private key":     {valid, valid},
	} {
		_, err := pki.Pair{Cert: c.ca, Key: key}.Issue(pki.Request{Name: "web", Days: 1}, c.key)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestIsHost(t *testing.T) {
	for host, want := range map[string]bool{
		"API.lab": true, "*.lab": true, "a_b-1": true, "192.0.2.1": true, "2001:db8::1": true,
		"": false, "192.0.2": false, "a..lab": false, "a b": false, "a.*.lab": false, "a:443": false,
	} {
		if pki.IsHost(host) != want {
			t.Errorf("IsHost(%q) is not %v", host, want)
		}
	}
}
