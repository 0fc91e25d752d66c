package network

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

// checkNetplanDevice holds a device's settings to each other.
func (r *reader) checkNetplanDevice(section string, d *device, n *pyyaml.Node) {
	r.checkNetplanValue("", d.id.Text, n)
	networkd := cmp.Or(n.Get("renderer"), r.root.Get("renderer")).TextOrEmpty() != "NetworkManager"
	switch section {
	case "wifis":
		r.checkWifi(n, networkd)
	case "vrfs":
		r.need("a VRF", n, "table")
		r.uses = append(r.uses, r.texts("interfaces", n.Get("interfaces"))...)
	case "tunnels":
		r.checkTunnel(n)
	}
	if token := n.Get("ipv6-address-token"); token != nil && n.Get("ipv6-address-generation") != nil {
		r.problems.Errorf(token.Pos, "ipv6-address-token cannot go with ipv6-address-generation").Fix("remove one of them")
	}
	for _, rule := range n.Get("routing-policy").Elements() {
		if rule.Get("to") == nil && section != "vrfs" {
			r.need("a routing policy", rule, "from")
		}
		r.needOneFamily(rule.Get("from"), rule.Get("to"))
	}
	for _, route := range n.Get("routes").Elements() {
		r.needOneFamily(route.Get("from"), route.Get("to"))
	}
	r.checkParameters(n)
	if networkd && d.dhcp4 && d.auto6 == "dhcp6" {
		r.checkOverridesAgree(n.Get("dhcp4-overrides"), n.Get("dhcp6-overrides"))
	}
}

// needOneFamily takes two addresses, either of which may be nil.
func (r *reader) needOneFamily(a, b *pyyaml.Node) {
	is6 := func(n *pyyaml.Node) bool { return strings.Contains(n.Text, ":") }
	if a != nil && b != nil && b.Text != "default" && is6(a) != is6(b) {
		r.problems.Errorf(a.Pos, "%.50s and %.50s are of different address families", a.Text, b.Text)
	}
}

func (r *reader) checkParameters(device *pyyaml.Node) {
	parameters := device.Get("parameters")
	if primary := parameters.Get("primary"); primary != nil {
		r.uses = append(r.uses, value(primary))
	}
	for _, port := range slices.Concat(parameters.Get("path-cost").Entries(), parameters.Get("port-priority").Entries()) {
		r.uses = append(r.uses, value(port.Key))
	}
	mode := parameters.Get("mode")
	forSwitch := mode.TextOrEmpty() == "balance-tcp" || mode.TextOrEmpty() == "balance-slb"
	if forSwitch && device.Get("openvswitch") == nil && r.root.Get("bridges") == nil { // A bridge may put it in one.
		r.problems.Errorf(mode.Pos, "the mode %s is Open vSwitch's", mode.Text).Fix("add `openvswitch: {}` to the bond")
	}
}

// checkUses runs once every device is read.
func (r *reader) checkUses() {
	byID := r.byID()
	for _, name := range r.uses {
		if byID[name.Text] == nil {
			r.problems.Errorf(name.Pos, "%.40q is no interface of this file", name.Text).Suggest(name.Text, r.ids())
		}
	}
}

func (r *reader) checkTunnel(n *pyyaml.Node) {
	mode := n.Get("mode").TextOrEmpty()
	if !r.need("a tunnel", n, "mode") || mode == "wireguard" || mode == "vxlan" || !r.need("a tunnel", n, "remote") {
		return
	}
	for _, end := range []*pyyaml.Node{n.Get("local"), n.Get("remote")} {
		if end != nil && strings.Contains(end.Text, ":") != strings.Contains(mode, "6") {
			r.problems.Errorf(end.Pos, "a tunnel of mode %.20s has ends of the other address family", mode)
		}
	}
}

// checkOverridesAgree is for networkd, which has one set of DHCP settings for both families.
func (r *reader) checkOverridesAgree(four, six *pyyaml.Node) {
	setting := func(overrides *pyyaml.Node, key string) string {
		text := strings.ToLower(overrides.Get(key).TextOrEmpty())
		if on, ok := pyyaml.ParseBool(text); ok && key != "route-metric" {
			text = strconv.FormatBool(on)
		}
		if text == "" && netplanSettings()["overrides."+key] == "bool" {
			return "true"
		}
		return text
	}
	for _, pair := range slices.Concat(four.Entries(), six.Entries()) {
		if key := pair.Key.Text; setting(four, key) != setting(six, key) {
			r.problems.Errorf(pair.Key.Pos, "networkd needs the same %s in dhcp4-overrides and dhcp6-overrides", key).
				Fix("give it in both")
			return
		}
	}
}

func (r *reader) checkWifi(n *pyyaml.Node, networkd bool) {
	points := n.Get("access-points")
	if len(points.Entries()) == 0 {
		r.problems.Errorf(n.Pos, "a Wi-Fi interface needs access-points").Fix("add the network's name below that key")
		return
	}
	if match := n.Get("match"); match != nil && networkd {
		r.problems.Errorf(match.Pos, "networkd cannot find a Wi-Fi interface by match").
			Fix("use the interface's name as its key, or `renderer: NetworkManager`")
	}
	for _, point := range points.Pairs {
		r.keepAsText("network's name", point.Key)
		if mode := point.Value.Get("mode"); mode.TextOrEmpty() == "ap" && networkd {
			r.problems.Errorf(mode.Pos, "networkd cannot run an access point").Fix("add `renderer: NetworkManager`")
		}
		password := point.Value.Get("password")
		if auth := point.Value.Get("auth"); auth != nil {
			password = nil
			if auth.Get("key-management").TextOrEmpty() == "psk" {
				password = auth.Get("password")
			}
		}
		if password != nil && password.IsScalar() && !isWPAKey(password.Text) {
			r.problems.Errorf(password.Pos, "a Wi-Fi password has 8 to 63 characters, or is 64 hex digits").
				Fix("correct it, or remove the key for an open network")
		}
	}
}

func isWPAKey(text string) bool {
	return len(text) >= 8 && len(text) < 64 || len(text) == 64 && strings.Trim(text, "0123456789abcdefABCDEF") == ""
}
