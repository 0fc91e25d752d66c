package vm

import (
	"fmt"
	"net/netip"
	"slices"

	"cfgdrive/seed/network"
)

// userIPv4 gives the options with which QEMU plays the gateway and name server that a NIC expects.
func userIPv4(nic network.NIC, gateway netip.Addr, nameservers []netip.Addr, index int) string {
	own, static := firstOf(nic.Addresses, netip.Addr.Is4)
	if !static {
		return fmt.Sprintf(",ipv4=on,net=10.0.%d.0/24", 2+index)
	}
	// QEMU's network must have room for QEMU's own addresses. It must also hold the gateway,
	// so it is widened if the guest's network does not.
	const widest, narrowest = 4, 28
	subnet := netip.PrefixFrom(own.Addr(), max(widest, min(own.Bits(), narrowest))).Masked()
	for index == 0 && gateway.Is4() && !subnet.Contains(gateway) && subnet.Bits() > widest {
		subnet = netip.PrefixFrom(own.Addr(), subnet.Bits()-1).Masked()
	}
	taken := []netip.Addr{own.Addr()}
	isFree := func(a netip.Addr) bool { return subnet.Contains(a) && !slices.Contains(taken, a) }
	// take picks the first of the wishes that is free and on the network, or else a spare address.
	take := func(wishes ...netip.Addr) netip.Addr {
		for spare := subnet.Addr().Next(); ; spare = spare.Next() {
			if i := slices.IndexFunc(wishes, isFree); i >= 0 {
				taken = append(taken, wishes[i])
				return wishes[i]
			}
			if spare != gateway {
				wishes = []netip.Addr{spare}
			}
		}
	}
	// The name server chooses first. It may take the gateway's address, since QEMU routes on both
	// of its addresses. Queries for a name server outside the network are routed like other traffic.
	dns := take(nameservers...)
	host := take(gateway)
	return fmt.Sprintf(",ipv4=on,net=%s,host=%s,dns=%s,dhcpstart=%s", subnet, host, dns, own.Addr())
}

// userIPv6 offers IPv6 only to a NIC that asks for it: the guest would prefer it, and the host may have none.
func userIPv6(nic network.NIC, gateway netip.Addr) string {
	own, static := firstOf(nic.Addresses, netip.Addr.Is6)
	if !static {
		return ",ipv6=off"
	}
	subnet := netip.PrefixFrom(own.Addr(), min(own.Bits(), 120)).Masked()
	if !subnet.Contains(gateway) {
		return fmt.Sprintf(",ipv6=on,ipv6-net=%s", subnet)
	}
	return fmt.Sprintf(",ipv6=on,ipv6-net=%s,ipv6-host=%s", subnet, gateway)
}

func firstOf(addresses []netip.Prefix, family func(netip.Addr) bool) (netip.Prefix, bool) {
	if i := slices.IndexFunc(addresses, func(p netip.Prefix) bool { return family(p.Addr()) }); i >= 0 {
		return addresses[i], true
	}
	return netip.Prefix{}, false
}
