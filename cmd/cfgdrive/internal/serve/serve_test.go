package serve

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/fake"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// start returns a running server, and a function that stops it and gives its log.
func start(t *testing.T, options Options) (*Server, func() string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	testkit.Must(t, err)
	options.Log = log
	var problems diag.List
	server := Listen(options, &problems)
	testkit.Must(t, problems.Err())
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(ctx) }()
	return server, func() string {
		cancel()
		testkit.Must(t, <-ended)
		return testkit.ReadFile(t, log.Name())
	}
}

func fetch(t *testing.T, method, url string, header ...string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(method, url, nil)
	testkit.Must(t, err)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	response, err := new(http.Transport).RoundTrip(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	return response.StatusCode, string(data)
}

func build(t *testing.T, dir, output string, flags ...string) string {
	t.Helper()
	testkit.Cfgdrive(t, dir, append([]string{"build", "--hostname", "node", "-o", output}, flags...)...)
	return filepath.Join(dir, output)
}

func TestOfferingAnImage(t *testing.T) {
	dir := t.TempDir()
	image := build(t, dir, "node #1.iso", "--layout", "nocloud")
	content := testkit.ReadFile(t, image)
	server, stop := start(t, Options{Paths: []string{image}})
	url, seed := server.Offers[0].ImageURL, server.Offers[0].SeedURL
	secret := path.Base(seed)
	root := strings.TrimSuffix(seed, secret+"/")
	if !strings.HasPrefix(url, "http://127.0.0.1:") || len(secret) != 32 {
		t.Errorf("the URL is %s", url)
	}

	if _, body := fetch(t, "GET", seed+"meta-data"); !strings.Contains(body, "node") {
		t.Errorf("meta-data is %q", body)
	}
	if status, body := fetch(t, "GET", url, "Range", "bytes=32769-32773"); status != 206 || body != "CD001" {
		t.Errorf("a range gave %d %q", status, body)
	}
	for request, want := range map[[2]string]int{
		{"HEAD", url}: 200, {"GET", seed + "vendor-data"}: 200, {"GET", seed + "network-config"}: 200, {"PUT", url}: 405,
		{"GET", root}: 404, {"GET", seed}: 404, {"GET", root + "user-data"}: 404, {"GET", root + secret[:31] + "/user-data"}: 404,
		{"GET", seed + "cfgdrive/manifest.json"}: 404, {"GET", seed + "../" + secret + "/user-data"}: 404,
	} {
		if status, _ := fetch(t, request[0], request[1]); status != want {
			t.Errorf("%s gave %d, want %d", request, status, want)
		}
	}
	build(t, dir, "node #1.iso", "--env", "REBUILT=1")
	if _, body := fetch(t, "GET", url); body != content {
		t.Error("the image changed under its readers")
	}
	fetch(t, "HEAD", url) // A small reply is sent only after it is logged.

	log := stop()
	if strings.Contains(log, secret[:31]) || !strings.Contains(log, " 206 5 bytes 32769-32773/") ||
		!strings.Contains(log, "restart") || strings.Count(log, " 404 ") != 6 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestOfferingAFolderOfImages(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"plan.yaml": "format: 1\nsteps: [{name: a, run: [ls]}]\n", "pillar.asc": "secret", "meta-data": "an input",
	})
	build(t, dir, "a-config-2.iso")
	build(t, dir, "b-nocloud.img", "--layout", "nocloud", "--format", "vfat")
	build(t, dir, "c-plan.iso", "--layout", "nocloud", "--plan", "plan.yaml")
	options := Options{Paths: []string{dir}, TokenFile: filepath.Join(dir, "token")}
	server, stop := start(t, options)
	defer stop()
	if len(server.Offers) != 3 {
		t.Fatalf("it serves %d files", len(server.Offers))
	}
	again, stopAgain := start(t, options)
	defer stopAgain()
	for i, offer := range server.Offers {
		folder, _ := path.Split(offer.ImageURL)
		status, _ := fetch(t, "GET", folder+"user-data")
		if hasSeed := i == 1; (offer.SeedURL != "") != hasSeed || (status == 200) != hasSeed {
			t.Errorf("%s has the seed URL %q, and its user-data gives %d", offer.Path, offer.SeedURL, status)
		}
		if status, _ := fetch(t, "GET", folder+filepath.Base(server.Offers[(i+1)%3].Path)); status != 404 {
			t.Errorf("the URL of %s leads to another drive", offer.Path)
		}
		if !strings.Contains(again.Offers[i].ImageURL, path.Base(folder)) {
			t.Errorf("with the same token file, %s became %s", offer.ImageURL, again.Offers[i].ImageURL)
		}
	}
}

func TestOfferingAnInstaller(t *testing.T) {
	dir := t.TempDir()
	flags := append(fake.InstallerFlags(t, dir), "--layout", "nocloud", "--disk", "serial=S3Z9", "--wipe")
	image := build(t, dir, "node.iso", flags...)
	server, stop := start(t, Options{Paths: []string{dir}})
	defer stop()
	offer := server.Offers[0]
	if len(server.Offers) != 1 || *offer.Installer != (Installer{Disk: "serial=S3Z9", Wipe: true}) || offer.SeedURL != "" {
		t.Errorf("of %d offers, the first is %+v", len(server.Offers), offer)
	}
	if _, body := fetch(t, "GET", offer.ImageURL); body != testkit.ReadFile(t, image) {
		t.Error("what is served is not the whole installer")
	}
}

