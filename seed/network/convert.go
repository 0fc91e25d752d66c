package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/python/pyyaml"
)

// A writer converts the model to network_data.json or to version 1. cloud-init turns
// the first into the second, so the two differ in little but their names for things.
// Version 1 is the NoCloud target because every release and renderer reads it alike.
type writer struct {
	*Config
	byID        map[string]*device
	names       map[*device]string
	gateways    []netip.Addr
	toJSON      bool
	target      string
	otherLayout layout.Layout
	problems    diag.List
}

func (w *writer) cannot(v Value) {
	w.problems.Errorf(v.Pos, "%s cannot express %s", w.target, v.Text).
		Fix("use layout %s, which takes this file as it is, or remove the setting", w.otherLayout)
}

func (w *writer) convert() *pyyaml.Node {
	for _, setting := range w.native {
		w.cannot(setting)
	}
	for _, hint := range w.dropped {
		w.problems.Warnf(hint.Pos, "%s cannot express %s, so boot will wait for that interface", w.target, hint.Text).
			Under("network-optional")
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
	w.name(devices)
	if w.toJSON {
		return w.networkData(devices)
	}
	return w.version1(devices)
}

// name settles what the node will call each device.
func (w *writer) name(devices []*device) {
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
		case d.kind == bond && (!w.toJSON || w.hasCloudInit(namesBonds)):
			name = cmp.Or(d.givenName, name)
		case d.kind == bond:
			name = fmt.Sprint("bond", bonds)
			bonds++
		case d.kind == vlan:
			name = w.names[w.member(d.members[0])]
			if name != "" {
				name = fmt.Sprint(name, ".", d.vlanID)
				checkName(Value{name, d.id.Pos}, &w.problems)
			}
		case name == "" && !w.toJSON: // Without netplan, older releases cannot find a NIC by its MAC alone.
			for ; name == "" || taken[name]; nics++ {
				name = fmt.Sprint("nic", nics)
			}
			w.problems.Notef(d.mac.Pos, "NoCloud needs a name for the NIC %s, so the node will call it %s", d.mac.Text, name).
				Fix("to keep a name such as ens3, give it beside the MAC: as interface, or as the link's name")
		}
		w.names[d] = name
		if d.name != "" && name != d.name && w.format != networkData {
			w.problems.Warnf(d.id.Pos, "%s cannot name a %s, so the node will call %s %s",
				w.target, d.kind, d.name, cmp.Or(name, fmt.Sprint("after its NIC, with .", d.vlanID))).
				Under("network-renamed")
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

// subnets gives a device's networks. The two formats differ only in how they name the type and the address.
func (w *writer) subnets(d *device) (subnets []*pyyaml.Node) {
	of := map[*address]*pyyaml.Node{}
	for i, a := range d.addresses {
		kind := "static"
		if a.Addr().Is6() && w.toJSON { // Before 20.1, cloud-init hands version 1's static6 to ifupdown.
			kind = "static6"
		}
		of[&d.addresses[i]] = pyyaml.NewMap().Set("type", pyyaml.NewString(kind)).Set("address", text(a.Addr())).
			Set("netmask", text(netmaskOf(a.Prefix)))
		subnets = append(subnets, of[&d.addresses[i]])
	}
	if d.dhcp4 {
		subnets = append(subnets, pyyaml.NewMap().Set("type", pyyaml.NewString("dhcp4")))
	}
	if kind := w.autoSubnet(d); kind != "" {
		subnets = append(subnets, pyyaml.NewMap().Set("type", pyyaml.NewString(kind)))
	}
	for _, r := range slices.Concat(d.routes, slices.DeleteFunc(slices.Clone(w.routes), func(r route) bool {
		return w.deviceFor(r.via) != d
	})) {
		switch subnet := of[d.subnetOf(cmp.Or(r.via, r.to.Addr()))]; {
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
		w.problems.Warnf(d.id.Pos, "%s has no static address, so a guest with netplan may not get its name servers from %s",
			d.id.Text, w.target).Under("network-dns-without-address")
	}
	return subnets
}

func (w *writer) addRoute(d *device, subnet *pyyaml.Node, r route) {
	needsOnLink := r.onLink && r.via.IsValid() && !d.reaches(r.via)
	given := subnet.Get("gateway").TextOrEmpty()
	isGateway := r.isDefault() && (given == "" || given == r.via.String()) &&
		(r.gateway || slices.Contains(w.gateways, r.via) || needsOnLink && r.metric == 0)
	if isGateway {
		subnet.Set("gateway", text(r.via))
	}
	switch {
	case needsOnLink && (!isGateway || r.metric != 0):
		w.cannot(Value{"on-link for a route other than a plain default one", r.pos})
	case needsOnLink:
		w.problems.Warnf(r.pos, "%s has no on-link; a guest with netplan infers it only from cloud-init 23.1", w.target).
			Under("network-gateway")
	case !isGateway || r.metric != 0 || w.toJSON && d.reaches(r.via): // cloudbase-init reads only routes.
		entry := pyyaml.NewMap().Set("network", text(r.to.Addr())).Set("netmask", text(netmaskOf(r.to))).
			Set("gateway", text(cmp.Or(r.via, everywhere(r.to.Addr()).Addr())))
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
			setting = pyyaml.NewString(w.names[primary])
			if setting.Text == "" {
				w.cannot(Value{"a primary member that has no name", p.value.Pos})
			}
		}
		if p.name == "updelay" { // cloud-init's schema wants this one number as text.
			setting = pyyaml.NewString(setting.Text)
		}
		into.Set(key(p.name), setting)
	}
	return into
}
