package heat

import (
	"fmt"
	"net/netip"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// firstHost is the first address that is given out, counted from the subnet's own.
const firstHost = 10

// A network is the one subnet that all drives are on.
type network struct {
	subnet    netip.Prefix
	gateway   netip.Addr
	first     netip.Addr
	addresses map[string]netip.Addr // by path of server or port; nil until assign
}

func newNetwork(options Options, problems *diag.List) *network {
	subnet, err := netip.ParsePrefix(options.Subnet)
	if err != nil {
		problems.Errorf(diag.Pos{File: "--subnet"}, "%q is not a subnet", options.Subnet).Fix("write it like 192.0.2.0/24")
		return nil
	}
	n := &network{subnet: subnet.Masked(), first: subnet.Masked().Addr()}
	for range firstHost {
		n.first = n.first.Next()
	}
	switch options.Gateway {
	case "":
		n.gateway = n.subnet.Addr().Next()
	case "none":
	default:
		n.gateway, err = netip.ParseAddr(options.Gateway)
		if err != nil || !n.usable(n.gateway) {
			problems.Errorf(diag.Pos{File: "--gateway"}, "%q is not an address in %s", options.Gateway, n.subnet).
				Fix("give one that is, or none")
		}
	}
	for _, list := range options.Nameservers {
		for server := range strings.SplitSeq(list, ",") {
			_, err := netip.ParseAddr(strings.TrimSpace(server))
			problems.Add(diag.Pos{File: "--dns-nameservers"}, err)
		}
	}
	return n
}

// usable leaves out the subnet's own address and its last, the broadcast address.
func (n *network) usable(address netip.Addr) bool {
	return n.subnet.Contains(address) && address != n.subnet.Addr() && n.subnet.Contains(address.Next())
}

// assign gives an address to each server, shared with its ports, and then to each port that has no server.
func (n *network) assign(p *pass, resources []*resource, problems *diag.List) {
	var claims [][]*resource // each gets one address
	attached := map[*resource]bool{}
	for _, r := range resources {
		if r.kind != serverKind {
			continue
		}
		claim := []*resource{r}
		for _, nic := range r.property("networks").Elements() {
			if port := p.ports[nic.Get("port").StrOrEmpty()]; port != nil {
				claim = append(claim, port)
				attached[port] = true
			}
		}
		claims = append(claims, claim)
	}
	for _, r := range resources {
		if r.kind == portKind && !attached[r] {
			claims = append(claims, []*resource{r})
		}
	}
	chosen := make([]netip.Addr, len(claims))
	taken := map[netip.Addr]bool{n.gateway: true}
	for i, claim := range claims {
		if wanted := fixedAddress(claim); n.usable(wanted) && !taken[wanted] {
			chosen[i] = wanted
			taken[wanted] = true
		} else if wanted.IsValid() {
			problems.Warnf(claim[0].pos, "%s asks for %s, which is taken or not in %s, and gets another address",
				claim[0].path, wanted, n.subnet).
				Fix("choose a --subnet that holds it, if user-data relies on it")
		}
	}
	n.addresses = map[string]netip.Addr{}
	next := n.first
	for i, claim := range claims {
		for ; !chosen[i].IsValid() && n.usable(next); next = next.Next() {
			if !taken[next] {
				chosen[i] = next
			}
		}
		if !chosen[i].IsValid() {
			problems.Errorf(diag.Pos{File: "--subnet"}, "%s is too small for %d addresses from its tenth upward",
				n.subnet, len(claims)).Fix("use a shorter prefix")
			n.addresses = nil
			return
		}
		for _, r := range claim {
			n.addresses[r.path] = chosen[i]
		}
	}
}

// fixedAddress is the first address that a server or its ports ask for, if any.
func fixedAddress(claim []*resource) netip.Addr {
	for _, r := range claim {
		list, key := "networks", "fixed_ip"
		if r.kind == portKind {
			list = "fixed_ips"
			key = "ip_address"
		}
		for _, item := range r.property(list).Elements() {
			if address, err := netip.ParseAddr(item.Get(key).StrOrEmpty()); err == nil {
				return address
			}
		}
	}
	return netip.Addr{}
}

// address gives the address of a server or port. The counting pass gets a stand-in.
func (r *resource) address() netip.Addr {
	address, assigned := r.network.addresses[r.path]
	if !assigned && r.network.addresses != nil {
		r.problems.Errorf(r.pos, "whether %s exists depends on an address, which depends on which servers exist", r.path)
	}
	if !assigned {
		return r.network.first
	}
	return address
}

// macFor makes a locally administered MAC, which differs between the addresses of a subnet.
func macFor(address netip.Addr) string {
	b := address.As16()
	return fmt.Sprintf("52:54:%02x:%02x:%02x:%02x", b[12], b[13], b[14], b[15])
}

func (r *resource) portAttributes() *node {
	fixed := pyyaml.NewMap().Set("ip_address", pyyaml.NewString(r.address().String()))
	subnet := pyyaml.NewMap().Set("cidr", pyyaml.NewString(r.network.subnet.String()))
	if r.network.gateway.IsValid() {
		subnet.Set("gateway_ip", pyyaml.NewString(r.network.gateway.String()))
	}
	all := pyyaml.NewMap().Set("fixed_ips", pyyaml.NewList(fixed)).Set("subnets", pyyaml.NewList(subnet))
	if r.options.Interface == "" {
		all.Set("mac_address", pyyaml.NewString(macFor(r.address())))
	}
	return all
}
