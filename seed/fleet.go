package seed

import (
	"net/netip"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/seed/spec"
)

// readSpec leaves the job without drives if the spec is too broken to go on with.
func (j *Job) readSpec(problems *diag.List) {
	file := &spec.File{}
	if j.Spec != "" {
		j.inputs.note(spec.Value{Text: j.Spec, Pos: diag.Pos{File: j.Spec}})
		file = spec.Read(j.Spec, problems)
		if file == nil {
			return
		}
	}
	settings := file.Drives(j.Flags, problems)
	for i, picked := range spec.Pick(settings, j.Only, problems) {
		d := &Drive{Drive: settings[i]}
		j.all = append(j.all, d)
		if picked {
			j.Drives = append(j.Drives, d)
		}
	}
}

// refuseClashes compares the names of all the spec's drives, since names pick them. It compares addresses only
// among those that are built together, since isolated sites often share one.
func (j *Job) refuseClashes(problems *diag.List) {
	hostnames, addresses := map[string]*Drive{}, map[netip.Addr]*Drive{}
	for _, d := range j.all {
		name := strings.ToLower(d.Get(spec.Hostname).Text)
		if name == "" && len(j.all) > 1 {
			problems.Errorf(d.Pos, "this drive has no hostname").Fix("give each drive its own")
		} else if other := claim(hostnames, name, d); other != nil {
			problems.Errorf(d.Pos, "the hostname %s is also that of the drive on line %d", name, other.Pos.Line).
				Fix("give each drive its own")
		}
	}
	for _, d := range j.Drives {
		if d.network == nil {
			continue
		}
		for _, address := range d.network.Addresses() {
			if other := claim(addresses, address.Addr(), d); other != nil && !address.Addr().IsLoopback() {
				problems.Errorf(d.Pos, "the address %s (%s) is also that of the drive on line %d", address.Addr(),
					address.Pos, other.Pos.Line).
					Fix("give each drive its own, or build isolated sites one at a time with --drives").Under("address-clash")
			}
		}
	}
}

// claim gives key to d, or returns the other drive that has it.
func claim[Key comparable](owners map[Key]*Drive, key Key, d *Drive) *Drive {
	if owner := owners[key]; owner != nil && owner != d {
		return owner
	}
	owners[key] = d
	return nil
}

func (j *Job) listHosts() []inventory.Host {
	hosts := make([]inventory.Host, len(j.all))
	for i, d := range j.all {
		hosts[i] = d.host()
	}
	return hosts
}

func (d *Drive) host() inventory.Host {
	return inventory.Host{Hostname: d.Seed.Hostname, Address: d.address(), Groups: d.Texts(spec.Groups)}
}
