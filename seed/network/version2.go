package network

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

var v2Sections = []string{
	"ethernets", "bonds", "bridges", "vlans", "wifis", "modems", "tunnels", "vrfs", "dummy-devices", "virtual-ethernets",
	"nm-devices",
}

const (
	v2DeviceKeys = `renderer dhcp4 dhcp6 dhcp4-overrides dhcp6-overrides dhcp-identifier ipv6-mtu ipv6-privacy ipv6-address-generation
		ipv6-address-token link-local ignore-carrier critical accept-ra ra-overrides addresses gateway4 gateway6 nameservers macaddress
		mtu optional optional-addresses activation-mode routes routing-policy neigh-suppress hairpin port-mac-learning openvswitch
		networkmanager address>addresses netmask>addresses dns>nameservers dns-nameservers>nameservers search>nameservers via>routes
		to>routes subnets>addresses `
	v2NICKeys = `match set-name wakeonlan emit-lldp receive-checksum-offload transmit-checksum-offload tcp-segmentation-offload
		tcp6-segmentation-offload generic-segmentation-offload generic-receive-offload large-receive-offload auth link
		virtual-function-count embedded-switch-mode delay-virtual-functions-rebind infiniband-mode mac>match mac_address>match name>set-name`
	v2RouteKeys = `from to via on-link metric type scope table mtu congestion-window advertised-receive-window advertised-mss
		gateway>via destination>to network>to`
	v2BondKeys = `mode lacp-rate mii-monitor-interval min-links transmit-hash-policy ad-select all-members-active all-slaves-active
		arp-interval arp-ip-targets arp-ip-target arp-validate arp-all-targets up-delay down-delay fail-over-mac-policy gratuitous-arp
		packets-per-member packets-per-slave primary-reselect-policy resend-igmp learn-packet-interval primary
		miimon>mii-monitor-interval xmit-hash-policy>transmit-hash-policy xmit_hash_policy>transmit-hash-policy` +
		" gratuitious-arp" //nolint:misspell // netplan once spelt it so.
	v2BridgeKeys = `ageing-time aging-time priority port-priority forward-delay hello-time max-age path-cost stp`
	bondModes    = "balance-rr active-backup balance-xor broadcast 802.3ad balance-tlb balance-alb balance-tcp balance-slb"
)

// bondOptions pairs netplan's names with the kernel's, where cloud-init carries them across.
var bondOptions = [...][2]string{
	{"mode", "mode"}, {"lacp-rate", "lacp_rate"}, {"mii-monitor-interval", "miimon"}, {"min-links", "min_links"},
	{"transmit-hash-policy", "xmit_hash_policy"}, {"ad-select", "ad_select"}, {"arp-interval", "arp_interval"},
	{"arp-validate", "arp_validate"}, {"up-delay", "updelay"}, {"down-delay", "downdelay"},
	{"fail-over-mac-policy", "fail_over_mac"},
	{"gratuitous-arp", "num_grat_arp"}, {"primary-reselect-policy", "primary_reselect"}, {"primary", "primary"},
}

func (r *reader) readVersion2() {
	kinds := map[string]deviceKind{"ethernets": physical, "bonds": bond, "bridges": bridge, "vlans": vlan}
	r.tidyNetplan()
	if renderer := r.root.Get("renderer"); renderer != nil {
		r.checkNetplanValue("renderer", "renderer", renderer)
	}
	for _, section := range r.pairs("the file", r.root) {
		switch key := section.Key.Text; {
		case key == "version", key == "renderer":
		case slices.Contains(v2Sections, key):
			r.pairs(key, section.Value)
			for _, pair := range section.Value.Pairs {
				d := &device{kind: kinds[key], id: value(pair.Key), name: pair.Key.Text}
				if d.kind == "" {
					d.kind = other
					r.native = append(r.native, Value{key, section.Key.Pos})
					r.netplanOnly = append(r.netplanOnly, Value{key, section.Key.Pos})
				}
				r.devices = append(r.devices, d)
				r.readV2Device(d, pair.Value)
				r.checkNetplanDevice(key, d, pair.Value)
			}
		case key == "openvswitch":
			r.native = append(r.native, value(section.Key))
			for _, patch := range r.items("ports", section.Value.Get("ports")) {
				for _, end := range r.texts("a patch port", patch) {
					r.devices = append(r.devices, &device{kind: other, id: end})
				}
			}
		default:
			r.problems.Errorf(section.Key.Pos, "unknown section %.60q, at which both netplan and cloud-init stop", key).
				Fix("check its indentation: interfaces go under ethernets").Suggest(key, v2Sections)
		}
	}
	r.checkUses()
}

