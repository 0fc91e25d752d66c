// Package upstream makes git repositories for tests, and serves them and plain
// files on loopback through git's own http-backend.
package upstream

import (
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"cfgdrive/test/testkit"
)

// The credentials that a server wants under /private/.
const (
	User     = "deploy"
	Password = "s3cr3t-Pa55"
)

// Git runs git in dir with a fixed author and none of the machine's settings.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	return strings.TrimSpace(testkit.Run(t, dir, append([]string{
		"env", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always",
	}, args...)...))
}

// Repo is a repository with a working tree, on the branch main.
type Repo struct {
	t   testing.TB
	Dir string
}

// Git runs git in the repository.
func (r Repo) Git(args ...string) string {
	r.t.Helper()
	return Git(r.t, r.Dir, args...)
}

// Commit writes files, commits them with what is staged, and returns the commit.
func (r Repo) Commit(files map[string]string) string {
	r.t.Helper()
	testkit.WriteFiles(r.t, r.Dir, files)
	r.Git("add", "--ignore-removal", ".")
	r.Git("commit", "-q", "--allow-empty", "-m", "change")
	return r.Git("rev-parse", "HEAD")
}

// Submodule commits a submodule without cloning it, and returns the new commit.
func (r Repo) Submodule(path, address, commit string) string {
	r.t.Helper()
	r.Git("config", "-f", ".gitmodules", "submodule."+path+".path", path)
	r.Git("config", "-f", ".gitmodules", "submodule."+path+".url", address)
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+path)
	return r.Commit(nil)
}

// Server serves Dir: what is named *.git as a repository, all else as files.
// The same is served under /private/ to those who give User and Password.
type Server struct {
	*httptest.Server
	t        testing.TB
	Dir      string
	Requests atomic.Int64
	// Intercept, if set, sees each request first, and reports whether it has answered.
	Intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

// New starts a server that ends with the test. start is (*httptest.Server).Start or StartTLS.
func New(t testing.TB, start func(*httptest.Server)) *Server {
	t.Helper()
	git, err := exec.LookPath("git")
	testkit.Must(t, err)
	s := &Server{t: t, Dir: t.TempDir()}
	repositories := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + s.Dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Requests.Add(1)
		if intercept := s.Intercept.Load(); intercept != nil && (*intercept)(w, r) {
			return
		}
		if path, private := strings.CutPrefix(r.URL.Path, "/private"); private {
			if user, password, _ := r.BasicAuth(); user != User || password != Password {
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			r.URL.Path = path
		}
		if strings.Contains(r.URL.Path, ".git/") {
			repositories.ServeHTTP(w, r)
		} else {
			http.FileServer(http.Dir(s.Dir)).ServeHTTP(w, r)
		}
	}))
	start(s.Server)
	t.Cleanup(s.Close)
	return s
}

// Private is the URL of the guarded side, with the credentials in it.
func (s *Server) Private() string {
	return strings.Replace(s.URL, "://", "://"+User+":"+Password+"@", 1) + "/private"
}

// Repo makes an empty repository, whose name ends in .git.
func (s *Server) Repo(name string, initFlags ...string) Repo {
	s.t.Helper()
	Git(s.t, s.Dir, append([]string{"init", "-q", "--template=", "-b", "main", name}, initFlags...)...)
	return Repo{s.t, filepath.Join(s.Dir, name)}
}
