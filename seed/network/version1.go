package network

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

const (
	v1DeviceKeys = `type name id mac_address mtu subnets params accept-ra wakeonlan keep_configuration optional
		mac>mac_address address>subnets addresses>subnets gateway>subnets netmask>subnets dhcp4>subnets routes>subnets `
	v1SubnetKeys = `type control address ip_address netmask prefix broadcast gateway metric pointopoint scope mtu dns_nameservers dns_search routes
		ipv4 ipv6 addresses>address nameservers>dns_nameservers dns>dns_nameservers`
	v1RouteKeys   = `type network destination netmask prefix gateway metric mtu to>network via>gateway`
	v1SubnetTypes = "dhcp dhcp4 dhcp6 static static6 manual loopback ipv6_slaac ipv6_dhcpv6-stateless ipv6_dhcpv6-stateful"
)

func (r *reader) readVersion1() {
	for _, pair := range r.pairs("the file", r.root) {
		if key := pair.Key.Text; slices.Contains(v2Sections, key) {
			r.problems.Errorf(pair.Key.Pos, "%s belongs to version 2, and version 1 ignores it", key).Fix("write `version: 2`")
		} else if key != "version" && key != "config" {
			r.otherKey("the file", pair.Key, "version config")
		}
	}
	if !r.need("version 1", r.root, "config") {
		return
	}
	var resolvers []*pyyaml.Node
	for _, entry := range r.items("config", r.root.Get("config")) {
		r.pairs("an item of config", entry)
		if !r.need("an item of config", entry, "type") ||
			!r.oneOf("type", entry.Get("type"), "physical bond bridge vlan infiniband loopback nameserver route") {
			continue
		}
		switch entry.Get("type").Text {
		case "nameserver":
			resolvers = append(resolvers, entry)
		case "route":
			if r.need("a route", entry, "destination") {
				r.readV1Route(&r.routes, entry)
			}
		default:
			r.readV1Device(entry)
		}
	}
	for _, entry := range resolvers {
		r.readV1Resolver(entry)
	}
}

func (r *reader) readV1Device(n *pyyaml.Node) {
	d := &device{kind: deviceKind(n.Get("type").Text), id: value(n.Get("name")), name: n.Get("name").TextOrEmpty()}
	// cloud-init skips an entry that lacks one of these.
	needs := map[deviceKind][]string{
		bond: {"bond_interfaces", "params"}, bridge: {"bridge_interfaces"}, vlan: {"vlan_id", "vlan_link"},
	}[d.kind]
	r.need("an item of type "+string(d.kind), n, append(needs, "name")...)
	if d.name != "" {
		checkName(d.id, &r.problems)
	}
	if needs == nil && d.kind != physical {
		r.native = append(r.native, Value{"type " + string(d.kind), n.Pos})
		d.kind = other
	}
	for _, pair := range r.pairs("an item of config", n) {
		switch key, v := pair.Key.Text, pair.Value; {
		case key == "type", key == "name", key == "id":
		case key == "mac_address":
			d.mac = r.mac(key, v)
		case key == "mtu":
			d.mtu = r.mtu(v)
		case key == "subnets":
			for _, subnet := range r.items(key, v) {
				r.readV1Subnet(d, subnet)
			}
		case key == "params" && d.kind == bond:
			r.readV1Parameters(d, v)
		case !slices.Contains(needs, key):
			r.otherKey(d.name, pair.Key, v1DeviceKeys+strings.Join(needs, " "))
		case key == "vlan_id":
			d.vlanID = r.number(key, v, 0, 4094)
		case key == "vlan_link":
			d.members = []Value{r.scalar(key, v)}
		default:
			d.members = r.texts(key, v)
		}
	}
	r.devices = append(r.devices, d)
}

func (r *reader) readV1Parameters(d *device, n *pyyaml.Node) {
	for _, pair := range r.pairs("params", n) {
		switch name, isOption := strings.CutPrefix(strings.ReplaceAll(pair.Key.Text, "-", "_"), "bond_"); {
		case isOption:
			r.addParameter(d, name, pair.Value)
		case name == "mac_address":
			d.mac = r.mac(name, pair.Value)
		default:
			r.otherKey("the params of "+d.name, pair.Key, "mode>bond-mode miimon>bond-miimon")
		}
	}
}

func (r *reader) readV1Subnet(d *device, n *pyyaml.Node) {
	pairs := r.pairs("a subnet", n)
	if !r.need("a subnet", n, "type") || !r.oneOf("a subnet's type", n.Get("type"), v1SubnetTypes) {
		return
	}
	r.readSubnet(d, n, n.Get("type").Text, cmp.Or(n.Get("address"), n.Get("ip_address")),
		cmp.Or(n.Get("prefix"), n.Get("netmask")))
	if kind := n.Get("type"); kind.Text == "static6" && !r.onDrive { // Before 20.1, cloud-init hands that word to ifupdown.
		r.rewrite(kind, "static")
	}
	for _, pair := range pairs {
		switch key := pair.Key.Text; {
		case slices.Contains(subnetKeys, key), key == "address", key == "prefix", key == "ipv4", key == "ipv6",
			key == "control" && pair.Value.Text == "auto":
		case key == "mtu" && n.Get("type").Text == "static":
			d.mtu = r.mtu(pair.Value)
		default:
			r.otherKey("a subnet of "+d.name, pair.Key, v1SubnetKeys)
		}
	}
}

