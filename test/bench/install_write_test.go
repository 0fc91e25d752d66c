//go:build bench

package bench

import (
	"path/filepath"
	"testing"

	"cfgdrive/test/testkit"
)

// BenchmarkInstallWrite writes an image onto a file as the installer writes it to a disk. The peer reads nothing back.
func BenchmarkInstallWrite(b *testing.B) {
	image, dir := cloudImage(b), b.TempDir()
	rig := filepath.Join(dir, "installwrite")
	testkit.Run(b, testkit.Root(), "go", "build", "-tags", "bench", "-o", rig, "./test/bench/installwrite")
	testkit.Run(b, dir, rig, "pack", image, "medium")
	race{
		work: "an installer's writer, with its checks and read-back: Debian 12 onto a file", dir: dir,
		rig: rig, ours: []string{"write", "medium", "disk.raw"},
		peers: []peer{{"qemu-img convert from zlib, sync",
			[]string{"sh", "-ec", `qemu-img convert -O raw "$0" disk.raw; sync disk.raw`, image}}},
		target: 2, rounds: 5, remove: []string{"disk.raw"},
	}.run(b)
}
