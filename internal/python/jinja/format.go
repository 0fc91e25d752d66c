package jinja

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

func lazyPattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

var (
	braceField = lazyPattern(`\{\{|\}\}|\{([^{}!:.\[]*)([^{}!:]*)(![rs])?(?::([^{}]*))?\}|[{}]`)
	bracePath  = lazyPattern(`\.([^.\[]+)|\[([^\]]+)\]|.`)
	braceSpec  = lazyPattern(`^(?:(.)?([<>^]))?([-+ ])?(#)?(0)?(\d{0,8})([,_])?(?:\.(\d{1,4}))?([sdboxXeEfFgG%]?)$`)
)

// replaceFields replaces each match of pattern by what fill makes of its groups.
func replaceFields(pattern *regexp.Regexp, s string, fill func(groups []string) string) string {
	var out strings.Builder
	groups := make([]string, pattern.NumSubexp()+1)
	end := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(s, -1) {
		for i := range groups {
			groups[i] = s[max(at[2*i], 0):max(at[2*i+1], 0)]
		}
		out.WriteString(s[end:at[0]])
		out.WriteString(fill(groups))
		limitText(out.Len())
		end = at[1]
	}
	return out.String() + s[end:]
}

// layout is what both of Python's format languages can ask for.
type layout struct {
	fill, sign, grouping string
	align                byte // '<', '>', '^', or '=' for zeros after the sign
	prefixed             bool
	width, precision     int // the precision is -1 if there is none
	verb                 string
}

func atoi(digits string) int {
	if digits == "" {
		return 0
	}
	n, _ := strconv.Atoi(digits)
	return n
}

// percentFormat is Python's format % operand.
func percentFormat(format string, operand value) string {
	pending := []value{defined(operand)}
	if l, ok := operand.(*list); ok && l.kind == tupleKind {
		pending = l.items
	}
	var out strings.Builder
	for rest := format; rest != ""; {
		plain, after, found := strings.Cut(rest, "%")
		out.WriteString(plain)
		if !found {
			break
		}
		var field percentField
		field, rest = cutPercentField(after)
		switch {
		case field == percentField{verb: "%"}:
			out.WriteString("%")
		case field.key != "":
			name := str(field.key[1 : len(field.key)-1])
			out.WriteString(field.format(orElse(as[*dict](operand).get(name), &undefined{owner: operand, key: name})))
		case len(pending) == 0:
			panic(failf("the format has more fields than there are values"))
		default:
			out.WriteString(field.format(pending[0]))
			pending = pending[1:]
		}
		limitText(out.Len())
	}
	if len(pending) > 0 && !is[*dict](operand) {
		panic(failf("there are more values than the format has fields"))
	}
	return out.String()
}

// percentField is what follows a %, part by part as written.
type percentField struct{ key, flags, width, precision, verb string }

func cutPercentField(s string) (field percentField, rest string) {
	take := func(n int) (taken string) {
		taken = s[:n]
		s = s[n:]
		return taken
	}
	span := func(from int, set string, most int) int {
		return min(len(s)-len(strings.TrimLeft(s[from:], set)), most)
	}
	if strings.HasPrefix(s, "(") {
		field.key = take(strings.IndexByte(s, ')') + 1)
	}
	field.flags = take(span(0, "-+ #0", len(s)))
	field.width = take(span(0, "0123456789", 8))
	if strings.HasPrefix(s, ".") {
		field.precision = take(span(1, "0123456789", 5))
	}
	take(span(0, "hlL", 1))
	field.verb = take(min(1, len(s)))
	return field, s
}

func (field percentField) format(v value) string {
	has := func(flag string) bool { return strings.Contains(field.flags, flag) }
	l := layout{
		fill: " ", align: choose[byte](has("-"), '<', '>'), prefixed: has("#"),
		width: atoi(field.width), precision: -1, verb: field.verb,
	}
	if field.precision != "" {
		l.precision = atoi(field.precision[1:])
	}
	switch field.verb {
	case "s":
		return l.text(text(v))
	case "r":
		return l.text(repr(v))
	case "d", "i", "u":
		l.verb = "d"
		if is[float](v) {
			v = truncate(toFloat(v))
		}
	case "o", "x", "X", "e", "E", "f", "F", "g", "G":
	default:
		panic(failf("%%%s in a format is not supported", field.verb).fix("write %%%% for a percent sign"))
	}
	l.sign = choose(has("+"), "+", choose(has(" "), " ", ""))
	if has("0") && !has("-") {
		l.fill, l.align = "0", '='
	}
	return l.number(v)
}

