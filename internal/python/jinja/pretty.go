package jinja

import (
	"strings"
	"unicode/utf8"
)

// pageWidth is that of Python's pprint.
const pageWidth = 80

// pretty is Python's pprint.pformat, for a value that starts in column indent and has `after` characters behind it.
func pretty(v value, indent, after int, level walk) string {
	flat := repr(sortedMaps(v, level))
	if utf8.RuneCountInString(flat) <= pageWidth-indent-after {
		return flat
	}
	var parts []value
	behind := func(i, count int) int { return choose(i == count-1, after+1, 1) }
	switch v := sortedMaps(v, level).(type) {
	case *dict:
		for i, key := range v.keys {
			label := repr(key) + ": "
			column := indent + 1 + utf8.RuneCountInString(label)
			parts = append(parts, str(label+pretty(v.values[i], column, behind(i, len(v.keys)), level.deeper())))
		}
	case *list:
		for i, item := range v.items {
			parts = append(parts, str(pretty(item, indent+1, behind(i, len(v.items)), level.deeper())))
		}
		if v.kind == tupleKind && len(parts) == 1 {
			return "(" + pretty(v.items[0], indent+1, after+2, level.deeper()) + ",)"
		}
	case str:
		if strings.ContainsFunc(string(v), isSpace) {
			panic(failf("Python would fold this long text, which is not supported").fix("use a filter that writes JSON or YAML"))
		}
	}
	if parts == nil {
		return flat
	}
	return flat[:1] + join(parts, ",\n"+repeat(" ", indent+1)) + flat[len(flat)-1:]
}

func sortedMaps(v value, level walk) value {
	switch v := v.(type) {
	case *list:
		return &list{kind: v.kind, items: each(v.items, func(item value) value { return sortedMaps(item, level.deeper()) })}
	case *dict:
		d := &dict{}
		for _, key := range sorted(v.keys, func(key value) value { return key }, false) {
			d.set(key, sortedMaps(v.get(key), level.deeper()))
		}
		return d
	}
	return v
}
