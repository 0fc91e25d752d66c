//go:build linux

package guest

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// CloudImage is the path of the default guest as a qcow2 cloud image that boots on a server: it has Debian's generic
// kernel, finds its root on AHCI, NVMe and virtio, and grows it. The root is partition 1 of a GPT, and lies after a
// BIOS boot partition and an ESP with Debian's signed shim and GRUB. Its console is the first serial port.
func CloudImage(t testing.TB) string { return builtImage(t, "cloud", "disk.qcow2") }

// MBRImage is like CloudImage, but raw and for BIOS only, with one partition and ext4 without checksums.
// It has no packaged boot loaders.
func MBRImage(t testing.TB) string { return builtImage(t, "mbr", "disk.raw") }

// Day01Image is the Day01 guest as a qcow2, laid out as MBRImage is.
func Day01Image(t testing.TB) string { return builtImage(t, "day01", "disk.qcow2") }

func builtImage(t testing.TB, name, file string) string {
	t.Helper()
	return filepath.Join(build(t, "image-"+name, "installer", "GUEST_IMAGES="+name), file)
}

// EmulationArgs are the arguments that make a kernel quick and steady under emulation, for one that is not a guest's own.
func EmulationArgs(t testing.TB) string {
	t.Helper()
	return strings.TrimPrefix(strings.TrimSpace(testkit.ReadFile(t, Dir(t, ""), "cmdline")), "console=ttyS0 quiet ")
}
