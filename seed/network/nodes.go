package network

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// The readers of single YAML or JSON values, which the three formats share.

func value(n *pyyaml.Node) Value {
	if n.IsNull() {
		return Value{}
	}
	return Value{n.Text, n.Pos}
}

// pairs yields a map's entries that are not null.
func (r *reader) pairs(what string, n *pyyaml.Node) []pyyaml.Pair {
	if n.IsNull() {
		return nil
	}
	if n.Kind != pyyaml.Map {
		r.problems.Errorf(n.Pos, "%s must be a map, not %s", what, n.Kind).Fix("write `key: value` lines below it, indented")
	}
	return slices.DeleteFunc(slices.Clone(n.Pairs), func(pair pyyaml.Pair) bool { return pair.Value.IsNull() })
}

func (r *reader) items(what string, n *pyyaml.Node) []*pyyaml.Node {
	if n.IsNull() {
		return nil
	}
	if n.Kind != pyyaml.List {
		r.problems.Errorf(n.Pos, "%s must be a list, not %s", what, n.Kind).
			Fix("put it in [brackets], or start each item with `- `")
	}
	return n.Items
}

// texts reads a list of scalars.
func (r *reader) texts(what string, n *pyyaml.Node) (values []Value) {
	for _, item := range r.items(what, n) {
		values = append(values, r.scalar(what, item))
	}
	return values
}

// words reads a list of scalars, or one text with spaces between them.
func (r *reader) words(what string, n *pyyaml.Node) (values []Value) {
	if n.Kind != pyyaml.String {
		return r.texts(what, n)
	}
	for word := range strings.FieldsSeq(n.Text) {
		values = append(values, Value{word, n.Pos})
	}
	return values
}

func (r *reader) scalar(what string, n *pyyaml.Node) Value {
	switch {
	case !n.IsScalar():
		r.problems.Errorf(n.Pos, "%s must be text, not %s", what, n.Kind).Fix("quote text that ends in a colon")
	case n.Kind != pyyaml.String && n.Str() != n.Text && strings.Contains(n.Text, ":"):
		r.problems.Errorf(n.Pos, "%s: YAML 1.1 reads %s as the base-60 number %s", what, n.Text, n.Str()).
			Fix("put it in quotes")
	}
	return Value{n.Text, n.Pos}
}

// rewrite mends a value in the file.
func (r *reader) rewrite(n *pyyaml.Node, text string) {
	*n = pyyaml.Node{Kind: pyyaml.String, Text: text, Pos: n.Pos}
	r.changed = true
}

func (r *reader) boolean(what string, n *pyyaml.Node) bool {
	on, ok := pyyaml.ParseBool(n.Text)
	switch {
	case !ok:
		r.problems.Errorf(n.Pos, "%s must be true or false", what)
	case n.Kind == pyyaml.Bool:
	case r.onDrive && !on && n.Kind == pyyaml.String:
		r.problems.Errorf(n.Pos, "%s is text, which counts as true without netplan", what).Fix("remove the quotes")
	default:
		*n = pyyaml.Node{Kind: pyyaml.Bool, Text: pyyaml.NewBool(on).Text, Pos: n.Pos}
		r.changed = true
	}
	return on
}

func (r *reader) mac(what string, n *pyyaml.Node) Value {
	if n.Kind == pyyaml.String && n.Text == "" {
		return Value{}
	}
	before := len(r.problems)
	given := r.scalar(what, n)
	if len(r.problems) > before {
		return given
	}
	mac := parseMAC(what, given, &r.problems)
	switch {
	case mac.Text == n.Text || r.format == networkData && strings.EqualFold(mac.Text, n.Text):
	case r.onDrive && strings.EqualFold(mac.Text, n.Text):
		r.problems.Warnf(n.Pos, "parts of cloud-init match a MAC only in lower case")
	case r.onDrive:
		r.problems.Errorf(n.Pos, "%s matches no NIC in this form", what).Fix("write %q", mac.Text)
	default:
		r.rewrite(n, mac.Text)
	}
	return mac
}

func (r *reader) number(what string, n *pyyaml.Node, least, most int) int {
	if n.Kind == pyyaml.Int && n.Text[0] == '0' && n.Str() != n.Text && !strings.HasPrefix(n.Text, "0x") {
		r.problems.Errorf(n.Pos, "%s: YAML 1.1 reads %s as %s", what, n.Text, n.Str()).Fix("remove the leading zero")
	}
	return parseNumber(what, Value{n.Str(), n.Pos}, least, most, &r.problems)
}