// subnetKeys are those that readSubnet takes, in version 1 and in network_data.json alike.
var subnetKeys = []string{"type", "ip_address", "netmask", "gateway", "routes", "dns_nameservers", "dns_search"}

func (r *reader) readSubnet(d *device, n *pyyaml.Node, kind string, ip, netmask *pyyaml.Node) {
	switch kind {
	case "dhcp", "dhcp4":
		d.dhcp4 = true
	case "static", "static6":
		before := len(d.addresses)
		r.readStatic(d, n, kind, ip, netmask)
		d.partial = d.partial || len(d.addresses) == before
	case "manual", "loopback":
	default:
		d.auto6 = kind
	}
	if !strings.HasPrefix(kind, "static") && kind != "manual" && kind != "loopback" && r.format == version1 && !ip.IsNull() {
		r.problems.Errorf(ip.Pos, "a subnet of type %s does not get this address", kind).Fix("write `type: static`")
	}
	if gateway := n.Get("gateway"); gateway.TextOrEmpty() != "" || gateway != nil && !gateway.IsScalar() {
		if via := r.ip("gateway", gateway); via.IsValid() {
			r.addRoute(&d.routes, route{to: everywhere(via), via: via, gateway: true, pos: gateway.Pos})
		}
	}
	for _, item := range r.items("routes", n.Get("routes")) {
		r.readV1Route(&d.routes, item)
	}
	if servers := n.Get("dns_nameservers"); servers != nil {
		r.addServers(&d.dns, "dns_nameservers", r.words("dns_nameservers", servers))
	}
	if search := n.Get("dns_search"); search != nil {
		r.addSearch(&d.dns, r.words("dns_search", search))
	}
}

func (r *reader) readStatic(d *device, n *pyyaml.Node, kind string, ip, netmask *pyyaml.Node) {
	if ip.IsNull() {
		r.problems.Errorf(n.Pos, "a static network needs %s",
			map[format]string{version1: "address", networkData: "ip_address"}[r.format])
		return
	}
	addr, length := parsePrefix("the address", r.scalar("the address", ip), value(netmask), &r.problems)
	switch {
	case !addr.IsValid():
		return
	case kind == "static6" && addr.Is4():
		r.problems.Errorf(ip.Pos, "%s is an IPv4 address in an IPv6 network", addr).Fix("change the type")
	case length < 0:
		length = usualLength(addr)
		r.problems.Warnf(ip.Pos, "%s has no netmask, so cloud-init assumes /%d", addr, length).Fix("add netmask")
	}
	d.addresses = append(d.addresses, address{Address{netip.PrefixFrom(addr, length), ip.Pos}, n})
}

func (r *reader) readV1Route(routes *[]route, n *pyyaml.Node) {
	path, before := route{pos: n.Pos}, len(r.problems)
	for _, pair := range r.pairs("a route", n) {
		switch key := pair.Key.Text; {
		case key == "type", key == "network", key == "destination", key == "netmask", key == "prefix" && r.format == version1:
		case key == "gateway" && pair.Value.Text == "" && pair.Value.IsScalar(), key == "services" && r.format == networkData:
		case key == "gateway":
			path.via = r.ip(key, pair.Value)
			path.pos = pair.Value.Pos
		case key == "metric":
			path.metric = r.metric(pair.Value)
		default:
			r.otherKey("a route", pair.Key, v1RouteKeys)
		}
	}
	to := cmp.Or(n.Get("destination"), n.Get("network"))
	if r.problems[before:].Failed() || to.IsNull() && !r.need("a route", n, "network") {
		return
	}
	path.to = r.destination(r.scalar("a route's network", cmp.Or(to, n)), value(cmp.Or(n.Get("prefix"), n.Get("netmask"))),
		true)
	r.addRoute(routes, path)
}

func (r *reader) readV1Resolver(n *pyyaml.Node) {
	r.need("a nameserver", n, "address")
	dns := &r.dns
	if name := n.Get("interface"); name != nil && r.format == version1 {
		if at := slices.IndexFunc(r.devices, func(d *device) bool { return d.name == name.Text }); at >= 0 {
			dns = &r.devices[at].dns
		} else {
			r.problems.Errorf(name.Pos, "the nameserver is for %.40q, which is no interface of this file", name.Text)
		}
	}
	for _, pair := range r.pairs("a nameserver", n) {
		values := []Value{value(pair.Value)}
		if pair.Value.Kind == pyyaml.List {
			values = r.texts(pair.Key.Text, pair.Value)
		}
		switch pair.Key.Text {
		case "type", "interface":
		case "address":
			r.addServers(dns, "a nameserver's address", values)
		case "search":
			r.addSearch(dns, values)
		default:
			r.otherKey("a nameserver", pair.Key, "address search interface addresses>address")
		}
	}
}
