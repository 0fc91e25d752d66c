package envfile

import (
	"slices"
	"strings"

	"cfgdrive/internal/secret"
)

// Secret reports whether the variable holds a credential.
func (v Var) Secret() bool { return len(secret.Credentials(v.Name, v.Value)) > 0 }

// Secrets lists the variables that hold credentials.
func (e *Env) Secrets() []Var {
	return slices.DeleteFunc(e.Vars(), func(v Var) bool { return !v.Secret() })
}

// Redactor hides the Env's credentials in text. Each line of a long secret is
// hidden by itself too, so text may be given a line at a time.
func (e *Env) Redactor() *strings.Replacer {
	var secrets []string
	for _, v := range e.vars {
		secrets = append(secrets, secret.Credentials(v.Name, v.Value)...)
	}
	return secret.Redactor(secrets)
}