func (r *reader) mtu(n *pyyaml.Node) int {
	if n.Text == "0" { // the default
		return 0
	}
	return r.number("mtu", n, 68, 65536)
}

func (r *reader) metric(n *pyyaml.Node) int { return r.number("metric", n, 0, math.MaxUint32) }

func (r *reader) ip(what string, n *pyyaml.Node) netip.Addr {
	return parseIP(what, r.scalar(what, n), &r.problems)
}

func (r *reader) addServers(dns *resolver, what string, values []Value) {
	for _, v := range values {
		if server := parseIP(what, v, &r.problems); server.IsValid() {
			dns.servers = append(dns.servers, server)
		}
	}
}

func (r *reader) addSearch(dns *resolver, values []Value) {
	for _, v := range values {
		if v.Text == "" || strings.ContainsAny(v.Text, ",\n") {
			r.problems.Errorf(v.Pos, "%.60q is not one search domain", v.Text).Fix("give each as an item of a list")
		}
		dns.search = append(dns.search, v.Text)
	}
}

// need reports the keys that a map lacks.
func (r *reader) need(what string, n *pyyaml.Node, keys ...string) (complete bool) {
	complete = n.Kind == pyyaml.Map
	for _, key := range keys {
		if n.Kind == pyyaml.Map && n.Get(key).IsNull() {
			r.problems.Errorf(n.Pos, "%s needs %s", what, key).Fix("add it, and check the indentation of the keys here")
			complete = false
		}
	}
	return complete
}

// otherKey deals with a key that the model has no place for. known lists the
// format's keys at that place, and WRONG>RIGHT for names that other formats use.
func (r *reader) otherKey(where string, key *pyyaml.Node, known string) {
	var names []string
	meant := ""
	for word := range strings.FieldsSeq(known) {
		if wrong, right, isMixUp := strings.Cut(word, ">"); !isMixUp {
			names = append(names, word)
		} else if wrong == key.Text {
			meant = right
		}
	}
	if meant == "" {
		meant = diag.Nearest(key.Text, names)
	}
	switch {
	case slices.Contains(names, key.Text):
		r.native = append(r.native, Value{key.Text + " of " + where, key.Pos})
	case meant != "":
		r.problems.Errorf(key.Pos, "unknown key %q in %s", key.Text, where).Fix("did you mean %q?", meant).
			Under("network-unknown-key")
	case r.format == networkData: // Clouds add keys of their own, and cloud-init passes over them.
	default:
		r.problems.Warnf(key.Pos, "unknown key %.60q in %s", key.Text, where).
			Fix("check its spelling and indentation; netplan stops at a key that it does not know").
			Under("network-unknown-key")
		r.native = append(r.native, Value{key.Text + " of " + where, key.Pos})
	}
}

func (r *reader) oneOf(what string, n *pyyaml.Node, words string) bool {
	known := strings.Fields(words)
	if !slices.Contains(known, n.Text) {
		r.problems.Errorf(n.Pos, "%s cannot be %.40q", what, n.Text).Fix("use one of %s", strings.Join(known, ", ")).
			Suggest(n.Text, known)
		return false
	}
	return true
}

// destination reads where a route leads. With no length, it is one host, or what cloud-init assumes.
func (r *reader) destination(v, netmask Value, assumes bool) netip.Prefix {
	addr, length := parsePrefix("a route's destination", v, netmask, &r.problems)
	switch {
	case !addr.IsValid():
		return netip.Prefix{}
	case length >= 0:
	case addr.IsUnspecified():
		r.problems.Errorf(v.Pos, "a route to %s without a prefix length is no default route", addr).Fix("write %s/0", addr)
	case assumes:
		length = usualLength(addr)
		r.problems.Warnf(v.Pos, "%s has no netmask, so cloud-init assumes /%d", addr, length)
	default:
		length = addr.BitLen()
	}
	return netip.PrefixFrom(addr, length)
}

func (r *reader) addRoute(routes *[]route, path route) {
	if path.via.IsUnspecified() {
		path.via = netip.Addr{}
	}
	switch {
	case !path.to.IsValid():
	case path.via.IsValid() && path.via.Is4() != path.to.Addr().Is4():
		r.problems.Errorf(path.pos, "the gateway %s and the destination %s are of different address families",
			path.via, path.to)
	case path.to != path.to.Masked() && r.format != version2:
		r.problems.Errorf(path.pos, "the route's destination %s has bits set beyond its netmask", path.to).
			Fix("write %s", path.to.Masked())
	default:
		path.to = path.to.Masked()
		*routes = append(*routes, path)
	}
}
