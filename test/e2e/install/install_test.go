//go:build e2e

// Package install tests each way of installing, outside the checkout and as a plain user.
package install

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// openDir is a temporary folder in which any user can work.
func openDir(t *testing.T) string {
	dir := t.TempDir()
	testkit.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
	testkit.Must(t, os.Chmod(dir, 0o777))
	return dir
}

// publish commits the checkout's files, as they are now, to a new repository.
func publish(t *testing.T) (dir, commit string) {
	dir = filepath.Join(openDir(t), "cfgdrive")
	testkit.Must(t, os.Mkdir(dir, 0o755))
	testkit.Run(t, testkit.Root(), "sh", "-c",
		`git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$0"`, dir)
	upstream.Git(t, dir, "init", "-q")
	upstream.Git(t, dir, "add", "--force", ".")
	upstream.Git(t, dir, "commit", "-q", "-m", "snapshot")
	return dir, upstream.Git(t, dir, "rev-parse", "HEAD")[:12]
}

// user runs shell commands as nobody, in a home of their own.
type user struct {
	t    *testing.T
	home string
	as   []string
}

func newUser(t *testing.T, setprivFlags ...string) user {
	home := openDir(t)
	return user{t, home, slices.Concat([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, setprivFlags,
		[]string{"env", "-i", "HOME=" + home, "LANG=C.UTF-8", "PATH=" + os.Getenv("PATH")})}
}

func (u user) sh(script string, args ...string) string {
	u.t.Helper()
	return testkit.Run(u.t, u.home, slices.Concat(u.as, []string{"sh", "-ec", script, "sh"}, args)...)
}

// buildsDrives uses an installation through a link on PATH, as people do.
func buildsDrives(t *testing.T, builder, commit string, archs ...string) {
	t.Helper()
	u := newUser(t)
	version := u.sh(`ln -s "$1" cfgdrive; ./cfgdrive --version`, builder)
	if !strings.Contains(version, "(commit "+commit+")") {
		t.Errorf("%q does not name commit %s", version, commit)
	}
	u.sh(`./cfgdrive init cfg01 site`)
	for _, arch := range archs {
		u.sh(`./cfgdrive build site/drive.yaml --arch "$1" -o "$1.iso"; bsdtar -xOf "$1.iso" cfgdrive/cfgdrive-agent >"$1"; chmod +x "$1"`, arch)
		agent, err := elf.Open(filepath.Join(u.home, arch))
		testkit.Must(t, err)
		if agent.Machine != map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch] ||
			slices.ContainsFunc(agent.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("the drive's agent is not a static program for %s", arch)
		}
		agent.Close()
	}
	// In an empty root, a program that needs any library cannot start.
	version = testkit.Run(t, "", "unshare", "--net", "chroot", u.home, "/"+runtime.GOARCH, "version")
	if !strings.Contains(version, commit) {
		t.Errorf("the agent's version %q does not name commit %s", version, commit)
	}
}

func isComplete(t *testing.T, prefix, commit string) {
	t.Helper()
	buildsDrives(t, filepath.Join(prefix, "bin/cfgdrive"), commit, "amd64", "arm64")
	page := newUser(t).sh(`MANPATH=$1/share/man man cfgdrive`, prefix)
	if !strings.Contains(page, "cfgdrive build [SPEC]") {
		t.Errorf("the man page lacks build:\n%s", page)
	}
	for _, pattern := range []string{"bash-completion/*/cfgdrive", "zsh/*/_cfgdrive", "fish/*/cfgdrive.fish", "doc/cfgdrive/docs/install.md"} {
		only(t, filepath.Join(prefix, "share", pattern))
	}
}

func only(t *testing.T, pattern string) string {
	t.Helper()
	matches, _ := filepath.Glob(pattern)
	if len(matches) != 1 {
		t.Fatalf("%s matches %q", pattern, matches)
	}
	return matches[0]
}

func TestInstalling(t *testing.T) {
	repository, commit := publish(t)
	dist := openDir(t)
	testkit.Run(t, repository, "make", "dist", "DIST="+dist, "TARGETS=linux/"+runtime.GOARCH)
	testkit.Run(t, dist, "sha256sum", "--check", "SHA256SUMS")

	t.Run("deb", func(t *testing.T) {
		// A root of its own keeps the package off this machine.
		root := openDir(t)
		testkit.WriteFiles(t, root, map[string]string{"var/lib/dpkg/status": ""})
		dpkg := func(args ...string) string {
			return testkit.Run(t, "", append([]string{"dpkg", "--root=" + root, "--log=" + os.DevNull, "--path-include=*"}, args...)...)
		}
		dpkg("--install", only(t, filepath.Join(dist, "*.deb")))
		if changed := dpkg("--verify", "cfgdrive"); changed != "" {
			t.Errorf("dpkg --verify: %s", changed)
		}
		isComplete(t, filepath.Join(root, "usr"), commit)
		dpkg("--purge", "cfgdrive")
		if _, err := os.Stat(filepath.Join(root, "usr")); err == nil {
			t.Error("purging left files")
		}
	})

	t.Run("archive", func(t *testing.T) {
		u := newUser(t)
		u.sh(`mkdir "my tools"; tar -xzf "$1" -C "my tools" --strip-components=1`, only(t, filepath.Join(dist, "*.tar.gz")))
		isComplete(t, filepath.Join(u.home, "my tools"), commit)
	})

	t.Run("clone", func(t *testing.T) {
		// This user may read root's modules and compiled packages, which saves minutes, but can write only at home.
		u := newUser(t, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
		goEnv := func(name string) string { return strings.TrimSpace(testkit.Run(t, "", "go", "env", name)) }
		u.as = append(u.as, "GOMODCACHE="+goEnv("GOMODCACHE"), "GOCACHE="+u.home+"/go-cache", "GOPROXY=off", "GOFLAGS=-buildvcs=auto")
		u.sh(`cp -Rs "$1" go-cache || true; rm -f go-cache/trim.txt`, goEnv("GOCACHE"))
		u.sh(`git config --global safe.directory '*'; git clone -q "file://$1"`, repository)

		u.sh(`make -C cfgdrive install 'PREFIX=~/my tools'; cd cfgdrive; CGO_ENABLED=1 go install ./cmd/...; mv ../cfgdrive ../moved`)
		isComplete(t, filepath.Join(u.home, "my tools"), commit)
		buildsDrives(t, filepath.Join(u.home, "go/bin/cfgdrive"), commit, runtime.GOARCH)
		left := u.sh(`make -s -C moved uninstall 'PREFIX=~/my tools' >&2; find "my tools" -type f; git -C moved status --porcelain`)
		if left != "" {
			t.Errorf("left behind: %s", left)
		}
	})
}
