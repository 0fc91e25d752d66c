package pki_test

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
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
	caKeys := [][]byte{key, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey)})}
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
