package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var textMethodTable lateTable

func textMethods() table { return textMethodTable.get(makeTextMethods) }

func makeTextMethods() table {
	return table{
		"lower":      mapText(lower),
		"upper":      mapText(upper),
		"capitalize": mapText(capitalize),
		"title":      mapText(titleWords),
		"strip":      stripper(strings.TrimFunc),
		"lstrip":     stripper(strings.TrimLeftFunc),
		"rstrip":     stripper(strings.TrimRightFunc),
		"startswith": affixTest(strings.HasPrefix),
		"endswith":   affixTest(strings.HasSuffix),
		"find":       finder(strings.Index, false),
		"rfind":      finder(strings.LastIndex, false),
		"index":      finder(strings.Index, true),
		"rindex":     finder(strings.LastIndex, true),
		"partition":  partitioner(false),
		"rpartition": partitioner(true),
		"ljust":      padder('<'),
		"rjust":      padder('>'),
		"center":     padder('c'),
		"isdigit":    classTest(unicode.IsDigit),
		"isnumeric":  classTest(unicode.IsNumber),
		"isalpha":    classTest(unicode.IsLetter),
		"isalnum":    classTest(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }),
		"isspace":    classTest(isSpace),
		"islower":    {"", func(c *call) value { return boolean(c.text() == lower(c.text()) && c.text() != upper(c.text())) }},
		"isupper":    {"", func(c *call) value { return boolean(c.text() == upper(c.text()) && c.text() != lower(c.text())) }},

		"removeprefix": {"prefix", func(c *call) value { return str(strings.TrimPrefix(c.text(), c.strArg(0))) }},
		"removesuffix": {"suffix", func(c *call) value { return str(strings.TrimSuffix(c.text(), c.strArg(0))) }},
		"count":        {"sub", func(c *call) value { return integer(strings.Count(c.text(), c.strArg(0))) }},
		"split":        {"sep? maxsplit?", func(c *call) value { return strList(split(c.str(), c.or(0, none{}), c.intOr(1, -1))) }},
		"rsplit":       {"sep? maxsplit?", splitFromRight},
		"splitlines":   {"keepends?", func(c *call) value { return strList(splitLines(c.text(), c.flag(0))) }},
		"format":       {"* **", func(c *call) value { return str(c.braceFormat()) }},
		"replace": {"old new count?", func(c *call) value {
			return replace(c.text(), c.strArg(0), c.strArg(1), c.intOr(2, -1))
		}},
		"encode": recode(func(c *call) value { return binaryText(c.text()) }),
		"zfill": {"width", func(c *call) value {
			digits := strings.TrimPrefix(strings.TrimPrefix(c.text(), "+"), "-")
			sign := strings.TrimSuffix(c.text(), digits)
			return str(sign + pad(digits, toInt(c.args[0])-len(sign), '>', "0"))
		}},
		"join": {"items", func(c *call) value {
			return str(join(each(iterate(c.args[0]), func(v value) value { return as[str](v) }), c.text()))
		}},
	}.withAliases("isdecimal", "isdigit")
}

// recode is encode or decode.
func recode(convert func(*call) value) builtin {
	return builtin{"encoding? errors?", func(c *call) value {
		encoding := strings.NewReplacer("-", "", "_", "").Replace(lower(c.strOr(0, "utf8")))
		if encoding != "utf8" && (encoding != "ascii" || !isASCII(repr(c.subject))) {
			panic(failf("only UTF-8 is supported here, or ASCII for text that is ASCII"))
		}
		return convert(c)
	}}
}

func isASCII(s string) bool { return len(s) == utf8.RuneCountInString(s) }

func mapText(convert func(string) string) builtin {
	return builtin{"", func(c *call) value { return str(convert(c.text())) }}
}

// Python changes the length of text for two letters in common use; Go never does.
func lower(s string) string { return strings.ToLower(strings.ReplaceAll(s, "İ", "i\u0307")) }
func upper(s string) string { return strings.ToUpper(strings.ReplaceAll(s, "ß", "SS")) }

func capitalize(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return strings.ToTitle(s[:size]) + lower(s[size:])
}

func titleWords(s string) string {
	return titleAfter(s, func(r rune) bool { return !unicode.IsUpper(r) && !unicode.IsLower(r) })
}

// titleAfter gives a capital to each letter that follows a boundary.
func titleAfter(s string, boundary func(rune) bool) string {
	starts := true
	return strings.Map(func(r rune) rune {
		cased := choose(starts, unicode.ToTitle, unicode.ToLower)(r)
		starts = boundary(r)
		return cased
	}, s)
}

