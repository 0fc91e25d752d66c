// Package network holds one model of a node's network behind four sources: flags,
// netplan (version 2), cloud-init's version 1, and OpenStack's network_data.json.
//
// FromFlags and Load check their input and give a Config, which is never changed
// afterwards. Pack gives the file for a layout. A file that is already in that
// layout's format keeps every key. Any other is converted through the model, and
// what the target cannot express is refused by name.
package network

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/guest"
)

// MaxEntries bounds the interfaces, addresses and routes of one file, together.
const MaxEntries = 20_000

// Value is a text and the place that gave it.
type Value struct {
	Text string
	Pos  diag.Pos
}

// Address is a static address with its prefix length.
type Address struct {
	netip.Prefix
	Pos diag.Pos
}

type format int

const (
	flags format = iota
	version1
	version2
	networkData
)

// Config is a checked network configuration.
type Config struct {
	format  format
	devices []*device
	dns     resolver // for the whole node
	routes  []route  // of no device

	root        *pyyaml.Node // the file, mended
	text        []byte       // the file, if it needed no mending
	native      []Value      // settings that only the file's own format has
	dropped     []Value      // hints that a conversion leaves out
	netplanOnly []Value      // settings that cloud-init's other renderers lose or fail at
	invalid     bool         // it cannot be packed
	flaws       diag.List    // the errors for which the model may lack a part of the file

	guest   guest.Guest // see For
	allowed []string
}

type deviceKind string

const (
	physical deviceKind = "physical"
	bond     deviceKind = "bond"
	bridge   deviceKind = "bridge"
	vlan     deviceKind = "vlan"
	other    deviceKind = "device"
)

type device struct {
	kind      deviceKind
	id        Value  // what the file calls it
	name      string // what the kernel will call it; "" for a NIC known only by its MAC
	givenName string // a bond's in network_data.json, if it is not name
	mac       Value  // finds a NIC; is given to any other kind
	mtu       int

	dhcp4     bool
	auto6     string // version 1's subnet type for DHCPv6 or SLAAC
	addresses []address
	partial   bool // an address could not be read, so its gateways cannot be judged
	routes    []route
	dns       resolver

	members    []Value // of a bond or bridge; the one link of a VLAN
	vlanID     int
	parameters []parameter // of a bond
}

type address struct {
	Address
	subnet *pyyaml.Node // its map, in the formats that give each address one
}

type route struct {
	to      netip.Prefix
	via     netip.Addr // not valid for a route on the link itself
	metric  int
	onLink  bool
	gateway bool // given as a gateway, not in a list of routes
	special bool // of another table, type or source
	pos     diag.Pos
}

func (r route) isDefault() bool { return r.to.Bits() == 0 && r.via.IsValid() && !r.special }

type resolver struct {
	servers []netip.Addr
	search  []string
}

// A parameter is a bonding option under the kernel's name: miimon, lacp_rate.
type parameter struct {
	name  string
	value *pyyaml.Node
}

// Addresses lists the static addresses in the order given.
func (c *Config) Addresses() (all []Address) {
	for _, d := range c.devices {
		for _, a := range d.addresses {
			if !a.Addr().IsLoopback() {
				all = append(all, a.Address)
			}
		}
	}
	return all
}

// Gateway is the first default route's router, IPv4 before IPv6. It is not valid if there is none.
func (c *Config) Gateway() (gateway netip.Addr) {
	for _, r := range c.defaultRoutes() {
		if !gateway.IsValid() || gateway.Is6() && r.via.Is4() {
			gateway = r.via
		}
	}
	return gateway
}

func (c *Config) defaultRoutes() (routes []route) {
	for _, d := range c.devices {
		routes = append(routes, d.routes...)
	}
	return slices.DeleteFunc(append(routes, c.routes...), func(r route) bool { return !r.isDefault() })
}

// MACs lists the addresses by which NICs are found, in lower case.
func (c *Config) MACs() (macs []Value) {
	for _, d := range c.devices {
		if d.kind == physical && d.mac.Text != "" {
			macs = append(macs, d.mac)
		}
	}
	return macs
}

// NIC is a physical device, with the IPv4 DHCP and the addresses of the bonds and bridges over it.
type NIC struct {
	Name, MAC string // Name is empty if only the MAC finds it
	Addresses []netip.Prefix
	DHCP      bool
}

// NICs lists the physical devices in the order given.
func (c *Config) NICs() (nics []NIC) {
	above := map[string]*device{}
	for _, d := range c.devices {
		for _, member := range d.members {
			if d.kind != vlan {
				above[member.Text] = d
			}
		}
	}
	for _, d := range c.devices {
		if d.kind != physical {
			continue
		}
		nic := NIC{Name: d.name, MAC: d.mac.Text}
		for layer := 0; d != nil && layer < 3; d, layer = above[d.id.Text], layer+1 { // the NIC, a bond, a bridge
			for _, a := range d.addresses {
				nic.Addresses = append(nic.Addresses, a.Prefix)
			}
			nic.DHCP = nic.DHCP || d.dhcp4
		}
		nics = append(nics, nic)
	}
	return nics
}

// Nameservers lists those of each device, then those of the whole node, each once.
func (c *Config) Nameservers() (servers []netip.Addr) {
	for _, d := range c.devices {
		servers = append(servers, d.dns.servers...)
	}
	seen := map[netip.Addr]bool{}
	return slices.DeleteFunc(append(servers, c.dns.servers...), func(server netip.Addr) bool {
		repeat := seen[server]
		seen[server] = true
		return repeat
	})
}

// Summary describes each interface in a line.
func (c *Config) Summary() (lines []string) {
	for _, d := range c.devices {
		lines = append(lines, d.summary())
	}
	if len(c.dns.servers) > 0 {
		lines = append(lines, "dns "+strings.Join(addrTexts(c.dns.servers), " "))
	}
	return lines
}

func (d *device) summary() string {
	var facts []string
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			facts = append(facts, fmt.Sprintf(format, args...))
		}
	}
	var members []string
	for _, member := range d.members {
		members = append(members, member.Text)
	}
	add(d.kind == vlan, "vlan %d on %s", d.vlanID, strings.Join(members, ""))
	add(d.kind == bond || d.kind == bridge, "%s of %s", d.kind, strings.Join(members, " "))
	add(d.mac.Text != "", "mac %s", d.mac.Text)
	add(d.dhcp4, "dhcp4")
	add(d.auto6 != "", "%s", d.auto6)
	for _, a := range d.addresses {
		add(true, "%s", a.Prefix)
	}
	for _, r := range d.routes {
		add(r.isDefault() && !slices.Contains(facts, "gateway "+r.via.String()), "gateway %s", r.via)
	}
	add(len(d.dns.servers) > 0, "dns %s", strings.Join(addrTexts(d.dns.servers), " "))
	add(d.mtu > 0, "mtu %d", d.mtu)
	add(len(facts) == 0, "no address")
	if d.name != "" {
		return d.name + ": " + strings.Join(facts, ", ")
	}
	return d.id.Text + ": " + strings.Join(facts, ", ")
}

func addrTexts(addrs []netip.Addr) (texts []string) {
	for _, addr := range addrs {
		texts = append(texts, addr.String())
	}
	return texts
}
