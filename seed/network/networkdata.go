package network

import (
	"fmt"
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

const (
	linkKeys = `id type name ethernet_mac_address mtu params bond_links vlan_link vlan_id vlan_mac_address
		mac>ethernet_mac_address macaddress>ethernet_mac_address mac_address>ethernet_mac_address`
	networkKeys = `id type link ip_address netmask gateway routes services dns_nameservers dns_search broadcast metric pointopoint scope
		address>ip_address ip>ip_address prefix>netmask`
)

// networkTypes pairs the types of network_data.json with the subnet types of version 1.
var networkTypes = [...][2]string{
	{"ipv4", "static"}, {"ipv6", "static6"}, {"ipv4_dhcp", "dhcp4"}, {"ipv6_dhcp", "dhcp6"}, {"ipv6_slaac", "ipv6_slaac"},
	{"ipv6_dhcpv6-stateless", "ipv6_dhcpv6-stateless"}, {"ipv6_dhcpv6-stateful", "ipv6_dhcpv6-stateful"},
	{"static", "static"}, {"static6", "static6"}, {"dhcp", "dhcp4"}, {"dhcp4", "dhcp4"}, {"dhcp6", "dhcp6"},
	{"manual", "manual"},
}

func (r *reader) readNetworkData() {
	for _, pair := range r.root.Pairs {
		if key := pair.Key.Text; key != "links" && key != "networks" && key != "services" {
			r.otherKey("the file", pair.Key, "links networks services ethernets>links")
		} else if pair.Value.IsNull() {
			r.problems.Errorf(pair.Value.Pos, "%s must be a list, not null", key).Fix("write []")
		}
	}
	byID := map[string]*device{}
	for _, link := range r.items("links", r.root.Get("links")) {
		r.pairs("a link", link)
		if r.need("a link", link, "id", "type") {
			d := r.readLink(link)
			r.devices = append(r.devices, d)
			byID[d.id.Text] = d
		}
	}
	r.nameLinks(byID)
	for _, network := range r.items("networks", r.root.Get("networks")) {
		r.pairs("a network", network)
		if !r.need("a network", network, "link", "type") {
			continue
		}
		if link := network.Get("link"); byID[link.Text] != nil {
			r.readNetwork(byID[link.Text], network)
		} else {
			r.problems.Errorf(link.Pos, "link %.40q is the id of no link, so cloud-init would drop this network", link.Text).
				Suggest(link.Text, r.ids())
		}
	}
	for _, service := range r.items("services", r.root.Get("services")) {
		if kind := service.Get("type"); kind != nil && kind.Text != "dns" && kind.Text != "nameserver" {
			r.problems.Errorf(kind.Pos, "cloud-init takes every one of services for a name server, even of type %.20q",
				kind.Text).Fix("remove it")
		}
		r.readV1Resolver(service)
	}
}

func (r *reader) readLink(n *pyyaml.Node) *device {
	d := &device{kind: physical, id: value(n.Get("id")), name: n.Get("name").TextOrEmpty()}
	switch kind := n.Get("type"); {
	case kind.Text == "bond":
		d.kind = bond
		r.need("a bond", n, "bond_links")
	case kind.Text == "vlan":
		d.kind = vlan
		r.need("a VLAN", n, "vlan_link", "vlan_id")
		if n.Get("vlan_mac_address") == nil {
			r.need("a VLAN", n, "vlan_mac_address")
		}
	case n.Get("bond_links") != nil || n.Get("vlan_link") != nil:
		r.problems.Errorf(kind.Pos, "a link of type %.20q is taken for a NIC", kind.Text).Fix("write bond or vlan")
	case d.name == "" && n.Get("ethernet_mac_address").TextOrEmpty() == "":
		r.problems.Errorf(n.Pos, "link %s needs ethernet_mac_address or name: its id does not find a NIC", d.id.Text)
	case n.Get("name") != nil && d.name == "":
		r.problems.Errorf(n.Get("name").Pos, "link %s has an empty name, which cloud-init would give to the NIC", d.id.Text).
			Fix("remove the key")
	case d.name != "":
		checkName(value(n.Get("name")), &r.problems)
	}
	for _, pair := range r.pairs("a link", n) {
		switch key, v := pair.Key.Text, pair.Value; {
		case key == "id", key == "type", key == "name", d.kind == vlan && key == "ethernet_mac_address":
		case key == "ethernet_mac_address", d.kind == vlan && key == "vlan_mac_address":
			d.mac = r.mac(key, v)
		case key == "mtu":
			d.mtu = r.mtu(v)
		case key == "bond_links":
			d.members = r.texts(key, v)
		case d.kind == bond && (strings.HasPrefix(key, "bond_") || strings.HasPrefix(key, "bond-")):
			r.addParameter(d, strings.ReplaceAll(key[len("bond_"):], "-", "_"), v)
		case key == "vlan_link":
			d.members = []Value{r.scalar(key, v)}
		case key == "vlan_id":
			d.vlanID = r.number(key, v, 0, 4094)
		case key == "mac_address" && n.Get("ethernet_mac_address") != nil:
		default:
			r.otherKey("link "+d.id.Text, pair.Key, linkKeys)
		}
	}
	if d.kind == bond && d.mac.Text != "" {
		r.problems.Warnf(d.mac.Pos,
			"cloud-init before 24.2 copies a bond's MAC to its members, which netplan then cannot tell apart").
			Fix("leave it out for such guests").Under("network-bond-mac")
	}
	return d
}

// nameLinks gives bonds and VLANs the names that cloud-init will.
func (r *reader) nameLinks(byID map[string]*device) {
	bonds := 0
	for _, d := range r.devices {
		if d.kind == bond {
			name := fmt.Sprint("bond", bonds)
			if d.name != name {
				d.givenName = d.name
			}
			d.name = name
			bonds++
		}
	}
	for _, d := range r.devices {
		if d.kind != vlan {
			continue
		}
		d.name = ""
		if len(d.members) == 1 && byID[d.members[0].Text] != nil && byID[d.members[0].Text].name != "" {
			d.name = fmt.Sprint(byID[d.members[0].Text].name, ".", d.vlanID)
			checkName(Value{d.name, d.id.Pos}, &r.problems)
		}
	}
}

func (r *reader) readNetwork(d *device, n *pyyaml.Node) {
	kind := n.Get("type")
	at := slices.IndexFunc(networkTypes[:], func(types [2]string) bool { return types[0] == kind.Text })
	if at < 0 {
		r.oneOf("a network's type", kind, "ipv4 ipv6 ipv4_dhcp ipv6_dhcp ipv6_slaac ipv6_dhcpv6-stateless ipv6_dhcpv6-stateful")
		return
	}
	r.readSubnet(d, n, networkTypes[at][1], n.Get("ip_address"), n.Get("netmask"))
	if ip := n.Get("ip_address"); kind.Text == "ipv4" && strings.Contains(ip.TextOrEmpty(), ":") {
		r.problems.Errorf(ip.Pos, "%s is an IPv6 address in a network of type ipv4", ip.Text).Fix("change the type")
	}
	holders := []*pyyaml.Node{n}
	if routes := n.Get("routes"); routes != nil {
		holders = append(holders, routes.Items...)
	}
	for _, holder := range holders {
		for _, service := range r.items("services", holder.Get("services")) {
			if service.Get("type").TextOrEmpty() == "dns" && r.need("a service", service, "address") {
				r.addServers(&d.dns, "a service's address", []Value{value(service.Get("address"))})
			}
		}
	}
	for _, pair := range r.pairs("a network", n) {
		if key := pair.Key.Text; !slices.Contains(subnetKeys, key) && key != "id" && key != "link" && key != "services" {
			r.otherKey("a network of "+d.id.Text, pair.Key, networkKeys)
		}
	}
}
