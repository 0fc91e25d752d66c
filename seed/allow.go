package seed

import (
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/spec/allow"
)

// withDrives joins the problems of the job as a whole with those of its drives, less what `allow` passes over.
func (j *Job) withDrives(ofJob diag.List) diag.List {
	problems := slices.DeleteFunc(slices.Clone(ofJob), j.allows)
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

// allows reports whether every drive that a problem of the job concerns passes over it. Those are the drives whose
// entry or setting it points at, or else all that are being built.
func (j *Job) allows(p *diag.Problem) bool {
	if p.Rule == "" {
		return false
	}
	concerned := slices.DeleteFunc(slices.Clone(j.all), func(d *Drive) bool { return !d.isSetAt(p.Pos) })
	if len(concerned) == 0 {
		concerned = j.Drives
	}
	refuses := func(d *Drive) bool { return !slices.Contains(d.Texts(spec.Allow), p.Rule) }
	return len(concerned) > 0 && !slices.ContainsFunc(concerned, refuses)
}

func (d *Drive) isSetAt(pos diag.Pos) bool {
	for _, values := range d.Settings {
		if slices.ContainsFunc(values, func(v spec.Value) bool { return v.Pos == pos }) {
			return true
		}
	}
	return d.Pos == pos
}
