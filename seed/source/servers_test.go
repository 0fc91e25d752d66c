package source

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

func TestAChecksumListIsMatchedByTheWholeName(t *testing.T) {
	a, b, short := strings.Repeat("a", 64), strings.Repeat("b", 64), strings.Repeat("c", 32)
	for _, c := range []struct{ list, file, want string }{
		{a + "  tool\n" + b + "  tool-extra\n", "/v1/tool-extra", b},
		{a + "  tool\n" + b + "  mytool\n", "/v1/mytool", b},
		{a + "  read me\n" + b + " *tool\n", "/v1/read me", a},
		{a + "  read me\n" + b + " *tool\n", "/v1/tool", b},
		{a + "  mini.iso\n" + b + "  ./netboot/mini.iso\n", "/v1/netboot/mini.iso", b},
		{a + "  hwe-netboot/mini.iso\n" + b + "  netboot/mini.iso\n", "/elsewhere/netboot/mini.iso", b},
		{"Hash: SHA256\n\n# tool: 2 bytes\nMD5 (tool) = " + short + "\nSHA256 (tool) = " + a, "/v1/tool", a},
		{"SHA2-256(a (1).txt)= " + strings.ToUpper(a), "/v1/a (1).txt", a},
		{`\` + a + `  back\\slash` + "\n" + b + "  x", `/v1/back\slash`, a},
		{a + "\ttool\n" + b + "\tother", "/v1/tool", a},
		{a + "\n", "/v1/tool", a},
		{a + "  -\n", "/v1/tool", a},
		{a + "  /home/ci/dist/tool\n", "/v1/tool", a},
		{a + "  tool\n", "/v1/tool.sig", "no line for tool.sig"},
		{a + "  arm/tool\n" + b + "  amd/tool\n", "/v1/tool", "no line for tool"},
		{a + "  tool\n" + b + "  ./tool\n", "/v1/tool", "two different sums"},
		{"<html>Not found</html>", "/v1/tool", "no line for tool"},
	} {
		got, err := findChecksum(c.list, "/v1/SUMS", c.file)
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s in %q: got %q and %v, want %s", c.file, c.list, got, err, c.want)
		}
	}
}

func TestNetrcIsReadAsCurlReadsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "netrc")
	t.Setenv("NETRC", path)
	const other = "machine other.example login x password \"two words\" port 22\n"
	for _, c := range []struct{ text, user, want string }{
		{"machine files.example login ops password pw", "", "ops:pw"},
		{"\ufeffMACHINE Files.Example\r\n  Login ops\r\n  password a#b\r\n", "", "ops:a#b"},
		{other + `machine files.example login ops password "a \"b\" \\"`, "", `ops:a "b" \`},
		{"default login any password one\nmachine files.example login ops password pw", "", "ops:pw"},
		{other + "default login any password one", "", "any:one"},
		{"machine files.example login a password 1\nmachine files.example:8443 login b password 2", "", "b:2"},
		{"machine files.example login a password 1\nmachine files.example login b password 2", "b", "b:2"},
		{"machine files.example login ops account default password machine", "", "ops:machine"},
		{"# machine files.example login old password old\n" + other, "", ""},
		{"macdef init\nmachine files.example login no password no\n\n" + other, "", ""},
		{"machine files.example:9 login ops password pw\nmachine", "", ""},
	} {
		testkit.Must(t, os.WriteFile(path, []byte(c.text), 0o600))
		entry, found, err := netrcLogin(&url.URL{Host: "files.example:8443"}, c.user)
		testkit.Must(t, err)
		if got := entry.login + ":" + entry.password; found != (c.want != "") || found && got != c.want {
			t.Errorf("%q gives %q, want %q", c.text, got, c.want)
		}
	}
}

func TestNetrcLogsInToItsServerAlone(t *testing.T) {
	s, elsewhere := serve(t), serve(t)
	login := fmt.Sprintf("default login %s password %q", upstream.User, upstream.Password)
	testkit.WriteFiles(t, s.Dir, files{"a.txt": "text", "netrc": login})
	t.Setenv("NETRC", filepath.Join(s.Dir, "netrc"))
	equal(t, testkit.ReadFile(t, fetch(t, newCache(t), Files, s.URL+"/private/a.txt").Path), "text")
	intercept(elsewhere, func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, s.URL+"/private/a.txt", http.StatusFound)
		return true
	})
	refused(t, newCache(t), Files, elsewhere.URL+"/a.txt", "401")
}

func FuzzListsFromServersAndUsers(f *testing.F) {
	f.Add("machine a login \"b\\\" c\" password d\nmacdef x\n\ndefault")
	f.Add("SHA256 (a) = " + strings.Repeat("0", 64) + "\n\\" + strings.Repeat("1", 32) + " *a\\n")
	f.Fuzz(func(t *testing.T, text string) {
		if entries := parseNetrc(text); len(entries) > len(text)/len("machine") {
			t.Errorf("%d entries", len(entries))
		}
		if sum, err := findChecksum(text, "/SUMS", "/a"); err == nil && !strings.Contains(strings.ToLower(text), sum) {
			t.Errorf("%s is not in the list", sum)
		}
	})
}

func TestAPauseThatTheServerAsksForIsKept(t *testing.T) {
	t.Parallel()
	s := serve(t)
	testkit.WriteFiles(t, s.Dir, files{"a.txt": "text"})
	var opens atomic.Int64
	intercept(s, func(w http.ResponseWriter, r *http.Request) bool {
		opens.CompareAndSwap(0, time.Now().Add(time.Second).UnixNano())
		if r.URL.Path == "/a.txt" && time.Now().UnixNano() >= opens.Load() {
			return false
		}
		w.Header().Set("Retry-After", map[string]string{"/a.txt": "1", "/later": "3600"}[r.URL.Path])
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	fetch(t, newCache(t), Files, s.URL+"/a.txt")
	refused(t, newCache(t), Files, s.URL+"/later", "a pause of 1h0m0s")
	equal(t, s.Requests.Load(), 3)
	dated := http.Header{"Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}, "Retry-After": {"Mon, 01 Jan 2001 00:00:07 GMT"}}
	equal(t, retryAfter(dated), 7*time.Second)
}

func TestARepositoryOnAStaticWebServer(t *testing.T) {
	t.Parallel()
	s := serve(t)
	repo := s.Repo("r.git")
	static := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(repo.Dir, ".git"))))
	defer static.Close()
	options := newCache(t)
	repo.Commit(files{"f": "0"})
	refused(t, options, Files, "git::"+static.URL, "update-server-info")
	for i, housekeeping := range []string{"status", "gc", "status"} { // Loose objects, a pack, and both.
		repo.Commit(files{"f": fmt.Sprint(i), "noise": rand.Text()})
		upstream.Git(t, repo.Dir, housekeeping)
		upstream.Git(t, repo.Dir, "update-server-info")
		for _, use := range []Use{Files, Checkout, Mirror} {
			for _, cache := range []Options{options, newCache(t)} {
				dumb, smart := fetch(t, cache, use, "git::"+static.URL), fetch(t, cache, use, s.URL+"/r.git")
				equal(t, dumb.Source.Commit, smart.Source.Commit)
				if use != Mirror {
					equal(t, testkit.ReadFile(t, dumb.Path, "f"), fmt.Sprint(i))
				}
			}
		}
	}
}