func (r *reader) readV2Device(d *device, n *pyyaml.Node) {
	if n.IsNull() {
		r.problems.Errorf(d.id.Pos, "%s has no settings", d.id.Text).Fix("indent them below it, or write {} for none")
		return
	}
	for _, pair := range r.pairs(d.id.Text, n) {
		if !r.readV2Addressing(d, pair.Key.Text, pair.Value) {
			r.readV2Link(d, n, pair.Key, pair.Value)
		}
	}
	switch match, rename := n.Get("match"), n.Get("set-name"); {
	case d.kind == vlan:
		r.need("a VLAN", n, "id", "link")
	case rename != nil && match == nil:
		r.problems.Errorf(rename.Pos, "set-name needs a match, to say which NIC is renamed").
			Fix("add match with its macaddress")
	}
	if d.name != "" && d.kind != other {
		checkName(Value{d.name, d.id.Pos}, &r.problems)
	}
	if accept := n.Get("accept-ra"); accept != nil {
		hasStatic := slices.ContainsFunc(d.addresses, func(a address) bool { return a.Addr().Is6() })
		if on := r.boolean("accept-ra", accept); on && d.auto6 == "" {
			d.auto6 = "ipv6_slaac"
		} else if !on && (!hasStatic || d.auto6 != "") {
			r.native = append(r.native, Value{"accept-ra of " + d.id.Text, accept.Pos})
		}
	}
}

func (r *reader) readV2Addressing(d *device, key string, n *pyyaml.Node) bool {
	switch key {
	case "dhcp4":
		d.dhcp4 = r.boolean(key, n)
	case "dhcp6":
		if r.boolean(key, n) {
			d.auto6 = "dhcp6"
		}
	case "addresses":
		for _, item := range r.items(key, n) {
			r.readV2Address(d, item)
		}
		d.partial = n.Kind != pyyaml.List || len(d.addresses) < len(n.Items)
	case "gateway4", "gateway6":
		if via := r.ip(key, n); via.IsValid() && via.Is4() != (key == "gateway4") {
			r.problems.Errorf(n.Pos, "%s cannot be %s, which is of the other address family", key, via)
		} else if via.IsValid() {
			d.routes = append(d.routes, route{to: everywhere(via), via: via, gateway: true, pos: n.Pos})
		}
	case "routes":
		for _, item := range r.items(key, n) {
			r.readV2Route(d, item)
		}
	case "nameservers":
		for _, pair := range r.pairs(key, n) {
			switch pair.Key.Text {
			case "addresses":
				r.addServers(&d.dns, "nameservers", r.texts("nameservers.addresses", pair.Value))
			case "search":
				r.addSearch(&d.dns, r.texts("nameservers.search", pair.Value))
			default:
				r.otherKey(key, pair.Key, "addresses search address>addresses")
			}
		}
	default:
		return key == "renderer" || key == "accept-ra"
	}
	return true
}

