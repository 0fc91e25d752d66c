package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/pyyaml"
	"cfgdrive/seed/cloudinit"
)

// A writer converts the model to network_data.json or to version 1. cloud-init turns
// the first into the second, so the two differ in little but their names for things.
// Version 1 is the NoCloud target because every release and renderer reads it alike.
type writer struct {
	*Config
	byID        map[string]*device
	names       map[*device]string
	gateways    []netip.Addr
	target      string
	otherLayout cloudinit.Layout
	problems    diag.List
}

func (w *writer) cannot(v Value) {
	w.problems.Errorf(v.Pos, "%s cannot express %s", w.target, v.Text).Fix("use layout %s, which takes this file as it is, or remove the setting", w.otherLayout)
}

func (w *writer) convert(toJSON bool) *pyyaml.Node {
	for _, setting := range w.native {
		w.cannot(setting)
	}
	for _, hint := range w.dropped {
		w.problems.Warnf(hint.Pos, "%s cannot express %s, so boot will wait for that interface", w.target, hint.Text)
	}
	for _, r := range w.routes {
		if w.deviceFor(r.via) == nil {
			w.cannot(Value{"a route of no interface", r.pos})
		}
	}
	// Each device goes after those that it is built on.
	devices := slices.Clone(w.devices)
	rank := map[deviceKind]int{bond: 1, vlan: 2, bridge: 3}
	slices.SortStableFunc(devices, func(a, b *device) int { return rank[a.kind] - rank[b.kind] })
	w.gateways = w.soleGateways()
	w.name(devices, toJSON)
	if toJSON {
		return w.networkData(devices)
	}
	return w.version1(devices)
}

// name settles what the node will call each device.
func (w *writer) name(devices []*device, toJSON bool) {
	w.names = map[*device]string{}
	taken, nics, bonds := map[string]bool{}, 0, 0
	for _, d := range devices {
		taken[d.name] = true
	}
	for _, d := range devices {
		name := d.name
		switch {
		case d.kind == bridge:
			w.cannot(Value{"the bridge " + d.id.Text, d.id.Pos})
		case d.kind == bond:
			name, bonds = fmt.Sprint("bond", bonds), bonds+1
		case d.kind == vlan:
			if name = w.names[w.member(d.members[0])]; name != "" {
				name = fmt.Sprint(name, ".", d.vlanID)
				checkName(Value{name, d.id.Pos}, &w.problems)
			}
		case name == "" && !toJSON: // Without netplan, older releases cannot find a NIC by its MAC alone.
			for ; name == "" || taken[name]; nics++ {
				name = fmt.Sprint("nic", nics)
			}
			w.problems.Notef(d.mac.Pos, "NoCloud needs a name for the NIC %s, so the node will call it %s", d.mac.Text, name).Fix("to keep a name such as ens3, give it beside the MAC: as interface, or as the link's name")
		}
		if w.names[d] = name; d.name != "" && name != d.name {
			w.problems.Warnf(d.id.Pos, "%s cannot name a %s, so the node will call %s %s", w.target, d.kind, d.name, cmp.Or(name, fmt.Sprint("after its NIC, with .", d.vlanID)))
		}
	}
}

// member finds a device by its id. Version 1 may use a NIC that it does not define.
func (w *writer) member(id Value) *device {
	if w.byID[id.Text] == nil {
		w.cannot(Value{"the undefined interface " + id.Text, id.Pos})
		w.byID[id.Text] = &device{id: id}
	}
	return w.byID[id.Text]
}

func text[T fmt.Stringer](v T) *pyyaml.Node { return pyyaml.NewString(v.String()) }

