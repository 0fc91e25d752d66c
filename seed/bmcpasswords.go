package seed

import (
	"cfgdrive/seed/output"
	"cfgdrive/seed/spec"
)

// keepOutBMCPasswords leaves each BMC's password file out of every packed folder, and out of every output's reach.
// It covers the drives that were not picked too, as one node must not get the keys to another.
func (j *Job) keepOutBMCPasswords() {
	for _, d := range j.all {
		if file := d.Get(spec.BMCPassFile); file.IsSet() {
			j.inputs.outputs = append(j.inputs.outputs, output.Resolve(file.Path()))
			j.inputs.note(file)
		}
	}
}
