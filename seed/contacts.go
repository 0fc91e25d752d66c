package seed

import (
	"slices"

	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/seed/network"
	"cfgdrive/seed/spec"
)

// nameToLookUp finds a host that the node, on a static network and with no proxy, must find by its name.
func (d *Drive) nameToLookUp() (plan.Contact, bool) {
	if d.network == nil || len(d.network.Addresses()) == 0 || d.Forecast.HasProxy ||
		slices.ContainsFunc(d.network.NICs(), func(nic network.NIC) bool { return nic.DHCP }) {
		return plan.Contact{}, false
	}
	for _, contact := range d.Forecast.Contacts {
		// Probes mostly go to names that the node has in its own hosts file.
		if contact.IsName() && !contact.Probe && contact.Host != d.Seed.Hostname {
			return contact, true
		}
	}
	return plan.Contact{}, false
}

// checkContacts warns of a node that has no way to reach the names that first boot needs.
func (d *Drive) checkContacts() {
	contact, found := d.nameToLookUp()
	if !found || d.network.Gateway().IsValid() || len(d.network.Nameservers()) > 0 {
		return
	}
	d.problems.Warnf(d.Get(spec.Plan).Pos,
		"first boot contacts %s (%s), but the drive has a static address and no gateway, name server or proxy",
		contact.Host, contact.From).
		Fix("give `gateway` and `dns-nameservers`, or set http_proxy and https_proxy; `cfgdrive plan --urls` lists all").
		Under("no-way-out")
}

// ContactNotes tells what the forecast's list of addresses leaves out, and what may keep the node from them.
func (d *Drive) ContactNotes() (notes []string) {
	if d.Forecast.UsesApt {
		notes = append(notes, "apt also contacts the sources that the image lists")
	}
	if d.Forecast.MissesPillar {
		notes = append(notes, "the pillar is not known in full, and its states may contact more")
	}
	contact, found := d.nameToLookUp()
	if found && len(d.network.Nameservers()) == 0 {
		notes = append(notes, "the drive gives no name server, so the image must be able to look up "+contact.Host)
	}
	if found && !d.network.Gateway().IsValid() {
		notes = append(notes, "the drive gives no gateway, so "+contact.Host+" must be on one of its networks")
	}
	return notes
}
