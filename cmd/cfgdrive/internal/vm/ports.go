package vm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/spec"
)

// Port is a guest's port, and the one on this machine's loopback that leads to it.
type Port struct {
	Protocol string `json:"protocol"`
	Host     int    `json:"host"`
	Guest    int    `json:"guest"`
}

func (p Port) isSSH() bool { return p.Protocol == "tcp" && p.Guest == 22 }

// Forward is a port as the user asks for it.
type Forward struct {
	Port         // its Host is 0 for any that is free
	Drive string // "" for each
}

// ParseForward reads [NAME=][HOSTPORT:]PORT[/udp].
func ParseForward(text string) (f Forward, err error) {
	if name, rest, named := strings.Cut(text, "="); named {
		f.Drive, text = name, rest
	}
	text, protocol, _ := strings.Cut(strings.ToLower(text), "/")
	f.Protocol = cmp.Or(protocol, "tcp")
	host, guest, hasHost := strings.Cut(text, ":")
	if !hasHost {
		host, guest = "0", text
	}
	hostPort, hostErr := strconv.ParseUint(host, 10, 16)
	guestPort, guestErr := strconv.ParseUint(guest, 10, 16)
	if hostErr != nil || guestErr != nil || guestPort == 0 || f.Protocol != "tcp" && f.Protocol != "udp" {
		return f, errors.New("write [NAME=][HOSTPORT:]PORT[/udp], such as 8080:80; the host's end is always 127.0.0.1")
	}
	f.Host, f.Guest = int(hostPort), int(guestPort)
	return f, nil
}

func (f Forward) isFor(m *machine) bool {
	short, _, _ := strings.Cut(m.Name, ".")
	isIt := func(name string) bool { return strings.EqualFold(name, f.Drive) }
	return f.Drive == "" || slices.ContainsFunc([]string{m.Name, short, m.settings.Get(spec.Name).Text}, isIt)
}

// reservations are ports that we hold until all are chosen, so that none is chosen twice.
type reservations []io.Closer

func (r *reservations) reserve(port *Port) error {
	address := fmt.Sprintf("127.0.0.1:%d", port.Host)
	var local net.Addr
	if port.Protocol == "udp" {
		conn, err := net.ListenPacket("udp4", address)
		if err != nil {
			return err
		}
		*r = append(*r, conn)
		local = conn.LocalAddr()
	} else {
		listener, err := net.Listen("tcp4", address)
		if err != nil {
			return err
		}
		*r = append(*r, listener)
		local = listener.Addr()
	}
	port.Host = int(netip.MustParseAddrPort(local.String()).Port())
	return nil
}

func (r *reservations) release() {
	for _, held := range *r {
		held.Close()
	}
}

func (l *lab) forwardPorts() error {
	var held reservations
	defer held.release()
	for i, m := range l.machines {
		if err := m.forwardSSH(i, &held); err != nil {
			return m.named(err)
		}
	}
	for _, f := range l.Forwards {
		picked := slices.DeleteFunc(slices.Clone(l.machines), func(m *machine) bool { return !f.isFor(m) })
		switch pos := (diag.Pos{File: "--forward"}); {
		case len(picked) == 0:
			return diag.Errorf(pos, "no guest is called %s", f.Drive)
		case len(picked) > 1 && f.Host != 0:
			return diag.Errorf(pos, "port %d can lead to only one guest", f.Host).
				Fix("name it, as in %s=%d:%d", picked[0].Name, f.Host, f.Guest)
		}
		for _, m := range picked {
			if err := m.forward("--forward", f.Port, &held); err != nil {
				return m.named(err)
			}
		}
	}
	return nil
}

func (m *machine) hasUserNet() bool { return len(m.cards) > 0 && m.cards[0].Mode != Bridge }

func (m *machine) hasIPv4() bool {
	_, static := firstOf(m.cards[0].expected.Addresses, netip.Addr.Is4)
	return m.Network == nil || static || m.cards[0].expected.DHCP
}

const needsIPv4 = "QEMU's own network needs the guest to have an IPv4 address outside any VLAN"

func (m *machine) forwardSSH(index int, held *reservations) error {
	port := Port{Protocol: "tcp", Guest: 22}
	if m.lab.SSHPort != 0 {
		port.Host = m.lab.SSHPort + index
	}
	switch {
	case !m.hasUserNet() && port.Host == 0:
		if len(m.cards) > 0 && len(m.cards[0].expected.Addresses) > 0 {
			m.sshAt.Host = m.cards[0].expected.Addresses[0].Addr().String()
		}
		return nil
	case m.hasUserNet() && !m.hasIPv4():
		m.sayf("warning: no SSH port is forwarded, since %s", needsIPv4)
		return nil
	}
	if err := m.forward("--ssh-port", port, held); err != nil {
		return err
	}
	m.sshAt = sshAddress{"127.0.0.1", m.ports[0].Host}
	return nil
}

func (m *machine) forward(flag string, port Port, held *reservations) error {
	pos := diag.Pos{File: flag}
	switch {
	case !m.hasUserNet():
		return diag.Errorf(pos, "a port can be forwarded only to a user or isolated network")
	case !m.hasIPv4():
		return diag.Errorf(pos, needsIPv4)
	}
	if err := held.reserve(&port); err != nil {
		return diag.Errorf(pos, "%v", err).Fix("leave the host's port out, to take any that is free")
	}
	if port.Protocol == "udp" && m.cards[0].Mode == Isolated {
		m.sayf("warning: on an isolated network QEMU drops the answers from UDP port %d", port.Guest)
	}
	m.ports = append(m.ports, port)
	// The rule names no guest address, so QEMU forwards to dhcpstart.
	m.cards[0].options += fmt.Sprintf(",hostfwd=%s:127.0.0.1:%d-:%d", port.Protocol, port.Host, port.Guest)
	return nil
}
