package action

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

func TestWait(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) == 0 && r.Header.Get("Authorization") != "Bearer word" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "ready")
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	testkit.Must(t, err)
	h, dir := scratchHost(t), t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"crt":   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"key":   string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"token": "word\n",
	})
	url, ca := server.URL, dir+"/crt"
	twice(t, h, &Wait{HTTP: HTTP{URL: url, CA: ca, Cert: ca, Key: dir + "/key", Contains: "ready"}})
	twice(t, h, &Wait{HTTP: HTTP{URL: url, CA: ca, TokenFile: dir + "/token"}})
	twice(t, h, &Wait{HTTP: HTTP{URL: url, CA: ca, Status: []int{200, 401}}})
	twice(t, h, &Wait{TCP: server.Listener.Addr().String()})
	twice(t, h, &Wait{Command: []string{"echo", "up"}, HTTP: HTTP{Contains: "up"}})
	for want, wait := range map[string]*Wait{
		"sleep: stopped at its deadline": {Command: []string{"sleep", "999"}, ProbeTimeout: time.Millisecond},
		"certificate":                    {HTTP: HTTP{URL: url}},
		url + ": HTTP 401":               {HTTP: HTTP{URL: url, CA: ca}},
		`HTTP 200, but without "ok"`:     {HTTP: HTTP{URL: url, CA: ca, TokenFile: dir + "/token", Contains: "ok"}},
		`not print "up", but: "down"`:    {Command: []string{"echo", `"down"`}, HTTP: HTTP{Contains: "up"}},
	} {
		wantError(t, wait.Run(t.Context(), h), want)
	}
}

func TestDearmor(t *testing.T) {
	block := "-----BEGIN PGP PUBLIC KEY BLOCK-----\r\nVersion: 1\r\n\r\nmWtl\r\neQ==\r\n=AAAA\r\n-----END PGP PUBLIC KEY BLOCK-----\r\n"
	for text, want := range map[string]string{"note\n" + block + block: "\x99key\x99key", "\x99key": "\x99key", block[:60]: ""} {
		if got := dearmor([]byte(text)); string(got) != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}
