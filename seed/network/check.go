package network

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
)

// finish checks the model as a whole, and hands over all that was found.
func (c *Config) finish(onDrive bool, found diag.List, problems *diag.List) {
	c.flaws = slices.DeleteFunc(slices.Clone(found), func(p *diag.Problem) bool { return p.Severity != diag.Error })
	underRule("network-links", &found, func() { c.checkLinks(&found) })
	underRule("network-address", &found, func() { c.checkAddresses(&found) })
	underRule("network-gateway", &found, func() { c.checkRoutes(onDrive, &found) })
	slices.SortStableFunc(found, func(a, b *diag.Problem) int { return a.Line - b.Line })
	c.invalid = found.Blocked()
	*problems = append(*problems, found...)
}

// underRule gives what check finds a rule's id, where it has none of its own.
func underRule(rule string, problems *diag.List, check func()) {
	before := len(*problems)
	check()
	for _, problem := range (*problems)[before:] {
		problem.Under(cmp.Or(problem.Rule, rule))
	}
}

func (c *Config) ids() (ids []string) {
	for _, d := range c.devices[:min(len(c.devices), 200)] {
		ids = append(ids, d.id.Text)
	}
	return ids
}

func (c *Config) byID() map[string]*device {
	byID := make(map[string]*device, len(c.devices))
	for _, d := range slices.Backward(c.devices) {
		byID[d.id.Text] = d
	}
	return byID
}

func (c *Config) checkLinks(problems *diag.List) {
	byID := c.byID()
	taken := map[[2]string]diag.Pos{}
	claim := func(what, text string, pos diag.Pos) bool {
		first, clash := taken[[2]string{what, text}]
		if clash && text != "" {
			problems.Errorf(pos, "%s %s is already taken on line %d", what, text, first.Line)
		}
		taken[[2]string{what, text}] = pos
		return !clash
	}
	for _, d := range c.devices {
		if claim("the name", d.id.Text, d.id.Pos) {
			claim("the interface name", d.name, d.id.Pos)
		}
		if d.kind == physical {
			claim("the MAC", d.mac.Text, d.mac.Pos)
		}
		if d.kind == bond && len(d.members) == 0 {
			problems.Warnf(d.id.Pos, "the bond %s has no members", d.id.Text)
		}
		for _, name := range d.members {
			member := byID[name.Text]
			switch {
			case member == nil:
				problem := problems.Errorf(name.Pos, "%s uses %.40q, which this file does not define", d.id.Text, name.Text).
					Fix("add it").Suggest(name.Text, c.ids())
				if c.format == version1 && diag.Nearest(name.Text, slices.DeleteFunc(c.ids(), sameButForDigits(name.Text))) == "" { // cloud-init takes it for a NIC.
					problem.Severity = diag.Warning
				}
			case member == d || slices.ContainsFunc(member.members, func(v Value) bool { return v.Text == d.id.Text }):
				problems.Errorf(name.Pos, "%s is built on itself", d.id.Text)
			case d.kind == vlan:
				claim("on "+name.Text+", the VLAN id", strconv.Itoa(d.vlanID), d.id.Pos)
				if member.mtu > 0 && d.mtu > member.mtu {
					problems.Errorf(d.id.Pos, "the mtu of %s is %d, above the %d of its link %s",
						d.id.Text, d.mtu, member.mtu, name.Text)
				}
			default:
				claim("the member", name.Text, name.Pos)
				if member.dhcp4 || len(member.addresses) > 0 {
					problems.Warnf(member.id.Pos, "%s is a member of %s, so its own addresses will not work", name.Text, d.id.Text).
						Fix("move them to %s", d.id.Text)
				}
			}
		}
	}
}

func sameButForDigits(name string) func(string) bool {
	return func(id string) bool {
		return strings.TrimRight(id, "0123456789") == strings.TrimRight(name, "0123456789")
	}
}

func (c *Config) checkAddresses(problems *diag.List) {
	seen := map[netip.Addr]diag.Pos{}
	for _, d := range c.devices {
		for _, a := range d.addresses {
			addr := a.Addr()
			switch first, repeated := seen[addr]; {
			case addr.IsUnspecified() || addr.IsMulticast() || addr.IsLoopback() && c.format == flags:
				problems.Errorf(a.Pos, "%s cannot be an interface's address", addr)
			case isEdge(a.Prefix, addr):
				problems.Errorf(a.Pos, "%s is the network or broadcast address of %s", addr, a.Masked()).
					Fix("give a host's address, or mend the netmask")
			case addr.Is6() && d.mtu > 0 && d.mtu < 1280:
				problems.Errorf(a.Pos, "an IPv6 address needs an mtu of 1280 or more, and %s has %d", d.id.Text, d.mtu)
			case repeated && !addr.IsLinkLocalUnicast() && !a.IsSingleIP():
				problems.Errorf(a.Pos, "the address %s is already given at %s", addr, first)
			}
			seen[addr] = a.Pos
		}
	}
}

