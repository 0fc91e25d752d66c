package network

import (
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/test/testkit"
)

const static = "type: static, address: 192.0.2.10/24"

// entry gives a version 1 file with a static eth0, and one more item.
func entry(settings string) string { return subnet(static) + "  - {" + settings + "}\n" }

func TestVerdictsOnRoutesAndStackedDevices(t *testing.T) {
	for _, c := range [][2]string{
		{entry("type: route, destination: 10.0.0.0/8, gateway: 192.0.2.1, metric: 5"), ""},
		{entry("type: route, destination: 10.0.0.0/8, gateway: 198.51.100.1"), "warning: the gateway 198.51.100.1 is in no subnet"},
		{entry("type: route, destination: 10.0.0.1/8, gateway: 192.0.2.1"), "has bits set beyond its netmask"},
		{entry("type: route, destination: 10.0.0.0, gateway: 192.0.2.1"), "warning: 10.0.0.0 has no netmask"},
		{entry(`type: route, destination: "2001:db8::/32", gateway: 192.0.2.1`), "of different address families"},
		{entry("type: nameserver, address: [192.0.2.53], interface: eth9"), `the nameserver is for "eth9"`},
		{entry("type: nameserver, address: [192.0.2.53], search: ['a,b']"), `"a,b" is not one search domain`},
		{entry("type: nameserver, addresses: [192.0.2.53]"), `did you mean "address"`},
		{entry("type: bond, name: b, bond_interfaces: [], params: {bond-mode: active-backup}"), "warning: the bond b has no members"},
		{entry("type: bond, name: b, bond_interfaces: [eth0], params: {mode: 1}"), `did you mean "bond-mode"`},
		{entry("type: vlan, name: v, vlan_link: v, vlan_id: 5"), "error: v is built on itself"},
		{subnet("type: dhcp, address: 192.0.2.10/24"), "error: a subnet of type dhcp does not get this address"},
		{subnet("type: static6, address: 192.0.2.10/24"), "error: 192.0.2.10 is an IPv4 address in an IPv6 network"},
		{nic("addresses: [224.0.0.1/24]"), "error: 224.0.0.1 cannot be an interface's address"},
		{nic(ip + ", gateway4: 192.0.2.255"), "error: the gateway 192.0.2.255 is the network or broadcast address"},
		{nic(ip + `, gateway6: "2001:db8::1"`), "has no address of that family"},
		{nic(ip + ", gateway4: 192.0.2.1, routes: [{to: default, via: 192.0.2.2}]"), "competes with"},
		{nic("") + "bonds: {b: {interfaces: [eth0], parameters: {lacp-rate: quick}}}", "a bond's LACP rate cannot be"},
		{nic("") + "bonds: {b: {slaves: [eth0]}}", `did you mean "interfaces"`},
		{`{"links": null, "networks": []}`, "error: links must be a list, not null"},
		{data(`, {"id": "b", "type": "phy", "name": "b", "vlan_link": "a"}`, ""), "is taken for a NIC"},
	} {
		var problems diag.List
		Load("f", []byte(c[0]), &problems)
		verdict(t, c[0], problems, c[1])
	}
}

// What Load mends in a user's file stays a fault in a file that is already on a drive.
func TestReadMendsNothing(t *testing.T) {
	for _, c := range [][2]string{
		{nic("dhcp4: 'no'"), "error: dhcp4 is text, which counts as true"},
		{nic("match: {macaddress: 52-54-00-ab-00-01}"), "error: macaddress matches no NIC in this form"},
		{nic(`match: {macaddress: "52:54:00:AB:00:01"}`), "warning: parts of cloud-init match a MAC only in lower case"},
		{nic(ip + ", routes: [{to: default, via: 192.0.2.1}]"), "cannot read `to: default`"},
		{"network: {version: 2, ethernets: {eth0: {dhcp4: true}}}", "may not understand the `network:` wrapper"},
	} {
		var onDrive, loaded diag.List
		Read(layout.NoCloud, "f", []byte(c[0]), &onDrive)
		verdict(t, c[0], onDrive, c[1])
		Load("f", []byte(c[0]), &loaded)
		verdict(t, c[0], loaded, "")
	}
}

func TestBondAndVLANSurviveConversionBothWays(t *testing.T) {
	const original = `version: 1
config:
  - {type: physical, name: eth0, mac_address: ` + mac1 + `}
  - {type: bond, name: bond0, bond_interfaces: [eth0], params: {bond-mode: active-backup, bond-primary: eth0}}
  - type: vlan
    name: bond0.30
    vlan_link: bond0
    vlan_id: 30
    subnets: [{` + static + `, dns_search: a.test b.test}, {type: dhcp6}]
  - {type: route, destination: 10.0.0.0/8, gateway: 192.0.2.2, metric: 5}
  - {type: nameserver, address: 192.0.2.53, search: [c.test]}
`
	asJSON, problems := packed(original, layout.ConfigDrive)
	verdict(t, original, problems, "")
	testkit.Contains(t, asJSON,
		`"bond_links": [ "eth0" ]`, `"bond_mode": "active-backup"`, `"bond_primary": "eth0"`,
		`"vlan_link": "bond0", "vlan_id": 30, "vlan_mac_address": null`,
		`"network": "10.0.0.0", "netmask": "255.0.0.0", "gateway": "192.0.2.2", "metric": 5`,
		`"dns_search": [ "a.test", "b.test" ]`, `"type": "dns", "address": "192.0.2.53"`)

	asYAML, problems := packed(asJSON, layout.NoCloud)
	verdict(t, asJSON, problems, "")
	testkit.Contains(t, asYAML,
		"bond_interfaces: - eth0", "bond-mode: active-backup", "bond-primary: eth0",
		"name: bond0.30", "vlan_link: bond0 vlan_id: 30", "type: dhcp6",
		"network: 10.0.0.0 netmask: 255.0.0.0 gateway: 192.0.2.2 metric: 5",
		"dns_search: - a.test - b.test", "type: nameserver address: - 192.0.2.53 search: - c.test")
}
