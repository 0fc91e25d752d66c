package source

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

type files = map[string]string

// TestMain keeps the machine's git settings, .netrc and proxies out of the tests.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "NETRC": os.DevNull, "no_proxy": "*", "NO_PROXY": "*",
	} {
		os.Setenv(name, value)
	}
	firstPause = time.Millisecond
	os.Exit(m.Run())
}

func serve(t *testing.T) *upstream.Server { return upstream.New(t, (*httptest.Server).Start) }

func intercept(s *upstream.Server, handle func(http.ResponseWriter, *http.Request) bool) {
	s.Intercept.Store(&handle)
}

func newCache(t *testing.T) Options {
	// The odd name is for everything that might read a path as a pattern or a list.
	return Options{Cache: filepath.Join(t.TempDir(), "caché [1]:x"), Timeout: 10 * DefaultTimeout}
}

func fetch(t *testing.T, options Options, use Use, address string) Result {
	t.Helper()
	return fetchAll(t, options, Request{Address: address, Use: use})[0]
}

func fetchAll(t *testing.T, options Options, requests ...Request) []Result {
	t.Helper()
	var problems diag.List
	results := Fetch(t.Context(), requests, options, &problems)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return results
}

// refused wants one problem that mentions want, and no password.
func refused(t *testing.T, options Options, use Use, address, want string) {
	t.Helper()
	var problems diag.List
	results := Fetch(t.Context(), []Request{{Address: address, Use: use}}, options, &problems)
	if len(problems) != 1 || !problems.Failed() || !strings.Contains(problems.Error(), want) || results[0].Path != "" {
		t.Errorf("%s: want one error with %q, got %q and path %q", address, want, problems.Error(), results[0].Path)
	}
	if strings.Contains(problems.Error(), upstream.Password) {
		t.Errorf("the message shows the password: %s", problems)
	}
}

// snapshot maps each file and link under root to its content. A folder's name ends in a slash.
func snapshot(t *testing.T, root string) files {
	t.Helper()
	found := files{}
	testkit.Must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path[len(root):], "/")
		switch {
		case err != nil && path == root && os.IsNotExist(err):
			return nil
		case err != nil:
			return err
		case entry.IsDir():
			found[name+"/"] = ""
		case entry.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(path)
			found[name] = "-> " + target
		default:
			found[name] = testkit.ReadFile(t, path)
			if info, _ := entry.Info(); info.Mode()&0o100 != 0 {
				found[name] += " (executable)"
			}
		}
		return nil
	}))
	return found
}

func filesOf(t *testing.T, root string) files {
	t.Helper()
	found := snapshot(t, root)
	maps.DeleteFunc(found, func(name, _ string) bool { return strings.HasSuffix(name, "/") })
	return found
}

func sameFiles(t *testing.T, got, want files) {
	t.Helper()
	both := files{}
	maps.Copy(both, got)
	maps.Copy(both, want)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		g, inGot := got[name]
		if w, inWant := want[name]; g != w || inGot != inWant {
			t.Errorf("%s: got %.80q (present: %v), want %.80q (present: %v)", name, g, inGot, w, inWant)
		}
	}
}

func holdsNone(t *testing.T, root string, texts ...string) {
	t.Helper()
	for name, content := range snapshot(t, root) {
		for _, text := range texts {
			if strings.Contains(name+content, text) {
				t.Errorf("%s holds %q", name, text)
			}
		}
	}
}

func equal[Value comparable](t *testing.T, got, want Value) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// revision is a text that differs a little for each n, so that git stores it as deltas.
func revision(n int) string {
	var text strings.Builder
	for line := range 200 {
		fmt.Fprintf(&text, "setting_%d: %d\n", line, max(line%17, n))
	}
	return text.String()
}
