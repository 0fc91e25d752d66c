package vm

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/cmd/cfgdrive/internal/vm/wire"
	"cfgdrive/internal/diag"
	"cfgdrive/seed/network"
)

// Mode is what a NIC is plugged into.
type Mode string

// User reaches what this machine reaches, Isolated only its gateway and the other guests. None leaves the NIC out.
const (
	User     Mode = "user"
	Isolated Mode = "isolated"
	Bridge   Mode = "bridge"
	None     Mode = "none"
)

// NIC is a network card as the user asks for it.
type NIC struct {
	Mode   Mode
	Bridge string
	MAC    string
}

// ParseNIC reads user, isolated, none or bridge:NAME, and then perhaps ,mac=MAC.
func ParseNIC(text string) (NIC, error) {
	text, mac, hasMAC := strings.Cut(text, ",mac=")
	mode, bridge, _ := strings.Cut(strings.Replace(text, "=", ":", 1), ":")
	nic := NIC{Mode: Mode(strings.ToLower(mode)), Bridge: bridge}
	known := slices.Contains([]Mode{User, Isolated, Bridge, None}, nic.Mode)
	if !known || (nic.Mode == Bridge) != (bridge != "") || strings.ContainsAny(bridge, ", \t\n/") {
		return nic, errors.New("write user, isolated, none or bridge:NAME, and then perhaps ,mac=MAC")
	}
	if hasMAC {
		address, err := net.ParseMAC(mac)
		if err != nil || len(address) != 6 || address[0]&1 != 0 {
			return nic, fmt.Errorf("%q cannot be a card's MAC address", mac)
		}
		nic.MAC = address.String()
	}
	return nic, nil
}

// card is a NIC joined with what the drive expects of it.
type card struct {
	NIC
	userNet
	expected network.NIC
	slot     int
}

// arrangeNetwork gives each machine its cards and forwarded ports.
func (l *lab) arrangeNetwork() error {
	var addresses []netip.Addr
	for _, m := range l.machines {
		for _, nic := range m.NICs() {
			addresses = append(addresses, addressesOf(nic)...)
		}
	}
	for _, m := range l.machines {
		if err := m.arrangeCards(addresses); err != nil {
			return err
		}
		for _, c := range m.cards {
			addresses = append(addresses, c.own)
		}
	}
	if err := l.refuseMACClashes(); err != nil {
		return err
	}
	return l.forwardPorts()
}

func addressesOf(nic network.NIC) (addresses []netip.Addr) {
	for _, prefix := range nic.Addresses {
		addresses = append(addresses, prefix.Addr())
	}
	return addresses
}

// arrangeCards gives the machine each NIC that the drive names, and any more that the user does.
func (m *machine) arrangeCards(guests []netip.Addr) error {
	expected, asked := m.NICs(), m.lab.NICs
	var routes routing
	if m.Network != nil {
		routes = routing{m.Network.Gateway(), m.Network.Nameservers()}
	}
	if max(len(expected), len(asked)) > node.LastSlot-node.FirstSlot+1 {
		return fmt.Errorf("a guest can have at most %d NICs", node.LastSlot-node.FirstSlot+1)
	}
	for i := range max(len(expected), len(asked)) {
		c := card{NIC: NIC{Mode: Isolated}}
		if i < len(asked) {
			c.NIC = asked[i]
		} else if asked[0].Mode == None {
			continue
		}
		if i < len(expected) {
			c.expected = expected[i]
		}
		c.MAC = cmp.Or(c.MAC, m.MAC(i))
		c.userNet = newUserNet(c.expected, i, routes, guests)
		if c.Mode != None {
			m.cards = append(m.cards, c)
		}
	}
	m.assignSlots()
	return nil
}

func (l *lab) refuseMACClashes() error {
	owners := map[string]*machine{}
	for _, m := range l.machines {
		for _, c := range m.cards {
			if other := cmp.Or(owners[c.MAC], m); other != m {
				return diag.Errorf(diag.Pos{}, "%s and %s would share a network, and both have the MAC %s", other.Name, m.Name, c.MAC).
					Fix("give each drive its own `mac` or `instance-id`, or run one with --drive")
			}
			owners[c.MAC] = m
		}
	}
	return nil
}

func (m *machine) assignSlots() {
	names := make([]string, len(m.cards))
	for i, c := range m.cards {
		if c.expected.MAC == "" {
			names[i] = c.expected.Name
		}
	}
	slots, warnings := node.Slots(names, m.platform.arch)
	for i, slot := range slots {
		m.cards[i].slot = slot
	}
	for _, warning := range warnings {
		m.sayf("warning: %s", warning)
	}
}

// addCard adds a card and what it is plugged into. The switch is used only where it has work to do.
func (m *machine) addCard(qemu *command, c card) error {
	qemu.add("-device", "virtio-net-pci,netdev=net%d,mac=%s,addr=%#x,romfile=", c.slot, c.MAC, c.slot)
	backend := "user" + c.options
	switch c.Mode {
	case Isolated:
		backend += ",restrict=on"
	case Bridge:
		backend = "bridge,br=" + c.Bridge
	}
	needsSwitch := len(m.lab.machines) > 1 || c.hostIsDNS && c.Mode == User
	if c.Mode == Bridge || !needsSwitch {
		qemu.add("-netdev", "%s,id=net%d", backend, c.slot)
		return nil
	}
	mac, err := net.ParseMAC(c.MAC)
	if err != nil {
		return err
	}
	plug := wire.Card{Guest: m.Name, MAC: mac, Addresses: append(addressesOf(c.expected), c.own)}
	if c.hostIsDNS {
		plug.Gateway, plug.Resolver = c.host, c.dns
	}
	toCard, toRouter, err := m.lab.wire.Plug(plug)
	if err != nil {
		return err
	}
	qemu.add("-netdev", "socket,id=net%d,fd=%d", c.slot, qemu.handOver(toCard))
	qemu.add("-netdev", "socket,id=cable%d,fd=%d", c.slot, qemu.handOver(toRouter))
	qemu.add("-netdev", "%s,id=router%d", backend, c.slot)
	for _, end := range []string{"cable", "router"} {
		qemu.add("-netdev", "hubport,id=hub-%[1]s%[2]d,hubid=%[2]d,netdev=%[1]s%[2]d", end, c.slot)
	}
	return nil
}
