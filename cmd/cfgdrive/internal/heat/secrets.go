package heat

import (
	"cmp"
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

// shortestSecret is the length below which a secret cannot be told from other text that happens to hold it.
const shortestSecret = 4

// hide records every text in a value as one not to print.
func (p *pass) hide(value *node) {
	eachScalar(value, func(n *node) {
		if text := n.Str(); len(text) >= shortestSecret && n.Kind != pyyaml.Bool && n.Kind != pyyaml.Null {
			p.secrets[text] = true
		}
	})
}

// redact blanks the secrets in text.
func (p *pass) redact(text string) string {
	var held []string
	for secret := range p.secrets {
		if strings.Contains(text, secret) && !p.isCommonWord(secret) {
			held = append(held, secret)
		}
	}
	slices.SortFunc(held, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	for _, secret := range held {
		text = strings.ReplaceAll(text, secret, "******")
	}
	return text
}

// isCommonWord reports whether a secret such as "admin" is also written openly
// in a template. Blanking it in the names there would give it away.
func (p *pass) isCommonWord(secret string) bool {
	for _, t := range p.templates {
		open := pyyaml.NewList(orNull(t.root.Get("resources")), pyyaml.NewStrings(keysOf(t.root.Get("parameters"))...))
		if strings.Contains(open.Repr(), secret) {
			return true
		}
	}
	return false
}
