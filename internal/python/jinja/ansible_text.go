package jinja

import (
	"net/url"
	"strings"
)

func ansibleTextFilters() table {
	return table{
		"urlsplit":   {"query?", splitURL},
		"type_debug": {"", pythonType},
		"urldecode": mapText(func(s string) string {
			decoded, err := url.QueryUnescape(s)
			must(err)
			return decoded
		}),
	}
}

func comment(c *call) value {
	style, known := map[string]struct{ first, mark, last string }{
		"plain": {mark: "# "}, "erlang": {mark: "% "}, "c": {mark: "// "},
		"cblock": {"/*", " * ", " */"}, "xml": {"<!--", " - ", "-->"},
	}[c.strOr(0, "plain")]
	if !known {
		panic(failf("the style of a comment is plain, erlang, c, cblock or xml"))
	}
	mark := c.strOr(1, style.mark)
	bare := strings.TrimRightFunc(mark, isSpace)
	line := func(s string) string { return choose(s == "" || s == "\n", s, s+"\n") }
	above := line(c.strOr(6, style.first)) + repeat(line(c.strOr(2, bare)), c.intOr(4, 1))
	below := repeat("\n"+c.strOr(3, bare), c.intOr(5, 1))
	if last := c.strOr(7, style.last); last != "" {
		below += "\n" + last
	}
	lines := strings.ReplaceAll(mark+string(replace(c.str(), "\n", "\n"+mark, -1)), mark+"\n", bare+"\n")
	return str(above + lines + below)
}

var urlParts = lazyPattern(`(?s)^(?:([a-zA-Z][-+.a-zA-Z\d]*):)?` +
	`(?://((?:([^/?#:]*)(:[^/?#]*)?(@))?(?:\[([^\]]*)\]|([^/?#:]*))(?::([^/?#]*))?))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$`)

// splitURL is Python's urlsplit, which decodes nothing and refuses little.
func splitURL(c *call) value {
	m := urlParts().FindStringSubmatch(c.str())
	when := func(present bool, v value) value { return choose[value](present, v, none{}) }
	if m[8] != "" && (!isNumeral(m[8]) || atoi(m[8]) > 65535) {
		panic(failf("the port of the URL is not a number up to 65535"))
	}
	host := lower(m[6] + m[7])
	parts := (&dict{}).set(str("fragment"), str(m[11])).
		set(str("hostname"), when(host != "", str(host))).
		set(str("netloc"), str(m[2])).
		set(str("password"), when(m[4] != "", str(strings.TrimPrefix(m[4], ":")))).
		set(str("path"), str(m[9])).
		set(str("port"), when(m[8] != "", integer(atoi(m[8])))).
		set(str("query"), str(m[10])).
		set(str("scheme"), str(lower(m[1]))).
		set(str("username"), when(m[5] != "", str(m[3])))
	if c.strOr(0, "") == "" {
		return parts
	}
	return defined(c.item(parts, c.args[0]))
}

func pythonType(c *call) value {
	switch v := c.subject.(type) {
	case none:
		return str("NoneType")
	case boolean:
		return str("bool")
	case integer, huge:
		return str("int")
	case float:
		return str("float")
	case str:
		return str("str")
	case *dict:
		return str("dict")
	case *list:
		return str(choose(v.kind == tupleKind, "tuple", "list"))
	}
	panic(failf("type_debug of %s is not supported", c.subject.typeName()))
}
