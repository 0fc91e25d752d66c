package jinja

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/pyyaml"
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
	style.write(&out, v, 0)
	return out.String()
}

func (style jsonStyle) write(out *strings.Builder, v value, depth int) {
	limitText(out.Len())
	switch v := v.(type) {
	case str:
		style.quote(out, string(v))
	case *list:
		style.members(out, "[]", v.items, depth, func(item value) { style.write(out, item, deeper(depth)) })
	case *dict:
		keys := v.keys
		if style.sorted {
			keys = sorted(keys, func(key value) value { return key }, false)
		}
		style.members(out, "{}", keys, depth, func(key value) {
			style.quote(out, jsonScalar(key))
			out.WriteString(style.colon)
			style.write(out, v.get(key), deeper(depth))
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

// ParseJSON reads JSON as Python does, keeping the order of keys. YAML 1.1 is
// no substitute: to it 1e3 is text, and a surrogate pair is an error.
func ParseJSON(file string, data []byte) (node *pyyaml.Node, err error) {
	pos := diag.Pos{File: file}
	defer catch(&pos, &err)
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		pos.Line = 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
	}
	return toNode(parseJSON(string(data)), pos, 0), nil
}

func parseJSON(source string) value {
	decoder := json.NewDecoder(strings.NewReader(source))
	decoder.UseNumber()
	v := decodeJSON(decoder, 0)
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		panic(failf("not valid JSON: there is more after the first value"))
	}
	return v
}

// decodeJSON gives nil at the end of a list or map.
func decodeJSON(decoder *json.Decoder, depth int) value {
	token, err := decoder.Token()
	if err != nil {
		panic(failf("not valid JSON: %v", err))
	}
	switch token := token.(type) {
	case string:
		return str(token)
	case bool:
		return boolean(token)
	case json.Number:
		return fromNode(&pyyaml.Node{Kind: choose(strings.ContainsAny(token.String(), ".eE"), pyyaml.Float, pyyaml.Int), Text: token.String()})
	case json.Delim:
		if token == ']' || token == '}' {
			return nil
		}
		l, d := &list{}, &dict{}
		for item := decodeJSON(decoder, deeper(depth)); item != nil; item = decodeJSON(decoder, depth+1) {
			if token == '[' {
				l.items = append(l.items, item)
			} else {
				d.set(item, decodeJSON(decoder, depth+1))
			}
		}
		return choose[value](token == '[', l, d)
	}
	return none{}
}
