package guest

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
)

// The accounts of each family's cloud images. Releases differ by a few service accounts, which their rows add.
const (
	debianUsers = "root daemon bin sys sync games man lp mail news uucp proxy www-data backup list irc nobody " +
		"_apt messagebus sshd systemd-network systemd-resolve systemd-timesync uuidd "
	debianGroups = "root daemon bin sys adm tty disk lp mail news uucp man proxy kmem dialout fax voice cdrom " +
		"floppy tape sudo audio dip www-data backup operator list irc src shadow utmp video sasl plugdev staff " +
		"games users nogroup input netdev messagebus uuidd " +
		"systemd-journal systemd-network systemd-resolve systemd-timesync "
	ubuntuUsers  = debianUsers + "syslog pollinate "
	ubuntuGroups = debianGroups + "admin crontab lxd syslog "
	rockyUsers   = "root bin daemon adm lp sync shutdown halt mail operator games ftp nobody " +
		"dbus tss polkitd sssd sshd chrony rpc rpcuser systemd-coredump "
	rockyGroups = "root bin daemon sys adm tty disk lp mem kmem wheel cdrom mail man dialout floppy games tape " +
		"video ftp lock audio users nobody utmp utempter input kvm render systemd-journal systemd-coredump " +
		"dbus tss polkitd sssd sshd chrony rpc rpcuser "
)

// The password hashes that each crypt library reads.
const (
	glibcHashes     = "1 5 6 "
	oldXcryptHashes = glibcHashes + "2a 2b 2x 2y "
	xcryptHashes    = oldXcryptHashes + "7 y gy"
)

type row struct {
	name                  string
	cloudInit             Version
	renderer              Renderer
	gnuPG, git            Version
	hashes, users, groups string
}

var table = []row{
	{"ubuntu-16.04", "21.1", ENI, "1.4", "2.7", glibcHashes,
		ubuntuUsers + "gnats lxd dnsmasq", ubuntuGroups + "gnats ssh mlocate"},
	{"ubuntu-18.04", "23.1", Netplan, "2.2", "2.17", glibcHashes,
		ubuntuUsers + "gnats lxd dnsmasq landscape", ubuntuGroups + "gnats ssh mlocate landscape"},
	{"ubuntu-20.04", "24.4", Netplan, "2.2", "2.25", xcryptHashes,
		ubuntuUsers + "gnats landscape tss tcpdump", ubuntuGroups + "gnats ssh landscape tss tcpdump kvm render"},
	{"ubuntu-22.04", "26.1", Netplan, "2.2", "2.34", xcryptHashes,
		ubuntuUsers + "gnats landscape tss tcpdump", ubuntuGroups + "gnats _ssh landscape tss tcpdump kvm render"},
	{"ubuntu-24.04", "26.2", Netplan, "2.4", "2.43", xcryptHashes,
		ubuntuUsers + "landscape tss tcpdump polkitd", ubuntuGroups + "_ssh landscape tss tcpdump polkitd kvm render"},
	{"ubuntu-26.04", "26.2", Netplan, "2.4", "2.53", xcryptHashes,
		ubuntuUsers + "landscape tss tcpdump polkitd", ubuntuGroups + "_ssh landscape tss tcpdump polkitd kvm render"},
	{"debian-10", "20.2", ENI, "2.2", "2.20", glibcHashes,
		debianUsers + "gnats", debianGroups + "gnats ssh crontab kvm render"},
	{"debian-11", "20.4", ENI, "2.2", "2.30", xcryptHashes,
		debianUsers + "gnats", debianGroups + "gnats ssh crontab kvm render"},
	{"debian-12", "22.4", Netplan, "2.2", "2.39", xcryptHashes, debianUsers, debianGroups + "_ssh kvm render"},
	{"debian-13", "25.1", Netplan, "2.4", "2.47", xcryptHashes, debianUsers, debianGroups + "_ssh kvm render"},
	{"rocky-8", "23.4", Sysconfig, "2.2", "2.43", oldXcryptHashes, rockyUsers, rockyGroups + "ssh_keys"},
	{"rocky-9", "24.4", Sysconfig, "2.3", "2.47", xcryptHashes, rockyUsers, rockyGroups + "ssh_keys"},
	{"rocky-10", "24.4", NetworkManager, "2.4", "2.47", xcryptHashes, rockyUsers, rockyGroups},
}

const (
	// MCP is the system of Mirantis' day01 and mirror images.
	MCP        = "ubuntu-16.04"
	mcpReclass = "1.5.6"

	windows = "windows"
)

// Names lists the known guests.
func Names() (names []string) {
	for _, r := range table {
		names = append(names, r.name)
	}
	return append(names, windows)
}

// Named returns a known guest, or nil. Letter case does not count.
func Named(name string) *Guest {
	name = strings.ToLower(name)
	if name == windows {
		return &Guest{
			Name: name, Windows: true, Users: []string{"Administrator", "Guest"},
			Groups: []string{"Administrators", "Users", "Guests", "Remote Desktop Users", "Remote Management Users"},
		}
	}
	at := slices.IndexFunc(table, func(r row) bool { return r.name == name })
	if at < 0 {
		return nil
	}
	r := table[at]
	g := &Guest{
		Name: name, CloudInit: r.cloudInit, Renderer: r.renderer, GnuPG: r.gnuPG, Git: r.git,
		Hashes: strings.Fields(r.hashes), Users: strings.Fields(r.users), Groups: strings.Fields(r.groups),
	}
	if name == MCP {
		g.Reclass = mcpReclass
	}
	return g
}

// Lookup is Named for a name that a user wrote at pos. It reports one that is not known.
func Lookup(name string, pos diag.Pos, problems *diag.List) *Guest {
	g := Named(name)
	if g == nil {
		problems.Errorf(pos, "unknown guest %q", name).
			Fix("use one of %s; for another system, give its disk as `image`", strings.Join(Names(), ", "))
	}
	return g
}
