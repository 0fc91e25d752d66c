package jinja

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"slices"
	"strings"
)

// sharedFilters are those that Salt and Ansible both add to Jinja.
func sharedFilters() table {
	return table{
		"quote":         {"", func(c *call) value { return str(shellQuote(choose(is[none](c.subject), "", c.text()))) }},
		"md5":           digestFilter("md5"),
		"sha1":          digestFilter("sha1"),
		"regex_escape":  mapText(escapeRegex),
		"regex_replace": {"pattern replacement? ignorecase? multiline?", regexReplace},
		"flatten": {"levels? skip_nulls?", func(c *call) value {
			// Salt's second argument is the opposite one, preserve_nulls.
			return newList(flatten(c.items(), c.intOr(0, maxItems), choose(c.dialect == Salt, !c.flag(1), c.flagOr(1, true)),
				walk{}))
		}},
		"union":                setFilter(func(_, _ bool) bool { return true }),
		"intersect":            setFilter(func(inA, inB bool) bool { return inA && inB }),
		"difference":           setFilter(func(_, inB bool) bool { return !inB }),
		"symmetric_difference": setFilter(func(inA, inB bool) bool { return inA != inB }),
		"zip":                  {"*", zip},
		"product":              {"*", product},
	}
}

func shellQuote(s string) string {
	if s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r > '~' || !isWordRune(r) && !strings.ContainsRune("@%+=:,./-", r)
	}) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'"
}

func digest(algorithm, data string) string {
	newHash := map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384,
		"sha512": sha512.New,
	}[algorithm]
	if newHash == nil {
		panic(failf("the hash %q is not supported", algorithm))
	}
	h := newHash()
	h.Write([]byte(data))
	return hex.EncodeToString(h.Sum(nil))
}

func digestFilter(algorithm string) builtin {
	return mapText(func(s string) string { return digest(algorithm, s) })
}

func encodeBase64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func decodeBase64(s string) string {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(s), ""))
	must(err)
	return string(data)
}

func flatten(items []value, levels int, skipNulls bool, level walk) (flat []value) {
	for _, item := range items {
		switch {
		case skipNulls && (is[none](item) || item == str("None") || item == str("null")):
		case is[*list](item) && levels > 0:
			flat = append(flat, flatten(iterate(item), levels-1, skipNulls, level.deeper())...)
		default:
			flat = append(flat, item)
		}
		limitItems(len(flat))
	}
	return flat
}

func zip(c *call) value {
	rows := each(c.items(), func(v value) value { return tuple(v) })
	for _, other := range c.rest {
		items := iterate(other)
		rows = rows[:min(len(rows), len(items))]
		for i, row := range rows {
			rows[i] = binary("+", row, tuple(items[i]))
		}
	}
	return c.lazy(rows)
}

func product(c *call) value {
	rows := []value{tuple()}
	for _, factor := range append([]value{c.subject}, c.rest...) {
		items := iterate(factor)
		limitItems(len(rows) * len(items))
		c.spend(len(rows) * len(items))
		var longer []value
		for _, row := range rows {
			longer = append(longer, each(items, func(v value) value { return binary("+", row, tuple(v)) })...)
		}
		rows = longer
	}
	return c.lazy(rows)
}

// merge gives base with over laid on it. If deep, inner maps are merged too. The function lists joins two lists.
func merge(base, over *dict, deep bool, lists func(base, over []value) []value, level walk) *dict {
	result := base.clone()
	for key, v := range over.all() {
		switch old := base.get(key); {
		case deep && is[*dict](old) && is[*dict](v):
			v = merge(as[*dict](old), as[*dict](v), deep, lists, level.deeper())
		case is[*list](old) && is[*list](v):
			v = newList(lists(iterate(old), iterate(v)))
		}
		result.set(key, v)
	}
	return result
}

func replaceList(_, over []value) []value { return slices.Clone(over) }
