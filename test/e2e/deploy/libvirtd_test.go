//go:build e2e

// Package deploy_test runs `cfgdrive deploy` against real libvirt, and against an emulated BMC.
package deploy_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

const (
	sessionURI = "qemu:///session"
	plainUser  = 65534
)

// A libvirtd is a session daemon of one test. It runs as a plain user, who cannot open /dev/kvm, and has only a loopback
// of its own for a network. All that it starts ends with the test. It has a pool called default.
type libvirtd struct {
	t    *testing.T
	pid  int
	home string // the plain user's, in which commands run
	pool string // the pool's folder
}

func startLibvirtd(t *testing.T) *libvirtd {
	t.Helper()
	home, err := os.MkdirTemp("", "virt") // A test's own folder is too long for the path of a socket.
	testkit.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	v := &libvirtd{t: t, home: home, pool: filepath.Join(home, "pool")}
	testkit.Must(t, os.Chown(home, plainUser, plainUser))

	const script = `ip link set lo up && mount -t sysfs -o ro sysfs /sys && echo && exec "$@" >&2`
	args := []string{"--net", "--pid", "--mount-proc", "--fork", "--kill-child", "sh", "-c", script, "sh"}
	// The shell stays as the first process, to reap orphans.
	args = append(append(args, asPlainUser("--pdeathsig=keep")...), "sh", "-c", "/usr/sbin/libvirtd; exit")
	daemon := exec.Command("unshare", args...)
	log, err := os.Create(filepath.Join(home, "libvirtd.log"))
	testkit.Must(t, err)
	defer log.Close()
	daemon.Dir = home
	daemon.Env = v.env()
	daemon.Stderr = log
	daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	isolated, err := daemon.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, daemon.Start())
	v.pid = daemon.Process.Pid
	t.Cleanup(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
		consoles, _ := filepath.Glob(filepath.Join(v.pool, "*console.log"))
		for _, path := range append(consoles, log.Name()) {
			if t.Failed() {
				t.Log(path + ":\n" + testkit.ReadFile(t, path))
			}
		}
	})
	_, err = isolated.Read(make([]byte, 1))
	testkit.Must(t, err)

	for end := time.Now().Add(5 * time.Minute); v.command("virsh", "uri").Run() != nil; {
		if time.Now().After(end) {
			t.Fatal("libvirtd does not answer")
		}
		time.Sleep(100 * time.Millisecond)
	}
	v.virsh("pool-define-as", "default", "dir", "--target", v.pool)
	v.virsh("pool-start", "default", "--build")
	return v
}

func asPlainUser(options ...string) []string {
	id := fmt.Sprint(plainUser)
	return append([]string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups"}, options...)
}

func (v *libvirtd) env() []string {
	return []string{
		"PATH=" + testkit.Bin(v.t) + ":/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + v.home, "TMPDIR=" + v.home,
		"XDG_RUNTIME_DIR=" + v.home + "/run", "XDG_CONFIG_HOME=" + v.home + "/config", "XDG_CACHE_HOME=" + v.home + "/cache",
		"LIBVIRT_DEFAULT_URI=" + sessionURI, "LIBVIRT_AUTOSTART=0",
	}
}

// command prepares a program to run as the daemon's user and on its network. Unlike the daemon and its guests, the program
// may read any file, such as the binaries and images under root's home. cfgdrive is in its PATH.
func (v *libvirtd) command(argv ...string) *exec.Cmd {
	args := []string{"--net", "--target", fmt.Sprint(v.pid)}
	args = append(args, asPlainUser("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search", "--pdeathsig=KILL")...)
	cmd := exec.CommandContext(v.t.Context(), "nsenter", append(args, argv...)...)
	cmd.Dir = v.home
	cmd.Env = v.env()
	return cmd
}

// run gives a command's standard output. A failure fails the test.
func (v *libvirtd) run(argv ...string) string {
	v.t.Helper()
	var stderr bytes.Buffer
	cmd := v.command(argv...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		v.t.Fatalf("%s: %v\n%s%s", strings.Join(argv, " "), err, out, &stderr)
	}
	return string(out)
}

func (v *libvirtd) virsh(args ...string) string {
	v.t.Helper()
	return strings.TrimSpace(v.run(append([]string{"virsh", "--quiet"}, args...)...))
}
