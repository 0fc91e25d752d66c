package network

import (
	"fmt"
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

func (w *writer) version1(devices []*device) *pyyaml.Node {
	config := pyyaml.NewList()
	for _, d := range devices {
		entry := pyyaml.NewMap().Set("type", pyyaml.NewString(string(d.kind))).Set("name", pyyaml.NewString(w.names[d]))
		if d.mac.Text != "" {
			entry.Set("mac_address", pyyaml.NewString(d.mac.Text))
		}
		if d.mtu != 0 {
			entry.Set("mtu", pyyaml.NewInt(d.mtu))
		}
		members := pyyaml.NewList()
		for _, id := range d.members {
			members.Items = append(members.Items, pyyaml.NewString(w.names[w.member(id)]))
		}
		switch d.kind {
		case vlan:
			entry.Set("vlan_link", members.Items[0]).Set("vlan_id", pyyaml.NewInt(d.vlanID))
		case bond:
			entry.Set("bond_interfaces", members).
				Set("params", w.parameters(d, func(name string) string { return "bond-" + name }, pyyaml.NewMap()))
		}
		if subnets := w.subnets(d); len(subnets) > 0 {
			entry.Set("subnets", pyyaml.NewList(subnets...))
		}
		if w.format == networkData && d.auto6 == "" &&
			slices.ContainsFunc(d.addresses, func(a address) bool { return a.Addr().Is6() }) {
			entry.Set("accept-ra", pyyaml.NewBool(false))
		} else if d.auto6 == "dhcp6" || strings.HasSuffix(d.auto6, "stateful") {
			entry.Set("accept-ra", pyyaml.NewBool(true))
		}
		config.Items = append(config.Items, entry)
	}
	if len(w.dns.servers) > 0 {
		entry := pyyaml.NewMap().Set("type", pyyaml.NewString("nameserver")).
			Set("address", pyyaml.NewStrings(addrTexts(w.dns.servers)...))
		if len(w.dns.search) > 0 {
			entry.Set("search", pyyaml.NewStrings(w.dns.search...))
		}
		config.Items = append(config.Items, entry)
	}
	return pyyaml.NewMap().Set("version", pyyaml.NewInt(1)).Set("config", config)
}

func (w *writer) networkData(devices []*device) *pyyaml.Node {
	links := pyyaml.NewList()
	networks := pyyaml.NewList()
	services := pyyaml.NewList()
	for _, d := range devices {
		links.Items = append(links.Items, w.link(d))
		for _, subnet := range w.subnets(d) {
			network := pyyaml.NewMap().Set("id", pyyaml.NewString(fmt.Sprint("network", len(networks.Items)))).
				Set("link", pyyaml.NewString(d.id.Text))
			for _, pair := range subnet.Pairs {
				network.Set(strings.Replace(pair.Key.Text, "address", "ip_address", 1), pair.Value)
			}
			at := slices.IndexFunc(networkTypes[:], func(types [2]string) bool { return types[1] == subnet.Get("type").Text })
			networks.Items = append(networks.Items, network.Set("type", pyyaml.NewString(networkTypes[at][0])))
		}
	}
	for _, server := range w.Nameservers() { // cloudbase-init and some renderers look only here.
		services.Items = append(services.Items, pyyaml.NewMap().Set("type", pyyaml.NewString("dns")).
			Set("address", text(server)))
	}
	if len(w.dns.search) > 0 && len(services.Items) > 0 {
		services.Items[0].Set("search", pyyaml.NewStrings(w.dns.search...))
	}
	return pyyaml.NewMap().Set("links", links).Set("networks", networks).Set("services", services)
}

func (w *writer) link(d *device) *pyyaml.Node {
	link := pyyaml.NewMap().Set("id", pyyaml.NewString(d.id.Text)).
		Set("type", pyyaml.NewString(strings.Replace(string(d.kind), string(physical), "phy", 1)))
	if d.kind == physical && d.name != "" || d.kind == bond && w.hasCloudInit(namesBonds) {
		link.Set("name", pyyaml.NewString(d.name))
	}
	if mac := w.macOf(d); d.kind != vlan && mac != "" {
		link.Set("ethernet_mac_address", pyyaml.NewString(mac))
	}
	if d.mtu != 0 {
		link.Set("mtu", pyyaml.NewInt(d.mtu))
	}
	members := pyyaml.NewList()
	for _, id := range d.members {
		members.Items = append(members.Items, pyyaml.NewString(w.member(id).id.Text))
	}
	switch d.kind {
	case bond:
		w.parameters(d, func(name string) string { return "bond_" + name }, link.Set("bond_links", members))
	case vlan:
		mac := new(pyyaml.Node) // The key is required, but may be null.
		if own := w.macOf(d); own != "" {
			mac = pyyaml.NewString(own)
		}
		link.Set("vlan_link", members.Items[0]).Set("vlan_id", pyyaml.NewInt(d.vlanID)).Set("vlan_mac_address", mac)
	}
	return link
}

// macOf is the MAC that a device is sure to have, or "". A VLAN has its link's. A bond's is made up on
// the node, unless it is given one. It gets its first member's where its VLANs' MAC may not be null.
func (w *writer) macOf(d *device) string {
	for range 4 { // The file may have a loop.
		takesMembers := d.kind == vlan || d.kind == bond && w.hasCloudInit(checksConverted)
		if d.mac.Text != "" || !takesMembers || len(d.members) == 0 {
			break
		}
		d = w.member(d.members[0])
	}
	return d.mac.Text
}
