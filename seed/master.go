package seed

import (
	"cfgdrive/seed/spec"
)

// findMaster gives a plan what it takes from the spec's cfg01 drive, such as the Salt master's address.
func (j *Job) findMaster(d *Drive) {
	if d.Plan != nil {
		d.Plan.SetFromMaster(d.env, j.masterValue, d.Get(spec.Plan).Pos, &d.problems)
	}
}

// masterValue is a variable's value on the spec's cfg01 drive, picked or not. It is empty unless there is just one.
func (j *Job) masterValue(name string) string {
	var values []string
	for _, other := range j.all {
		// A copy, since the drive itself is read at the same time, and reports its own problems.
		master := &Drive{Drive: other.Drive, network: other.network}
		master.Plan = j.readPlan(master)
		if master.Plan == nil || master.Plan.Name != "cfg01" {
			continue
		}
		env := j.readEnv(master)
		master.Plan.SetDriveDefaults(env, master.Get(spec.Hostname).Text, master.address(), &master.problems)
		given, _ := env.Lookup(name)
		values = append(values, given.Value)
	}
	if len(values) != 1 {
		return ""
	}
	return values[0]
}
