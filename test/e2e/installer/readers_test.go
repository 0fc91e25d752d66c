//go:build e2e && full

package installer

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestOtherProgramsReadIt(t *testing.T) {
	t.Parallel()
	n := newNode(t, guest.CloudImage(t), 1)
	iso := n.build(t, "--disk", "only")
	run := func(script string) string { return testkit.Run(t, n.dir, "bash", "-ec", script, iso, n.image) }

	catalog := run(`xorriso -abort_on WARNING -indev "$0" -report_el_torito plain`)
	for _, firmware := range []string{"BIOS", "UEFI"} {
		if !regexp.MustCompile(`boot img : +\d +` + firmware + ` +y +none `).MatchString(catalog) {
			t.Errorf("no boot image for %s in:\n%s", firmware, catalog)
		}
	}
	wantSoundTable(t, guest.Disk{Path: iso})

	run(`xorriso -osirrox on -indev "$0" -extract / iso
		qemu-img convert -O raw "$1" image.raw
		zstd --decompress --stdout iso/installer/image.raw.zst | cmp - image.raw`)
	testkit.Contains(t, run(`blkid --probe iso/installer/drive.img`), `LABEL="config-2"`, `TYPE="iso9660"`)

	// Signed files stay as they are. The image's ESP starts at 4 MiB.
	run(`start=$(sfdisk --list --output Start,Type "$0" | awk '$2 == "EFI" { print $1 }')
		for file in BOOTX64.EFI grubx64.efi; do
			mcopy -i "$0@@${start}S" ::EFI/BOOT/$file ours
			mcopy -i image.raw@@4M ::EFI/BOOT/$file theirs
			cmp ours theirs
			rm ours theirs
		done`)
}

func TestSameInputsGiveTheSameBytes(t *testing.T) {
	image := guest.CloudImage(t)
	first := newNode(t, image, 1).build(t, "--disk", "only")

	t.Setenv("GOMAXPROCS", "1")
	t.Setenv("TZ", "Asia/Tokyo")
	moved := filepath.Join(t.TempDir(), filepath.Base(image))
	testkit.Must(t, os.Symlink(image, moved))
	testkit.Run(t, "", "cmp", first, newNode(t, moved, 1).build(t, "--disk", "only"))
}
