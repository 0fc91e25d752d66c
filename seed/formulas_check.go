package seed

import (
	"bytes"
	"crypto/sha256"
	"io/fs"
	"path"
	"slices"
	"strings"

	"pault.ag/go/debian/dependency"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/model"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/source/apt"
	"cfgdrive/seed/spec"
)

// formulaPrefix starts the name of a formula's package. Any other package may be one of the image's.
const formulaPrefix = "salt-formula-"

// checkChoice reports what would stop apt-get from installing FORMULAS.
func (d *Drive) checkChoice(settings formulaSettings) {
	at, choice := d.Get(spec.FormulaPackages).Pos, d.formulas.choice
	var names []string
	for _, p := range d.formulas.Packages {
		names = append(names, p.Name)
	}
	for _, word := range choice.Unmatched {
		d.problems.Errorf(settings.pos, "FORMULAS names %s, and formula-packages has no such package for %s", word, settings.Arch).
			Fix("add the package, or correct FORMULAS, whose names are separated by spaces").
			Suggest(word, names).Under("formula-missing")
	}
	isOther := func(option dependency.Possibility) bool { return !strings.HasPrefix(option.Name, formulaPrefix) }
	for _, need := range choice.Unmet {
		if !slices.ContainsFunc(need.Possibilities, isOther) {
			d.problems.Errorf(at, "%s depends on %s, which formula-packages lacks", need.Of, need.Relation).
				Fix("add that package").Under("formula-dependency")
		}
	}
	for _, rival := range choice.Conflicts {
		d.problems.Errorf(at, "%s conflicts with %s, and FORMULAS installs both", rival.Of, rival.Relation).
			Fix("leave one of them out of FORMULAS").Under("formula-conflict")
	}
	d.checkCompression()
}

// checkCompression warns of zstd, which Ubuntu's dpkg-deb now writes by default.
func (d *Drive) checkCompression() {
	if d.Guest == nil || !slices.Contains([]string{guest.MCP, "debian-10", "debian-11"}, d.Guest.Name) {
		return
	}
	for _, p := range d.formulas.choice.Packages {
		if p.Compression == "zst" {
			d.problems.Warnf(d.Get(spec.FormulaPackages).Pos,
				"%s is compressed with zstd, which the dpkg that %s came with cannot read", p.Name, d.Guest.Name).
				Fix("build it with `dpkg-deb -Zxz`").Under("formula-compression")
		}
	}
}

// checkStates reports each state that the plan is sure to apply and that Salt would not find.
func (d *Drive) checkStates(node *model.Node) {
	if d.formulas == nil || d.part(spec.Formulas).Path != d.formulas.Classes {
		return
	}
	d.nameClassesAsInstalled()
	if d.root == nil {
		return
	}
	served := d.formulas.statesOf(d.formulas.choice.Packages)
	for _, step := range d.Forecast.Rehearsals {
		switch work := step.Work.(type) {
		case *action.Packages:
			served = append(served, d.statesFrom(strings.Fields(strings.Join(work.Names, " ")))...)
		case *action.File:
			served = append(served, work.Path)
		case *action.Salt:
			if step.Certain && step.Rendered && !step.Warn {
				d.requireStates(step.Name, strings.Split(strings.Join(work.States, ","), ","), served)
			}
			if node != nil && slices.ContainsFunc(work.States, installsFormulas) {
				served = append(served, d.statesOfPillar(node.Parameters)...)
			}
		}
	}
}

func (s *formulaSet) statesOf(packages []apt.Package) (files []string) {
	for i, p := range s.Packages {
		if slices.ContainsFunc(packages, func(other apt.Package) bool { return other.SHA256 == p.SHA256 }) {
			files = append(files, s.States[i]...)
		}
	}
	return files
}

// statesFrom lists the states that installing some more packages brings.
func (d *Drive) statesFrom(words []string) []string {
	return d.formulas.statesOf(apt.Choose(d.formulas.Packages, words, d.Choice(spec.Arch)).Packages)
}

