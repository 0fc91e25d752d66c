package mcp

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/network"
	"cfgdrive/seed/spec"
)

// deployVariable is the address that the image's minion.conf names as the master.
const deployVariable = "SALT_MASTER_DEPLOY_IP"

type addresses []netip.Addr

// reach reports whether an address is one of these, or one that every node has.
func (all addresses) reach(address netip.Addr) bool {
	return address.IsLoopback() || slices.Contains(all, address)
}

func (all addresses) String() string {
	var texts []string
	for _, address := range all {
		texts = append(texts, address.String())
	}
	return strings.Join(texts, ", ")
}

// addressIn gives an address that is not valid for a value that is none, such as a host's name.
func addressIn(n *pyyaml.Node) netip.Addr {
	text, _, _ := strings.Cut(n.TextOrEmpty(), "/")
	address, _ := netip.ParseAddr(text)
	return address
}

// checkAddresses only warns, since NAT or a NIC that the image sets up can make any address work.
func (c checker) checkAddresses() {
	var own addresses
	var nics []network.NIC
	if c.Network != nil {
		nics = c.Network.NICs()
		for _, address := range c.Network.Addresses() {
			own = append(own, address.Addr())
		}
	}
	usesDHCP := len(own) == 0 || slices.ContainsFunc(nics, func(nic network.NIC) bool { return nic.DHCP })
	leased := c.checkDeployAddress(own, usesDHCP)
	if leased.IsValid() {
		own = append(own, leased)
	}
	if len(own) == 0 {
		return
	}
	if c.applies("linux.network.interface") {
		own = append(own, c.checkInterfaces(nics)...)
	}
	c.checkMasterAddress(own)
}

// checkDeployAddress returns the deploy address if the user expects it from DHCP.
func (c checker) checkDeployAddress(static addresses, usesDHCP bool) (leased netip.Addr) {
	deploy := addressIn(c.Forecast.Vars.Get(deployVariable))
	given, _ := c.Env.Lookup(deployVariable)
	switch {
	case !deploy.IsValid() || static.reach(deploy):
	case given.Value != "" && usesDHCP:
		return deploy
	case len(static) == 0:
		c.problems.Warnf(c.posOf(spec.Plan), "the drive has no static address, so the minion will look for its master at %s",
			deploy).
			Fix("give ip, or set %s to the address that DHCP will give", deployVariable).Under("deploy-address")
	default:
		c.problems.Warnf(cmp.Or(given.Pos, c.posOf(spec.Plan)), "%s is %s, and the drive gives the node %s",
			deployVariable, deploy, static).
			Fix("the minion looks for its master there; leave it unset to take the drive's address").Under("deploy-address")
	}
	return netip.Addr{}
}

// checkInterfaces warns where the linux.network state would take an address away, and returns those that it sets.
func (c checker) checkInterfaces(nics []network.NIC) (set addresses) {
	var managed []pyyaml.Pair
	for _, pair := range c.pillar("linux:network:interface").Entries() {
		if flag := pair.Value.Get("managed"); flag.IsNull() || flag.Truth() {
			managed = append(managed, pair)
			set = append(set, addressIn(pair.Value.Get("address")))
		}
	}
	set = slices.DeleteFunc(set, func(address netip.Addr) bool { return !address.IsValid() })
	for _, pair := range managed {
		name := cmp.Or(pair.Value.Get("name").TextOrEmpty(), pair.Key.Text)
		for _, nic := range nics {
			// The address may move to a bridge or a bond above the NIC.
			kept := slices.ContainsFunc(nic.Addresses, func(p netip.Prefix) bool { return set.reach(p.Addr()) })
			if len(nic.Addresses) > 0 && !kept && isSameNIC(nic, name, pair.Value) {
				c.reportNewAddress(name, pair.Value, nic)
			}
		}
	}
	return set
}

// isSameNIC goes by the name or, where the drive gives only a MAC, by the network.
func isSameNIC(nic network.NIC, name string, settings *pyyaml.Node) bool {
	return nic.Name == name || nic.Name == "" && nic.Addresses[0].Contains(addressIn(settings.Get("address")))
}

func (c checker) reportNewAddress(name string, settings *pyyaml.Node, nic network.NIC) {
	becomes := cmp.Or(settings.Get("address"), settings.Get("proto"))
	if becomes.IsNull() { // A service class may hold the rest.
		return
	}
	c.problems.Warnf(becomes.Pos, "the drive gives %s the address %s, and the linux.network state will change it to %s",
		name, nic.Addresses[0].Addr(), becomes.Text).
		Fix("make ip and linux:network:interface agree").Under("nic-address")
}

// checkMasterAddress looks where this minion, and the nodes that the model declares, will seek the master.
func (c checker) checkMasterAddress(own addresses) {
	keys := []string{"salt:minion:master:host", "_param:reclass_config_master", "_param:infra_config_deploy_address"}
	masters := c.pillar("salt:minion:masters").Elements()
	if len(masters) > 0 { // The formula prefers this list.
		keys = keys[1:]
	}
	isElsewhere := func(host *pyyaml.Node) bool { return addressIn(host).IsValid() && !own.reach(addressIn(host)) }
	var reported addresses
	report := func(key string, host *pyyaml.Node) {
		if isElsewhere(host) && !reported.reach(addressIn(host)) {
			reported = append(reported, addressIn(host))
			c.problems.Warnf(host.Pos, "%s puts the Salt master at %s, and the node has %s", key, host.Text, own).
				Fix("make ip and the model agree").Under("master-address")
		}
	}
	mayBeOwn := func(master *pyyaml.Node) bool { return !isElsewhere(master.Get("host")) }
	if len(masters) > 0 && !slices.ContainsFunc(masters, mayBeOwn) {
		report("salt:minion:masters", masters[0].Get("host"))
	}
	for _, key := range keys {
		report(key, c.pillar(key))
	}
}
