//go:build e2e && full

package inputs

import (
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestNetplanRoutesBootWithoutNetplan(t *testing.T) {
	file := strings.NewReplacer(
		"      gateway4: 192.0.2.1\n", "", "      gateway6: \"2001:db8::1\"\n", "",
		"      routes:\n", "      routes:\n        - {to: default, via: 192.0.2.1}\n        - {to: default, via: \"2001:db8::1\"}\n",
	).Replace(testkit.ReadFile(t, "testdata/version2.yaml"))
	bootBond(t, "bookworm", "nocloud", file, "DataSourceNoCloud")
}

func TestConvertedBondBoots(t *testing.T) {
	t.Run("to network_data.json", func(t *testing.T) {
		bootBond(t, "trixie", "config-2", testkit.ReadFile(t, "testdata/version2.yaml"), "DataSourceConfigDrive")
	})
	t.Run("to version 1", func(t *testing.T) {
		bootBond(t, "bullseye", "nocloud", testkit.ReadFile(t, "testdata/network_data.json"), "DataSourceNoCloud")
	})
}
