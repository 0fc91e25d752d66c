//go:build bench

package bench

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// raceFormats packs dir/tree in the formats other than ISO.
func raceFormats(b *testing.B, dir, what string, rounds int) {
	b.Helper()
	const hashEach = "find out -type f -exec openssl dgst -sha256 {} + >/dev/null"
	for _, c := range []struct {
		format string
		target float64
		peer   peer
	}{
		{"vfat", 2, peer{"mkfs.vfat, mcopy, openssl, sync", shell(`mkfs.vfat -C -n config-2 out $(($(cat size) + 4000))
			mcopy -s -i out tree ::; openssl dgst -sha256 out; sync out`)}},
		{"ironic", 2, peer{"genisoimage, pigz, base64, sync", shell("genisoimage -quiet -r -J -V config-2 tree | pigz | base64 -w0 >out; sync out")}},
		{"dir", 2, peer{"cp, openssl, sync", shell("cp -R tree out; " + hashEach + "; sync -f out")}},
		{"dir", 0, peer{"the disk's limit: cp and sync alone", shell("cp -R tree out; sync -f out")}},
	} {
		race{
			work: c.format + ", " + what, dir: dir, target: c.target, rounds: rounds, peers: []peer{c.peer}, remove: []string{"out"},
			ours: strings.Fields("build -o out --hostname bench --add tree:tree --format " + c.format),
		}.run(b)
	}
}

func BenchmarkFormats(b *testing.B) {
	for what, fill := range map[string]func(dir string){
		"5,000 small files": func(dir string) { smallFiles(b, dir, 5_000, 100) },
		"48 MiB in 4 files": func(dir string) { largeFiles(b, dir, 48<<20) },
	} {
		dir := b.TempDir()
		fill(dir)
		testkit.Run(b, dir, shell("du -sk tree | cut -f1 >size")...)
		raceFormats(b, dir, what, 11)
	}
}

func BenchmarkPackBootable(b *testing.B) {
	dir := b.TempDir()
	writeRandom(b, filepath.Join(dir, "root/live/filesystem.squashfs"), 512<<20, 0)
	testkit.WriteFiles(b, dir, map[string]string{"seed/user-data": "#cloud-config\n", "seed/meta-data": "instance-id: a\n"})
	testkit.Run(b, dir, shell(`cp /usr/lib/ISOLINUX/isolinux.bin root; xorriso -as mkisofs -r -J -o base.iso \
		-isohybrid-mbr /usr/lib/ISOLINUX/isohdpfx.bin -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table root`)...)
	ours := []string{"build", "--boot", "base.iso", "--layout", "nocloud", "--hostname", "a", "-o", "out.iso"}
	race{work: "Drive on a bootable base of 512 MiB", dir: dir, ours: ours, target: 2, rounds: 5, remove: []string{"out.iso"}, peers: []peer{
		{"xorriso, sync", shell("xorriso -indev base.iso -outdev out.iso -volid cidata -map seed / -boot_image any replay; sync out.iso")},
	}}.run(b)
}
