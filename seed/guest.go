package seed

import (
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/spec"
)

// readGuest settles which system the drive is judged for.
func (j *Job) readGuest(d *Drive) {
	name := d.Get(spec.Guest).Text
	if name == "" && d.Plan != nil && plan.Builtin(d.Plan.Name) != nil {
		name = "ubuntu-16.04"
	}
	d.Guest = guest.Named(name)
}