// installsFormulas knows the states of salt-formula-salt that install the formulas which the pillar lists.
func installsFormulas(state string) bool {
	return state == "salt" || state == "salt.master" || state == "salt.master.env"
}

func (d *Drive) statesOfPillar(pillar *pyyaml.Node) (files []string) {
	environments := pillar.Get("salt", "master", "environment")
	if environments == nil {
		return nil
	}
	var packages []string
	for _, environment := range environments.Pairs {
		formulas := environment.Value.Get("formula")
		if formulas == nil {
			continue
		}
		for _, formula := range formulas.Pairs {
			from, name := formula.Value.Get("source"), formula.Value.Get("name")
			if from != nil && from.Text == "pkg" && name != nil {
				packages = append(packages, name.Text)
			} else {
				files = append(files, formula.Key.Text+"/") // What a repository holds is not known here.
			}
		}
	}
	choice := apt.Choose(d.formulas.Packages, packages, d.Choice(spec.Arch))
	if repositories := pillar.Get("linux", "system", "repo"); len(choice.Unmatched) > 0 && repositories.IsNull() {
		d.problems.Warnf(d.Get(spec.FormulaPackages).Pos,
			"salt:master:environment installs %s, and neither the drive nor a repository of the pillar supplies that",
			strings.Join(choice.Unmatched, ", ")).
			Fix("add it to formula-packages and FORMULAS, unless the image has it").Under("pillar-formula-missing")
	}
	return append(files, d.formulas.statesOf(choice.Packages)...)
}

func (d *Drive) requireStates(step string, states, served []string) {
	for _, state := range states {
		if state == "" || apt.HoldsState(served, state) || d.bringsState(state) || d.imageHasState(state) {
			continue
		}
		problem := d.problems.Errorf(d.Get(spec.FormulaPackages).Pos,
			"step %q applies the state %s, which no installed package holds", step, state).Under("state-missing")
		formula, _, _ := strings.Cut(state, ".")
		problem.Fix("add the %s formula, in a version that has it; if the image has it, allow state-missing", formula)
		holder := slices.IndexFunc(d.formulas.States, func(files []string) bool { return apt.HoldsState(files, state) })
		if holder >= 0 {
			p := d.formulas.Packages[holder]
			problem.Fix("%s %s holds it: have FORMULAS install that", p.Name, p.Version)
		}
	}
}

// bringsState looks for a state among the drive's other files, and for its path in the
// user-data. Where those end up on the node is not known, so any folder will do.
func (d *Drive) bringsState(state string) bool {
	for at := range d.root.All() {
		if path.Ext(at) == ".sls" && apt.HoldsState([]string{"/" + at}, state) {
			return true
		}
	}
	stem := "/" + strings.ReplaceAll(state, ".", "/")
	userData, _ := d.Seed.PackUserData(make([]byte, sha256.Size), nil) // Packing the drive reports a failure.
	return bytes.Contains(userData, []byte(stem+".sls")) || bytes.Contains(userData, []byte(stem+"/init.sls"))
}

func (d *Drive) imageHasState(state string) bool {
	if d.Guest == nil || d.Guest.Root == nil {
		return false
	}
	stem := path.Join(strings.TrimPrefix(d.formulas.root, "/"), "env", strings.ReplaceAll(state, ".", "/"))
	return slices.ContainsFunc([]string{stem + ".sls", stem + "/init.sls"}, func(name string) bool {
		_, err := fs.Stat(d.Guest.Root, name)
		return err == nil
	})
}

// nameClassesAsInstalled has problems call a service class by its path on the node, since the cache's means nothing to users.
func (d *Drive) nameClassesAsInstalled() {
	installed := path.Join(d.formulas.root, "reclass/service")
	for i, problem := range d.problems {
		renamed := *problem // Other drives may share it.
		for _, text := range []*string{&renamed.File, &renamed.Message, &renamed.Hint} {
			*text = strings.ReplaceAll(*text, d.formulas.Classes, installed)
		}
		d.problems[i] = &renamed
	}
}
