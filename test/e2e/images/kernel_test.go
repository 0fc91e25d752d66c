//go:build e2e

package images

import (
	"strings"
	"testing"

	"cfgdrive/seed/image/iso"
	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

// TestLinuxReads mounts one image of each format in a guest, and compares what it sees with the tree on this machine.
func TestLinuxReads(t *testing.T) {
	const describe = `describe() { (cd "$1" && { find . -mindepth 1 -printf "%p %y $2\n"; find . -type f -exec sha256sum {} +; } | LC_ALL=C sort); }` + "\n"
	disc := trees.Random(1, trees.Rules{
		Letters: trees.AnyLetters, NameBytes: iso.LinuxNameBytes, LinkBytes: 4000, Depth: 20,
	})
	disk := trees.Random(1, trees.Rules{Letters: "abAB01._- ~;+é日😀", NameBytes: 255, Depth: 20, FoldedCase: true})
	got := guest.Run(t, guest.Boot{
		Drives: []guest.Drive{{Path: writeISO(t, disc, "disc")}, {Path: writeFAT(t, disk, "disk"), Disk: true}},
		Check: describe + `mkdir /disc /disk; mount -o ro LABEL=disc /disc; mount -o ro,utf8 LABEL=disk /disk
			fact disc describe /disc '%m %l.'; fact disk describe /disk .`,
	})
	here := func(dir, details string) string {
		return strings.TrimSpace(testkit.Run(t, "", "bash", "-ec", describe+`describe "$0" "$1"`, dir, details))
	}
	got.Want(t, "disc", here(onDisk(t, disc), "%m %l."))
	got.Want(t, "disk", here(onDisk(t, disk), "."))
}
