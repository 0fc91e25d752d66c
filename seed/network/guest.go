package network

import (
	"cmp"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/guest"
)

// For returns the Config as it is packed for one drive: for its guest, which may be nil,
// and with the rules whose findings its user allows.
func (c *Config) For(system *guest.Guest, allowed []string) *Config {
	copied := *c
	copied.guest = *cmp.Or(system, new(guest.Guest))
	copied.allowed = allowed
	return &copied
}

// hasCloudInit reports whether the guest is known to have this release or a later one.
func (c *Config) hasCloudInit(release guest.Version) bool {
	return c.guest.CloudInit != "" && !c.guest.CloudInit.Before(release)
}

// The releases of cloud-init in which its reading of a network changed.
const (
	knowsSLAAC      guest.Version = "19.4"
	checksConverted guest.Version = "24.4" // It holds what it makes of network_data.json to its schema.
	namesBonds      guest.Version = "26.1"
)

// checkGuest reports what the guest would do otherwise than the file says.
func (c *Config) checkGuest(laidOut layout.Layout, problems *diag.List) {
	if renderer := c.guest.Renderer; renderer != "" && renderer != guest.Netplan && laidOut == layout.NoCloud {
		for _, setting := range c.netplanOnly {
			problems.Warnf(setting.Pos, "%s needs netplan, and %s configures its network with %s", setting.Text, c.guest.Name, renderer).
				Fix("remove it, or set it up in user-data").Under("network-needs-netplan")
		}
	}
	for _, d := range c.devices {
		if laidOut != layout.NoCloud && d.kind == physical && d.mac.Text == "" && c.hasCloudInit(checksConverted) {
			problems.Warnf(d.id.Pos, "%s has no MAC, so cloud-init %s will configure it but report a degraded boot",
				d.name, c.guest.CloudInit).Fix("give its MAC, or use layout nocloud").Under("network-link-without-mac")
		}
		if laidOut != layout.NoCloud && c.format == networkData && d.givenName != "" && !c.hasCloudInit(namesBonds) {
			problems.Warnf(d.id.Pos, "cloud-init before %s calls this bond %s, not %s", namesBonds, d.name, d.givenName).
				Fix("remove its name, or use layout nocloud").Under("network-renamed")
		}
		if strings.HasPrefix(d.auto6, "ipv6_") && c.format != version2 && c.guest.CloudInit.Before(knowsSLAAC) {
			problems.Errorf(d.id.Pos, "cloud-init %s fails at the type %s, which came with %s", c.guest.CloudInit, d.auto6, knowsSLAAC).
				Fix("remove that network: the kernel takes router advertisements by itself").Under("network-too-new")
		}
	}
}

// autoSubnet is the subnet type for a device's DHCPv6 or SLAAC. Older releases fail at the one for SLAAC, and
// guests take router advertisements by default. So a converted accept-ra is left out where it can be.
func (w *writer) autoSubnet(d *device) string {
	const neverTooOld guest.Version = "22" // A system whose newest cloud-init is older was first shipped without SLAAC.
	if d.auto6 != "ipv6_slaac" || w.format != version2 || w.hasCloudInit(neverTooOld) {
		return d.auto6
	}
	hasStatic6 := slices.ContainsFunc(d.addresses, func(a address) bool { return a.Addr().Is6() })
	if hasStatic6 || len(d.addresses) == 0 && !d.dhcp4 {
		w.problems.Warnf(d.id.Pos, "accept-ra becomes ipv6_slaac in %s, at which cloud-init before %s fails", w.target, knowsSLAAC).
			Fix("use layout nocloud, or name a newer guest").Under("network-too-new")
		return d.auto6
	}
	w.problems.Notef(d.id.Pos, "accept-ra of %s is left to the guest, which takes router advertisements unless it forwards IPv6", d.id.Text).
		Fix("name the guest, or use layout nocloud, to have it set")
	return ""
}