func (r *reader) readV2Link(d *device, whole, key, n *pyyaml.Node) {
	switch name := key.Text; {
	case name == "mtu":
		d.mtu = r.mtu(n)
	case name == "optional":
		if r.boolean(name, n) {
			r.dropped = append(r.dropped, Value{"optional of " + d.id.Text, key.Pos})
		}
	case d.kind == other && whole.Get("access-points") != nil:
		r.otherKey(d.id.Text, key, v2DeviceKeys+v2NICKeys+" access-points regulatory-domain wakeonwlan password>access-points")
	case d.kind == other:
	case name == "macaddress" && d.kind != physical:
		d.mac = r.mac(name, n)
	case name == "macaddress":
		if !slices.Contains([]string{"permanent", "random", "stable", "stable-ssid", "preserve"}, n.Text) {
			r.mac(name, n)
		}
		r.native = append(r.native, Value{"a new macaddress for " + d.id.Text, key.Pos})
	case name == "match" && d.kind == physical:
		r.readV2Match(d, n, whole.Get("set-name"))
	case name == "set-name" && d.kind == physical:
	case name == "id" && d.kind == vlan:
		d.vlanID = r.number("a VLAN's id", n, 0, 4094)
	case name == "link" && d.kind == vlan:
		d.members = []Value{r.scalar(name, n)}
	case name == "interfaces" && (d.kind == bond || d.kind == bridge):
		d.members = r.texts(name, n)
	case name == "parameters" && (d.kind == bond || d.kind == bridge):
		r.readV2Parameters(d, n)
	case d.kind == physical:
		r.otherKey(d.id.Text, key, v2DeviceKeys+v2NICKeys)
	case d.kind == vlan:
		r.otherKey(d.id.Text, key, v2DeviceKeys+"id link vlan_id>id vlan_link>link")
	default:
		r.otherKey(d.id.Text, key, v2DeviceKeys+"interfaces parameters params>parameters mode>parameters slaves>interfaces")
	}
}

func (r *reader) readV2Match(d *device, match, rename *pyyaml.Node) {
	d.name = rename.TextOrEmpty()
	before := len(r.native)
	for _, pair := range r.pairs("match", match) {
		switch key := pair.Key.Text; {
		case key == "macaddress":
			d.mac = r.mac(key, pair.Value)
		case key == "name" && len(match.Pairs) == 1 && !strings.ContainsAny(pair.Value.Text, "*?[") &&
			(d.name == "" || d.name == pair.Value.Text):
			d.name = pair.Value.Text
		default:
			r.netplanOnly = append(r.netplanOnly, Value{"a match by " + key, pair.Key.Pos})
			r.otherKey("the match for "+d.id.Text, pair.Key, "name macaddress driver mac>macaddress")
		}
	}
	if d.mac.Text == "" && match.Get("name").TextOrEmpty() == "" && len(r.native) == before {
		r.native = append(r.native, Value{"a match of every NIC", match.Pos})
	}
}

func (r *reader) readV2Parameters(d *device, n *pyyaml.Node) {
	for _, pair := range r.pairs("parameters", n) {
		at := slices.IndexFunc(bondOptions[:], func(names [2]string) bool { return names[0] == pair.Key.Text })
		switch setting := pair.Value; {
		case d.kind == bridge:
			r.otherKey("the parameters of "+d.id.Text, pair.Key, v2BridgeKeys)
		case at < 0 || pyyaml.KindOf(strings.TrimSuffix(setting.Text, "s")) == pyyaml.Int && setting.Kind == pyyaml.String &&
			strings.HasSuffix(setting.Text, "s"):
			r.otherKey("the parameters of "+d.id.Text, pair.Key, v2BondKeys)
		default:
			if number, timed := strings.CutSuffix(setting.Text, "ms"); timed && pyyaml.KindOf(number) == pyyaml.Int {
				setting = &pyyaml.Node{Kind: pyyaml.Int, Text: number, Pos: setting.Pos}
			}
			r.addParameter(d, bondOptions[at][1], setting)
		}
	}
}

