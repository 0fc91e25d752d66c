package network

import (
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/guest"
)

const (
	bondedVLAN = `{version: 2, ethernets: {e: {match: {macaddress: "52:54:00:00:00:01"}}}, bonds: {up: {interfaces: [e]}},
  vlans: {up.5: {id: 5, link: up, dhcp4: true}}}`
	wifi      = "version: 2\nwifis: {w: {access-points: {home: {password: %s}}}}"
	namedBond = `{"links": [{"id": "a", "type": "phy", "name": "eth0"}, {"id": "b", "type": "bond", "name": "up", "bond_links": ["a"]}]}`
)

func TestWhatIsPackedForAGuest(t *testing.T) {
	const nocloud, config2 = layout.NoCloud, layout.ConfigDrive
	version := func(v guest.Version) *guest.Guest { return &guest.Guest{CloudInit: v} }
	for _, c := range []struct {
		text         string
		laidOut      layout.Layout
		system       *guest.Guest
		holds, lacks string
		finding      string
	}{
		{bondedVLAN, config2, nil, `"vlan_mac_address": null`, `"name": "up"`, "warning: network_data.json cannot name a bond"},
		{bondedVLAN, config2, version("26.1"), `"name": "up", "ethernet_mac_address": "52:54:00:00:00:01"`, "null", ""},
		{namedBond, nocloud, nil, "name: up", "bond0", ""},
		{namedBond, config2, version("22.4"), `"name": "up"`, "bond0", "warning: cloud-init before 26.1 calls this bond bond0"},
		{nic("dhcp4: true"), config2, version("24.4"), "eth0", "mac", "warning: eth0 has no MAC"},
		{nic("dhcp4: true, accept-ra: true"), config2, nil, "ipv4_dhcp", "slaac", "note: accept-ra of eth0"},
		{nic("dhcp4: true, accept-ra: true"), config2, version("22.4"), "ipv6_slaac", "null", ""},
		{nic("accept-ra: true"), config2, nil, "ipv6_slaac", "null", "warning: accept-ra becomes"},
		{subnet("type: ipv6_slaac"), nocloud, version("18.2"), "ipv6_slaac", "null", "error: cloud-init 18.2 fails"},
		{subnet(`type: static6, address: "2001:db8::5/64"`), nocloud, nil, "type: static", "static6", ""},
		{nic(ip + ", gateway4: 192.0.2.1"), config2, nil, `"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": "192.0.2.1"`, "null", ""},
		{nic("gateway4: , routes: [{to: 10.0.0.0/8}]"), nocloud, nil, "via: 0.0.0.0 scope: link", "gateway4", ""},
		{nic("") + "bonds: {renderer: NETWORKD, b: {interfaces: [eth0], parameters: {mode: 4}}}", nocloud, nil,
			"mode: 802.3ad renderer: networkd", "NETWORKD", ""},
		{strings.Replace(wifi, "%s", "012345670123", 1), nocloud, nil, `password: "012345670123"`, "null", ""},
		{strings.Replace(wifi, "%s", "short", 1), nocloud, nil, "short", "null", "2:46: error: a Wi-Fi password has 8 to 63"},
		{strings.Replace(wifi, "%s", "long-enough", 1), nocloud, &guest.Guest{Renderer: guest.ENI}, "home", "null",
			"warning: wifis needs netplan"},
		{nic("dhcp4-overrides: {use_dns: no}"), nocloud, nil, "use_dns", "null", `did you mean "use-dns"`},
		{nic(`routes: [{to: 0.0.0.0/0, via: "fe80::1"}]`), nocloud, nil, "fe80", "null", "different address families"},
	} {
		var problems diag.List
		file := Load("f", []byte(c.text), &problems).For(c.system, nil).Pack(c.laidOut, &problems)
		verdict(t, c.text, problems, c.finding)
		if got := strings.Join(strings.Fields(string(file)), " "); !strings.Contains(got, c.holds) || strings.Contains(got, c.lacks) {
			t.Errorf("%s\ngives %s\nwant %s, and no %s", c.text, got, c.holds, c.lacks)
		}
	}
}

func TestAnAllowedErrorNeverLosesAPartOfTheNetwork(t *testing.T) {
	allowed := []string{"network-unknown-key", "network-gateway"}
	for _, c := range []struct {
		text    string
		laidOut layout.Layout
		holds   string // "" if it must still be refused
	}{
		{nic(ip + ", gatway4: 192.0.2.1"), layout.NoCloud, "gatway4"},
		{nic(ip + ", gatway4: 192.0.2.1"), layout.ConfigDrive, ""},
		{nic(ip + ", gateway4: 198.51.100.1"), layout.ConfigDrive, "198.51.100.1"},
	} {
		var problems diag.List
		file := Load("f", []byte(c.text), &problems).For(nil, allowed).Pack(c.laidOut, &problems)
		if !problems.Failed() || problems.Without(allowed).Failed() != (c.holds == "") || !strings.Contains(string(file), c.holds) {
			t.Errorf("%s as %s gives %s\n%v", c.text, c.laidOut, file, problems)
		}
	}
}
