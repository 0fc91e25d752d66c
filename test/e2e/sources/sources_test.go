//go:build e2e

// Package sources tests remote sources through the real command, over TLS and SSH on loopback.
package sources

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

func TestMain(m *testing.M) { testkit.Main(m) }

type files = map[string]string

// site is a user's folder, which is also their home and holds their temporary files.
type site struct {
	t   *testing.T
	dir string
	env []string
}

func newSite(t *testing.T) *site {
	dir := t.TempDir()
	return &site{t, dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + testkit.Bin(t) + ":" + os.Getenv("PATH")}}
}

func (s *site) command(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

func (s *site) sh(script string, args ...string) string {
	s.t.Helper()
	out, err := s.command(script, args...).CombinedOutput()
	if err != nil || strings.Contains(string(out), upstream.Password) {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// fails wants status 1, one error that mentions want, and no new file.
func (s *site) fails(want, script string, args ...string) {
	s.t.Helper()
	before := s.files()
	cmd := s.command(script, args...)
	out, _ := cmd.CombinedOutput()
	s.failed(cmd, string(out), want, before)
}

func (s *site) failed(cmd *exec.Cmd, out, want, before string) {
	s.t.Helper()
	oneError := cmd.ProcessState.ExitCode() == 1 && strings.Count(out, "error: ") == 1
	if !oneError || !strings.Contains(out, want) || strings.Contains(out, upstream.Password) {
		s.t.Errorf("want one error with %q, got %v:\n%s", want, cmd.ProcessState, out)
	}
	if after := s.files(); after != before {
		s.t.Errorf("files before:\n%s\nand after:\n%s", before, after)
	}
}

func (s *site) files() (names string) {
	testkit.Must(s.t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names += path + "\n"
		}
		return err
	}))
	return names
}

func TestAReleaseCanBeRebuiltToTheByte(t *testing.T) {
	server, s := upstream.New(t, (*httptest.Server).StartTLS), newSite(t)
	s.sh(`cfgdrive init cfg01 example; tar -czf "$1/formulas.tar.gz" -C example formulas`, server.Dir)
	model, pipelines := server.Repo("model.git"), server.Repo("pipelines.git")
	s.sh(`cp -R example/model/. "$1"`, model.Dir)
	model.Submodule("classes/shared", "../shared.git", server.Repo("shared.git").Commit(files{"README": "shared classes"}))
	evolve := func(from, to int) {
		for n := from; n < to; n++ {
			pipelines.Commit(files{"deploy.groovy": strings.Repeat("stage('deploy') { sh 'make' }\n", 100+n), fmt.Sprint("job", n%7): rand.Text()})
			pipelines.Git("tag", "-a", "-m", "release", fmt.Sprint("v", n), fmt.Sprint("HEAD~", n/2))
		}
	}
	evolve(0, 20)
	pipelines.Git("branch", "release/2019.2.0", "HEAD~3")
	testkit.WriteFiles(t, s.dir, files{
		"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"drive.yaml": fmt.Sprintf("hostname: cfg01.lab.example\nmodel: git::%[1]s/model.git?ref=main\nmk-pipelines: %[1]s/pipelines.git\n"+
			"pipeline-library: %[1]s/shared.git\nformulas: %[1]s/formulas.tar.gz//formulas\nadd: ['%[1]s/formulas.tar.gz?checksum=sha256:%[2]x:extra']\n",
			server.Private(), sha256.Sum256([]byte(testkit.ReadFile(t, server.Dir, "formulas.tar.gz")))),
	})
	s.fails("GIT_SSL_CAINFO", `cfgdrive build --hostname a --mk-pipelines "$1/pipelines.git"`, server.Private())
	s.fails("SSL_CERT_FILE", `cfgdrive build --hostname a --add "$1/formulas.tar.gz:a"`, server.Private())
	s.env = append(s.env, "SSL_CERT_FILE="+s.dir+"/ca.pem", "GIT_SSL_CAINFO="+s.dir+"/ca.pem")
	s.sh(`cfgdrive lock drive.yaml --cache warm; cfgdrive build drive.yaml --locked --cache warm --json -o release.iso; tar -czf cache.tgz warm`)
	s.sh(`if grep -rlF -e "$1" -e "$PWD" release.iso drive.lock warm; then exit 1; fi`, upstream.Password)

	s.sh(`mkdir node; bsdtar -xf release.iso -C node; cd node/mcp
		git -C mk-pipelines fsck --strict; git clone -q -b release/2019.2.0 mk-pipelines ../clone; git -C ../clone describe v19
		git -C model fsck --strict; git -C model/classes/shared fsck --strict; test -z "$(git -C model status --porcelain)"`)

	evolve(20, 25)
	pipelines.Git("branch", "-D", "release/2019.2.0")
	pipelines.Git("gc", "-q", "--aggressive", "--prune=now")
	model.Commit(files{"README": "moved on"})
	s.sh(`cfgdrive lock drive.yaml --lock-file newer.lock --cache newer`)
	s.sh(`umask 077; images="warm.1 empty.1 empty.2 empty.3 newer.1"
		for image in $images; do TZ=Asia/Tokyo cfgdrive build drive.yaml --locked --cache ${image%.*} -o $image.iso & done; wait
		for image in $images; do cmp release.iso $image.iso; done`)

	server.Close()
	s.sh(`mkdir later; cp drive.yaml drive.lock later; cd later; tar -xzf ../cache.tgz
		cfgdrive build drive.yaml --locked --offline --cache warm -o again.iso; cmp ../release.iso again.iso`)
	s.fails("--offline", `cfgdrive build --hostname a --cache none --mk-pipelines "$1/pipelines.git"`, server.Private())
}

