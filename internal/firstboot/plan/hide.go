package plan

import (
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/secret"
)

// hider returns a function that hides the given secrets in a text, and the credentials of any URL.
func hider(secrets []string) func(string) string {
	known := secret.Redactor(secrets)
	return func(text string) string {
		text = known.Replace(text)
		if credentials := secret.Credentials("", text); len(credentials) > 0 {
			return secret.Redactor(credentials).Replace(text)
		}
		return text
	}
}

func hideInProblems(problems diag.List, hide func(string) string) {
	for _, problem := range problems {
		problem.Message = hide(problem.Message)
		problem.Hint = hide(problem.Hint)
	}
}

// noteSecrets remembers what is secret in the value that a step gives to a name.
func (f *forecaster) noteSecrets(step *Step, work action.Action, name string) {
	labels := []string{name}
	if reader, ok := work.(action.PillarReader); ok {
		labels = append(labels, reader.PillarKey(name).Key)
	}
	for _, value := range scalars(f.facts[name].value) {
		if step.Secret {
			f.secrets = append(f.secrets, value.Text)
		}
		for _, label := range labels {
			f.secrets = append(f.secrets, secret.Credentials(label, value.Text)...)
		}
	}
}

// hideSecrets goes over all that a forecast has to say, since any template may have put a secret there.
func (f *forecaster) hideSecrets() {
	hide := hider(slices.Concat(f.secrets, f.plan.Secrets(f.known.Env, f.scope)))
	hideInProblems(*f.problems, hide)
	for i := range f.result.Steps {
		step := &f.result.Steps[i]
		step.Why = hide(step.Why)
		for j, address := range step.URLs {
			step.URLs[j] = hide(address)
		}
	}
	for i := range f.result.Contacts {
		contact := &f.result.Contacts[i]
		contact.URL = hide(contact.URL)
		contact.Host = hide(contact.Host)
	}
}
