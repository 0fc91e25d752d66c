package vm

import (
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/network"
)

func TestNICsSuitTheDrive(t *testing.T) {
	for name, c := range map[string]struct {
		ethernets, asked string
		want             []string // parts of each NIC's arguments
	}{
		"no network file": {"", "user", []string{"user,ipv4=on,net=10.0.2.0/24 hostfwd=tcp:127.0.0.1: addr=0x3"}},
		"static": {
			"ens4: {addresses: [192.0.2.15/24], gateway4: 192.0.2.1, nameservers: {addresses: [192.0.2.53]}}", "user",
			[]string{"net=192.0.2.0/24,host=192.0.2.1,dns=192.0.2.53,dhcpstart=192.0.2.15 hostfwd addr=0x4"},
		},
		"gateway is the name server": {
			"ens3: {addresses: [192.0.2.2/30], gateway4: 192.0.2.1, nameservers: {addresses: [192.0.2.1]}}", "user",
			[]string{"net=192.0.2.0/28,host=192.0.2.3,dns=192.0.2.1"},
		},
		"gateway outside the network": {
			"ens3: {addresses: [192.0.2.200/32], routes: [{to: 0.0.0.0/0, via: 192.0.2.1, on-link: true}]}", "isolated",
			[]string{"net=192.0.2.0/24,host=192.0.2.1,dns=192.0.2.2 restrict=on"},
		},
		"default route on the second": {
			`ens3: {addresses: [10.0.0.5/24]}, out: {match: {macaddress: "52:54:00:00:00:09"}, addresses: [192.0.2.15/24], gateway4: 192.0.2.1}`, "user",
			[]string{"host=192.0.2.1 hostfwd mac=52:54:00:00:00:09 addr=0x4", "net=10.0.0.0/24 restrict=on addr=0x3"},
		},
		"more than the drive names": {
			"ens3: {dhcp4: true}", "bridge:br0 user,mac=52-54-00-00-00-0A",
			[]string{"bridge,br=br0 addr=0x3", "net=10.0.3.0/24 mac=52:54:00:00:00:0a addr=0x4"},
		},
		"IPv6 beside DHCP": {
			`ens3: {dhcp4: true, addresses: ["2001:db8::5/64"], gateway6: "2001:db8::1"}`, "user",
			[]string{"ipv6=on,ipv6-net=2001:db8::/64,ipv6-host=2001:db8::1 hostfwd"},
		},
		"none": {"ens3: {dhcp4: true}, ens4: {dhcp4: true}", "none", nil},
	} {
		warn := func(line string) { t.Errorf("%s: %s", name, line) }
		m := machine{Options: Options{Progress: warn}, drive: &driveFacts{}, platform: platformOf("amd64")}
		var problems diag.List
		if c.ethernets != "" {
			m.drive.Network = network.Load("net", []byte("version: 2\nethernets: {"+c.ethernets+"}\n"), &problems)
		}
		for text := range strings.FieldsSeq(c.asked) {
			nic, err := ParseNIC(text)
			problems.Add(diag.Pos{}, err)
			m.NICs = append(m.NICs, nic)
		}
		problems.Add(diag.Pos{}, m.arrangeCards())
		if problems.Failed() || len(m.cards) != len(c.want) {
			t.Fatalf("%s: got %v\n%v", name, m.cards, problems)
		}
		for i, card := range m.cards {
			got := strings.Join(card.qemuArgs(), " ")
			for _, part := range strings.Fields(c.want[i]) {
				if !strings.Contains(got, part) {
					t.Errorf("%s: no %s in %s", name, part, got)
				}
			}
		}
	}
}