// large serves two sources of a few MiB, as a repository and as a file.
func large(t *testing.T) (*upstream.Server, []string) {
	server, data := upstream.New(t, (*httptest.Server).Start), make([]byte, 4<<20)
	rand.Read(data)
	server.Repo("large.git").Commit(files{"data": string(data)})
	testkit.WriteFiles(t, server.Dir, files{"large.bin": string(data)})
	return server, []string{server.Private() + "/large.git", server.Private() + "/large.bin"}
}

func TestFullCacheDisk(t *testing.T) {
	_, addresses := large(t)
	s := newSite(t)
	const script = `mkdir -p disk; unshare --mount sh -c 'mount -t tmpfs -o size=$1 full disk
		cfgdrive build --hostname a --cache disk --add "$0:data"; status=$?
		find disk -name "*.tmp" -o -name "*.lock" -o -name "tmp_*" | grep . || exit $status' "$@"`
	s.fails("no space left", script, addresses[0], "1m")
	s.fails("no space left", script, addresses[0], "6m") // The fetch fits, and the files do not.
	s.fails("no space left", script, addresses[1], "1m")
}

// stalling sends the start of a large answer, and then nothing.
type stalling struct {
	http.ResponseWriter
	sent  int
	stall func()
}

func (w *stalling) Write(data []byte) (int, error) {
	w.sent += len(data)
	if w.sent > 1<<20 {
		w.stall()
	}
	return w.ResponseWriter.Write(data)
}

func TestCtrlCInMidTransfer(t *testing.T) {
	server, addresses := large(t)
	for _, address := range addresses {
		midway := make(chan struct{})
		reached := sync.OnceFunc(func() { close(midway) })
		intercept := func(w http.ResponseWriter, r *http.Request) bool {
			if _, passed := w.(*stalling); passed {
				return false
			}
			stall := func() {
				reached()
				<-r.Context().Done()
			}
			server.Config.Handler.ServeHTTP(&stalling{ResponseWriter: w, stall: stall}, r)
			return true
		}
		server.Intercept.Store(&intercept)
		s := newSite(t)
		var out strings.Builder
		cmd := s.command(`exec cfgdrive build --hostname a --fetch-timeout 10m --add "$1:data"`, address)
		cmd.Stderr = &out
		testkit.Must(t, cmd.Start())
		ended := make(chan error)
		go func() { ended <- cmd.Wait() }()
		select {
		case err := <-ended:
			t.Fatalf("ended early: %v\n%s", err, &out)
		case <-midway:
		}
		testkit.Must(t, cmd.Process.Signal(syscall.SIGINT))
		if <-ended == nil {
			t.Fatal("the build succeeded")
		}
		s.failed(cmd, out.String(), "interrupted", "")
	}
}
