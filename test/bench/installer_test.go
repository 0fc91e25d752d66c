//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"cfgdrive/test/testkit"
)

// byHand packs an image and its drive as one would without cfgdrive, though with no kernel or loader.
const byHand = `qemu-img convert -c -O qcow2 -o compression_type=zstd "$0" "$@" peer.qcow2
genisoimage -quiet -r -J -o peer.iso peer.qcow2 drive.iso
openssl dgst -sha256 peer.iso >peer.sum
sync peer.iso`

func installerArgs(image string) []string {
	return []string{"build", "--hostname", "a", "--format", "installer", "--image", image, "--disk", "only", "-o", "ours.iso"}
}

func mibOf(b *testing.B, path ...string) int64 {
	b.Helper()
	info, err := os.Stat(filepath.Join(path...))
	testkit.Must(b, err)
	return info.Size() >> 20
}

// BenchmarkInstaller builds one from a Debian cloud image, in the two forms that such images are published in.
func BenchmarkInstaller(b *testing.B) {
	const allowance = 40 // MiB
	zlib, dir := cloudImage(b), b.TempDir()
	testkit.Run(b, dir, "qemu-img", "convert", "-O", "qcow2", zlib, "plain.qcow2")
	testkit.Cfgdrive(b, dir, "build", "--hostname", "a", "-o", "drive.iso")
	for _, image := range []struct{ kind, path string }{{"plain", "plain.qcow2"}, {"zlib", zlib}} {
		row := race{
			work: "an installer, from a " + image.kind + " qcow2 of Debian 12", dir: dir, ours: installerArgs(image.path),
			peers:  []peer{{"qemu-img convert -c, genisoimage, openssl", append(shell(byHand), image.path)}},
			target: 2, rounds: 3, remove: []string{"ours.iso", "peer.iso", "peer.qcow2"},
		}
		row.run(b)
		// With -W qemu-img uses every core, and writes its clusters in any order.
		row.peers = []peer{{"the same with -W", append(shell(byHand), image.path, "-W")}}
		row.run(b)
	}
	testkit.Cfgdrive(b, dir, installerArgs(zlib)...)
	ours, peers, verdict := mibOf(b, dir, "ours.iso"), mibOf(b, dir, "peer.qcow2"), "meets"
	if ours > peers+allowance {
		verdict = "MISSES"
	}
	fmt.Printf("| its size | cfgdrive %d MiB | the zstd qcow2 %d MiB | %s %d MiB more |\n", ours, peers, verdict, allowance)
}

// BenchmarkLargeInstaller shows the memory for an image of 20 GiB: the cloud image, and then zeros that are stored.
func BenchmarkLargeInstaller(b *testing.B) {
	const limit = 200 << 10 // KiB
	dir := b.TempDir()
	testkit.Run(b, dir, "qemu-img", "create", "-f", "qcow2", "-o", "preallocation=metadata", "large.qcow2", "20G")
	testkit.Run(b, dir, "qemu-img", "convert", "-n", "-O", "qcow2", cloudImage(b), "large.qcow2")
	large := race{dir: dir}
	peak := large.peakMemory(b, append([]string{filepath.Join(testkit.Bin(b), "cfgdrive")}, installerArgs("large.qcow2")...))
	verdict := "meets"
	if peak >= limit {
		verdict = "MISSES"
	}
	fmt.Printf("| an installer, from a qcow2 of 20 GiB | cfgdrive %d MiB | | %s %d MiB |\n", peak>>10, verdict, limit>>10)
}
