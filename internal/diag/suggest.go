package diag

import (
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the known name that word is a likely misspelling of, or "".
// Letter case and the choice between "-" and "_" cost nothing.
func Nearest(word string, known []string) string {
	word = fold(word)
	best, bestCost := "", tolerance(word)+1
	for _, name := range known {
		folded := fold(name)
		cost := levenshtein.Distance(word, folded, nil)
		if cost == 2 && swapped(word, folded) {
			cost = 1
		}
		if cost < bestCost || cost == bestCost && name < best {
			best, bestCost = name, cost
		}
	}
	return best
}

// Suggest sets the hint to the near miss of word among known, if there is one.
func (p *Problem) Suggest(word string, known []string) *Problem {
	if name := Nearest(word, known); name != "" {
		p.Fix("did you mean %q?", name)
	}
	return p
}

func fold(s string) string { return strings.ReplaceAll(strings.ToLower(s), "-", "_") }

func tolerance(word string) int {
	switch {
	case len(word) < 4:
		return 0
	case len(word) < 9:
		return 1
	}
	return 2
}

// swapped reports whether a and b differ by one exchange of neighbours.
func swapped(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := 0; i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