func TestALoanTellsWhatWasSent(t *testing.T) {
	content := strings.Repeat("0123456789abcdef", pieceSize/16) + "tail"
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"image": content})
	server, stop := start(t, Options{})
	defer stop()
	pieces := make(chan Piece, 2)
	loan, err := server.Lend(filepath.Join(dir, "image"), "a.iso", func(piece Piece) { pieces <- piece })
	testkit.Must(t, err)
	for span, want := range map[string][]Piece{
		"":              {{Size: pieceSize}, {Offset: pieceSize, Size: 4}},
		"bytes=2-":      {{Offset: 2, Size: pieceSize, Ranged: true}, {Offset: pieceSize + 2, Size: 2, Ranged: true}},
		"bytes=-3":      {{Offset: pieceSize + 1, Size: 3, Ranged: true}},
		"bytes=0-1,5-6": {{Ranged: true}},
	} {
		_, body := fetch(t, "GET", loan.URL, "Range", span)
		for _, piece := range want {
			if got := <-pieces; got != piece {
				t.Errorf("%q gave the piece %+v, want %+v", span, got, piece)
			}
		}
		if want[0].Size > 0 && body != content[want[0].Offset:] {
			t.Errorf("%q gave other bytes", span)
		}
	}
	loan.End()
	if status, _ := fetch(t, "GET", loan.URL); status != http.StatusNotFound {
		t.Errorf("after its end, the loan gives %d", status)
	}
}

// TestASeriesOfRanges holds the loop that takes over a connection to what net/http answers.
func TestASeriesOfRanges(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"image": strings.Repeat("0123456789abcde", bufferSize/5)})
	for _, secure := range []bool{false, true} {
		server, stop := start(t, Options{TLS: secure})
		loan, err := server.Lend(filepath.Join(dir, "image"), "a.iso", nil)
		testkit.Must(t, err)
		trust := &tls.Config{InsecureSkipVerify: true}
		series, single := &http.Transport{TLSClientConfig: trust}, &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}
		ask := func(transport *http.Transport, r [5]string) string {
			request, err := http.NewRequest(r[0], loan.URL+r[1], strings.NewReader(r[4]))
			testkit.Must(t, err)
			request.Header.Set(r[2], r[3])
			response, err := transport.RoundTrip(request)
			testkit.Must(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			testkit.Must(t, err)
			if _, boundary, several := strings.Cut(response.Header.Get("Content-Type"), "boundary="); several {
				body = bytes.ReplaceAll(body, []byte(boundary), nil)
			}
			return fmt.Sprint(response.Status, response.Header["Content-Range"], response.Header["Etag"], sha256.Sum256(body))
		}
		small := [5]string{"GET", "", "Range", "bytes=7-9"}
		requests := [][5]string{
			{"GET", "", "Range", "bytes=5-"}, {"GET", "", "Range", "bytes=0-1,8-9"}, {"GET", "", "Accept", "*/*"}, {"HEAD", "", "Accept", "*/*"},
			{"GET", "", "Range", "bytes=99999999-"}, {"GET", "", "If-None-Match", "*"}, {"GET", "x", "Accept", "*/*"},
			{"HEAD", "x", "Accept", "*/*"}, {"PUT", "", "Accept", "*/*"}, {"GET", "", "Range", "bytes=7-9", "a body"},
		}
		for _, request := range requests {
			for _, request := range [][5]string{small, request, small} {
				if got, want := ask(series, request), ask(single, request); got != want {
					t.Errorf("%q gave %s, want %s", request, got, want)
				}
			}
		}
		stop()
	}
}

func TestOfferingAFolderOverTLS(t *testing.T) {
	options := Options{Paths: []string{build(t, t.TempDir(), "seed", "--layout", "nocloud", "--format", "dir")}, TLS: true}
	server, stop := start(t, options)
	defer stop()
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	response, err := client.Get(server.Offers[0].SeedURL + "user-data")
	testkit.Must(t, err)
	defer response.Body.Close()
	certificate := response.TLS.PeerCertificates[0]
	testkit.Must(t, certificate.VerifyHostname("127.0.0.1"))
	if response.StatusCode != http.StatusOK || fmt.Sprintf("%x", sha256.Sum256(certificate.Raw)) != server.Fingerprint {
		t.Errorf("got %s, or another certificate than %s", response.Status, server.Fingerprint)
	}
	other, stopOther := start(t, options)
	defer stopOther()
	if path.Base(other.Offers[0].SeedURL) == path.Base(server.Offers[0].SeedURL) {
		t.Error("two runs have the same secret")
	}
}

func TestOfferingWithTheUsersCertificate(t *testing.T) {
	made, err := selfSigned("127.0.0.1")
	testkit.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(made.PrivateKey)
	testkit.Must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: made.Certificate[0]})
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"cert": "\ufeff" + strings.ReplaceAll(string(certificate), "\n", "\r\n"),
		"key":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	server, stop := start(t, Options{Paths: []string{build(t, dir, "a.iso")}, TLSCert: filepath.Join(dir, "cert"), TLSKey: filepath.Join(dir, "key")})
	defer stop()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	response, err := client.Head(server.Offers[0].ImageURL)
	testkit.Must(t, err)
	defer response.Body.Close()
	if want := len(testkit.ReadFile(t, dir, "a.iso")); response.ContentLength != int64(want) {
		t.Errorf("got %s and %d bytes, want %d", response.Status, response.ContentLength, want)
	}
}

func TestOnlyAnExplicitAddressLeavesLoopback(t *testing.T) {
	for listen, want := range map[string]string{"": "127.0.0.1:0", "8080": "127.0.0.1:8080", ":8080": ":8080", "192.0.2.1": "192.0.2.1:0", "::1": "[::1]:0"} {
		if got := withPort(listen); got != want {
			t.Errorf("%q gave %q", listen, got)
		}
	}
}
