package jinja

import (
	"math/big"
	"math/bits"
	"net/netip"
	"strings"
)

// addressFilters are the common part of Ansible's ipaddr family.
func addressFilters() table {
	family := func(accepts func(netip.Addr) bool) builtin {
		return builtin{"query?", func(c *call) value {
			one := func(v value) value {
				if a, ok := parseAddress(v); ok && accepts(a.Addr()) {
					return a.query(text(c.or(0, str(""))))
				}
				return boolean(false)
			}
			if is[*list](c.subject) {
				return newList(keep(each(c.items(), one), truth))
			}
			return one(c.subject)
		}}
	}
	return table{
		"ipaddr": family(netip.Addr.IsValid),
		"ipv4":   family(netip.Addr.Is4),
		"ipv6":   family(netip.Addr.Is6),
		"ipwrap": {"", func(c *call) value {
			if is[*list](c.subject) {
				return newList(each(c.items(), wrapAddress))
			}
			return wrapAddress(c.subject)
		}},
		"ipmath": {"amount", func(c *call) value {
			return str(offset(mustAddress(c.subject).Addr(), big.NewInt(int64(toInt(c.args[0])))).String())
		}},
		"nthhost": {"query", func(c *call) value {
			if host, ok := mustAddress(c.subject).nth(text(c.args[0])); ok {
				return str(host.String())
			}
			return boolean(false)
		}},
	}
}

// address is an IP address, with the prefix length that it was written with or else the longest.
type address struct {
	netip.Prefix
	hasLength bool
}

func parseAddress(v value) (address, bool) {
	if isInteger(v) || is[str](v) && isNumeral(strings.Replace(text(v), "/", "", 1)) {
		panic(failf("a number as an IP address is not supported"))
	}
	host, length, hasLength := strings.Cut(text(v), "/")
	ip, err := netip.ParseAddr(host)
	prefix := ip.BitLen()
	if mask, notMask := netip.ParseAddr(length); notMask == nil && mask.Is4() {
		ones := uint32(new(big.Int).SetBytes(mask.AsSlice()).Uint64())
		prefix = choose(bits.OnesCount32(ones) == bits.LeadingZeros32(^ones), bits.OnesCount32(ones), -1)
	} else if hasLength {
		prefix = choose(isNumeral(length), atoi(length), -1)
	}
	a := address{netip.PrefixFrom(ip, prefix), hasLength}
	return a, err == nil && a.IsValid()
}

func isNumeral(s string) bool { return s != "" && isDigit(s[0]) && strings.Trim(s, "0123456789") == "" }

func mustAddress(v value) address {
	a, ok := parseAddress(v)
	if !ok {
		panic(failf("%s is not an IP address", repr(v)))
	}
	return a
}

func wrapAddress(v value) value {
	if a, ok := parseAddress(v); ok && a.Addr().Is6() {
		return str("[" + a.Addr().String() + "]" + choose(a.hasLength, "/"+text(integer(a.Bits())), ""))
	}
	return v
}

func offset(ip netip.Addr, by *big.Int) netip.Addr {
	sum := new(big.Int).Add(new(big.Int).SetBytes(ip.AsSlice()), by)
	if sum.Sign() < 0 || sum.BitLen() > ip.BitLen() {
		panic(failf("the result is not an IP address"))
	}
	result, _ := netip.AddrFromSlice(sum.FillBytes(make([]byte, ip.BitLen()/8)))
	return result
}

func (a address) size() *big.Int {
	return new(big.Int).Lsh(big.NewInt(1), uint(a.Addr().BitLen()-a.Bits()))
}

// nth counts from the network's address, or back from its end.
func (a address) nth(index string) (netip.Addr, bool) {
	n, ok := new(big.Int).SetString(index, 10)
	if ok && n.Sign() < 0 {
		n.Add(n, a.size())
	}
	if !ok || n.Sign() < 0 || n.Cmp(a.size()) >= 0 {
		return netip.Addr{}, false
	}
	return offset(a.Masked().Addr(), n), true
}

func (a address) query(query string) value {
	hostBits := a.Addr().BitLen() - a.Bits()
	namesNetwork := hostBits > 0 && a.Masked() == a.Prefix
	when := func(applies bool, s string) value { return choose[value](applies, str(s), none{}) }
	switch query {
	case "":
		return str(choose(a.hasLength, a.String(), a.Addr().String()))
	case "cidr":
		return str(a.String())
	case "link-local":
		return when(a.Addr().IsLinkLocalUnicast(), text(a.query("")))
	case "loopback":
		return when(a.Addr().IsLoopback(), text(a.query("")))
	case "address", "ip":
		return when(!namesNetwork || hostBits == 1 || a.Addr().Is6(), a.Addr().String())
	case "host/prefix", "address/prefix":
		last, _ := a.nth("-1")
		return choose[value](hostBits > 1 && (namesNetwork || a.Addr() == last), boolean(false), str(a.String()))
	case "host":
		return when(!namesNetwork || hostBits == 1, a.String())
	case "net":
		return when(namesNetwork, a.String())
	case "network":
		return str(a.Masked().Addr().String())
	case "subnet", "network/prefix":
		return str(a.Masked().String())
	case "prefix":
		return integer(a.Bits())
	case "version":
		return integer(choose(a.Addr().Is4(), 4, 6))
	case "size":
		return choose[value](a.size().IsInt64(), integer(a.size().Int64()), huge(a.size().String()))
	case "netmask":
		top := choose(a.Addr().Is4(), "255.255.255.255", strings.Repeat("ffff:", 7)+"ffff")
		return str(netip.PrefixFrom(netip.MustParseAddr(top), a.Bits()).Masked().Addr().String())
	case "broadcast":
		last, _ := a.nth("-1")
		return when(hostBits > 1, last.String())
	}
	if !isNumeral(strings.TrimPrefix(query, "-")) {
		panic(failf("the address query %q is not supported", query))
	}
	if hostBits == 0 {
		return a.query("")
	}
	host, ok := a.nth(query)
	return choose[value](ok, str(netip.PrefixFrom(host, a.Bits()).String()), boolean(false))
}
