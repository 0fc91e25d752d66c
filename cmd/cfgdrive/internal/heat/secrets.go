package heat

import (
	"strings"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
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

// redact blanks the secrets in text, with the mark that Heat shows for a hidden parameter.
func (p *pass) redact(text string) string {
	var held []string
	for value := range p.secrets {
		if strings.Contains(text, value) && !p.isCommonWord(value) {
			held = append(held, value)
		}
	}
	return secret.RedactorWith("******", held).Replace(text)
}

// isCommonWord reports whether a secret such as "admin" is also written openly
// in a template. Blanking it in the names there would give it away.
func (p *pass) isCommonWord(value string) bool {
	for _, t := range p.templates {
		resources := t.root.Get("resources").OrNull()
		parameters := t.root.Get("parameters").Keys()
		open := pyyaml.NewList(resources, pyyaml.NewStrings(parameters...))
		if strings.Contains(open.Repr(), value) {
			return true
		}
	}
	return false
}