// isEdge reports whether addr is the network or broadcast address of an IPv4 subnet. A /31 or /32 has neither.
func isEdge(subnet netip.Prefix, addr netip.Addr) bool {
	return addr.Is4() && subnet.Bits() < 31 && subnet.Contains(addr) &&
		(!subnet.Contains(addr.Prev()) || !subnet.Contains(addr.Next()))
}

// subnetOf finds the address whose subnet holds addr, else the first of its family, else nil.
func (d *device) subnetOf(addr netip.Addr) (found *address) {
	for i, a := range d.addresses {
		if a.Contains(addr) {
			return &d.addresses[i]
		}
		if found == nil && a.Addr().Is4() == addr.Is4() {
			found = &d.addresses[i]
		}
	}
	return found
}

// reaches reports whether the kernel will accept via as a gateway on this device.
func (d *device) reaches(via netip.Addr) bool {
	subnet := d.subnetOf(via)
	return subnet != nil && subnet.Contains(via) || via.Is4() && d.dhcp4 ||
		via.Is6() && (d.auto6 != "" || via.IsLinkLocalUnicast()) ||
		slices.ContainsFunc(d.routes, func(r route) bool { return !r.via.IsValid() && r.to.Contains(via) })
}

func (c *Config) checkRoutes(onDrive bool, problems *diag.List) {
	for _, d := range c.devices {
		checked := map[netip.Addr]bool{}
		for _, r := range d.routes {
			if r.via.IsValid() && !r.onLink && !d.partial && !checked[r.via] {
				c.checkGateway(d, r, onDrive, problems)
				checked[r.via] = true
			}
		}
	}
	for _, r := range c.routes {
		if r.via.IsValid() && c.deviceFor(r.via) == nil {
			problems.Warnf(r.pos, "the gateway %s is in no subnet of this file", r.via)
		}
	}
	first := map[[2]int]route{}
	for _, r := range c.defaultRoutes() {
		key := [2]int{r.via.BitLen(), r.metric}
		if earlier, clash := first[key]; clash && earlier.via != r.via {
			problems.Warnf(r.pos, "the default gateway %s competes with %s on line %d", r.via, earlier.via, earlier.pos.Line).
				Fix("keep one, or give them different metrics")
		}
		first[key] = r
	}
}

func (c *Config) deviceFor(via netip.Addr) *device {
	if at := slices.IndexFunc(c.devices, func(d *device) bool { return d.reaches(via) }); at >= 0 {
		return c.devices[at]
	}
	return nil
}

func (c *Config) checkGateway(d *device, r route, onDrive bool, problems *diag.List) {
	subnet := d.subnetOf(r.via)
	switch {
	case subnet == nil && c.format == flags:
		problems.Errorf(r.pos, "the gateway %s needs a static ip of its address family", r.via)
	case subnet != nil && subnet.Addr() == r.via && r.isDefault():
		problems.Errorf(r.pos, "the gateway %s is the node's own address", r.via).Fix("give the router's address")
	case subnet != nil && isEdge(subnet.Prefix, r.via):
		problems.Errorf(r.pos, "the gateway %s is the network or broadcast address of %s", r.via, subnet.Masked()).
			Fix("give the router's address")
	case d.reaches(r.via):
	case subnet == nil:
		problems.Errorf(r.pos, "the gateway %s cannot be reached: %s has no address of that family", r.via, d.id.Text).
			Fix("put the gateway on the interface that has the address")
	case r.gateway && c.format != version2 && (subnet.IsSingleIP() || onDrive): // cloud-init marks these on-link by itself.
		problems.Warnf(r.pos, "the gateway %s is outside %s, which works with netplan only from cloud-init 23.1",
			r.via, subnet.Masked())
	default:
		problems.Errorf(r.pos, "the gateway %s is outside %s, the subnet of %s, and nothing marks it on-link",
			r.via, subnet.Masked(), subnet.Addr()).
			Fix("mend the gateway or the netmask; if both are right, give a netplan file with `routes: [{to: %s, via: %s, on-link: true}]`", r.to, r.via)
	}
}
