package network

import (
	"math"
	"strings"
	"sync"

	"cfgdrive/internal/python/pyyaml"
)

// netplan rejects a whole file for one bad value, and the node then has no network. This file
// checks the values that the model has no place for, and that cloud-init hands on unread.

// netplanValues gives what each setting of a device takes: a type, or the words that it may be.
// A setting of a map is MAP.KEY, an item of a list is LIST.-, and MAP.* is any key.
var netplanValues = [...]struct{ takes, settings string }{
	{"bool", `critical ignore-carrier ipv6-privacy hairpin port-mac-learning neigh-suppress wakeonlan emit-lldp
		receive-checksum-offload transmit-checksum-offload tcp-segmentation-offload tcp6-segmentation-offload
		generic-segmentation-offload generic-receive-offload large-receive-offload delay-virtual-functions-rebind
		overrides.send-hostname overrides.use-dns overrides.use-hostname overrides.use-mtu overrides.use-ntp
		overrides.use-routes ra-overrides.use-dns parameters.stp parameters.all-slaves-active
		parameters.all-members-active access-points.*.hidden`},
	{"number", `ipv6-mtu virtual-function-count table ttl overrides.route-metric ra-overrides.table routes.-.table
		routes.-.mtu routes.-.congestion-window routes.-.advertised-receive-window routes.-.advertised-mss
		routing-policy.-.mark routing-policy.-.priority routing-policy.-.table routing-policy.-.type-of-service
		parameters.min-links parameters.priority parameters.gratuitous-arp parameters.packets-per-slave parameters.packets-per-member
		parameters.resend-igmp parameters.path-cost.* parameters.port-priority.* access-points.*.channel`},
	{"text", `regulatory-domain apn number password pin username overrides.hostname overrides.use-domains
		ra-overrides.use-domains access-points.*.password set-name match.name
		auth.identity auth.anonymous-identity auth.password auth.ca-certificate auth.client-certificate auth.client-key
		auth.client-key-password auth.phase2-auth addresses.-.*.label`},
	{"scalar", `parameters.ad-select parameters.arp-validate parameters.arp-all-targets parameters.fail-over-mac-policy
		parameters.primary-reselect-policy parameters.learn-packet-interval parameters.ageing-time parameters.aging-time
		parameters.forward-delay parameters.hello-time parameters.max-age parameters.primary match.driver.-`},
	{"names", `match.driver`},
	{"mac", `access-points.*.bssid`},
	{"IPv4", `parameters.arp-ip-targets.-`},
	{"IPv6", `ipv6-address-token`},
	{"address", `routes.-.from routing-policy.-.from routing-policy.-.to local remote`},
	{"list", `link-local optional-addresses routing-policy wakeonwlan peers parameters.arp-ip-targets`},
	{"map", `overrides ra-overrides auth access-points access-points.* routing-policy.- parameters.path-cost
		parameters.port-priority addresses.-.*`},
	{"open map", `networkmanager openvswitch access-points.*.networkmanager`},
	{"networkd NetworkManager sriov", `renderer`},
	{"none psk psk-sha256 eap eap-sha256 eap-suite-b-192 sae 802.1x", `auth.key-management`},
	{"tls peap leap pwd ttls", `auth.method`},
	{"ipip gre sit isatap vti ip6ip6 ipip6 ip6gre vti6 gretap ip6gretap vxlan wireguard", `mode`},
	{"0 forever", `addresses.-.*.lifetime`},
	{"duid mac", `dhcp-identifier`},
	{"manual off", `activation-mode`},
	{"eui64 stable-privacy", `ipv6-address-generation`},
	{"ipv4 ipv6", `link-local.-`},
	{"ipv4-ll ipv6-ra dhcp4 dhcp6 static", `optional-addresses.-`},
	{"legacy switchdev", `embedded-switch-mode`},
	{"datagram connected", `infiniband-mode`},
	{"global link host", `routes.-.scope`},
	{"unicast anycast blackhole broadcast local multicast nat prohibit throw unreachable xresolve", `routes.-.type`},
	{"infrastructure adhoc ap", `access-points.*.mode`},
	{"2.4GHz 5GHz 6GHz 2.4G 5G 6G", `access-points.*.band`},
}

// netplanSettings turns the table round, so that a setting leads to what it takes.
var netplanSettings = sync.OnceValue(func() map[string]string {
	takes := map[string]string{}
	for _, row := range netplanValues {
		for setting := range strings.FieldsSeq(row.settings) {
			takes[setting] = row.takes
		}
	}
	return takes
})

// checkNetplanValue checks a setting and those below it. It mends a value that has one clear meaning.
func (r *reader) checkNetplanValue(setting, name string, n *pyyaml.Node) {
	takes := netplanSettings()[setting]
	switch takes {
	case "", "open map":
	case "bool":
		r.boolean(name, n)
	case "number":
		r.number(name, n, 0, math.MaxUint32)
	case "text":
		r.keepAsText(name, n)
	case "scalar":
		r.scalar(name, n)
	case "names":
		if n.Kind != pyyaml.List {
			r.scalar(name, n)
		}
	case "mac":
		r.mac(name, n)
	case "IPv4", "IPv6":
		if addr := r.ip(name, n); addr.IsValid() && addr.Is4() != (takes == "IPv4") {
			r.problems.Errorf(n.Pos, "%s must be an %s address", name, takes)
		}
	case "address":
		parsePrefix(name, r.scalar(name, n), Value{}, &r.problems)
	case "list":
		r.items(name, n)
	case "map":
		r.pairs(name, n)
	default:
		r.mendCase(n, takes)
		r.oneOf(name, n, takes)
	}
	if takes == "open map" {
		r.pairs(name, n)
		return
	}
	for _, item := range n.Items {
		r.checkNetplanValue(setting+".-", "an item of "+name, item)
	}
	for _, pair := range n.Pairs {
		inner := netplanSetting(setting, pair.Key.Text)
		if takes == "map" && netplanSettings()[inner] == "" {
			r.otherKey(name, pair.Key, settingsBelow(setting))
		}
		r.checkNetplanValue(inner, pair.Key.Text, pair.Value)
	}
}

// netplanSetting is the table's name for a key of a map.
func netplanSetting(parent, key string) string {
	switch {
	case key == "auth":
		return key
	case key == "dhcp4-overrides" || key == "dhcp6-overrides":
		return "overrides"
	case netplanSettings()[parent+".*"] != "":
		return parent + ".*"
	}
	return strings.TrimPrefix(parent+"."+key, ".")
}

func settingsBelow(parent string) string {
	var keys []string
	for setting := range netplanSettings() {
		if key, below := strings.CutPrefix(setting, parent+"."); below && !strings.Contains(key, ".") {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, " ")
}

// keepAsText quotes a value that cloud-init's YAML would turn into another before netplan sees it, such as 0123.
func (r *reader) keepAsText(name string, n *pyyaml.Node) {
	switch {
	case !n.IsScalar():
		r.scalar(name, n)
	case n.Kind == pyyaml.String || n.Str() == n.Text || name == "use-domains":
	case r.onDrive:
		r.problems.Errorf(n.Pos, "YAML 1.1 turns this %s into another value", name).Fix("put it in quotes")
	default:
		r.rewrite(n, n.Text)
	}
}

func (r *reader) mendCase(n *pyyaml.Node, words string) {
	for word := range strings.FieldsSeq(words) {
		if !r.onDrive && strings.EqualFold(word, n.Text) && (word != n.Text || n.Kind != pyyaml.String) {
			r.rewrite(n, word)
		}
	}
}
