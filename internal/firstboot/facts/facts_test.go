package facts_test

import (
	"net/netip"
	"strings"
	"testing"
	"testing/fstest"

	"cfgdrive/internal/firstboot/facts"
)

func TestAXenialNodeWithTwoNetworks(t *testing.T) {
	root := fstest.MapFS{}
	for name, text := range map[string]string{
		"etc/os-release": "NAME=\"Ubuntu\"\nID_LIKE=debian\nID=ubuntu\n" +
			"VERSION_ID=\"16.04\"\nUBUNTU_CODENAME=xenial\n",
		"proc/sys/kernel/hostname": "n1\n",
		"proc/meminfo":             "MemTotal:        2048000 kB\n",
		"proc/cpuinfo":             "processor\t: 0\n\nprocessor\t: 1\n",
		"proc/net/route": "Iface Destination\nens3 00000000 010200C0 3 0 0 200 00000000\n" +
			"ens4 00000000 0100000A 3 0 0 100 00000000\n",
		"run/systemd/system/a": "",
	} {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	nic := func(name, address string) facts.Interface {
		return facts.Interface{Name: name, Addresses: []netip.Prefix{netip.MustParsePrefix(address)}}
	}
	interfaces := []facts.Interface{nic("lo", "127.0.0.1/8"), nic("ens3", "192.0.2.7/24"), nic("ens4", "10.0.0.7/22")}
	m := facts.New(root, interfaces)
	m.FQDN = "n1.lab.example"
	want := func(path, text string) {
		t.Helper()
		got := "undefined"
		if node := m.Ansible().Set("grains", m.Grains()).Get(strings.Split(path, ".")...); node != nil {
			got = node.Repr()
		}
		if got != text {
			t.Errorf("%s is %s, want %s", path, got, text)
		}
	}
	for path, text := range map[string]string{
		"grains.os":                                "'Ubuntu'",
		"grains.os_family":                         "'Debian'",
		"grains.osrelease":                         "'16.04'",
		"grains.osmajorrelease":                    "16",
		"grains.oscodename":                        "'xenial'",
		"grains.domain":                            "'lab.example'",
		"grains.mem_total":                         "2000",
		"grains.num_cpus":                          "2",
		"grains.ipv4":                              "['10.0.0.7', '127.0.0.1', '192.0.2.7']",
		"grains.fqdn_ip4":                          "['10.0.0.7']",
		"grains.machine_id":                        "undefined",
		"ansible_service_mgr":                      "'systemd'",
		"ansible_facts.distribution_major_version": "'16'",
		"ansible_ens3.ipv4.address":                "'192.0.2.7'",
		"ansible_default_ipv4.gateway":             "'10.0.0.1'",
		"ansible_default_ipv4.netmask":             "'255.255.252.0'",
	} {
		want(path, text)
	}
	m.Address = "192.0.2.7"
	want("grains.fqdn_ip4", "['192.0.2.7']")
	want("ansible_default_ipv4.interface", "'ens4'")
}
