package agent

import (
	"maps"
	"os"
	"slices"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/plan"
)

// removeCopies removes what only an unfinished run needs of its drive.
func (r *run) removeCopies() error {
	for _, path := range []string{action.DriveDir, keysPath, envCopyPath, driveFilePath} {
		if err := os.RemoveAll(r.path(path)); err != nil {
			return err
		}
	}
	return nil
}

// forgetSecrets takes the results of secret steps out of the journal, and any other value that holds a secret.
func (r *run) forgetSecrets() {
	kept := maps.Clone(r.journal.Facts)
	maps.DeleteFunc(kept, func(name, text string) bool {
		value, err := r.journal.fact(name)
		return err != nil || r.isSecret(name) || r.redact(text) != text || r.redact(value.Text) != value.Text
	})
	r.journal.Facts = kept
}

func (r *run) isSecret(fact string) bool {
	return slices.ContainsFunc(r.plan.Steps, func(s *plan.Step) bool { return s.Secret && defines(s, fact) })
}

// reopenForgotten has the steps run again whose values forgetSecrets took.
func (j *journal) reopenForgotten(p *plan.Plan) {
	forgotten := func(name action.Name) bool { return j.Facts[name.Name] == "" }
	for i, step := range p.Steps {
		if j.Steps[i].State == console.OK && slices.ContainsFunc(step.Defines, forgotten) {
			mark(&j.Steps[i], console.Pending, "")
		}
	}
}
