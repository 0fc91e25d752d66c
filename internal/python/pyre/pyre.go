// Package pyre runs regular expressions that users wrote for Python. Those may
// look ahead and refer back, which Go's own package refuses.
//
// The engine speaks .NET's dialect, so Compile rewrites the few things that
// Python spells or numbers differently.
package pyre

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2"
)

// Pattern is a compiled expression.
type Pattern struct {
	re       *regexp2.Regexp
	notEmpty func() (*regexp2.Regexp, error) // matches only where the search starts, and something
	names    map[string]int
	groups   int
}

var (
	syntaxPart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{,\d+\}|\(\?P<\w+>|\(\?P=\w+\)|\(\??`)
	})
	reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\\(?:g<(\w+)>|([1-9]\d?)|(.?))`) })
)

// Compile reads an expression in Python's syntax.
func Compile(expr string) (*Pattern, error) {
	p := &Pattern{names: map[string]int{}}
	translated := syntaxPart().ReplaceAllStringFunc(expr, p.translate)
	var err error
	p.re, err = compile(translated)
	if err != nil {
		return nil, err
	}
	if len(p.re.GetGroupNumbers()) != p.groups+1 {
		return nil, errors.New("not a regular expression: write a named group as (?P<name>...), and no brackets in a comment")
	}
	p.notEmpty = sync.OnceValues(func() (*regexp2.Regexp, error) { return compile(`\G(?:` + translated + `)(?!\G)`) })
	return p, nil
}

func compile(expr string) (*regexp2.Regexp, error) {
	re, err := regexp2.Compile(expr, regexp2.None)
	if err != nil {
		return nil, fmt.Errorf("not a regular expression: %w", err)
	}
	re.MatchTimeout = 2 * time.Second
	return re, nil
}

// translate makes every group a plain one, since .NET numbers named groups after the others.
func (p *Pattern) translate(part string) string {
	switch {
	case part == "(":
		p.groups++
	case strings.HasPrefix(part, "(?P<"):
		p.groups++
		p.names[part[4:len(part)-1]] = p.groups
		return "("
	case strings.HasPrefix(part, "(?P=") && p.names[part[4:len(part)-1]] > 0:
		return fmt.Sprintf(`\k<%d>`, p.names[part[4:len(part)-1]])
	case part[0] == '{':
		return "{0" + part[1:]
	case part[0] == '[':
		return "[" + strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, "[", `\[`, `\_`, "_").Replace(part[1:])
	case part == `\Z`:
		return `\z`
	case part == `\_`, part == `\<`, part == `\'`:
		return part[1:]
	}
	return part
}

// Groups is how many groups the expression has.
func (p *Pattern) Groups() int { return p.groups }

// Match is the result of a search that succeeded. Start and End count characters.
type Match struct {
	Start, End int
	pattern    *Pattern
	found      *regexp2.Match
}

// Matches gives the matches in text, as Python's finditer does. It ends with an error if a search backtracks for seconds.
func (p *Pattern) Matches(text string) iter.Seq2[*Match, error] {
	return func(yield func(*Match, error) bool) {
		runes := []rune(text)
		found, err := p.re.FindRunesMatch(runes)
		for found != nil && yield(&Match{found.Index, found.Index + found.Length, p, found}, nil) {
			found, err = p.next(runes, found)
		}
		if err != nil { // Its own message quotes the text, which may be secret.
			yield(nil, errors.New("the regular expression takes too long on this text"))
		}
	}
}

func (p *Pattern) next(runes []rune, last *regexp2.Match) (*regexp2.Match, error) {
	if last.Length == 0 { // Python tries the same place again, for a longer match.
		notEmpty, err := p.notEmpty()
		if err != nil {
			return nil, err
		}
		if found, err := notEmpty.FindRunesMatchStartingAt(runes, last.Index); found != nil || err != nil ||
			last.Index == len(runes) {
			return found, err
		}
	}
	return p.re.FindRunesMatchStartingAt(runes, last.Index+max(last.Length, 1))
}

// Search returns the first match in text, or nil. A search that backtracks for seconds finds nothing.
func (p *Pattern) Search(text string) *Match {
	for match, err := range p.Matches(text) {
		if err == nil {
			return match
		}
	}
	return nil
}

// Text is what matched.
func (m *Match) Text() string { return m.found.String() }

// Group gives a group by its name or number, and whether it took part in the match.
func (m *Match) Group(name string) (text string, matched bool, err error) {
	number, named := m.pattern.names[name]
	if !named {
		number, err = strconv.Atoi(name)
		if err != nil || number < 0 || number > m.pattern.groups {
			return "", false, fmt.Errorf("the regular expression has no group %s", name)
		}
	}
	group := m.found.GroupByNumber(number)
	return group.String(), len(group.Captures) > 0, nil
}

// Substitute replaces \1, \g<name> and escapes such as \n in template, as Python's re.sub does.
// What it cannot replace stays, and is reported.
func (m *Match) Substitute(template string) (text string, err error) {
	text = reference().ReplaceAllStringFunc(template, func(ref string) string {
		parts := reference().FindStringSubmatch(ref)
		switch escape := parts[3]; {
		case parts[1]+parts[2] != "":
			text, _, absent := m.Group(parts[1] + parts[2])
			if absent == nil {
				return text
			}
			err = absent
		case escape != "" && strings.Contains(`abfnrtv\`, escape):
			return string("\a\b\f\n\r\t\v\\"[strings.Index(`abfnrtv\`, escape)])
		case escape == "" || escape == "0" || 'a' <= escape[0]|0x20 && escape[0]|0x20 <= 'z':
			err = fmt.Errorf("the escape %s in the replacement is not supported", ref)
		}
		return ref
	})
	return text, err
}

// Expand is Substitute for callers that find a mistake by its result.
func (m *Match) Expand(template string) string {
	text, _ := m.Substitute(template)
	return text
}
