package jinja

import (
	"fmt"
	"math"
	"math/big"
	"net/url"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

var filterTables [CloudInit + 1]lateTable

func filtersOf(dialect Dialect) table {
	return filterTables[dialect].get(func() table {
		return merged(valueFilters(), textFilters(), listFilters(), choose(dialect == Salt, saltFilters, ansibleFilters)())
	})
}

func findFilter(pos diag.Pos, dialect Dialect, name string) namedBuiltin {
	return filtersOf(dialect).find(pos, "filter", name)
}

func valueFilters() table {
	htmlSafe := strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`)
	return table{
		"default": {"!default_value? boolean?", func(c *call) value {
			if isUndefined(c.subject) || c.flag(1) && !truth(c.subject) {
				return c.or(0, str(""))
			}
			return c.subject
		}},
		"abs":   {"", func(c *call) value { return signed(choose(math.Signbit(toFloat(c.subject)), "-", "+"), c.subject) }},
		"int":   {"default? base?", intFilter},
		"float": {"default?", floatFilter},
		"round": {"precision? method?", roundFilter},
		"attr": {"name", func(c *call) value {
			return orElse(attributeOf(c.subject, c.strArg(0)), &undefined{owner: c.subject, key: c.args[0]})
		}},
		"tojson": {"indent? sort_keys?", func(c *call) value {
			encoded := encodeJSON(c.subject, pyyaml.JSONStyle{Indent: c.intOr(0, -1), ASCII: true}, c.flagOr(1, c.dialect != Salt))
			return str(htmlSafe.Replace(encoded))
		}},
		"pprint":         {"", func(c *call) value { return str(pretty(c.subject, 0, 0, walk{}.deeper())) }},
		"filesizeformat": {"binary?", fileSize},
	}.withAliases("d", "default")
}

func intFilter(c *call) value {
	v := c.subject
	if s, ok := v.(str); ok {
		if i, ok := parseInt(string(s), c.intOr(1, 10)); ok {
			return i
		}
		if f, ok := parseFloat(string(s)); ok {
			v = float(f)
		}
	}
	switch {
	case is[huge](v):
		return v
	case isInteger(v):
		return integer(toInt(v))
	case is[float](v) && !math.IsNaN(toFloat(v)):
		return truncate(toFloat(v))
	}
	return c.or(0, integer(0))
}

func floatFilter(c *call) value {
	if isNumber(c.subject) {
		return float(toFloat(c.subject))
	}
	if is[str](c.subject) || is[huge](c.subject) {
		if f, ok := parseFloat(c.text()); ok {
			return float(f)
		}
	}
	return c.or(0, float(0))
}

func roundFilter(c *call) value {
	f := toFloat(c.subject)
	places := max(-300, min(300, c.intOr(0, 0)))
	if method := c.strOr(1, "common"); method != "common" {
		toward := map[string]func(float64) float64{"ceil": math.Ceil, "floor": math.Floor}[method]
		if toward == nil {
			panic(failf("the method of round is common, ceil or floor"))
		}
		return float(float64(truncate(toward(f*math.Pow10(places)))) / math.Pow10(places))
	}
	if math.IsInf(f, 0) || math.IsNaN(f) || is[integer](c.subject) && places >= 0 {
		return c.subject
	}
	// Python rounds the exact value, and a tie to the even digit.
	scale, _ := new(big.Rat).SetString(fmt.Sprintf("1e%d", places))
	scaled := new(big.Rat).Mul(new(big.Rat).SetFloat64(f), scale)
	whole, _ := new(big.Rat).SetString(new(big.Float).SetPrec(4096).SetRat(scaled).Text('f', 0))
	rounded, _ := whole.Quo(whole, scale).Float64()
	if isInteger(c.subject) {
		return truncate(rounded)
	}
	return float(math.Copysign(rounded, f))
}

func fileSize(c *call) value {
	size, ok := parseFloat(c.text())
	base := choose(c.flag(0), 1024.0, 1000.0)
	switch {
	case !ok:
		panic(failf("filesizeformat needs a number"))
	case size < base:
		return str(text(truncate(size)) + choose(size == 1, " Byte", " Bytes"))
	}
	units := choose(c.flag(0), "KMGTPEZY", "kMGTPEZY")
	i := 0
	for i < len(units)-1 && size >= power(base, float64(i+2)) {
		i++
	}
	return str(fmt.Sprintf("%.1f %c%s", base*size/power(base, float64(i+2)), units[i], choose(c.flag(0), "iB", "B")))
}

func textFilters() table {
	return table{
		"string":     mapText(func(s string) string { return s }),
		"lower":      mapText(lower),
		"upper":      mapText(upper),
		"capitalize": mapText(capitalize),
		"title": mapText(func(s string) string {
			return titleAfter(s, func(r rune) bool { return isSpace(r) || strings.ContainsRune("-({[<", r) })
		}),
		"escape": mapText(strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "'", "&#39;", `"`, "&#34;").Replace),
		"trim":   stripper(strings.TrimFunc),
		"center": {"width?", func(c *call) value { return str(pad(c.text(), c.intOr(0, 80), 'c', " ")) }},
		"replace": {"old new count?", func(c *call) value {
			return replace(c.text(), text(c.args[0]), text(c.args[1]), c.intOr(2, -1))
		}},
		"indent":    {"width? first? blank?", indent},
		"truncate":  {"length? killwords? end? leeway?", truncateText},
		"urlencode": {"", urlEncode},
		"wordcount": {"", func(c *call) value {
			return integer(len(strings.FieldsFunc(c.text(), func(r rune) bool { return !isWordRune(r) })))
		}},
		"format": {"* **", func(c *call) value {
			if c.named.size() == 0 {
				return str(percentFormat(c.text(), tuple(c.rest...)))
			}
			if len(c.rest) > 0 {
				panic(failf("format takes positional or named arguments, not both"))
			}
			return str(percentFormat(c.text(), c.named))
		}},
	}.withAliases("e", "escape", "safe", "string")
}

func indent(c *call) value {
	margin, ok := c.or(0, integer(4)).(str)
	if !ok {
		margin = str(repeat(" ", c.intOr(0, 4)))
	}
	lines := splitLines(c.str()+"\n", false)
	limitText(len(lines) * len(margin))
	for i, line := range lines {
		if choose(i == 0, c.flag(1), line != "" || c.flag(2)) {
			lines[i] = string(margin) + line
		}
	}
	return str(strings.Join(lines, "\n"))
}

func truncateText(c *call) value {
	runes := []rune(c.str())
	limit := c.intOr(0, 255)
	end := c.strOr(2, "...")
	leeway := c.intOr(3, 5)
	if limit < length(str(end)) || leeway < 0 {
		panic(failf("truncate needs a length that can hold its ending, and no negative leeway"))
	}
	if len(runes)-leeway <= limit {
		return c.subject
	}
	kept := string(runes[:limit-length(str(end))])
	if space := strings.LastIndexByte(kept, ' '); space >= 0 && !c.flag(1) {
		kept = kept[:space]
	}
	return str(kept + end)
}

func urlEncode(c *call) value {
	if is[str](c.subject) || !isIterable(c.subject) {
		return str(strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(c.text())))
	}
	pairs := c.items()
	if d, ok := c.subject.(*dict); ok {
		pairs = d.pairs()
	}
	return str(join(each(pairs, func(pair value) value {
		one := toDict(tuple(pair))
		return str(url.QueryEscape(text(one.keys[0])) + "=" + url.QueryEscape(text(one.values[0])))
	}), "&"))
}
