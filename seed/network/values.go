package network

import (
	"math/bits"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
)

// The parsers of single values, which flags and files share.

func parseIP(what string, v Value, problems *diag.List) netip.Addr {
	addr, err := netip.ParseAddr(v.Text)
	if err != nil || addr.Is4In6() {
		problem := problems.Errorf(v.Pos, "%s: %.60q is not an IP address", what, v.Text).
			Fix("write it as in 192.0.2.1 or 2001:db8::1, with no leading zeros")
		if strings.Contains(v.Text, "/") {
			problem.Fix("leave out the prefix length here")
		}
		return netip.Addr{}
	}
	return addr
}

// parsePrefix reads ADDRESS/LENGTH, ADDRESS/NETMASK, or an address with a netmask of its own.
// The length is -1 if there is neither.
func parsePrefix(what string, v, netmask Value, problems *diag.List) (addr netip.Addr, length int) {
	text, suffix, hasSuffix := strings.Cut(v.Text, "/")
	addr = parseIP(what, Value{text, v.Pos}, problems).WithZone("")
	if !addr.IsValid() {
		return addr, -1
	}
	length = -1
	for _, mask := range []Value{{suffix, v.Pos}, netmask} {
		if mask.Text == "" && (!hasSuffix || length >= 0) {
			continue
		}
		given := maskLength(mask.Text, addr)
		switch {
		case given < 0:
			problems.Errorf(mask.Pos, "%s: %.60q is neither a netmask nor a prefix length for %s", what, mask.Text, addr).
				Fix("write it as in 24 or 255.255.255.0")
			return netip.Addr{}, -1
		case length >= 0 && given != length:
			problems.Errorf(mask.Pos, "the netmask %s contradicts %s", mask.Text, v.Text).Fix("remove one of the two")
		default:
			length = given
		}
	}
	return addr, length
}

func maskLength(text string, addr netip.Addr) int {
	if length, err := strconv.ParseUint(strings.TrimPrefix(text, "/"), 10, 8); err == nil && int(length) <= addr.BitLen() {
		return int(length)
	}
	mask, err := netip.ParseAddr(text)
	if err != nil || mask.BitLen() != addr.BitLen() {
		return -1
	}
	length := 0
	for _, b := range mask.AsSlice() {
		length += bits.OnesCount8(b)
	}
	if netmaskOf(netip.PrefixFrom(addr, length)) != mask {
		return -1
	}
	return length
}

func netmaskOf(prefix netip.Prefix) netip.Addr {
	mask, _ := netip.AddrFromSlice(net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen()))
	return mask
}

// everywhere is the default route's destination in the family of addr.
func everywhere(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr.WithZone(""), 0).Masked() }

// parseMAC gives the lower-case form with colons, which is the only one that all of cloud-init matches.
func parseMAC(what string, v Value, problems *diag.List) Value {
	mac, err := net.ParseMAC(v.Text)
	if err != nil || len(mac) == 8 {
		problems.Errorf(v.Pos, "%s: %.70q is not a MAC address", what, v.Text).
			Fix(`write six pairs of hex digits, as in "52:54:00:12:34:56"`)
		return v
	}
	return Value{mac.String(), v.Pos}
}

func parseNumber(what string, v Value, least, most int, problems *diag.List) int {
	number, err := strconv.Atoi(v.Text)
	if err != nil || number < least || number > most {
		problems.Errorf(v.Pos, "%s must be a whole number from %d to %d, not %.20q", what, least, most, v.Text)
		return 0
	}
	return number
}

func parseMTU(v Value, problems *diag.List) int { return parseNumber("mtu", v, 68, 65536, problems) }

const maxName = 15 // the kernel's limit

func checkName(v Value, problems *diag.List) {
	base, _, _ := strings.Cut(v.Text, ":") // ifupdown takes aliases such as eth0:1.
	if base == "" || len(v.Text) > maxName || strings.ContainsFunc(v.Text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`/*?[]"'$;,`, r)
	}) {
		problems.Errorf(v.Pos, "%.40q cannot be the name of an interface", v.Text).
			Fix("use up to %d letters, digits, dots and hyphens", maxName)
	}
}
