package mcp

import (
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/mcp/pgp"
	"cfgdrive/seed/spec"
)

const keyHint = "export an RSA key that has no passphrase, with `gpg --armor --export-secret-keys`"

// encrypted is a pillar value that holds a PGP message. Salt passes on as it is one that it cannot decrypt.
type encrypted struct {
	key   string
	value *pyyaml.Node
}

func (c checker) checkKey() {
	var secrets []encrypted
	if c.Node != nil && len(steps[*action.Salt](c.Forecast)) > 0 {
		secrets = findSecrets(nil, c.Node.Parameters, nil)
	}
	imports := steps[*action.GPG](c.Forecast)
	importsOurs := slices.ContainsFunc(imports, func(step *action.GPG) bool {
		name, _ := action.OnDrive(step.Import)
		return name == manifest.GPGKeyPath
	})
	switch {
	case importsOurs && c.Keys != nil:
		c.checkSecrets(secrets)
	case len(imports) == 0 && len(secrets) > 0:
		c.reportMissingKey(secrets)
	}
}

// findSecrets lists each text once, under the first key that has it.
func findSecrets(found []encrypted, n *pyyaml.Node, keys []string) []encrypted {
	for _, pair := range n.Entries() {
		found = findSecrets(found, pair.Value, append(keys, pair.Key.Text))
	}
	for i, item := range n.Elements() {
		found = findSecrets(found, item, append(keys, strconv.Itoa(i)))
	}
	isKnown := func(s encrypted) bool { return s.value.Text == n.Text }
	if pgp.HoldsMessage(n.TextOrEmpty()) && !slices.ContainsFunc(found, isKnown) {
		found = append(found, encrypted{strings.Join(keys, ":"), n})
	}
	return found
}

func (c checker) reportMissingKey(secrets []encrypted) {
	wouldImport := slices.ContainsFunc(c.Forecast.Steps, func(step plan.Expected) bool { return step.Action == "gpg" })
	if wouldImport && c.Keys == nil {
		c.problems.Errorf(secrets[0].value.Pos, "the pillar holds a PGP message at %s, and the drive has no key for it",
			nameKeys(secrets)).
			Fix("give the private key as gpg-key").Under("gpg-key-missing")
		return
	}
	c.problems.Warnf(secrets[0].value.Pos, "the pillar holds a PGP message at %s, and the plan imports no key",
		nameKeys(secrets)).
		Fix("add a `gpg` step, unless the image has the key").Under("gpg-key-missing")
}

func (c checker) checkSecrets(secrets []encrypted) {
	at := c.posOf(spec.GPGKey)
	ring, err := c.Keys()
	if err != nil {
		c.problems.Errorf(at, "the node cannot import the GPG key: it %v", err).Fix(keyHint).Under("gpg-key-unusable")
		return
	}
	var causes []string
	failed := map[string][]encrypted{}
	for _, s := range secrets {
		err := ring.Opens(s.value.Text, c.Guest.GnuPG)
		if err == nil {
			continue
		}
		cause := err.Error()
		if failed[cause] == nil {
			causes = append(causes, cause)
		}
		failed[cause] = append(failed[cause], s)
	}
	for _, cause := range causes {
		c.problems.Errorf(failed[cause][0].value.Pos, "the node cannot decrypt %s: the PGP message %s",
			nameKeys(failed[cause]), cause).
			Fix("gpg-key must be an RSA key without a passphrase, and the value a `|` block " +
				"made for it by `gpg --rfc4880 --armor --encrypt`").Under("pillar-undecryptable")
	}
	// The master decrypts the other nodes' pillars too.
	if err := ring.Usable(c.Guest.GnuPG); err != nil && len(secrets) == 0 {
		c.problems.Warnf(at, "the node cannot decrypt with the GPG key: it %v", err).Fix(keyHint).Under("gpg-key-unusable")
	}
}

func nameKeys(secrets []encrypted) string {
	var keys []string
	for _, s := range secrets {
		keys = append(keys, s.key)
	}
	return diag.Some(keys)
}
