// Package sandbox gives a test a throw-away machine to run the agent on: a root in
// memory with its own mount, network, process and host name spaces. Its only
// network is loopback, and its programs cannot mount, make devices or reboot.
// The stand-ins of test/standin play systemd, discs and whatever else is asked for.
//
// It needs root, util-linux, iproute2 and overlayfs.
package sandbox

import (
	"bufio"
	"bytes"
	"crypto/rand"
	_ "embed" // for enter.sh
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

//go:embed enter.sh
var enter string

// Cfg01Programs are those of a cfg01 image, beyond the system's.
const Cfg01Programs = "salt-call salt-key reclass apt-get gpg maas docker pg_isready ssh-keyscan"

var buildStandin = sync.OnceValues(func() (string, error) {
	path := testkit.Cache("standin", filepath.Base(testkit.Root()), "standin")
	temp := fmt.Sprint(path, os.Getpid()) // Several test binaries may be at it.
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", temp, "./test/standin")
	build.Dir = testkit.Root()
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, os.Rename(temp, path)
})

// Standin returns the path of the static stand-in program, which guests can use too.
func Standin(t testing.TB) string {
	t.Helper()
	path, err := buildStandin()
	testkit.Must(t, err)
	return path
}

// Machine is one sandbox. It ends with its test.
type Machine struct {
	t   testing.TB
	pid string // of its process 1, as seen from outside
}

// New makes a machine on which stand-ins play the named programs, and that sees copy-on-write views of folders.
func New(t testing.TB, programs string, folders ...string) *Machine {
	t.Helper()
	var stderr bytes.Buffer
	first := exec.Command("unshare", append([]string{
		"--mount", "--net", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "sh", "-c", enter, "enter.sh",
		t.TempDir(), filepath.Join(testkit.Bin(t), "cfgdrive-agent"), Standin(t),
	}, folders...)...)
	first.Stderr = &stderr
	lifeline, err := first.StdinPipe()
	testkit.Must(t, err)
	stdout, err := first.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, first.Start())
	t.Cleanup(func() {
		lifeline.Close()
		_ = first.Wait() // Its status says nothing about the test.
	})
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatalf("cannot make a sandbox: %v: %s", first.Wait(), &stderr)
	}
	child := testkit.ReadFile(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", first.Process.Pid))
	m := &Machine{t: t, pid: strings.TrimSpace(child)}
	m.Shell("/usr/local/lib/standin install systemctl blkid mount umount shutdown " + programs)
	m.Write(map[string]string{script.CallsPath: ""}) // The calls that install made are not the test's.
	return m
}

// Path is where the test finds a path of the machine. An absolute link in it would lead outside.
func (m *Machine) Path(path string) string { return filepath.Join("/proc", m.pid, "root", path) }

// Command prepares a program to run as root on the machine.
func (m *Machine) Command(argv ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{
		"--target", m.pid, "--mount", "--net", "--pid", "--uts", "--ipc", "--root", "--wd",
		"setpriv", "--bounding-set", "-all,+chown,+dac_override,+fowner,+fsetid,+setuid,+setgid,+kill",
	}, argv...)...)
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "LC_ALL=C.UTF-8"}
	return cmd
}

// Shell runs a script, which must succeed, and returns its output.
func (m *Machine) Shell(text string) string {
	m.t.Helper()
	out, err := m.Command("bash", "-ec", text).CombinedOutput()
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", text, err, out)
	}
	return string(out)
}

// Agent runs cfgdrive-agent, which must end with the wanted status, and returns its output.
func (m *Machine) Agent(want int, args ...string) string {
	m.t.Helper()
	cmd := m.Command(append([]string{"cfgdrive-agent"}, args...)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != want {
		log, _ := os.ReadFile(m.Path("/var/log/cfgdrive-agent.log"))
		m.t.Fatalf("cfgdrive-agent %s: got %v, want status %d\n%s\nThe log ends:\n%s",
			strings.Join(args, " "), err, want, out, log[max(len(log)-4000, 0):])
	}
	return string(out)
}

// Write makes files as testkit.WriteFiles does.
func (m *Machine) Write(files map[string]string) {
	m.t.Helper()
	testkit.WriteFiles(m.t, m.Path("/"), files)
}

// Read returns a file's text.
func (m *Machine) Read(path string) string {
	m.t.Helper()
	return testkit.ReadFile(m.t, m.Path(path))
}

// Has reports whether a path exists.
func (m *Machine) Has(path string) bool {
	_, err := os.Lstat(m.Path(path))
	return err == nil
}

// Play gives the stand-ins their part.
func (m *Machine) Play(part script.Script) {
	m.t.Helper()
	text, err := json.Marshal(part)
	testkit.Must(m.t, err)
	m.Write(map[string]string{script.Path: string(text)})
}

// Calls lists what the stand-ins have been asked.
func (m *Machine) Calls() []string {
	m.t.Helper()
	return strings.FieldsFunc(m.Read(script.CallsPath), func(r rune) bool { return r == '\n' })
}

// Attach makes a folder of this machine, such as what `build --format dir` writes, a disc of the sandbox.
func (m *Machine) Attach(name, folder string) {
	m.t.Helper()
	testkit.Must(m.t, os.MkdirAll(m.Path(script.DiscsDir), 0o755))
	testkit.Run(m.t, "", "cp", "-aT", folder, m.Path(script.DiscsDir+"/"+name))
}

// Reboot kills the units, empties /run, changes the boot id and starts the enabled daemons. It does not run the agent.
func (m *Machine) Reboot() {
	m.t.Helper()
	m.Write(map[string]string{"/.layers/boot_id": rand.Text()})
	m.Shell(`for file in /run/standin/*.pid; do [ ! -e "$file" ] || kill -KILL -- "-$(cat "$file")" 2>/dev/null || true; done
		rm -rf /run/*
		for unit in /etc/systemd/system/multi-user.target.wants/*; do
			grep -q Type=oneshot "$unit" || systemctl start "${unit##*/}"
		done`)
}