// subnets gives a device's networks as both formats have them, but for the names of type and address.
func (w *writer) subnets(d *device) (subnets []*pyyaml.Node) {
	of := map[*address]*pyyaml.Node{}
	for i, a := range d.addresses {
		kind := "static"
		if a.Addr().Is6() {
			kind = "static6"
		}
		of[&d.addresses[i]] = pyyaml.NewMap().Set("type", pyyaml.NewString(kind)).Set("address", text(a.Addr())).Set("netmask", text(netmaskOf(a.Prefix)))
		subnets = append(subnets, of[&d.addresses[i]])
	}
	if d.dhcp4 {
		subnets = append(subnets, pyyaml.NewMap().Set("type", pyyaml.NewString("dhcp4")))
	}
	if d.auto6 != "" {
		subnets = append(subnets, pyyaml.NewMap().Set("type", pyyaml.NewString(d.auto6)))
	}
	for _, r := range slices.Concat(d.routes, slices.DeleteFunc(slices.Clone(w.routes), func(r route) bool { return w.deviceFor(r.via) != d })) {
		switch subnet := of[d.subnetOf(cmp.Or(r.via, r.to.Addr()))]; {
		case r.via.IsValid() && r.via.Is4() != r.to.Addr().Is4():
			w.cannot(Value{"an IPv4 route through an IPv6 gateway", r.pos})
		case subnet != nil:
			w.addRoute(d, subnet, r)
		case w.format != version2 && len(subnets) > 0:
			w.addRoute(d, subnets[len(subnets)-1], r)
		default: // For netplan, cloud-init drops the routes of a dynamic network.
			w.cannot(Value{"routes on " + d.id.Text + ", which has no static address of their family", r.pos})
		}
	}
	if len(subnets) > 0 && len(d.dns.servers) > 0 {
		subnets[0].Set("dns_nameservers", pyyaml.NewStrings(addrTexts(d.dns.servers)...))
	}
	if len(subnets) > 0 && len(d.dns.search) > 0 {
		subnets[0].Set("dns_search", pyyaml.NewStrings(d.dns.search...))
	}
	if len(d.addresses) == 0 && len(d.dns.servers)+len(d.dns.search) > 0 && w.format != networkData {
		w.problems.Warnf(d.id.Pos, "%s has no static address, so a guest with netplan may not get its name servers from %s", d.id.Text, w.target)
	}
	return subnets
}

func (w *writer) addRoute(d *device, subnet *pyyaml.Node, r route) {
	needsOnLink := r.onLink && r.via.IsValid() && !d.reaches(r.via)
	given := value(subnet.Get("gateway")).Text
	isGateway := r.isDefault() && (given == "" || given == r.via.String()) &&
		(r.gateway || slices.Contains(w.gateways, r.via) || needsOnLink && r.metric == 0)
	if isGateway {
		subnet.Set("gateway", text(r.via))
	}
	switch {
	case needsOnLink && (!isGateway || r.metric != 0):
		w.cannot(Value{"on-link for a route other than a plain default one", r.pos})
	case needsOnLink:
		w.problems.Warnf(r.pos, "%s has no on-link; a guest with netplan infers it only from cloud-init 23.1", w.target)
	case !isGateway || r.metric != 0:
		entry := pyyaml.NewMap().Set("network", text(r.to.Addr())).Set("netmask", text(netmaskOf(r.to))).Set("gateway", text(cmp.Or(r.via, everywhere(r.to.Addr()).Addr())))
		if r.metric != 0 {
			entry.Set("metric", pyyaml.NewInt(r.metric))
		}
		routes := cmp.Or(subnet.Get("routes"), pyyaml.NewList())
		routes.Items = append(routes.Items, entry)
		subnet.Set("routes", routes)
	}
}

