package seed

import (
	"slices"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/spec/allow"
)

// withDrives joins the problems of the job as a whole with those of its drives, less what `allow` passes over.
func (j *Job) withDrives(ofJob diag.List) diag.List {
	problems := j.notAllowed(ofJob)
	for _, d := range j.Drives {
		for _, rule := range d.Settings[spec.Allow] {
			hasFound := func(p *diag.Problem) bool { return p.Rule == rule.Text }
			if !slices.ContainsFunc(d.problems, hasFound) && !slices.ContainsFunc(ofJob, hasFound) {
				allow.CheckName(rule.Text, rule.Pos, &d.problems)
			}
		}
		problems = append(problems, d.problems.Without(d.Texts(spec.Allow))...)
	}
	return problems
}

// notAllowed drops each problem of the job that all the drives which it concerns pass over. Those are the drives
// whose entry or setting it points at, or else all that are being built.
func (j *Job) notAllowed(ofJob diag.List) diag.List {
	drivesAt := sync.OnceValue(j.drivesByPlace)
	return slices.DeleteFunc(slices.Clone(ofJob), func(p *diag.Problem) bool {
		if p.Rule == "" {
			return false
		}
		concerned := drivesAt()[p.Pos]
		if concerned == nil {
			concerned = j.Drives
		}
		refuses := func(d *Drive) bool { return !slices.Contains(d.Texts(spec.Allow), p.Rule) }
		return len(concerned) > 0 && !slices.ContainsFunc(concerned, refuses)
	})
}

func (j *Job) drivesByPlace() map[diag.Pos][]*Drive {
	drives := map[diag.Pos][]*Drive{}
	for _, d := range j.all {
		drives[d.Pos] = append(drives[d.Pos], d)
		for _, values := range d.Settings {
			for _, value := range values {
				drives[value.Pos] = append(drives[value.Pos], d)
			}
		}
	}
	return drives
}
