package vm

import (
	"net/netip"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/network"
	"cfgdrive/test/testkit"
)

func TestNICsSuitTheDrive(t *testing.T) {
	for name, c := range map[string]struct {
		ethernets, asked string
		want             []string // parts of each NIC's arguments
	}{
		"no network file": {"", "user", []string{"user,ipv4=on,net=10.0.2.0/24 hostfwd=tcp:127.0.0.1: addr=0x3"}},
		"static": {
			"ens4: {addresses: [192.0.2.15/24], gateway4: 192.0.2.1, nameservers: {addresses: [192.0.2.53]}}", "user",
			[]string{"net=192.0.2.0/24,host=192.0.2.1,dns=192.0.2.53,dhcpstart=192.0.2.15 hostfwd addr=0x4"},
		},
		"gateway is the name server": {
			"ens3: {addresses: [192.0.2.2/30], gateway4: 192.0.2.1, nameservers: {addresses: [192.0.2.1]}}", "user",
			[]string{"net=192.0.2.0/28,host=192.0.2.1,dns=192.0.2.3 socket,id=net3,fd=4 netdev=router3"},
		},
		"gateway outside the network": {
			"ens3: {addresses: [192.0.2.200/32], routes: [{to: 0.0.0.0/0, via: 192.0.2.1, on-link: true}]}", "isolated",
			[]string{"net=192.0.2.0/24,host=192.0.2.1,dns=192.0.2.2 restrict=on"},
		},
		"default route on the second": {
			`ens3: {addresses: [10.0.0.5/24]}, out: {match: {macaddress: "52:54:00:00:00:09"}, addresses: [192.0.2.15/24], gateway4: 192.0.2.1}`, "user",
			[]string{"host=192.0.2.1 hostfwd mac=52:54:00:00:00:09 addr=0x4", "net=10.0.0.0/24 restrict=on addr=0x3"},
		},
		"more than the drive names": {
			"ens3: {dhcp4: true}", "bridge:br0 user,mac=52-54-00-00-00-0A",
			[]string{"bridge,br=br0 addr=0x3", "net=10.0.3.0/24 mac=52:54:00:00:00:0a addr=0x4"},
		},
		"IPv6 beside DHCP": {
			`ens3: {dhcp4: true, addresses: ["2001:db8::5/64"], gateway6: "2001:db8::1"}`, "user",
			[]string{"ipv6=on,ipv6-net=2001:db8::/64,ipv6-host=2001:db8::1 hostfwd"},
		},
		"none": {"ens3: {dhcp4: true}, ens4: {dhcp4: true}", "none", nil},
	} {
		l := &lab{Options: Options{Say: func(e Event) { t.Errorf("%s: %s", name, e.Text) }}}
		m := &machine{lab: l, platform: platformOf("amd64")}
		l.machines = []*machine{m}
		var problems diag.List
		if c.ethernets != "" {
			m.Network = network.Load("net", []byte("version: 2\nethernets: {"+c.ethernets+"}\n"), &problems)
		}
		for text := range strings.FieldsSeq(c.asked) {
			nic, err := ParseNIC(text)
			problems.Add(diag.Pos{}, err)
			l.NICs = append(l.NICs, nic)
		}
		problems.Add(diag.Pos{}, l.arrangeNetwork())
		if problems.Failed() || len(m.cards) != len(c.want) {
			t.Fatalf("%s: got %v\n%v", name, m.cards, problems)
		}
		for i, card := range m.cards {
			var qemu command
			testkit.Must(t, m.addCard(&qemu, card))
			qemu.closeFiles()
			got := strings.Join(qemu.args, " ")
			for _, part := range strings.Fields(c.want[i]) {
				if !strings.Contains(got, part) {
					t.Errorf("%s: no %s in %s", name, part, got)
				}
			}
		}
	}
}

func TestQEMUKeepsClearOfOtherGuests(t *testing.T) {
	var guests []netip.Addr
	for a := netip.MustParseAddr("192.0.2.1"); len(guests) < 14; a = a.Next() { // They fill a /28, and one is the gateway.
		guests = append(guests, a)
	}
	nic := network.NIC{Addresses: []netip.Prefix{netip.PrefixFrom(guests[5], 28)}}
	got := newUserNet(nic, 0, routing{guests[0], guests[1:2]}, guests)
	if want := "net=192.0.2.0/27,host=192.0.2.15,dns=192.0.2.16,dhcpstart=192.0.2.6"; !strings.Contains(got.options, want) {
		t.Errorf("got %s", got.options)
	}
}

func TestParseForward(t *testing.T) {
	for text, want := range map[string]Forward{
		"80": {Port{"tcp", 0, 80}, ""}, "8080:80": {Port{"tcp", 8080, 80}, ""}, "dns1=5353:53/UDP": {Port{"udp", 5353, 53}, "dns1"},
	} {
		if got, err := ParseForward(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "0", "http", "70000", "0.0.0.0:80:80", "80:", "80/sctp", "-1:80", "80,restrict=off"} {
		if got, err := ParseForward(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
