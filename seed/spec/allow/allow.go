// Package allow reads the rules that a user asks to pass over, and knows which rules there are.
//
// A check names its rule where it reports a finding, with diag.Problem.Under. rules.txt lists those names, and a test
// keeps it in step with the code: `go test ./seed/spec/allow -update` rewrites it.
package allow

import (
	_ "embed"
	"slices"
	"strings"
	"unicode"

	"cfgdrive/internal/diag"
)

//go:embed rules.txt
var rules string

// Split lists the rules in one value of `allow`. It forgives letter case, underscores, and the brackets that
// messages put around an id.
func Split(text string) []string {
	text = strings.ReplaceAll(strings.ToLower(text), "_", "-")
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",[]", r) })
}

// CheckName warns of a name that is no rule's. A rule that merely found nothing is not reported.
func CheckName(name string, pos diag.Pos, problems *diag.List) {
	if known := strings.Fields(rules); !slices.Contains(known, name) {
		problems.Warnf(pos, "allow names %q, which is no rule", name).Under("unknown-rule").
			Fix("give the id that ends a message, in brackets; what has none cannot be allowed").Suggest(name, known)
	}
}
