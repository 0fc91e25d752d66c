package mcp

import (
	"cmp"
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/spec"
)

// checkMaster holds the pillar against the plan's salt.master and salt.minion states.
func (c checker) checkMaster() {
	if c.Node == nil {
		return
	}
	const hint = "give the node the classes of a Salt master, or name the right node with hostname"
	enabled := c.pillar("salt:master:enabled")
	switch {
	case c.pillar("salt:master").IsNull() && !c.mayGetSaltFromFormula():
		c.problems.Errorf(c.posOf(spec.Model), "the plan applies salt.master, and the pillar of %s has no salt:master",
			c.Node.Name).
			Fix(hint).Under("not-salt-master")
	case !enabled.IsNull() && !enabled.Truth():
		c.problems.Warnf(enabled.Pos, "salt:master:enabled is false for %s, so the plan will leave its master unconfigured",
			c.Node.Name).
			Fix(hint).Under("not-salt-master")
	}
	if c.applies("salt.minion") {
		c.checkMinionID()
	}
}

// mayGetSaltFromFormula reports whether a service class that was left out could set salt:master.
func (c checker) mayGetSaltFromFormula() bool {
	return c.Node.Unchecked != "" && slices.ContainsFunc(c.Node.Classes.Elements(), func(class *pyyaml.Node) bool {
		return strings.HasPrefix(class.Text, "service.salt.")
	})
}

// checkMinionID follows the salt formula, which writes the id into minion.conf.
func (c checker) checkMinionID() {
	name, domain := c.pillar("linux:system:name"), c.pillar("linux:system:domain")
	given := c.pillar("salt:minion:id")
	id := given.TextOrEmpty()
	if given.IsNull() {
		if name.IsNull() || domain.IsNull() {
			return
		}
		id = name.Text + "." + domain.Text
	}
	if id != c.Node.Name && c.pillar("salt:minion:enabled").Truth() {
		c.problems.Warnf(cmp.Or(given, domain).Pos, "the salt.minion state will rename the minion from %s to %s",
			c.Node.Name, id).
			Fix("make linux:system:name and linux:system:domain spell the node's name").Under("minion-renamed")
	}
}
