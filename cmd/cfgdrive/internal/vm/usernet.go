package vm

import (
	"fmt"
	"net/netip"
	"slices"

	"cfgdrive/seed/network"
)

// userNet is QEMU's user network, set up to play the gateway and the name server that one NIC expects.
type userNet struct {
	options   string
	own       netip.Addr // the NIC's IPv4 address, static or by DHCP
	host, dns netip.Addr
	hostIsDNS bool // QEMU refuses one address for both, so the switch must redirect the queries
}

// routing is what a drive says of the world beyond its NICs.
type routing struct {
	gateway     netip.Addr
	nameservers []netip.Addr
}

// A pool hands out the addresses of a subnet that no guest has.
type pool struct {
	subnet netip.Prefix
	taken  []netip.Addr
}

// take picks the first of the wishes that is free, or else a spare address.
func (p *pool) take(wishes ...netip.Addr) netip.Addr {
	isFree := func(a netip.Addr) bool { return p.subnet.Contains(a) && !slices.Contains(p.taken, a) }
	for spare := p.subnet.Addr().Next(); p.subnet.Contains(spare.Next()); spare = spare.Next() {
		choices := append(slices.Clone(wishes), spare)
		if i := slices.IndexFunc(choices, isFree); i >= 0 {
			p.taken = append(p.taken, choices[i])
			return choices[i]
		}
	}
	// The guests fill their subnet, and QEMU needs room of its own.
	p.subnet = netip.PrefixFrom(p.subnet.Addr(), p.subnet.Bits()-1).Masked()
	return p.take(wishes...)
}

// newUserNet is for a guest's NIC of this index. It keeps clear of the addresses of all guests.
func newUserNet(nic network.NIC, index int, routes routing, guests []netip.Addr) (u userNet) {
	free := pool{taken: slices.Clone(guests)}
	if own, static := firstOf(nic.Addresses, netip.Addr.Is4); static {
		free.subnet = roomySubnet(own, index == 0, routes.gateway)
		u.own = own.Addr()
		u.host = free.take(routes.gateway)
		u.hostIsDNS = slices.Contains(routes.nameservers, u.host)
		if u.hostIsDNS {
			free.taken = append(free.taken, routes.nameservers...)
		}
		u.dns = free.take(routes.nameservers...) // Queries for one outside the subnet are routed like other traffic.
	} else {
		usual := func(last int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(2 + index), byte(last)}) }
		free.subnet = netip.PrefixFrom(usual(0), 24)
		u.host = free.take(usual(2))
		u.dns = free.take(usual(3))
		var leases []netip.Addr
		for i := range mostGuests {
			leases = append(leases, usual(15+i))
		}
		u.own = free.take(leases...)
	}
	u.options = fmt.Sprintf(",ipv4=on,net=%s,host=%s,dns=%s,dhcpstart=%s", free.subnet, u.host, u.dns, u.own) +
		userIPv6(nic, routes, guests)
	return u
}

// roomySubnet has room for QEMU's own addresses. It must also hold the gateway, so it is widened if the guest's does not.
func roomySubnet(own netip.Prefix, hasGateway bool, gateway netip.Addr) netip.Prefix {
	const widest, narrowest = 4, 28
	subnet := netip.PrefixFrom(own.Addr(), max(widest, min(own.Bits(), narrowest))).Masked()
	for hasGateway && gateway.Is4() && !subnet.Contains(gateway) && subnet.Bits() > widest {
		subnet = netip.PrefixFrom(own.Addr(), subnet.Bits()-1).Masked()
	}
	return subnet
}

// userIPv6 offers IPv6 only to a NIC that asks for it: the guest would prefer it, and the host may have none.
func userIPv6(nic network.NIC, routes routing, guests []netip.Addr) string {
	own, static := firstOf(nic.Addresses, netip.Addr.Is6)
	if !static {
		return ",ipv6=off"
	}
	free := pool{netip.PrefixFrom(own.Addr(), min(own.Bits(), 120)).Masked(), slices.Clone(guests)}
	host := free.take(routes.gateway)
	dns := free.take(routes.nameservers...)
	return fmt.Sprintf(",ipv6=on,ipv6-net=%s,ipv6-host=%s,ipv6-dns=%s", free.subnet, host, dns)
}

func firstOf(addresses []netip.Prefix, family func(netip.Addr) bool) (netip.Prefix, bool) {
	if i := slices.IndexFunc(addresses, func(p netip.Prefix) bool { return family(p.Addr()) }); i >= 0 {
		return addresses[i], true
	}
	return netip.Prefix{}, false
}
