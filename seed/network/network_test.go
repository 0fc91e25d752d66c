package network

import (
	"fmt"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
)

const (
	mac1 = `"52:54:00:ab:00:01"`
	ip   = "addresses: [192.0.2.10/24]"
)

func nic(settings string) string { return "version: 2\nethernets:\n  eth0: {" + settings + "}\n" }

func subnet(settings string) string {
	return "version: 1\nconfig:\n  - {type: physical, name: eth0, subnets: [{" + settings + "}]}\n"
}

func data(links, network string) string {
	return `{"links": [{"id": "a", "type": "phy", "name": "eth0"}` + links + `], "networks": [` + network + `]}`
}

const staticNetwork = `{"link": "a", "type": "ipv4", "ip_address": "192.0.2.10", "netmask": "255.255.255.0"`

// verdict checks that the problems contain want, with no worse severity than it names. "" wants no problems.
func verdict(t *testing.T, input string, problems diag.List, want string) {
	t.Helper()
	got := problems.Error()
	if !strings.Contains(got, want) || want == "" && got != "" || problems.Failed() && strings.Contains(want, "warning") {
		t.Errorf("%.300s\ngot  %.600s\nwant %s", input, got, want)
	}
}

var fileVerdicts = map[string]string{
	nic("dhcp4: yes, wakeonlan: true, dhcp4-overrides: {use-dns: no}"):                                 "",
	nic("addresses: [192.0.2.10/32], routes: [{to: default, via: 198.51.100.1, on-link: true}]"):       "",
	nic(ip + ", routes: [{to: 198.51.100.1, scope: link}, {to: default, via: 198.51.100.1}]"):          "",
	nic(`addresses: [192.0.2.0/31, "2001:db8::1/64"], gateway4: 192.0.2.1, gateway6: "fe80::1"`):       "",
	nic("dhcp4: true, routes: [{to: 10.0.0.0/8, via: 192.0.2.1}, {to: 10.1.0.0/16, type: blackhole}]"): "",
	nic("match: {name: 'en*'}") + "bridges: {br0: {interfaces: [eth0], parameters: {stp: false}}}":     "",
	"network: {config: disabled}":                            "",
	data("", staticNetwork+`, "network_id": "x"}`):           "",
	subnet("type: static, address: 192.0.2.10, netmask: 24"): "",

	"":                                 "error: not a network configuration",
	"ethernets: {}":                    "add `version: 2`",
	"version: '2'":                     "",
	"version: 3":                       "error: version must be the number",
	"version: 1\nethernets: {}":        "error: ethernets belongs to version 2",
	"version: 2\nethernet: {}":         `did you mean "ethernets"`,
	"network:\nversion: 2":             "error: version stands beside network",
	"version: 2\nethernets:\n  eth0:":  "f:3:3: error: eth0 has no settings",
	nic("dhcp: true"):                  `did you mean "dhcp4"`,
	nic("dhcp4: maybe"):                "error: dhcp4 must be true or false",
	nic("address: 192.0.2.10/24"):      `did you mean "addresses"`,
	nic("addresses: 192.0.2.10/24"):    "error: addresses must be a list",
	nic("addresses: [192.0.2.10]"):     "error: addresses: 192.0.2.10 needs a prefix length",
	nic("addresses: [192.0.2.300/24]"): "is not an IP address",
	nic("addresses: [192.0.2.0/24]"):   "error: 192.0.2.0 is the network or broadcast address",
	nic("nameservers: [192.0.2.53]"):   "error: nameservers must be a map",
	nic("set-name: lan"):               "error: set-name needs a match",
	nic("mtu: 15000000"):               "error: mtu must be a whole number",
	nic("shiny: 1"):                    `warning: unknown key "shiny"`,

	"version: 2\nethernets:\n  a:\n    match:\n      macaddress: 52:54:00:10:20:30":   "f:5:19: error: macaddress: YAML 1.1 reads",
	nic(`match: {macaddress: "52:54:00:ab:00"}`):                                      "is not a MAC address",
	nic(ip + ", gateway4: 198.51.100.1"):                                              "error: the gateway 198.51.100.1 is outside 192.0.2.0/24",
	nic(ip + ", routes: [{to: default, via: 198.51.100.1}]"):                          "on-link: true",
	nic(ip + ", gateway4: 192.0.2.10"):                                                "error: the gateway 192.0.2.10 is the node's own",
	nic(ip + `, gateway4: "2001:db8::1"`):                                             "other address family",
	nic(ip + ", routes: [{to: 0.0.0.0, via: 192.0.2.1}]"):                             "is no default route",
	nic(ip) + "  eth1: {" + ip + "}":                                                  "error: the address 192.0.2.10 is already given",
	nic("match: {macaddress: "+mac1+"}") + "  b: {match: {macaddress: " + mac1 + "}}": "error: the MAC 52:54:00:ab:00:01 is already taken",
	nic("") + "bonds: {bond0: {interfaces: [eth1]}}":                                  `error: bond0 uses "eth1"`,
	nic("") + "bonds: {bond0: {interfaces: [eth0], parameters: {mode: lacp}}}":        "error: a bond's mode cannot be",
	nic("") + "vlans: {v: {id: 5000, link: eth0}}":                                    "from 0 to 4094",
	nic("") + "vlans: {v: {id: 010, link: eth0}}":                                     "YAML 1.1 reads 010 as 8",
	nic("") + "vlans: {v: {id: 5}}":                                                   "error: a VLAN needs link",
	nic("mtu: 1500") + "vlans: {v: {id: 5, link: eth0, mtu: 9000}}":                   "above the 1500 of its link",
	nic("") + "vlans: {a-name-far-too-long: {id: 5, link: eth0}}":                     "cannot be the name of an interface",

	subnet("type: statc"):                                                       `did you mean "static"`,
	subnet("type: static"):                                                      "error: a static network needs address",
	subnet("type: static, address: 192.0.2.10"):                                 "warning: 192.0.2.10 has no netmask",
	subnet("type: static, address: 192.0.2.10, netmask: 255.0.255.0"):           "neither a netmask nor a prefix length",
	subnet("type: static, address: 192.0.2.10/24, gateway: 198.51.100.1"):       "error: the gateway 198.51.100.1 is outside",
	subnet("type: static, address: 192.0.2.10/32, gateway: 198.51.100.1"):       "warning: the gateway 198.51.100.1 is outside",
	subnet("type: dhcp") + "  - {type: bond, name: b, bond_interfaces: [eth0]}": "error: an item of type bond needs params",

	data("", `{"link": "b", "type": "ipv4_dhcp"}`):                                           `error: link "b" is the id of no link`,
	data("", `{"link": "a", "type": "ipv4_static"}`):                                         "error: a network's type cannot be",
	data("", staticNetwork+`, "gatway": "192.0.2.1"}`):                                       `did you mean "gateway"`,
	data(`, {"id": "b", "type": "phy", "name": null, "ethernet_mac_address": `+mac1+`}`, ""): "error: link b has an empty name",
	data(`, {"id": "b", "type": "bond", "bond_links": ["a"], "bond_miimon": "n/a"}`, ""):     "error: a bond's miimon must be a number",
	data(`, {"id": "eth1", "type": "phy"}`, ""):                                              "error: link eth1 needs ethernet_mac_address or name",
	data(`, {"id": "v", "type": "vlan", "vlan_link": "a", "vlan_id": 5}`, ""):                "error: a VLAN needs vlan_mac_address",
	`{"links": [], "services": [{"type": "ntp", "address": "192.0.2.5"}]}`:                   "error: cloud-init takes every one of services for a name server",
}

