// Package mcp checks a drive against what Salt and MCP's formulas will do with it at first boot.
//
// No rule looks at a plan's name. Each asks the forecast whether the plan takes the step that the
// rule is about: an import of the key, a state, a copy. So the rules follow an edited plan.
package mcp

import (
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/model"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/mcp/pgp"
	"cfgdrive/seed/network"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// Drive is what the rules know of a drive.
type Drive struct {
	spec.Drive
	Root     *tree.Entry // nil if a part is missing
	Env      *envfile.Env
	Network  *network.Config // nil if the node is left to DHCP
	Guest    guest.Guest
	Forecast plan.Forecast
	Node     *model.Node // nil if the model was not rendered

	Keys   func() (*pgp.Keyring, error) // reads gpg-key; nil without one
	Locked bool                         // a lock file holds the model at its commit
}

// Check reports what would go wrong when the plan runs.
func Check(d Drive, problems *diag.List) {
	if d.Root == nil || d.Forecast.DriveFromURL {
		return
	}
	c := checker{Drive: d, problems: problems}
	c.checkKey()
	c.checkPipelines()
	c.checkServiceLinks()
	if c.applies("salt.master") {
		c.checkMaster()
		c.checkAddresses()
	}
	c.checkModelSource()
}

type checker struct {
	Drive
	problems *diag.List
}

// pillar gives the value of a key such as a:b, or nil.
func (c checker) pillar(key string) *pyyaml.Node {
	if c.Node == nil {
		return nil
	}
	return c.Node.Parameters.Get(strings.Split(key, ":")...)
}

// steps lists the actions of one kind that may run.
func steps[A action.Action](forecast plan.Forecast) (found []A) {
	for _, rehearsal := range forecast.Rehearsals {
		if work, ok := rehearsal.Work.(A); ok {
			found = append(found, work)
		}
	}
	return found
}

// applies reports whether the plan may apply a state, by its own name or through one above it.
func (c checker) applies(state string) bool {
	includes := func(above string) bool { return strings.HasPrefix(state+".", above+".") }
	return slices.ContainsFunc(steps[*action.Salt](c.Forecast), func(step *action.Salt) bool {
		states := strings.Split(strings.Join(step.States, ","), ",")
		named := slices.ContainsFunc(states, includes) || slices.Contains(step.Call, "state.highstate")
		return named && !slices.ContainsFunc(step.Exclude, includes)
	})
}

// copiedTo gives the place on the node of a path on the drive, or "" if the plan does not copy it.
func (c checker) copiedTo(at string) string {
	for _, step := range steps[*action.Copy](c.Forecast) {
		if from, onDrive := action.OnDrive(step.From); onDrive && tree.Holds(from, at) {
			return path.Join(step.To, strings.TrimPrefix(at, from))
		}
	}
	return ""
}

// posOf is where a key of the spec is set, or else where the drive is.
func (d Drive) posOf(key spec.Key) diag.Pos {
	if d.Has(key) {
		return d.Get(key).Pos
	}
	return d.Pos
}
