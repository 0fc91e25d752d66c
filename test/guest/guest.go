//go:build linux

// Package guest boots a Debian guest with real cloud-init under QEMU, for tests.
//
// Run boots one with some drives, runs a script in it once cloud-init has
// finished, and returns what the script and the console printed:
//
//	got := guest.Run(t, guest.Boot{
//		Drives: []guest.Drive{{Path: iso}},
//		NICs:   []guest.NIC{{Net: "192.0.2.0/24", Gateway: "192.0.2.1"}},
//		Check:  "fact hostname hostname",
//	})
//	got.Want(t, "hostname", "node1")
//
// RunServer leaves the booting to firmware, on disks and media such as a real server has.
//
// Guests are emulated, since KVM is often absent or broken where tests run. They
// reach no network, and know only the NoCloud and ConfigDrive datasources. The
// scripts beside this file build them, on first use, in the test cache.
package guest

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

// Day01 is the Suite that stands for Mirantis' image of cfg01: bullseye with Salt 2017.7.8 on Python 2.7, reclass
// and gpg 1.4. Its master accepts every key, and its daemons wait to be started.
const Day01 = "day01"

// Boot describes one run of QEMU. The guest may reboot within it.
type Boot struct {
	Suite  string  // bullseye (cloud-init 20.4), bookworm (22.4, the default), trixie (25.1) or Day01
	Drives []Drive // at most four CDs
	NICs   []NIC   // ens3, ens4 and so on

	// Files are laid over the root filesystem before systemd starts. A script
	// or program is executable. Tree is a folder laid over it likewise.
	Files map[string]string
	Tree  string

	// Check is a bash script, run as root at each boot once cloud-init has
	// finished, and then the guest powers off. check.sh has its functions.
	Check string
	// CutPowerAt kills QEMU as soon as the console shows this text.
	CutPowerAt string
	// Overlay keeps the root disk's changes in this file, for a later Boot.
	Overlay string

	// FromDrive has the firmware boot the first drive in place of the guest's
	// kernel. That drive's loader should start Dir's vmlinuz, initrd.img and cmdline.
	FromDrive  bool
	UEFI       bool
	NoRootDisk bool // for a drive that brings its own system; Files and Check then need our initrd

	KernelArgs string
	CPUs       int           // default 1
	MemoryMiB  int           // default 768
	Timeout    time.Duration // default 15 minutes, not counting the wait for a slot
}

// Drive is an image, which a boot never changes.
type Drive struct {
	Path string
	Disk bool // a virtio disk, not a CD
}

// NIC is a network card, alone on a network whose gateway answers ping and DHCP.
type NIC struct {
	MAC     string // default 52:54:00:12:34:56, counting up
	Net     string // default 10.0.2.0/24
	Gateway string // default the network's second address
	// Reach lets the guest connect to some of the test's own servers: it maps an
	// address:port on Net to a port on the host's loopback.
	Reach map[string]int
}

// Run boots a guest and fails the test unless it powers off, with its check
// passed, or has its power cut.
func Run(t testing.TB, boot Boot) Result {
	t.Helper()
	scratch := t.TempDir()
	return emulation{
		dir: scratch, args: boot.qemuArgs(t, scratch),
		checks: boot.Check != "", cutPowerAt: boot.CutPowerAt, timeout: boot.Timeout,
	}.run(t)
}

// Dir builds a guest if need be, and returns its folder. It holds disk.raw, which
// boots by BIOS and UEFI, and copies of that disk's vmlinuz, initrd.img and cmdline.
// Its packages/ is the guest's tree as Debian installs it, without our files from root/.
// An empty suite is the default one.
func Dir(t testing.TB, suite string) string {
	t.Helper()
	suite = cmp.Or(suite, "bookworm")
	return build(t, "guest-"+suite, "guest", "GUEST_SUITES="+suite)
}

var built sync.Map // a link in the cache to func() (string, error)

// build runs a script of scripts/deps once, and returns the folder that its link in the cache leads to.
func build(t testing.TB, link, script, setting string) string {
	t.Helper()
	once, _ := built.LoadOrStore(link, sync.OnceValues(func() (string, error) {
		deps := exec.Command(filepath.Join(testkit.Root(), "scripts", "e2e-deps"), script)
		deps.Env = append(os.Environ(), setting)
		deps.Stdout, deps.Stderr = os.Stderr, os.Stderr
		if err := deps.Run(); err != nil {
			return "", err
		}
		return filepath.EvalSymlinks(testkit.Cache(link))
	}))
	dir, err := once.(func() (string, error))()
	testkit.Must(t, err)
	return dir
}

// Slot waits until fewer than two guests run on this machine, and holds a place
// until release is called. Run does so itself; this is for tests that start
// QEMU another way.
func Slot(t testing.TB) (release func()) {
	t.Helper()
	// Only the head of the queue polls, so that no waiter starves.
	queue := openLock(t, "guest-queue.lock")
	defer queue.Close()
	testkit.Must(t, syscall.Flock(int(queue.Fd()), syscall.LOCK_EX))
	for {
		for _, name := range []string{"guest-slot1.lock", "guest-slot2.lock"} {
			slot := openLock(t, name)
			if syscall.Flock(int(slot.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
				return func() { slot.Close() }
			}
			slot.Close()
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func openLock(t testing.TB, name string) *os.File {
	t.Helper()
	file, err := os.OpenFile(testkit.Cache(name), os.O_CREATE|os.O_RDONLY, 0o644)
	testkit.Must(t, err)
	return file
}