func TestFiles(t *testing.T) {
	for text, want := range fileVerdicts {
		var problems diag.List
		Load("f", []byte(text), &problems)
		verdict(t, text, problems, want)
	}
	var problems diag.List
	Load("f.json", []byte("{\n \"links\": [],\n}"), &problems)
	verdict(t, "a last comma", problems, "f.json:3:1: error: not valid JSON")
	problems = nil
	Load("f", []byte(nic("addresses: ["+strings.Repeat("192.0.2.1/24,", MaxEntries+1)+"]")), &problems)
	verdict(t, "many addresses", problems, "past the limit")
}

func packed(text string, laidOut layout.Layout) (string, diag.List) {
	var problems diag.List
	return strings.Join(strings.Fields(string(Load("f", []byte(text), &problems).Pack(laidOut, &problems))), " "), problems
}

func TestOwnFormatKeepsEveryKey(t *testing.T) {
	const route = `, "routes": [{"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": "192.0.2.1"}], "mine": 1}`
	for _, c := range []struct {
		text    string
		laidOut layout.Layout
		want    string
	}{
		{"\ufeff# lab\r\n" + nic("wakeonlan: on"), layout.NoCloud, "# lab version: 2 ethernets: eth0: {wakeonlan: on}"},
		{`network: {version: 2, ethernets: {a: {match: {macaddress: 52-54-00-10-20-30}, dhcp4: 'Yes', critical: true, routes: [{to: default, via: 192.0.2.1}]}}}`, layout.NoCloud,
			`version: 2 ethernets: a: match: macaddress: "52:54:00:10:20:30" dhcp4: true critical: true routes: - to: 0.0.0.0/0 via: 192.0.2.1`},
		{
			data("", staticNetwork+route), layout.ConfigDrive,
			`"gateway": "192.0.2.1" } ], "mine": 1, "gateway": "192.0.2.1" } ] }`,
		},
	} {
		if got, problems := packed(c.text, c.laidOut); !strings.HasSuffix(got, c.want) || len(problems) > 0 {
			t.Errorf("got  %s\nwant %s\n%v", got, c.want, problems)
		}
	}
}