func stripper(trim func(string, func(rune) bool) string) builtin {
	return builtin{"chars?", func(c *call) value {
		if !c.given(0) {
			return str(trim(c.text(), isSpace))
		}
		chars := c.strArg(0)
		return str(trim(c.text(), func(r rune) bool { return strings.ContainsRune(chars, r) }))
	}}
}

func affixTest(has func(s, affix string) bool) builtin {
	return builtin{"affix", func(c *call) value {
		choices := c.args
		if l, ok := c.args[0].(*list); ok && l.kind == tupleKind {
			choices = l.items
		}
		return boolean(slices.ContainsFunc(choices, func(v value) bool { return has(c.text(), string(as[str](v))) }))
	}}
}

func classTest(member func(rune) bool) builtin {
	return builtin{"", func(c *call) value { return boolean(c.text() != "" && strings.TrimFunc(c.text(), member) == "") }}
}

func finder(index func(s, sub string) int, required bool) builtin {
	return builtin{"sub start?", func(c *call) value {
		rest := c.text()
		if c.given(1) {
			rest = text(slice(c.subject, c.args[1], none{}, none{}))
		}
		if i := index(rest, c.strArg(0)); i >= 0 {
			return integer(length(c.subject) - utf8.RuneCountInString(rest[i:]))
		}
		if required {
			panic(failf("the text does not hold %s", repr(c.args[0])))
		}
		return integer(-1)
	}}
}

func partitioner(fromRight bool) builtin {
	return builtin{"sep", func(c *call) value {
		s := c.text()
		separator := separatorOf(c.args[0])
		switch i := choose(fromRight, strings.LastIndex, strings.Index)(s, separator); {
		case i >= 0:
			return tuple(str(s[:i]), str(separator), str(s[i+len(separator):]))
		case fromRight:
			return tuple(str(""), str(""), str(s))
		}
		return tuple(str(s), str(""), str(""))
	}}
}

func separatorOf(v value) string {
	if as[str](v) == "" {
		panic(failf("the separator is empty"))
	}
	return text(v)
}

func padder(align byte) builtin {
	return builtin{"width fillchar?", func(c *call) value {
		fill := c.strOr(1, " ")
		if utf8.RuneCountInString(fill) != 1 {
			panic(failf("the filler must be one character"))
		}
		return str(pad(c.text(), toInt(c.args[0]), align, fill))
	}}
}

// pad aligns as format's <, > and ^ do, or with 'c' as str.center, which differs from ^ in where an odd space goes.
func pad(s string, width int, align byte, fill string) string {
	spare := max(0, max(width, 0)-utf8.RuneCountInString(s))
	left := 0
	switch align {
	case '>':
		left = spare
	case '^':
		left = spare / 2
	case 'c':
		left = spare/2 + spare&width&1
	}
	return repeat(fill, left) + s + repeat(fill, spare-left)
}

func replace(s, old, with string, count int) str {
	found := strings.Count(s, old)
	limitText(len(s) + choose(count < 0, found, min(found, count))*(len(with)-len(old)))
	return str(strings.Replace(s, old, with, count))
}

func split(s string, separator value, limit int) (parts []string) {
	if !is[none](separator) {
		limitItems(strings.Count(s, separatorOf(separator)))
		return strings.SplitN(s, text(separator), choose(limit < 0, -1, min(limit, maxItems)+1))
	}
	for s = strings.TrimLeftFunc(s, isSpace); s != ""; s = strings.TrimLeftFunc(s, isSpace) {
		end := strings.IndexFunc(s, isSpace)
		if end < 0 || len(parts) == limit {
			end = len(s)
		}
		parts = append(parts, s[:end])
		s = s[end:]
	}
	return parts
}

func splitFromRight(c *call) value {
	separator := c.or(0, none{})
	if c.given(0) {
		separator = str(reverseText(c.strArg(0)))
	}
	parts := strList(split(reverseText(c.text()), separator, c.intOr(1, -1))).items
	return newList(each(reversed(parts), func(v value) value { return str(reverseText(text(v))) }))
}

func reverseText(s string) string {
	runes := []rune(s)
	slices.Reverse(runes)
	return string(runes)
}

func splitLines(s string, keepEnds bool) (lines []string) {
	for s != "" {
		end := strings.IndexAny(s, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return append(lines, s)
		}
		_, size := utf8.DecodeRuneInString(s[end:])
		if strings.HasPrefix(s[end:], "\r\n") {
			size = 2
		}
		lines = append(lines, s[:choose(keepEnds, end+size, end)])
		s = s[end+size:]
	}
	return lines
}
