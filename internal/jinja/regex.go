package jinja

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// regex is a Python regular expression, run on one subject by Go's engine.
// What that engine lacks, such as look-ahead, is refused.
type regex struct {
	subject string
	// whole starts at the subject's start. after starts at the character before a place, so that ^ and \b see it.
	whole, after *regexp.Regexp
}

// regexOn reads the flags from the arguments at ignoreCase and multiline.
func (c *call) regexOn(subject, pattern string, ignoreCase, multiline int) regex {
	flags := choose(c.flag(ignoreCase), "(?i)", "") + choose(c.flag(multiline), "(?m)", "")
	translated := translateRegex(flags+pattern, subject)
	compiled, known := c.regexes[translated]
	if !known {
		var err error
		if compiled.whole, err = regexp.Compile(translated); err != nil {
			panic(failf("the regular expression %s is not valid or not supported: %v", repr(str(pattern)), err).
				fix("look-ahead, look-behind and back-references are not supported"))
		}
		compiled.after, err = regexp.Compile(`\A(?s:..*?)(` + translated + `)`)
		must(err)
		c.regexes[translated] = compiled
		c.spend(1000)
	}
	compiled.subject = subject
	return compiled
}

var (
	regexPart     = lazyPattern(`(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{,\d+\}|\$`)
	regexEscape   = lazyPattern(`(?s)\\.|\[`)
	multilineFlag = lazyPattern(`^(\(\?\w+\))*\(\?\w*m\w*\)`)
)

// translateRegex rewrites the parts of a pattern that mean something else in Go.
func translateRegex(pattern, subject string) string {
	ascii := len(subject) == utf8.RuneCountInString(subject)
	members := func(escape string) string {
		switch escape {
		case `\s`, `\S`:
			return `\s\v\x1c-\x1f\x85\pZ`
		case `\d`, `\D`:
			return `\p{Nd}`
		}
		return `\pL\pN_`
	}
	inClass := func(part string) string {
		switch {
		case part == "[":
			return `\[`
		case part == `\s` || !ascii && (part == `\d` || part == `\w`):
			return members(part)
		case !ascii && strings.ContainsAny(part, "SDWbB"), strings.ContainsAny(part, "pPQCz"):
			panic(failf("%s is not supported in this regular expression", part))
		}
		return part
	}
	return regexPart().ReplaceAllStringFunc(pattern, func(part string) string {
		switch {
		case part == "$" && strings.HasSuffix(subject, "\n") && !multilineFlag().MatchString(pattern):
			// Python's $ also matches before a last newline, which Go can say only if that is the only one.
			if strings.Count(subject, "\n") > 1 {
				panic(failf("$ is not supported on several lines that end in a newline").fix(`pass multiline=True, use \Z, or trim the text`))
			}
			return "(?m:$)"
		case part == `\Z`:
			return `\z`
		case part[0] == '{':
			return "{0" + part[1:]
		case part[0] == '[':
			return "[" + regexEscape().ReplaceAllStringFunc(part[1:], inClass)
		case part == `\s` || !ascii && strings.ContainsAny(part, "dw"):
			return "[" + members(part) + "]"
		case part == `\S` || !ascii && strings.ContainsAny(part, "DW"):
			return "[^" + members(part) + "]"
		}
		return inClass(part)
	})
}

// match holds the start and end of each group, or -1.
type match []int

// find gives the first match at or after the byte at, or nil.
func (r regex) find(at int) match {
	if at == 0 {
		return r.whole.FindStringSubmatchIndex(r.subject)
	}
	_, size := utf8.DecodeLastRuneInString(r.subject[:at])
	m := r.after.FindStringSubmatchIndex(r.subject[at-size:])
	if m == nil {
		return nil
	}
	for i := range m {
		m[i] += choose(m[i] < 0, 0, at-size)
	}
	return m[2:]
}

// atStart is Python's match, where find(0) is its search.
func (r regex) atStart() match {
	m := r.find(0)
	return choose(m != nil && m[0] == 0, m, nil)
}

// findAll differs from Go's in that an empty match may follow another match.
func (r regex) findAll() (matches []match) {
	for m := r.find(0); m != nil; {
		matches = append(matches, m)
		limitItems(len(matches))
		_, size := utf8.DecodeRuneInString(r.subject[m[1]:])
		if m[0] == len(r.subject) {
			break
		}
		m = r.find(m[1] + choose(m[0] == m[1], size, 0))
	}
	return matches
}

// group gives a group by name or number. One that took no part gives absent.
func (r regex) group(m match, name string, absent value) value {
	i := r.whole.SubexpIndex(name)
	if number, numeric := parseInt(name, 10); numeric {
		i = int(number)
	}
	switch {
	case i < 0 || i > r.whole.NumSubexp():
		panic(failf("the regular expression has no group %s", name))
	case m[2*i] < 0:
		return absent
	}
	return str(r.subject[m[2*i]:m[2*i+1]])
}

// groups gives all the groups, or the whole match if there are none.
func (r regex) groups(m match, absent value) (groups []value) {
	for i := min(1, r.whole.NumSubexp()); i <= r.whole.NumSubexp(); i++ {
		groups = append(groups, r.group(m, text(integer(i)), absent))
	}
	return groups
}

var replacementEscape = lazyPattern(`(?s)\\(?:g<(\w+)>|([1-9]\d?)|(.?))`)

func regexReplace(c *call) value {
	r, replacement := c.regexOn(c.text(), c.strArg(0), 2, 3), c.strOr(1, "")
	var out strings.Builder
	end := 0
	for _, m := range r.findAll() {
		out.WriteString(r.subject[end:m[0]])
		out.WriteString(replaceFields(replacementEscape(), replacement, func(parts []string) string {
			switch i := strings.Index(`abfnrtv\`, parts[3]); {
			case parts[1]+parts[2] != "":
				return text(r.group(m, parts[1]+parts[2], str("")))
			case parts[3] == "" || i < 0 && strings.ContainsFunc(parts[3], isWordRune):
				panic(failf("the escape %s in the replacement is not supported", parts[0]))
			case i >= 0:
				return "\a\b\f\n\r\t\v\\"[i : i+1]
			}
			return parts[0]
		}))
		limitText(out.Len())
		end = m[1]
	}
	return str(out.String() + r.subject[end:])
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

func regexTest(anchored bool) builtin {
	return builtin{"pattern ignorecase? multiline?", func(c *call) value {
		r := c.regexOn(c.text(), c.strArg(0), 1, 2)
		return boolean(choose(anchored, r.atStart(), r.find(0)) != nil)
	}}
}