func TestConversionRefusesByName(t *testing.T) {
	for text, want := range map[string]string{
		nic(ip+", gateway4: 192.0.2.1") + "renderer: networkd":                         "",
		nic("") + "bridges: {br0: {interfaces: [eth0]}}":                               "error: network_data.json cannot express the bridge br0",
		nic("wakeonlan: true"):                                                         "error: network_data.json cannot express wakeonlan of eth0",
		nic("match: {name: ~}"):                                                        "cannot express a match of every NIC",
		nic("match: {driver: e1000}"):                                                  "cannot express driver",
		nic("match: {name: 'en*'}"):                                                    "cannot express name of the match",
		nic(ip + ", routes: [{to: 10.0.0.0/8, via: 192.0.2.1, table: 5}]"):             "cannot express table of a route",
		nic(ip + ", routes: [{to: 10.0.0.0/8, via: 198.51.100.1, on-link: true}]"):     "cannot express on-link",
		nic(ip + ", routes: [{to: default, via: 198.51.100.1, on-link: true}]"):        "warning: network_data.json has no on-link",
		nic("dhcp4: true, routes: [{to: 10.0.0.0/8, via: 192.0.2.1}]"):                 "cannot express routes on eth0",
		nic("dhcp4: true, optional: true"):                                             "warning: network_data.json cannot express optional",
		nic("") + "vlans: {lab: {id: 5, link: eth0}}":                                  "warning: network_data.json cannot name a vlan, so the node will call lab eth0.5",
		nic("") + "bonds: {bond0: {interfaces: [eth0], parameters: {resend-igmp: 2}}}": "cannot express resend-igmp",
		"version: 2\nwifis: {wlan0: {access-points: {a: {}}}}":                         "cannot express wifis",
		"config: disabled": "cannot express config: disabled",
	} {
		got, problems := packed(text, layout.ConfigDrive)
		verdict(t, text, problems, want)
		if problems.Failed() != (got == "") {
			t.Errorf("%s: packed %q", text, got)
		}
	}
}

func fromFlags(settings string) (*Config, diag.List) {
	given := map[string]Value{"interface": {Text: "eth0"}}
	for setting := range strings.FieldsSeq(settings) {
		name, text, _ := strings.Cut(setting, "=")
		given[name] = Value{text, diag.Pos{File: "--" + name}}
	}
	var problems diag.List
	return FromFlags(Flags{
		given["ip"], given["netmask"], given["gateway"], given["mac"], given["interface"], given["mtu"], []Value{given["dns"]},
	}, &problems), problems
}

func TestBadAddressIsOneProblem(t *testing.T) {
	_, problems := fromFlags("ip=192.0.2.300/24 gateway=192.0.2.1")
	Load("f", []byte(nic("addresses: [192.0.2.10], gateway4: 192.0.2.1")), &problems)
	Load("f", []byte(subnet("type: static, address: 192.0.2/24, gateway: 192.0.2.1")), &problems)
	if len(problems) != 3 {
		t.Error(problems)
	}
}

func TestFlags(t *testing.T) {
	for _, address := range []string{
		"ip=192.0.2.15/24", "ip=192.0.2.15 netmask=24", "ip=192.0.2.15 netmask=/24", "ip=192.0.2.15/24 netmask=255.255.255.0",
	} {
		config, problems := fromFlags(address + " gateway=192.0.2.1 dns=192.0.2.53,192.0.2.54, mac=52-54-00-AB-00-01 mtu=9000")
		for _, laidOut := range []layout.Layout{layout.NoCloud, layout.ConfigDrive} {
			again := Read(laidOut, "drive", config.Pack(laidOut, &problems), &problems)
			got := fmt.Sprintln(again.Summary()[0], again.Addresses()[0].Prefix, again.Gateway(), again.MACs()[0].Text,
				len(problems), config.RouteHook(laidOut) == nil)
			if want := "eth0: mac 52:54:00:ab:00:01, 192.0.2.15/24, gateway 192.0.2.1, dns 192.0.2.53 192.0.2.54, mtu 9000 192.0.2.15/24 192.0.2.1 52:54:00:ab:00:01 0 true\n"; got != want {
				t.Errorf("%s for %s: got %s%v", address, laidOut, got, problems)
			}
		}
	}
	for settings, want := range map[string]string{
		"ip=dhcp,2001:db8::5/64 gateway=fe80::1": "",
		"ip=192.0.2.15":                          "--ip: error: ip 192.0.2.15 has no prefix length",
		"ip=192.0.2.15/24 netmask=16":            "--netmask: error: the netmask 16 contradicts",
		"ip=192.0.2.15 netmask=0.0.0.255":        "--netmask: error",
		"ip=192.0.2.015/24":                      "no leading zeros",
		"ip=192.0.2.255/24":                      "broadcast address",
		"ip=192.0.2.15/24 gateway=192.0.3.1":     "--gateway: error: the gateway 192.0.3.1 is outside 192.0.2.0/24",
		"ip=192.0.2.15/24 gateway=2001:db8::1":   "needs a static ip of its address family",
		"gateway=192.0.2.1":                      "--gateway: error: network settings are given, but no ip",
		"ip=dhcp dns=dns.example":                "--dns: error",
		"ip=dhcp interface=a;b":                  "--interface: error",
		"ip=2001:db8::5/64 mtu=1000":             "needs an mtu of 1280",
	} {
		_, problems := fromFlags(settings)
		verdict(t, settings, problems, want)
	}
}

