package wire

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"testing"

	"cfgdrive/test/testkit"
)

var (
	everyone  = mac{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	routerMAC = mac{0x52, 0x55, 192, 0, 2, 1}
	gateway   = netip.MustParseAddr("192.0.2.1")
	resolver  = netip.MustParseAddr("192.0.2.253")
)

// A socket is what QEMU would hold of a card.
type socket struct {
	mac          mac
	address      netip.Addr
	card, router *os.File
}

func plug(t *testing.T, s *Switch, guest, address string) socket {
	t.Helper()
	c := socket{mac: mac{0x52, 0x54, 0, 0, 0, byte(len(s.ports))}, address: netip.MustParseAddr(address)}
	var err error
	c.card, c.router, err = s.Plug(Card{guest, c.mac[:], []netip.Addr{c.address}, gateway, resolver})
	testkit.Must(t, err)
	t.Cleanup(func() {
		c.card.Close()
		c.router.Close()
	})
	pass(t, "a router's answer", c.router, arp(c.mac, routerMAC), c.card)
	return c
}

func arp(to, from mac) frame { return slices.Concat(to[:], from[:], []byte{8, 6}) }

// packet has checksums that are summed afresh.
func packet(to, from mac, protocol byte, source netip.AddrPort, destination netip.AddrPort) frame {
	addresses := slices.Concat(source.Addr().AsSlice(), destination.Addr().AsSlice())
	header := slices.Concat([]byte{0x45, 0, 0, 40, 0, 0, 0, 0, 64, protocol, 0, 0}, addresses)
	binary.BigEndian.PutUint16(header[10:], checksum(header))
	body := make([]byte, 20)
	binary.BigEndian.PutUint16(body, source.Port())
	binary.BigEndian.PutUint16(body[2:], destination.Port())
	sum := checksum(slices.Concat(addresses, []byte{0, protocol, 0, 20}, body))
	binary.BigEndian.PutUint16(body[map[byte]int{protoTCP: 16, protoUDP: 6}[protocol]:], sum)
	return slices.Concat(to[:], from[:], []byte{8, 0}, header, body)
}

func checksum(data []byte) uint16 {
	sum := 0
	for word := range slices.Chunk(data, 2) {
		sum += int(binary.BigEndian.Uint16(word))
		sum = sum&0xffff + sum>>16
	}
	if sum == 0xffff {
		return 0xffff
	}
	return ^uint16(sum)
}

// pass sends a frame, which must be the next at each of the far ends. So a stray one fails a later call.
func pass(t *testing.T, what string, from *os.File, f frame, to ...*os.File) {
	t.Helper()
	testkit.Must(t, writeFrame(from, f))
	for _, far := range to {
		wantNext(t, what, far, f)
	}
}

func wantNext(t *testing.T, what string, at *os.File, want frame) {
	t.Helper()
	got, err := readFrame(at)
	testkit.Must(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("%s: got\n%x, want\n%x", what, got, want)
	}
}

func TestFramesGoOnlyWhereTheyBelong(t *testing.T) {
	var s Switch
	defer s.Close()
	a := plug(t, &s, "a", "192.0.2.10")
	second := plug(t, &s, "a", "10.1.0.10")
	b := plug(t, &s, "b", "192.0.2.11")
	far := plug(t, &s, "far", "198.51.100.5")
	udp := func(to mac, address string) frame {
		return packet(to, a.mac, protoUDP, netip.AddrPortFrom(a.address, 999), netip.MustParseAddrPort(address))
	}
	pass(t, "ARP", a.card, arp(everyone, a.mac), a.router, b.card, far.card)
	pass(t, "its answer", b.card, arp(a.mac, b.mac), a.card)
	pass(t, "to a neighbour", a.card, udp(b.mac, "192.0.2.11:80"), b.card)
	pass(t, "multicast", a.card, udp(mac{1, 0, 0x5e, 0, 0, 251}, "224.0.0.251:5353"), b.card, far.card)
	pass(t, "DHCP", a.card, udp(everyone, "255.255.255.255:67"), a.router, b.card, far.card)
	pass(t, "too short", a.card, frame{1, 2, 3})

	routed := udp(routerMAC, "198.51.100.5:80")
	pass(t, "to another subnet", a.card, routed)
	wantNext(t, "to another subnet", far.card, slices.Concat(far.mac[:], routerMAC[:], routed[12:]))

	pass(t, "to the outside", a.card, udp(routerMAC, "203.0.113.1:53"), a.router)
	pass(t, "to the host", a.card, udp(routerMAC, "192.0.2.1:80"), a.router)
	pass(t, "the last", b.card, arp(everyone, b.mac), a.card, second.card, far.card, b.router)
}

func TestAGatewayAnswersDNS(t *testing.T) {
	var s Switch
	defer s.Close()
	a := plug(t, &s, "a", "192.0.2.10")
	asked, served := netip.AddrPortFrom(gateway, 53), netip.AddrPortFrom(resolver, 53)
	for _, protocol := range []byte{protoTCP, protoUDP} {
		client := netip.AddrPortFrom(a.address, 40000)
		pass(t, "a query", a.card, packet(routerMAC, a.mac, protocol, client, asked))
		wantNext(t, "a query", a.router, packet(routerMAC, a.mac, protocol, client, served))
		pass(t, "an answer", a.router, packet(a.mac, routerMAC, protocol, served, client))
		wantNext(t, "an answer", a.card, packet(a.mac, routerMAC, protocol, asked, client))
	}
	for port := range 1 << 16 { // Every checksum comes up.
		client := netip.AddrPortFrom(a.address, uint16(port))
		got := packet(routerMAC, a.mac, protoUDP, client, asked)
		got.redirectDNS(destinationEnd, gateway, resolver)
		if want := packet(routerMAC, a.mac, protoUDP, client, served); !bytes.Equal(got, want) {
			t.Fatalf("from port %d: got\n%x, want\n%x", port, got, want)
		}
	}
}

func TestAStalledGuestHoldsUpNoOther(t *testing.T) {
	var s Switch
	defer s.Close()
	a := plug(t, &s, "a", "192.0.2.10")
	b := plug(t, &s, "b", "192.0.2.11")
	plug(t, &s, "stalled", "192.0.2.12")
	for range 3000 {
		pass(t, "a broadcast", a.card, append(arp(everyone, a.mac), make([]byte, 1400)...), b.card)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add([]byte(packet(routerMAC, everyone, protoTCP, netip.AddrPortFrom(resolver, 53), netip.AddrPortFrom(gateway, 53))))
	f.Add(slices.Concat(everyone[:], routerMAC[:], []byte{0x86, 0xdd}, make([]byte, 40)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) < headerSize {
			return
		}
		got := frame(slices.Clone(data))
		got.seeksRouter()
		got.redirectDNS(sourceEnd, resolver, gateway)
		got.redirectDNS(destinationEnd, gateway, resolver)
		if to := frame(data).destinationAddress(); to != gateway && got.destinationAddress() != to {
			t.Errorf("a packet for %s went to %s", to, got.destinationAddress())
		}
	})
}
