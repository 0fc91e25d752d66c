package jinja

import (
	"iter"
	"strconv"
	"strings"

	"cfgdrive/internal/python/pyre"
)

// regex is an expression and the text to run it on.
type regex struct {
	*pyre.Pattern
	call *call
}

// regex reads the expression from the first argument, and its flags from those at ignoreCase and multiline.
func (c *call) regex(ignoreCase, multiline int) regex {
	source := choose(c.flag(ignoreCase), "(?i)", "") + choose(c.flag(multiline), "(?m)", "") + c.strArg(0)
	if c.regexes[source] == nil {
		compiled, err := pyre.Compile(source)
		must(err)
		c.regexes[source] = compiled
		c.spend(1000)
	}
	return regex{c.regexes[source], c}
}

func (r regex) all() iter.Seq[*pyre.Match] {
	return func(yield func(*pyre.Match) bool) {
		for m, err := range r.Matches(r.call.text()) {
			must(err)
			r.call.spend(10)
			if !yield(m) {
				return
			}
		}
	}
}

// first is Python's search, or if anchored its match.
func (r regex) first(anchored bool) *pyre.Match {
	for m := range r.all() {
		return choose(anchored && m.Start > 0, nil, m)
	}
	return nil
}

// group gives a group by name or number. One that took no part gives absent.
func group(m *pyre.Match, name string, absent value) value {
	text, matched, err := m.Group(name)
	must(err)
	return choose[value](matched, str(text), absent)
}

// groups gives all the groups, or the whole match if there are none.
func (r regex) groups(m *pyre.Match, absent value) (groups []value) {
	for i := min(1, r.Groups()); i <= r.Groups(); i++ {
		groups = append(groups, group(m, strconv.Itoa(i), absent))
	}
	return groups
}

func regexReplace(c *call) value {
	var out strings.Builder
	runes := []rune(c.text())
	end := 0
	for m := range c.regex(2, 3).all() {
		limitText(out.Len() + strings.Count(c.strOr(1, ""), `\`)*(m.End-m.Start))
		replacement, err := m.Substitute(c.strOr(1, ""))
		must(err)
		out.WriteString(string(runes[end:m.Start]) + replacement)
		end = m.End
	}
	return str(out.String() + string(runes[end:]))
}

func ansibleSearch(c *call) value {
	wanted := c.rest
	c.bind("regex_search", "ignorecase? multiline?", arguments{named: c.named})
	switch m := c.regex(1, 2).first(false); {
	case m == nil:
		return none{}
	case len(wanted) == 0:
		return str(m.Text())
	default:
		return newList(each(wanted, func(reference value) value {
			return group(m, strings.Trim(strings.TrimPrefix(text(reference), `\g`), `\<>`), none{})
		}))
	}
}

func saltSearch(anchored bool) builtin {
	return builtin{"rgx ignorecase? multiline?", func(c *call) value {
		r := c.regex(1, 2)
		if m := r.first(anchored); m != nil {
			return tuple(r.groups(m, none{})...)
		}
		return none{}
	}}
}

func findAll(c *call) value {
	r := c.regex(2, 1)
	found := &list{}
	for m := range r.all() {
		groups := r.groups(m, str(""))
		found.items = append(found.items, choose[value](len(groups) == 1, groups[0], tuple(groups...)))
	}
	return found
}

func regexTest(anchored bool) builtin {
	return builtin{"pattern ignorecase? multiline?", func(c *call) value {
		return boolean(c.regex(1, 2).first(anchored) != nil)
	}}
}

func escapeRegex(s string) string {
	var out strings.Builder
	for _, r := range s {
		if strings.ContainsRune("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