func TestNICs(t *testing.T) {
	config := Load("f", []byte(nic("match: {macaddress: "+mac1+"}")+"bonds: {b: {interfaces: [eth0], dhcp4: true}}\n"+
		"bridges: {br0: {interfaces: [b], "+ip+
		", nameservers: {addresses: [192.0.2.53, 192.0.2.53]}}}\nvlans: {v: {id: 5, link: b, addresses: [10.0.0.1/8]}}"),
		new(diag.List))
	got := fmt.Sprint(config.NICs(), config.Nameservers())
	if got != "[{ 52:54:00:ab:00:01 [192.0.2.10/24] true}] [192.0.2.53]" {
		t.Errorf("got %s", got)
	}
}

func TestRouteHook(t *testing.T) {
	config := Load("f", []byte(nic(ip+
		", routes: [{to: default, via: 192.0.2.1}, {to: 10.0.0.0/8, via: 192.0.2.2, metric: 5}]")), new(diag.List))
	const gateway, other = "add 192.0.2.1 192.0.2.10 0.0.0.0/0 via 192.0.2.1\n", "add 192.0.2.2 192.0.2.10 10.0.0.0/8 via 192.0.2.2 metric 5\n"
	for laidOut, want := range map[layout.Layout]string{layout.NoCloud: gateway + other, layout.ConfigDrive: other} {
		if hook := string(config.RouteHook(laidOut)); !strings.HasSuffix(hook, "}\n"+want) {
			t.Errorf("%s: got\n%s", laidOut, hook)
		}
	}
}

func TestReadJudgesTheDrive(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 2, "ethernets": {}}`: "error: this is the other layout's network format",
		"\ufeff" + data("", ""):           "error: saved with a byte order mark",
		"":                                "error: not valid JSON",
		"{}":                              "",
	} {
		var problems diag.List
		Read(layout.ConfigDrive, "f", []byte(text), &problems)
		verdict(t, text, problems, want)
	}
}

func TestOnlyRepeatedBridgeTuningIsAWarning(t *testing.T) {
	const text = "version: 1\nconfig:\n  - {type: physical, name: eth0}\n" +
		"  - {type: bridge, name: br0, bridge_interfaces: [eth0], params: {bridge_fd: 1, bridge_fd: 2}}\n"
	var problems diag.List
	Read(layout.NoCloud, "f", []byte(text), &problems)
	verdict(t, text, problems, `warning: key "bridge_fd" is already set`)

	utf16 := []byte("\xff\xfe")
	for _, c := range []byte(text) {
		utf16 = append(utf16, c, 0)
	}
	problems = nil
	Read(layout.NoCloud, "f", utf16, &problems)
	verdict(t, text, problems, "error: saved with a byte order mark")
	if !strings.Contains(problems.Error(), `warning: key "bridge_fd" is already set`) {
		t.Errorf("after another problem, the repeated key is no longer a warning:\n%v", problems)
	}
}

// Whatever is packed must pass as a drive's file, with the same addresses and gateway.
func FuzzLoad(f *testing.F) {
	for text := range fileVerdicts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var found diag.List
		config := Load("f", []byte(text), &found)
		config.Summary()
		for _, laidOut := range []layout.Layout{layout.NoCloud, layout.ConfigDrive} {
			var problems diag.List
			config.RouteHook(laidOut)
			if file := config.Pack(laidOut, &problems); file != nil && !found.Failed() {
				again := Read(laidOut, "packed", file, &problems)
				if problems.Failed() || len(again.Addresses()) != len(config.Addresses()) ||
					again.Gateway().IsValid() != config.Gateway().IsValid() {
					t.Errorf("%s:\n%s\n%v", laidOut, file, problems)
				}
			}
		}
	})
}