// parameters yields a bond's options, with the primary member under its name on the node.
func (w *writer) parameters(d *device, key func(name string) string, into *pyyaml.Node) *pyyaml.Node {
	for _, p := range d.parameters {
		setting := p.value
		if primary := w.byID[setting.Text]; p.name == "primary" && primary != nil {
			if setting = pyyaml.NewString(w.names[primary]); setting.Text == "" {
				w.cannot(Value{"a primary member that has no name", p.value.Pos})
			}
		}
		into.Set(key(p.name), setting)
	}
	return into
}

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
		if d.kind == vlan {
			entry.Set("vlan_link", members.Items[0]).Set("vlan_id", pyyaml.NewInt(d.vlanID))
		} else if d.kind == bond {
			entry.Set("bond_interfaces", members).Set("params", w.parameters(d, func(name string) string { return "bond-" + name }, pyyaml.NewMap()))
		}
		if subnets := w.subnets(d); len(subnets) > 0 {
			entry.Set("subnets", pyyaml.NewList(subnets...))
		}
		if w.format == networkData && d.auto6 == "" && slices.ContainsFunc(d.addresses, func(a address) bool { return a.Addr().Is6() }) {
			entry.Set("accept-ra", pyyaml.NewBool(false))
		} else if d.auto6 == "dhcp6" || strings.HasSuffix(d.auto6, "stateful") {
			entry.Set("accept-ra", pyyaml.NewBool(true))
		}
		config.Items = append(config.Items, entry)
	}
	if len(w.dns.servers) > 0 {
		entry := pyyaml.NewMap().Set("type", pyyaml.NewString("nameserver")).Set("address", pyyaml.NewStrings(addrTexts(w.dns.servers)...))
		if len(w.dns.search) > 0 {
			entry.Set("search", pyyaml.NewStrings(w.dns.search...))
		}
		config.Items = append(config.Items, entry)
	}
	return pyyaml.NewMap().Set("version", pyyaml.NewInt(1)).Set("config", config)
}

func (w *writer) networkData(devices []*device) *pyyaml.Node {
	links, networks, services := pyyaml.NewList(), pyyaml.NewList(), pyyaml.NewList()
	for _, d := range devices {
		links.Items = append(links.Items, w.link(d))
		for _, subnet := range w.subnets(d) {
			network := pyyaml.NewMap().Set("id", pyyaml.NewString(fmt.Sprint("network", len(networks.Items)))).Set("link", pyyaml.NewString(d.id.Text))
			for _, pair := range subnet.Pairs {
				network.Set(strings.Replace(pair.Key.Text, "address", "ip_address", 1), pair.Value)
			}
			at := slices.IndexFunc(networkTypes[:], func(types [2]string) bool { return types[1] == subnet.Get("type").Text })
			networks.Items = append(networks.Items, network.Set("type", pyyaml.NewString(networkTypes[at][0])))
		}
	}
	for _, server := range w.Nameservers() { // cloudbase-init and some renderers look only here.
		services.Items = append(services.Items, pyyaml.NewMap().Set("type", pyyaml.NewString("dns")).Set("address", text(server)))
	}
	if len(w.dns.search) > 0 && len(services.Items) > 0 {
		services.Items[0].Set("search", pyyaml.NewStrings(w.dns.search...))
	}
	return pyyaml.NewMap().Set("links", links).Set("networks", networks).Set("services", services)
}

func (w *writer) link(d *device) *pyyaml.Node {
	link := pyyaml.NewMap().Set("id", pyyaml.NewString(d.id.Text)).Set("type", pyyaml.NewString(strings.Replace(string(d.kind), string(physical), "phy", 1)))
	if d.kind == physical && d.name != "" {
		link.Set("name", pyyaml.NewString(d.name))
	}
	if d.kind != vlan && d.mac.Text != "" {
		link.Set("ethernet_mac_address", pyyaml.NewString(d.mac.Text))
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
		link.Set("vlan_link", members.Items[0]).Set("vlan_id", pyyaml.NewInt(d.vlanID)).Set("vlan_mac_address", w.inheritedMAC(d))
	case physical, bridge, other:
	}
	return link
}

// inheritedMAC is the MAC that a VLAN gets from the devices below it. The key is required, but may be null.
func (w *writer) inheritedMAC(d *device) *pyyaml.Node {
	for range 4 {
		if d.mac.Text != "" {
			return pyyaml.NewString(d.mac.Text)
		} else if len(d.members) > 0 {
			d = w.member(d.members[0])
		}
	}
	return &pyyaml.Node{}
}
