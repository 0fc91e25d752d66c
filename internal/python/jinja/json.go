package jinja

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

// jsonStyle holds the options of Python's json.dumps.
type jsonStyle struct {
	indent        int // negative for one line
	sorted, ascii bool
	comma, colon  string // empty for the usual
}

func (style jsonStyle) encode(v value) string {
	if style.comma == "" {
		style.comma, style.colon = choose(style.indent < 0, ", ", ","), ": "
	}
	var out strings.Builder
	style.write(&out, v, walk{})
	return out.String()
}

func (style jsonStyle) write(out *strings.Builder, v value, level walk) {
	limitText(out.Len())
	switch v := v.(type) {
	case str:
		style.quote(out, string(v))
	case *list:
		style.members(out, "[]", v.items, level.depth, func(item value) { style.write(out, item, level.deeper()) })
	case *dict:
		keys := v.keys
		if style.sorted {
			keys = sorted(keys, func(key value) value { return key }, false)
		}
		style.members(out, "{}", keys, level.depth, func(key value) {
			style.quote(out, jsonScalar(key))
			out.WriteString(style.colon)
			style.write(out, v.get(key), level.deeper())
		})
	default:
		out.WriteString(jsonScalar(v))
	}
}

func jsonScalar(v value) string {
	switch v := v.(type) {
	case str:
		return string(v)
	case none:
		return "null"
	case boolean:
		return lower(text(v))
	case float:
		return strings.NewReplacer("inf", "Infinity", "nan", "NaN").Replace(text(v))
	case integer, huge:
		return text(v)
	}
	panic(failf("%s cannot be written as JSON here", defined(v).typeName()))
}

func (style jsonStyle) members(out *strings.Builder, brackets string, items []value, depth int, write func(value)) {
	newLine := func(depth int) {
		if style.indent >= 0 && len(items) > 0 {
			out.WriteString("\n" + repeat(repeat(" ", style.indent), depth))
		}
	}
	out.WriteByte(brackets[0])
	for i, item := range items {
		out.WriteString(choose(i > 0, style.comma, ""))
		newLine(depth + 1)
		write(item)
	}
	newLine(depth)
	out.WriteByte(brackets[1])
}

func (style jsonStyle) quote(out *strings.Builder, s string) {
	out.WriteByte('"')
	for _, r := range s {
		switch i := strings.IndexRune("\"\\\n\r\t\b\f", r); {
		case i >= 0:
			out.WriteString(`\` + `"\nrtbf`[i:i+1])
		case r < ' ' || r > '~' && style.ascii:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(out, `\u%04x`, unit)
			}
		default:
			out.WriteRune(r)
		}
	}
	out.WriteByte('"')
}
