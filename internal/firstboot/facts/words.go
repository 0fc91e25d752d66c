package facts

import (
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

// texts makes a map of keys and values, given in turn. A value that is not known stays undefined.
func texts(pairs ...string) *pyyaml.Node {
	node := pyyaml.NewMap()
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			node.Set(pair[0], pyyaml.NewString(pair[1]))
		}
	}
	return node
}

// Grains gives Salt's grains.
func (m *Machine) Grains() *pyyaml.Node {
	d := m.distribution()
	host, domain, _ := strings.Cut(m.FQDN, ".")
	packageArch := map[string]string{"Debian": runtime.GOARCH, "RedHat": architecture(), "Suse": architecture()}
	grains := texts(
		"id", m.FQDN,
		"fqdn", m.FQDN,
		"host", host,
		"nodename", m.nodeName(),
		"localhost", m.nodeName(),
		"os", d.salt,
		"os_family", d.family,
		"osrelease", d.version,
		"oscodename", d.codename,
		"kernel", "Linux",
		"kernelrelease", m.read("proc/sys/kernel/osrelease"),
		"cpuarch", architecture(),
		"osarch", packageArch[d.family],
		"init", m.initSystem(),
		"machine_id", m.read("etc/machine-id"),
	)
	if major, err := strconv.Atoi(d.major); err == nil {
		grains.Set("osmajorrelease", pyyaml.NewInt(major))
	}
	own := pyyaml.NewList()
	if _, address := m.primary(m.Address); address.IsValid() {
		own = pyyaml.NewStrings(address.Addr().String())
	}
	macs := pyyaml.NewMap()
	for _, nic := range m.Interfaces {
		macs.Set(nic.Name, pyyaml.NewString(nic.MAC))
	}
	grains.Set("domain", pyyaml.NewString(domain)).
		Set("fqdn_ip4", own).
		Set("ipv4", m.sortedAddresses(netip.Addr.Is4)).
		Set("ipv6", m.sortedAddresses(netip.Addr.Is6)).
		Set("ip_interfaces", m.addressesByInterface(netip.Addr.IsValid)).
		Set("ip4_interfaces", m.addressesByInterface(netip.Addr.Is4)).
		Set("ip6_interfaces", m.addressesByInterface(netip.Addr.Is6)).
		Set("hwaddr_interfaces", macs).
		Set("roles", pyyaml.NewStrings(m.Roles...)).
		Set("num_cpus", pyyaml.NewInt(m.processors())).
		Set("mem_total", pyyaml.NewInt(m.memoryMiB()))
	slices.SortFunc(grains.Pairs, func(a, b pyyaml.Pair) int { return strings.Compare(a.Key.Text, b.Key.Text) })
	return grains
}

func (m *Machine) sortedAddresses(wanted func(netip.Addr) bool) *pyyaml.Node {
	all := addresses(wanted, m.Interfaces...)
	slices.SortFunc(all, func(a, b string) int { return netip.MustParseAddr(a).Compare(netip.MustParseAddr(b)) })
	return pyyaml.NewStrings(slices.Compact(all)...)
}

func (m *Machine) addressesByInterface(wanted func(netip.Addr) bool) *pyyaml.Node {
	node := pyyaml.NewMap()
	for _, nic := range m.Interfaces {
		node.Set(nic.Name, pyyaml.NewStrings(addresses(wanted, nic)...))
	}
	return node
}

// Ansible gives Ansible's facts: each as ansible_NAME, and all in ansible_facts.
func (m *Machine) Ansible() *pyyaml.Node {
	d := m.distribution()
	if point := m.read("etc/debian_version"); d.salt == "Debian" && strings.HasPrefix(point, d.major+".") {
		d.version = point
	}
	host, _, _ := strings.Cut(m.nodeName(), ".")
	_, domain, _ := strings.Cut(m.FQDN, ".")
	facts := texts(
		"hostname", host,
		"nodename", m.nodeName(),
		"fqdn", m.FQDN,
		"distribution", d.ansible,
		"os_family", d.family,
		"distribution_version", d.version,
		"distribution_major_version", d.major,
		"distribution_release", d.codename,
		"system", "Linux",
		"kernel", m.read("proc/sys/kernel/osrelease"),
		"architecture", architecture(),
		"machine", architecture(),
		"service_mgr", m.initSystem(),
		"machine_id", m.read("etc/machine-id"),
	)
	var names []string
	for _, nic := range m.Interfaces {
		names = append(names, nic.Name)
		about := texts("device", nic.Name, "macaddress", nic.MAC).Set("mtu", pyyaml.NewInt(nic.MTU))
		if i := slices.IndexFunc(nic.Addresses, func(p netip.Prefix) bool { return p.Addr().Is4() }); i >= 0 {
			about.Set("ipv4", describe(nic.Addresses[i]))
		}
		facts.Set(strings.ReplaceAll(nic.Name, "-", "_"), about)
	}
	isOutward := func(a netip.Addr) bool { return a.Is4() && !a.IsLoopback() }
	facts.Set("domain", pyyaml.NewString(domain)).
		Set("interfaces", pyyaml.NewStrings(names...)).
		Set("default_ipv4", m.defaultIPv4()).
		Set("all_ipv4_addresses", pyyaml.NewStrings(addresses(isOutward, m.Interfaces...)...)).
		Set("processor_vcpus", pyyaml.NewInt(m.processors())).
		Set("memtotal_mb", pyyaml.NewInt(m.memoryMiB()))

	vars := pyyaml.NewMap().Set("ansible_facts", facts)
	for _, pair := range facts.Pairs {
		vars.Set("ansible_"+pair.Key.Text, pair.Value)
	}
	return vars
}

func (m *Machine) defaultIPv4() *pyyaml.Node {
	nic, address := m.primary("")
	if !address.IsValid() {
		return pyyaml.NewMap()
	}
	about := describe(address).
		Set("interface", pyyaml.NewString(nic.Name)).
		Set("macaddress", pyyaml.NewString(nic.MAC)).
		Set("mtu", pyyaml.NewInt(nic.MTU))
	if routed, gateway := m.defaultRoute(); routed == nic.Name {
		about.Set("gateway", pyyaml.NewString(gateway))
	}
	return about
}

func describe(p netip.Prefix) *pyyaml.Node {
	return texts("address", p.Addr().String(), "netmask", net.IP(net.CIDRMask(p.Bits(), 32)).String(),
		"network", p.Masked().Addr().String(), "prefix", strconv.Itoa(p.Bits()))
}
