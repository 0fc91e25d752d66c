//go:build e2e

package lab

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

// These tests start real QEMU, on disks that hold no system.

// bareDisks makes blank.raw, which does not boot, and idle.raw, whose boot sector halts for ever.
func bareDisks(t *testing.T) string {
	dir := t.TempDir()
	rest := strings.Repeat("\x00", 1<<20-512)
	testkit.WriteFiles(t, dir, map[string]string{
		"blank.raw": strings.Repeat("\x00", 512) + rest,
		"idle.raw":  "\xf4\xeb\xfd" + strings.Repeat("\x00", 507) + "\x55\xaa" + rest,
	})
	return dir
}

func bareArgs(image string, more ...string) []string {
	return append([]string{
		"run", "--image", image, "--hostname", "bare", "--network", "isolated",
		"--memory", "64M", "--cpus", "1", "--timeout", "10m",
	}, more...)
}

func TestQEMUNeverOutlivesTheCommand(t *testing.T) {
	dir := bareDisks(t)
	args := bareArgs("idle.raw", "--accel", "tcg")
	start(t, dir, append(args, "--wait", "--timeout", "1s", "--junit", "report.xml")...).finish(1, "timed out after 1s")
	testkit.Contains(t, testkit.ReadFile(t, dir, "report.xml"), `failures="1"`, "timed out")

	testkit.WriteFiles(t, dir, map[string]string{"lab.yaml": "drives: [{hostname: a}, {hostname: b}]"})
	args = append(slices.DeleteFunc(args, func(arg string) bool { return arg == "--hostname" || arg == "bare" }), "lab.yaml")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		run := start(t, dir, args...)
		run.await("b: booting")
		testkit.Must(t, run.Process.Signal(signal))
		run.finish(1, "interrupted")
	}

	run := start(t, dir, args...)
	run.await("b: booting")
	if len(run.leftovers()) < 3 {
		t.Fatal("the test cannot see QEMU and its files")
	}
	testkit.Must(t, run.Process.Kill())
	for end := time.Now().Add(time.Minute); len(run.leftovers()) > 0 && time.Now().Before(end); {
		time.Sleep(50 * time.Millisecond)
	}
	run.finish(-1)
}

func TestQEMUTakesANetworkForAnyAddress(t *testing.T) {
	dir := bareDisks(t)
	for _, flags := range []string{
		"--ip 192.0.2.1/24",
		"--ip 192.0.2.254/24 --gateway 192.0.2.1 --dns-nameservers 192.0.2.1",
		"--ip 192.0.2.2/30 --gateway 192.0.2.1 --dns-nameservers 192.0.2.2,198.51.100.53",
		"--ip 192.0.2.1/31 --gateway 192.0.2.0",
		"--ip 10.9.8.7/8 --gateway 10.0.0.2 --dns-nameservers 10.0.0.1",
		"--ip 192.0.2.9/24,2001:db8::9/64 --gateway 192.0.2.1,2001:db8::1",
		"--ip 2001:db8::9/64 --gateway 2001:db8::1",
		"--ip dhcp --nic isolated --nic none --nic isolated",
	} {
		args := bareArgs("blank.raw", append(strings.Fields(flags), "--accel", "tcg", "--wait")...)
		start(t, dir, args...).finish(1, "the firmware found nothing to boot")
	}
}

// A wrapper plays each kind of KVM, so that the result does not depend on this machine's.
func TestAccelerator(t *testing.T) {
	qemu, err := exec.LookPath("qemu-system-x86_64")
	testkit.Must(t, err)
	for name, c := range map[string]struct{ onKVM, want string }{
		"hangs":  {"exec sleep 600", "tcg"},
		"crawls": {`case "$*" in *-no-reboot*) ulimit -St 4; trap 'echo No bootable device.; exit' XCPU; while :; do :; done ;; esac`, "tcg"},
		"absent": {"echo 'Could not access KVM kernel module' >&2; exit 1", "tcg"},
		"works":  {`case "$*" in *-no-reboot*) echo 'No bootable device.'; exit ;; esac; set -- "${@/#kvm/tcg}"; set -- "${@/#host/max}"`, "kvm"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := bareDisks(t)
			testkit.WriteFiles(t, dir, map[string]string{
				"bin/qemu-system-x86_64": "#!/bin/bash\ncase \"$*\" in *'-accel kvm'*) " + c.onKVM + " ;; esac\nexec " + qemu + " \"$@\"\n",
			})
			env := []string{"PATH=" + filepath.Join(dir, "bin") + ":" + os.Getenv("PATH")}
			argv := append([]string{filepath.Join(testkit.Bin(t), "cfgdrive")}, bareArgs("blank.raw", "--wait", "--json")...)
			output := startProgram(t, dir, env, argv...).finish(1)
			var result struct{ State, Detail, Accelerator string }
			testkit.Must(t, json.NewDecoder(strings.NewReader(output[strings.Index(output, `{"event":"result"`):])).Decode(&result))
			if result.Accelerator != c.want || result.State != "failed" || !strings.Contains(result.Detail, "nothing to boot") {
				t.Errorf("want %s and nothing to boot, got %+v", c.want, result)
			}
		})
	}
}

func TestRefusalsKeepTheUsersFiles(t *testing.T) {
	dir := bareDisks(t)
	testkit.WriteFiles(t, dir, map[string]string{
		"old.qcow2":        "precious",
		"bare-console.log": "an earlier run",
		"user-data":        "#cloud-config\n{}\n",
	})
	testkit.Run(t, dir, "sh", "-ec", "gzip -k blank.raw; truncate -s 5M large.raw; ln -s blank.raw link")
	list := func() string { return testkit.Run(t, dir, "sh", "-c", "sha256sum *") }
	before := list()
	for flags, message := range map[string]string{
		"--image missing.qcow2":                         "missing.qcow2",
		"--image blank.raw.gz":                          "unpack it with gunzip",
		"--image large.raw --disk-size 2M":              "own disk is larger",
		"--keep-disk old.qcow2":                         "old.qcow2 exists",
		"--console-log link":                            "also an input",
		"--user-data user-data --console-log user-data": "also an input",
		"--output link":                                 "would replace this input",
		"--junit nowhere/report.xml":                    "its folder does not exist",
		"--network none --ssh-port 2222":                "only to a user or isolated network",
		"--keep-disk new.qcow2 --cpus 9999":             "Invalid SMP",
	} {
		start(t, dir, bareArgs("blank.raw", append(strings.Fields(flags), "--accel", "tcg", "--wait")...)...).finish(1, message)
	}
	if after := list(); after != before {
		t.Errorf("files changed from\n%s\nto\n%s", before, after)
	}
}
