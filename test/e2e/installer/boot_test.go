//go:build e2e

package installer

import (
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

// As through a BMC, whose virtual media is gone after the restart.
func TestFromVirtualMediaBesideADiskWithData(t *testing.T) {
	t.Parallel()
	n := newNode(t, guest.CloudImage(t), 1)
	cd := guest.Disk{Path: n.build(t, "--disk", "serial=TARGET"), Bus: guest.USBCD}
	other := unchanged(t, usedDisk(t, guest.AHCI, "OTHER"))
	target := blankDisk(t, guest.AHCI, "TARGET")

	install := server(guest.BIOS, cd, other, target)
	install.StopAtReset = true
	testkit.Contains(t, guest.RunServer(t, install).Console, startsWriting, "install verifying 100%", "install done")
	wantSoundTable(t, target)

	n.wantRunning(t, guest.RunServer(t, server(guest.BIOS, target, other)), guest.BIOS, target)
}