func (r *reader) addParameter(d *device, name string, n *pyyaml.Node) {
	switch name {
	case "mode":
		r.bondWord("a bond's mode", n, bondModes)
	case "miimon", "updelay", "downdelay", "arp_interval", "min_links":
		if _, err := strconv.ParseFloat(n.Text, 64); err != nil {
			r.problems.Errorf(n.Pos, "a bond's %s must be a number", name)
		}
	case "lacp_rate":
		r.bondWord("a bond's LACP rate", n, "slow fast")
	case "xmit_hash_policy":
		r.bondWord("a bond's hash policy", n, "layer2 layer3+4 layer2+3 encap2+3 encap3+4 vlan+srcmac")
	}
	d.parameters = append(d.parameters, parameter{name, n})
}

// bondWord checks an option whose words are listed in the kernel's order. The kernel takes a word's number too,
// but netplan does not.
func (r *reader) bondWord(what string, n *pyyaml.Node, words string) {
	known := strings.Fields(words)
	number, err := strconv.ParseUint(n.Text, 10, 8)
	switch {
	case err != nil || int(number) >= len(known) || number > 6:
		r.mendCase(n, words)
		r.oneOf(what, n, words)
	case r.onDrive:
		r.problems.Warnf(n.Pos, "netplan does not take %s as a number", what).Fix("write %s", known[number])
	default:
		r.rewrite(n, known[number])
	}
}

func (r *reader) readV2Address(d *device, n *pyyaml.Node) {
	if len(n.Pairs) == 1 && n.Pairs[0].Value.Kind == pyyaml.Map {
		n = n.Pairs[0].Key
		r.native = append(r.native, Value{"the options of " + n.Text, n.Pos})
	}
	switch addr, length := parsePrefix("addresses", r.scalar("addresses", n), Value{}, &r.problems); {
	case !addr.IsValid():
	case length <= 0 || strings.Count(n.Text, ".") > 3:
		r.problems.Errorf(n.Pos, "addresses: %s needs a prefix length", n.Text).
			Fix("write it as in %s/%d", addr, usualLength(addr))
	default:
		d.addresses = append(d.addresses, address{Address: Address{netip.PrefixFrom(addr, length), n.Pos}})
	}
}

func (r *reader) readV2Route(d *device, n *pyyaml.Node) {
	path := route{pos: n.Pos}
	before := len(r.problems)
	for _, pair := range r.pairs("a route", n) {
		switch key := pair.Key.Text; {
		case key == "to", key == "scope" && pair.Value.Text == "link" && isOnLink(n.Get("via")):
		case key == "via":
			path.via = r.ip("the gateway in via", pair.Value)
			path.pos = pair.Value.Pos
		case key == "metric":
			path.metric = r.metric(pair.Value)
		case key == "on-link":
			path.onLink = r.boolean(key, pair.Value)
		default:
			path.special = path.special || key == "table" || key == "type" || key == "from"
			r.otherKey("a route", pair.Key, v2RouteKeys)
		}
	}
	if r.problems[before:].Failed() || !r.need("a route", n, "to") {
		return
	}
	to := n.Get("to")
	switch {
	case to.Text != "default":
		path.to = r.destination(r.scalar("to", to), Value{}, false)
	case !path.via.IsValid() && n.Get("from") != nil:
		r.native = append(r.native, Value{"a default route without via", to.Pos})
		return
	case !path.via.IsValid():
		r.problems.Errorf(to.Pos, "a default route without via has no address family").Fix("write 0.0.0.0/0 or ::/0")
		return
	default:
		path.to = everywhere(path.via)
		if r.onDrive {
			r.problems.Warnf(to.Pos, "without netplan, cloud-init before 25.3 cannot read `to: default`").Fix("write %s", path.to)
		}
		to.Text = path.to.String()
		to.Plain = false
		r.changed = true
	}
	if n.Get("via") == nil && path.to.IsValid() {
		r.giveVia(n, path.to)
	}
	r.addRoute(&d.routes, path)
}

// isOnLink reports whether a route's via, which may be nil, names no gateway.
func isOnLink(via *pyyaml.Node) bool { return via == nil || via.Text == "0.0.0.0" || via.Text == "::" }
