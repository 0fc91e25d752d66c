package action

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
)

func keyedBy(key Source) *Repository {
	return &Repository{Name: "a", Lines: []string{"deb http://a.test stable main"}, Key: key}
}

func TestAKeyIsNotTrustedFromPlainHTTP(t *testing.T) {
	serveKey := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, aptKey) })
	plain := httptest.NewServer(serveKey)
	defer plain.Close()
	mux := http.NewServeMux()
	mux.Handle("/key", serveKey)
	mux.Handle("/moved", http.RedirectHandler("/key", http.StatusFound))
	mux.Handle("/down", http.RedirectHandler(plain.URL, http.StatusFound))
	mux.Handle("/later", http.RedirectHandler("/down", http.StatusMovedPermanently))
	secure := httptest.NewTLSServer(mux)
	defer secure.Close()
	usual := http.DefaultTransport
	http.DefaultTransport = secure.Client().Transport // It trusts the test's certificate.
	t.Cleanup(func() { http.DefaultTransport = usual })
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(aptKey)))

	for name, options := range map[string]string{"own": "", "wget": "-q --no-config --no-hsts --no-proxy --no-check-certificate"} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("wget"); err != nil && options != "" {
				t.Skip("wget is not installed")
			}
			r := newRig(t, nil)
			r.host.Runner = nil // Only wget is started: nothing here comes as far as apt-get.
			fetch := func(address, sum string) error {
				key := Source{URL: address, SHA256: sum, WgetOptions: options}
				return keyedBy(key).installKey(t.Context(), r.host, "/key.gpg")
			}
			r.host.DriveID = "0123"
			for _, address := range []string{
				plain.URL, strings.ToUpper(plain.URL), plain.Listener.Addr().String(), "ftp://" + plain.Listener.Addr().String(),
				secure.URL + "/down", secure.URL + "/later",
			} {
				err := fetch(address, "")
				wantError(t, err, "MCP_SALT_REPO_KEY_SHA256 or give `formula-key`")
				wantPermanent(t, err, true)
			}
			if exists(r.at("/key.gpg")) {
				t.Error("a refused key was installed")
			}
			for address, sum := range map[string]string{plain.URL: sum, secure.URL + "/down": sum, secure.URL + "/moved": ""} {
				if err := fetch(address, sum); err != nil {
					t.Error(err)
				}
				r.holds("/key.gpg", 0o644, aptKey)
			}
			r.host.DriveID = foreignPrefix + "0123"
			if err := fetch(plain.URL, ""); err != nil {
				t.Errorf("on a drive of the original tool: %v", err)
			}
		})
	}
}
