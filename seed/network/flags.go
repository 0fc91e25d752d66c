package network

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
)

// Flags describe one NIC. IP, Gateway and each of DNS may hold a list, parted by
// commas or spaces. An item of IP may be dhcp, dhcp4 or dhcp6.
type Flags struct {
	IP, Netmask, Gateway, MAC, Interface, MTU Value
	DNS                                       []Value
}

// FromFlags checks flags, or the spec keys of the same names.
func FromFlags(f Flags, problems *diag.List) *Config {
	var found diag.List
	d := &device{kind: physical, id: cmp.Or(f.Interface, Value{"nic0", f.MAC.Pos}), name: f.Interface.Text}
	c := &Config{devices: []*device{d}}
	if f.MAC.Text != "" {
		d.mac = parseMAC("mac", Value{strings.TrimSpace(f.MAC.Text), f.MAC.Pos}, &found)
	} else if d.name == "" && f.IP.Text != "" {
		found.Errorf(f.IP.Pos, "ip needs a NIC").Fix("add mac or interface")
	}
	d.id.Text = cmp.Or(d.id.Text, "nic0")
	if d.name != "" {
		checkName(f.Interface, &found)
	}
	if f.MTU.Text != "" {
		d.mtu = parseMTU(f.MTU, &found)
	}
	before := len(found)
	d.addFlagAddresses(f, &found)
	d.partial = len(found) > before
	for _, v := range split(f.Gateway) {
		if via := parseIP("gateway", v, &found); via.IsValid() {
			if slices.ContainsFunc(d.routes, func(r route) bool { return r.via.Is4() == via.Is4() }) {
				found.Errorf(v.Pos, "gateway takes at most one IPv4 and one IPv6 address")
			}
			d.routes = append(d.routes, route{to: everywhere(via), via: via.WithZone(""), gateway: true, pos: v.Pos})
		}
	}
	for _, v := range split(f.DNS...) {
		if server := parseIP("dns-nameservers", v, &found); server.IsValid() {
			d.dns.servers = append(d.dns.servers, server)
		}
	}
	c.finish(false, found, problems)
	return c
}

func (d *device) addFlagAddresses(f Flags, problems *diag.List) {
	ips := split(f.IP)
	if len(ips) == 0 {
		problems.Errorf(cmp.Or(f.IP.Pos, f.Gateway.Pos, f.Netmask.Pos, f.MAC.Pos, f.Interface.Pos),
			"network settings are given, but no ip").Fix("add ip: an address such as 192.0.2.15/24, or dhcp")
	}
	for _, v := range ips {
		switch strings.ToLower(v.Text) {
		case "dhcp", "dhcp4":
			d.dhcp4 = true
			continue
		case "dhcp6":
			d.auto6 = "dhcp6"
			continue
		}
		netmask := Value{strings.TrimSpace(f.Netmask.Text), f.Netmask.Pos}
		if len(ips) > 1 && strings.Contains(v.Text, "/") { // The netmask is for the others.
			netmask = Value{}
		}
		switch addr, length := parsePrefix("ip", v, netmask, problems); {
		case !addr.IsValid():
		case length < 0:
			problems.Errorf(v.Pos, "ip %s has no prefix length", addr).
				Fix("write it as in %s/%d, or add netmask", addr, usualLength(addr))
		case length == 0:
			problems.Errorf(v.Pos, "ip %s cannot have the netmask 0", addr)
		default:
			d.addresses = append(d.addresses, address{Address: Address{netip.PrefixFrom(addr, length), v.Pos}})
		}
	}
}

func usualLength(addr netip.Addr) int {
	if addr.Is4() {
		return 24
	}
	return 64
}

func split(values ...Value) (items []Value) {
	for _, v := range values {
		for text := range strings.FieldsSeq(strings.ReplaceAll(v.Text, ",", " ")) {
			items = append(items, Value{text, v.Pos})
		}
	}
	return items
}
