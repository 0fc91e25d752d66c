// Package pyre runs regular expressions that users wrote for Python. Those may
// look ahead and refer back, which Go's own package refuses.
package pyre

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
)

// Pattern is a compiled expression.
type Pattern struct{ re *regexp2.Regexp }

// Match is the result of a search that succeeded.
type Match struct{ found *regexp2.Match }

// Compile reads an expression in Python's syntax.
func Compile(expr string) (*Pattern, error) {
	re, err := regexp2.Compile(strings.NewReplacer(`\\`, `\\`, `\Z`, `\z`, `\_`, `_`, "(?P<", "(?<").Replace(expr), regexp2.None)
	if err != nil {
		return nil, fmt.Errorf("not a regular expression: %w", err)
	}
	re.MatchTimeout = 2 * time.Second
	return &Pattern{re}, nil
}

// Search returns the first match in text, or nil. A search that backtracks for seconds finds nothing.
func (p *Pattern) Search(text string) *Match {
	if found, _ := p.re.FindStringMatch(text); found != nil {
		return &Match{found}
	}
	return nil
}

// Text is what matched.
func (m *Match) Text() string { return m.found.String() }

// Expand replaces \1 and \g<name> in template with the groups of the match.
func (m *Match) Expand(template string) string {
	return regexp.MustCompile(`\\\d\d?|\\g<\w+>`).ReplaceAllStringFunc(template, func(ref string) string {
		if group := m.found.GroupByName(strings.Trim(strings.TrimPrefix(ref[1:], "g"), "<>")); group != nil {
			return group.String()
		}
		return ref
	})
}