// braceFormat is Python's str.format.
func (c *call) braceFormat() string {
	next := 0
	return replaceFields(braceField(), c.text(), func(groups []string) string {
		switch groups[0] {
		case "{{", "}}":
			return groups[0][:1]
		case "{", "}":
			panic(failf("the format has a lone %s, or a field that is not supported", groups[0]))
		}
		name := groups[1]
		if name == "" {
			name = strconv.Itoa(next)
			next++
		}
		v := c.named.get(str(name))
		if index, numeric := parseInt(name, 10); numeric && index >= 0 {
			v = itemOf(newList(c.rest), index)
		}
		if v == nil {
			panic(failf("the format has a field {%s}, and no value for it", name))
		}
		for _, step := range bracePath().FindAllStringSubmatch(groups[2], -1) {
			key := value(str(step[1] + step[2]))
			if index, numeric := parseInt(step[2], 10); numeric {
				key = index
			}
			v = c.item(v, key)
		}
		if groups[3] != "" {
			v = str(choose(groups[3] == "!r", repr, text)(v))
		}
		return formatBraceField(v, groups[4])
	})
}

func formatBraceField(v value, spec string) string {
	if spec == "" {
		return text(v)
	}
	groups := braceSpec().FindStringSubmatch(spec)
	if groups == nil || groups[5] != "" && groups[7] != "" {
		panic(failf("the format %q is not supported", spec))
	}
	l := layout{
		fill: cmp.Or(groups[1], groups[5], " "), sign: strings.TrimPrefix(groups[3], "-"), prefixed: groups[4] != "",
		width: atoi(groups[6]), grouping: groups[7], precision: atoi(cmp.Or(groups[8], "-1")), verb: groups[9],
	}
	if s, ok := v.(str); ok && (l.verb == "" || l.verb == "s") {
		l.align = cmp.Or(groups[2], "<")[0]
		return l.text(string(s))
	}
	l.align = cmp.Or(groups[2], choose(groups[5] != "", "=", ">"))[0]
	return l.number(v)
}

func (l layout) text(s string) string {
	if runes := []rune(s); l.precision >= 0 && l.precision < len(runes) {
		s = string(runes[:l.precision])
	}
	return pad(s, l.width, l.align, l.fill)
}

func (l layout) number(v value) string {
	digits, negative := strings.CutPrefix(l.digits(v), "-")
	sign := choose(negative, "-", l.sign)
	if l.prefixed && strings.ContainsAny(l.verb, "boxX") {
		sign += "0" + l.verb
	}
	if l.grouping != "" {
		for at := len(digits) - len(strings.TrimLeft(digits, "0123456789")) - 3; at > 0; at -= 3 {
			digits = digits[:at] + l.grouping + digits[at:]
		}
	}
	if strings.ContainsAny(l.verb, "XEFG") {
		digits = strings.ToUpper(digits)
	}
	if l.align == '=' {
		return sign + pad(digits, l.width-len(sign), '>', l.fill)
	}
	return pad(sign+digits, l.width, l.align, l.fill)
}

func (l layout) digits(v value) string {
	base := 0
	if i := strings.Index("bodxX", l.verb); i >= 0 && l.verb != "" {
		base = [...]int{2, 8, 10, 16, 16}[i]
	}
	switch {
	case l.verb == "s", l.precision >= 0 && (base != 0 || l.verb == ""), l.prefixed && base == 0,
		l.grouping != "" && base != 0 && base != 10:
		panic(failf("this format is not supported for %s", defined(v).typeName()))
	case base != 0 || l.verb == "" && isInteger(v):
		return strconv.FormatInt(int64(toInt(v)), cmp.Or(base, 10))
	}
	f := toFloat(v)
	precision := choose(l.precision < 0, 6, l.precision)
	switch {
	case l.verb == "" || math.IsInf(f, 0) || math.IsNaN(f):
		return text(v)
	case l.verb == "%":
		return strconv.FormatFloat(f*100, 'f', precision, 64) + "%"
	case l.verb == "g" || l.verb == "G":
		precision = max(precision, 1)
	}
	return strconv.FormatFloat(f, strings.ToLower(l.verb)[0], precision, 64)
}
