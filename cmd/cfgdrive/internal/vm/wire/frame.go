package wire

import (
	"encoding/binary"
	"net"
	"net/netip"
)

// A frame has an Ethernet header. The rest is the guest's word, and may be cut short.
type frame []byte

type mac [6]byte

const (
	headerSize                 = 14
	kindARP, kindIP4, kindIP6  = 0x0806, 0x0800, 0x86dd
	protoTCP, protoUDP, icmpV6 = 6, 17, 58
	portDNS, portDHCP          = 53, 67
)

// An end says where the address and the port of a packet's source or destination lie.
type end struct{ address, port int }

var sourceEnd, destinationEnd = end{12, 0}, end{16, 2}

func (f frame) destination() mac { return mac(f[0:6]) }
func (f frame) source() mac      { return mac(f[6:12]) }
func (f frame) kind() uint16     { return binary.BigEndian.Uint16(f[12:]) }
func (f frame) isForGroup() bool { return f[0]&1 != 0 }

// readdress makes the frame one that its destination has sent on.
func (f frame) readdress(to net.HardwareAddr) {
	copy(f[6:12], f[0:6])
	copy(f[0:6], to)
}

// ip4 splits an IPv4 packet. The header is nil for any other, and the body is nil for a later fragment.
func (f frame) ip4() (header, body []byte) {
	packet := f[headerSize:]
	if f.kind() != kindIP4 || len(packet) < 20 {
		return nil, nil
	}
	size := int(packet[0]&0xf) * 4
	switch {
	case size < 20 || size > len(packet):
		return nil, nil
	case binary.BigEndian.Uint16(packet[6:])&0x1fff != 0:
		return packet[:size], nil
	}
	return packet[:size], packet[size:]
}

func (f frame) ip6Header() []byte {
	if f.kind() != kindIP6 || len(f) < headerSize+40 {
		return nil
	}
	return f[headerSize:][:40]
}

func (f frame) destinationAddress() netip.Addr {
	if header, _ := f.ip4(); header != nil {
		return netip.AddrFrom4([4]byte(header[destinationEnd.address:]))
	}
	if header := f.ip6Header(); header != nil {
		return netip.AddrFrom16([16]byte(header[24:]))
	}
	return netip.Addr{}
}

// seeksRouter recognises ARP, DHCP and neighbour discovery. A router would send other broadcasts out of the lab.
func (f frame) seeksRouter() bool {
	if !f.isForGroup() {
		return false
	}
	if header, body := f.ip4(); len(body) >= 4 {
		return header[9] == protoUDP && binary.BigEndian.Uint16(body[destinationEnd.port:]) == portDHCP
	}
	if header := f.ip6Header(); header != nil {
		return header[6] == icmpV6
	}
	return f.kind() == kindARP
}

// redirectDNS changes the address at one end of a DNS packet over IPv4, if it is old.
func (f frame) redirectDNS(at end, old, replacement netip.Addr) {
	header, body := f.ip4()
	if header == nil || netip.AddrFrom4([4]byte(header[at.address:])) != old {
		return
	}
	sumAt, hasPorts := map[byte]int{protoTCP: 16, protoUDP: 6}[header[9]]
	isDNS := hasPorts && len(body) >= sumAt+2 && binary.BigEndian.Uint16(body[at.port:]) == portDNS
	isRestOfAnswer := body == nil && at == sourceEnd // A resolver sends nothing else, and no query is that long.
	if !isDNS && !isRestOfAnswer {
		return
	}
	copy(header[at.address:], replacement.AsSlice())
	mendChecksum(header[10:], old, replacement)
	if isDNS && (header[9] == protoTCP || binary.BigEndian.Uint16(body[sumAt:]) != 0) { // For UDP, 0 means none.
		mendChecksum(body[sumAt:], old, replacement)
	}
}

// mendChecksum follows RFC 1624.
func mendChecksum(field []byte, old, replacement netip.Addr) {
	sum := uint32(^binary.BigEndian.Uint16(field))
	for i := 0; i < 4; i += 2 {
		sum += uint32(^binary.BigEndian.Uint16(old.AsSlice()[i:])) + uint32(binary.BigEndian.Uint16(replacement.AsSlice()[i:]))
	}
	// Sums are equal modulo 0xffff. Of the two forms of zero this gives 0xffff, the one that UDP needs.
	binary.BigEndian.PutUint16(field, ^uint16(sum%0xffff))
}
