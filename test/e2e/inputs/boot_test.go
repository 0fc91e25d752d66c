//go:build e2e

package inputs

import (
	"path/filepath"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

const networkCheck = `
fact datasource datasource
fact net-tools sh -c 'command -v route || echo none'
fact addresses ip -o address show dev bond0.30
fact vlan ip -d link show dev bond0.30
fact bond cat /sys/class/net/bond0/bonding/mode /sys/class/net/bond0/bonding/miimon /sys/class/net/bond0/bonding/slaves /sys/class/net/bond0/mtu
fact routes sh -c 'ip route; ip -6 route'
fact commands cat /run/commands
`

// bootBond boots a bond with a VLAN, beside two user-data files, in a guest that has no net-tools.
func bootBond(t *testing.T, suite, layout, networkFile, datasource string) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"network":   networkFile,
		"base.yaml": "\ufeff#cloud-config\r\nruncmd: ['printf grüß >/run/commands']\r\n",
		"site.yaml": "#cloud-config\nruncmd: [\"printf ' dich' >>/run/commands\"]",
	})
	testkit.Cfgdrive(t, dir, "build", "--hostname", "node1", "--layout", layout, "--network-config", "network",
		"--user-data", "base.yaml", "--user-data", "site.yaml", "-o", "seed.iso")
	got := guest.Run(t, guest.Boot{
		Suite:  suite,
		Drives: []guest.Drive{{Path: filepath.Join(dir, "seed.iso")}},
		NICs:   []guest.NIC{{MAC: "52:54:00:ab:00:01"}, {MAC: "52:54:00:ab:00:02"}},
		Check:  networkCheck,
	})
	got.Want(t, "datasource", datasource)
	if suite != "bullseye" { // Its cloud-init depends on them.
		got.Want(t, "net-tools", "none")
	}
	got.WantIn(t, "addresses", "192.0.2.10/24", "2001:db8::10/64")
	got.WantIn(t, "vlan", "bond0.30@bond0", "802.1Q id 30", "state UP")
	got.WantIn(t, "bond", "active-backup", "100", "ens3", "ens4", "1400")
	got.WantIn(t, "routes", "default via 192.0.2.1 dev bond0.30", "198.51.100.0/24 via 192.0.2.2 dev bond0.30 metric 50",
		"default via 2001:db8::1 dev bond0.30")
	got.Want(t, "commands", "grüß dich")
}

func TestBondWithVLANBoots(t *testing.T) {
	bootBond(t, "bookworm", "config-2", testkit.ReadFile(t, "testdata/network_data.json"), "DataSourceConfigDrive")
}
