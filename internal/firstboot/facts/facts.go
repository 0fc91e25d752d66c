// Package facts finds out about the machine that it runs on, and words that as
// Salt's grains and as Ansible's facts. It asks no name server and runs no program.
package facts

import (
	"cmp"
	"io/fs"
	"net"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
)

// Machine is what is known of a node.
type Machine struct {
	FQDN       string
	Address    string // the one that FQDN stands for; by default, that of the default route
	Roles      []string
	Interfaces []Interface

	root fs.FS
}

// Interface is a network interface.
type Interface struct {
	Name, MAC string
	MTU       int
	Addresses []netip.Prefix
}

// Interfaces lists this machine's network interfaces.
func Interfaces() ([]Interface, error) {
	found, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	interfaces := make([]Interface, len(found))
	for i, nic := range found {
		mac := cmp.Or(nic.HardwareAddr.String(), "00:00:00:00:00:00")
		interfaces[i] = Interface{Name: nic.Name, MAC: mac, MTU: nic.MTU}
		addresses, err := nic.Addrs()
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				interfaces[i].Addresses = append(interfaces[i].Addresses, prefix)
			}
		}
	}
	return interfaces, nil
}

// New describes the machine whose files, /proc included, are in root.
func New(root fs.FS, interfaces []Interface) *Machine {
	m := &Machine{root: root, Interfaces: interfaces}
	m.FQDN = m.nodeName()
	return m
}

// read gives "" for a file that this system lacks; the facts that come from it are then left out.
func (m *Machine) read(name string) string {
	data, _ := fs.ReadFile(m.root, name)
	return strings.TrimSpace(string(data))
}

// setting finds the line that starts with key.
func setting(text, key string) string {
	_, rest, _ := strings.Cut("\n"+text, "\n"+key)
	value, _, _ := strings.Cut(rest, "\n")
	return strings.Trim(value, " \t\"'")
}

func (m *Machine) release(key string) string {
	return setting(cmp.Or(m.read("etc/os-release"), m.read("usr/lib/os-release")), key+"=")
}

func (m *Machine) nodeName() string { return m.read("proc/sys/kernel/hostname") }

func (m *Machine) memoryMiB() int {
	kib, _ := strconv.Atoi(strings.TrimSuffix(setting(m.read("proc/meminfo"), "MemTotal:"), " kB"))
	return kib >> 10
}

func (m *Machine) processors() int {
	return strings.Count("\n"+m.read("proc/cpuinfo"), "\nprocessor")
}

func (m *Machine) initSystem() string {
	if _, err := fs.Stat(m.root, "run/systemd/system"); err == nil {
		return "systemd"
	}
	return ""
}

func architecture() string {
	return map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
}

// distribution has the names that Salt and Ansible give a system.
type distribution struct{ salt, ansible, family, version, major, codename string }

func (m *Machine) distribution() distribution {
	d := map[string]distribution{
		"debian":        {salt: "Debian", family: "Debian"},
		"ubuntu":        {salt: "Ubuntu", family: "Debian"},
		"rhel":          {salt: "RedHat", family: "RedHat"},
		"centos":        {salt: "CentOS", family: "RedHat"},
		"fedora":        {salt: "Fedora", family: "RedHat"},
		"rocky":         {salt: "Rocky", family: "RedHat"},
		"almalinux":     {salt: "AlmaLinux", family: "RedHat"},
		"amzn":          {salt: "Amazon", family: "RedHat"},
		"ol":            {salt: "OEL", ansible: "OracleLinux", family: "RedHat"},
		"sles":          {salt: "SUSE", ansible: "SLES", family: "Suse"},
		"opensuse-leap": {salt: "SUSE", ansible: "openSUSE Leap", family: "Suse"},
	}[m.release("ID")]
	d.ansible = cmp.Or(d.ansible, d.salt)
	d.version = m.release("VERSION_ID")
	d.major, _, _ = strings.Cut(d.version, ".")
	d.codename = cmp.Or(m.release("VERSION_CODENAME"), m.release("UBUNTU_CODENAME"))
	return d
}

// defaultRoute gives the interface and gateway of the best IPv4 default route.
func (m *Machine) defaultRoute() (name, gateway string) {
	best := -1
	for line := range strings.Lines(m.read("proc/net/route")) {
		fields := strings.Fields(line)
		if len(fields) < 8 || fields[1] != "00000000" || fields[7] != "00000000" {
			continue
		}
		metric, _ := strconv.Atoi(fields[6])
		if best >= 0 && metric >= best {
			continue
		}
		best = metric
		name = fields[0]
		via, _ := strconv.ParseUint(fields[2], 16, 32) // in little-endian order
		gateway = netip.AddrFrom4([4]byte{byte(via), byte(via >> 8), byte(via >> 16), byte(via >> 24)}).String()
	}
	return name, gateway
}

// primary gives the preferred IPv4 address if the machine has it, or else the one that
// the default route uses, or else any. If there is none, address is not valid.
func (m *Machine) primary(preferred string) (nic Interface, address netip.Prefix) {
	routed, _ := m.defaultRoute()
	best := 0
	for _, candidate := range m.Interfaces {
		for _, prefix := range candidate.Addresses {
			rank := 1
			if prefix.Addr().String() == preferred {
				rank = 3
			} else if candidate.Name == routed {
				rank = 2
			}
			if prefix.Addr().Is4() && prefix.Addr().IsGlobalUnicast() && rank > best {
				best = rank
				nic, address = candidate, prefix
			}
		}
	}
	return nic, address
}

func addresses(wanted func(netip.Addr) bool, interfaces ...Interface) (texts []string) {
	for _, nic := range interfaces {
		for _, prefix := range nic.Addresses {
			if wanted(prefix.Addr()) {
				texts = append(texts, prefix.Addr().String())
			}
		}
	}
	return texts
}
