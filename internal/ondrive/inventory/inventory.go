// Package inventory is the format of cfgdrive/inventory.json, which tells each
// node about all the drives of its spec. Plans and templates see it under
// Ansible's names: inventory_hostname, groups and so on.
package inventory

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/python/pyyaml"
)

// Version is the format that this release writes.
const Version = 1

// Names are the keys of what Vars returns.
var Names = []string{"inventory_hostname", "inventory_hostname_short", "groups", "group_names", "hostvars"}

// Host is one drive of the spec.
type Host struct {
	Hostname string   `json:"hostname"`
	Address  string   `json:"address,omitempty"` // without prefix length
	Groups   []string `json:"groups,omitempty"`
}

// Inventory is the spec's drives, as seen from one of them.
type Inventory struct {
	Format int    `json:"format"`
	Self   string `json:"self"`
	Hosts  []Host `json:"hosts"`
}

// Marshal gives the file for the drive whose hostname is self.
func Marshal(self string, hosts []Host) []byte {
	data, _ := json.Marshal(Inventory{Format: Version, Self: self, Hosts: hosts}) // Text and numbers always encode.
	return append(data, '\n')
}

// Read reads a drive's inventory. A drive without one has an empty inventory.
func Read(drive fs.FS) (*Inventory, error) {
	var inventory Inventory
	data, err := fs.ReadFile(drive, manifest.FleetPath)
	if errors.Is(err, fs.ErrNotExist) {
		return &inventory, nil
	}
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &inventory)
	switch {
	case inventory.Format > Version:
		return nil, fmt.Errorf("%s has format %d, and this release reads up to %d: use a newer cfgdrive",
			manifest.FleetPath, inventory.Format, Version)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", manifest.FleetPath, err)
	}
	return &inventory, nil
}

// Vars is a map of Names.
func (i *Inventory) Vars() *pyyaml.Node {
	own := Host{Hostname: i.Self}
	at := slices.IndexFunc(i.Hosts, func(host Host) bool { return host.Hostname == i.Self })
	if at >= 0 {
		own = i.Hosts[at]
	}
	return NewFleet(i.Hosts).Vars(own)
}

// Fleet is the part of Vars that is the same on every drive of a spec.
type Fleet struct {
	groups, hostvars *pyyaml.Node
}

// Vars is a map of Names, as one of the hosts sees them.
func (f Fleet) Vars(own Host) *pyyaml.Node {
	return own.vars().Set("groups", f.groups).Set("hostvars", f.hostvars)
}

// NewFleet groups the hosts.
func NewFleet(hosts []Host) Fleet {
	all, ungrouped, hostvars := pyyaml.NewList(), pyyaml.NewList(), pyyaml.NewMap()
	groups := pyyaml.NewMap().Set("all", all).Set("ungrouped", ungrouped)
	for _, host := range hosts {
		name := pyyaml.NewString(host.Hostname)
		vars := host.vars()
		all.Items = append(all.Items, name)
		for _, group := range host.groupNames() {
			if groups.Get(group) == nil {
				groups.Set(group, pyyaml.NewList())
			}
			members := groups.Get(group)
			members.Items = append(members.Items, name)
		}
		if host.Address != "" {
			address := pyyaml.NewString(host.Address)
			vars.Set("ansible_host", address)
			if !strings.Contains(host.Address, ":") {
				vars.Set("ansible_default_ipv4", pyyaml.NewMap().Set("address", address))
			}
		}
		hostvars.Pairs = append(hostvars.Pairs, pyyaml.Pair{Key: name, Value: vars})
	}
	return Fleet{groups, hostvars}
}

func (h Host) vars() *pyyaml.Node {
	short, _, _ := strings.Cut(h.Hostname, ".")
	return pyyaml.NewMap().
		Set("inventory_hostname", pyyaml.NewString(h.Hostname)).
		Set("inventory_hostname_short", pyyaml.NewString(short)).
		Set("group_names", pyyaml.NewStrings(h.groupNames()...))
}

func (h Host) groupNames() []string {
	names := slices.Compact(slices.Sorted(slices.Values(h.Groups)))
	names = slices.DeleteFunc(names, func(name string) bool { return name == "all" })
	if len(names) == 0 {
		return []string{"ungrouped"}
	}
	return names
}
