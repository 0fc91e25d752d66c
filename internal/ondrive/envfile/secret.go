package envfile

import (
	"slices"

	"cfgdrive/internal/secret"
)

// Secrets lists the variables that hold credentials.
func (e *Env) Secrets() []Var {
	return slices.DeleteFunc(e.Vars(), func(v Var) bool { return !secret.Holds(v.Name, v.Value) })
}
