package vm

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/network"
)

// Mode is what a NIC is plugged into.
type Mode string

// User reaches what this machine reaches, Isolated only its own gateway. None leaves the NIC out.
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
	expected network.NIC
	slot     int
	options  string // of QEMU's user network
}

// arrangeCards gives the machine each NIC that the drive names, and any more that the user does.
func (m *machine) arrangeCards() error {
	expected := m.drive.NICs()
	var gateway netip.Addr
	var nameservers []netip.Addr
	if config := m.drive.Network; config != nil {
		gateway, nameservers = config.Gateway(), config.Nameservers()
	}
	if max(len(expected), len(m.NICs)) > lastSlot-firstSlot+1 {
		return fmt.Errorf("a guest can have at most %d NICs", lastSlot-firstSlot+1)
	}
	for i := range max(len(expected), len(m.NICs)) {
		c := card{NIC: NIC{Mode: Isolated}}
		if i < len(m.NICs) {
			c.NIC = m.NICs[i]
		} else if m.NICs[0].Mode == None {
			continue
		}
		if i < len(expected) {
			c.expected = expected[i]
		}
		c.MAC = cmp.Or(c.MAC, m.drive.MAC(i))
		c.options = userIPv4(c.expected, gateway, nameservers, i) + userIPv6(c.expected, gateway)
		if c.Mode != None {
			m.cards = append(m.cards, c)
		}
	}
	m.assignSlots()
	return m.forwardSSH()
}

// assignSlots puts a NIC that the drive calls ens4 in slot 4, so that the guest does too.
func (m *machine) assignSlots() {
	used := map[int]bool{}
	for i, c := range m.cards {
		number, named := strings.CutPrefix(c.expected.Name, m.platform.nicPrefix)
		if slot, _ := strconv.Atoi(number); named && slot >= firstSlot && slot <= lastSlot && !used[slot] {
			m.cards[i].slot = slot
			used[slot] = true
		}
	}
	slot := firstSlot
	for i, c := range m.cards {
		if c.slot != 0 {
			continue
		}
		for used[slot] {
			slot++
		}
		m.cards[i].slot = slot
		used[slot] = true
		if c.expected.Name != "" && c.expected.MAC == "" {
			m.Progress(fmt.Sprintf("warning: the drive finds a NIC by the name %s, which most images will call %s%d here; a MAC finds it anywhere",
				c.expected.Name, m.platform.nicPrefix, slot))
		}
	}
}

func (m *machine) forwardSSH() error {
	if len(m.cards) == 0 || m.cards[0].Mode == Bridge {
		if m.SSHPort != 0 {
			return diag.Errorf(diag.Pos{File: "--ssh-port"}, "a port can be forwarded only to a user or isolated network")
		}
		return nil
	}
	first := &m.cards[0]
	_, static := firstOf(first.expected.Addresses, netip.Addr.Is4)
	if m.drive.Network != nil && !static && !first.expected.DHCP {
		m.Progress("warning: no SSH port is forwarded, since QEMU's own network needs the guest to have an IPv4 address outside any VLAN")
		m.SSHPort = 0
		return nil
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: m.SSHPort})
	if err != nil {
		return diag.Errorf(diag.Pos{File: "--ssh-port"}, "%v", err).Fix("leave the flag out to take any free port")
	}
	m.SSHPort = int(netip.MustParseAddrPort(listener.Addr().String()).Port())
	// The rule names no guest address, so QEMU forwards to dhcpstart.
	first.options += fmt.Sprintf(",hostfwd=tcp:127.0.0.1:%d-:22", m.SSHPort)
	return listener.Close()
}

func (m *machine) sshCommand() string {
	user := m.drive.Login
	if user == "" {
		return ""
	}
	if m.SSHPort != 0 { // Each instance has new host keys.
		return fmt.Sprintf("ssh -p %d -o NoHostAuthenticationForLocalhost=yes %s@127.0.0.1", m.SSHPort, user)
	}
	if len(m.cards) > 0 && m.cards[0].Mode == Bridge && len(m.cards[0].expected.Addresses) > 0 {
		return fmt.Sprintf("ssh %s@%s", user, m.cards[0].expected.Addresses[0].Addr())
	}
	return ""
}

func (c card) qemuArgs() []string {
	backend := "user" + c.options
	switch c.Mode {
	case Isolated:
		backend += ",restrict=on"
	case Bridge:
		backend = "bridge,br=" + c.Bridge
	}
	return []string{
		"-netdev", fmt.Sprintf("%s,id=net%d", backend, c.slot),
		"-device", fmt.Sprintf("virtio-net-pci,netdev=net%d,mac=%s,addr=%#x,romfile=", c.slot, c.MAC, c.slot),
	}
}
