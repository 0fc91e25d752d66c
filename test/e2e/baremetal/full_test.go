//go:build e2e && full

package baremetal

import "testing"

// TestOtherWaysToBoot completes TestFirstBoot: each of its two bases boots in all four ways.
func TestOtherWaysToBoot(t *testing.T) {
	for _, how := range []way{{uefi: true, disk: true}, {disk: true}, {uefi: true}} {
		seedsAndRunsItsPlan(t, "isolinux", "config-2", how)
	}
	for _, how := range []way{{disk: true}, {}, {uefi: true}} {
		seedsAndRunsItsPlan(t, "grub", "nocloud", how)
	}
}

func TestOtherBases(t *testing.T) {
	seedsAndRunsItsPlan(t, "appended", "nocloud", way{uefi: true})
	seedsAndRunsItsPlan(t, "appended", "nocloud", way{disk: true})
	seedsAndRunsItsPlan(t, "genisoimage", "nocloud", way{disk: true})
}
