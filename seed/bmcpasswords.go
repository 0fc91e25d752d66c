package seed

import (
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/output"
	"cfgdrive/seed/spec"
)

// keepOutBMCPasswords leaves each BMC's password file out of every packed folder, and out of every output's reach.
// It covers the drives that were not picked too, as one node must not get the keys to another.
func (j *Job) keepOutBMCPasswords() {
	for _, d := range j.all {
		if file := d.Get(spec.BMCPassFile); file.IsSet() {
			path := output.Resolve(file.Path())
			j.inputs.outputs = append(j.inputs.outputs, path)
			j.inputs.note(file)
			j.bmcPasswords = append(j.bmcPasswords, path)
		}
	}
}

// refuseBMCPassword covers a password file that is added by name.
func (j *Job) refuseBMCPassword(p part, problems *diag.List) {
	if len(j.bmcPasswords) > 0 && slices.Contains(j.bmcPasswords, output.Resolve(p.Path)) {
		problems.Errorf(p.Pos, "this is a BMC's password file, which must not go on a drive").Fix("remove it from `%s`", p.key)
	}
}
