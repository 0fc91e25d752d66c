package jinja

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"cfgdrive/internal/python/pyyaml"
)

// yamlWriter lays YAML out as PyYAML's dump does with libyaml, folds and all,
// so that a file made with to_yaml is the one that Ansible or Salt would make.
type yamlWriter struct {
	step, width int
	flow        value // true, false, or null for flow style in the innermost collections only
	sorted      bool

	out                   strings.Builder
	column                int
	afterSpace, onlyMarks bool // the line so far ends in white space; holds only indentation and dashes
}

// yamlPlace is where a value stands.
type yamlPlace struct {
	indent                int // -1 at the top
	level                 walk
	inFlow, isKey, mapped bool
}

func (w *yamlWriter) dump(v value) string {
	w.afterSpace, w.onlyMarks = true, true
	if w.step < 2 || w.step > 9 {
		w.step = 2
	}
	if w.width <= 2*w.step {
		w.width = choose(w.width < 0, maxText, 80)
	}
	w.value(v, yamlPlace{indent: -1})
	return w.out.String() + "\n"
}

func (w *yamlWriter) put(s string) {
	w.out.WriteString(s)
	w.column += utf8.RuneCountInString(s)
	w.afterSpace, w.onlyMarks = false, false
}

func (w *yamlWriter) word(s string) { w.put(choose(w.afterSpace, "", " ") + s) }

func (w *yamlWriter) newLine() {
	w.out.WriteByte('\n')
	w.column, w.afterSpace, w.onlyMarks = 0, true, true
}

func (w *yamlWriter) indentTo(indent int) {
	limitText(w.out.Len())
	if !w.onlyMarks || w.column > indent || w.column == indent && !w.afterSpace {
		w.newLine()
	}
	w.put(strings.Repeat(" ", indent-w.column))
	w.afterSpace, w.onlyMarks = true, true
}

func (w *yamlWriter) value(v value, at yamlPlace) {
	inner := yamlPlace{indent: max(at.indent, 0) + w.step, level: at.level.deeper(), inFlow: at.inFlow}
	switch v := v.(type) {
	case str:
		w.text(string(v), at, inner.indent)
	case *list:
		w.collection("[]", v.items, at, inner, func(i int, place yamlPlace) { w.value(v.items[i], place) })
	case *dict:
		keys := v.keys
		if w.sorted && (!slices.ContainsFunc(keys, is[str]) || len(keep(keys, is[str])) == len(keys)) {
			keys = sorted(keys, func(key value) value { return key }, false)
		}
		w.collection("{}", v.values, at, inner, func(i int, place yamlPlace) {
			place.isKey = true
			w.value(keys[i], place)
			w.put(":")
			place.isKey, place.mapped = false, true
			w.value(v.get(keys[i]), place)
		})
	default:
		w.word(yamlScalar(v))
	}
}

func yamlScalar(v value) string {
	if f, ok := v.(float); ok {
		return yamlFloat(f)
	}
	return jsonScalar(v)
}

func (w *yamlWriter) collection(brackets string, members []value, at, inner yamlPlace, write func(int, yamlPlace)) {
	nested := slices.ContainsFunc(members, func(v value) bool { return is[*list](v) || is[*dict](v) })
	if inner.inFlow = at.inFlow || len(members) == 0 || truth(w.flow) || is[none](w.flow) && !nested; inner.inFlow {
		w.word(brackets[:1])
		w.afterSpace = true
		for i := range members {
			if i > 0 {
				w.put(",")
			}
			if w.column > w.width {
				w.indentTo(inner.indent)
			}
			write(i, inner)
		}
		w.put(brackets[1:])
		return
	}
	if at.indent < 0 || brackets == "[]" && at.mapped {
		inner.indent = max(at.indent, 0)
	}
	for i := range members {
		if w.indentTo(inner.indent); brackets == "[]" {
			w.put("-")
			w.onlyMarks = true
		}
		write(i, inner)
	}
}

func needsEscape(r rune) bool {
	return r != '\n' && (r < ' ' || r > '~' && r < 0xa0 || r == 0x2028 || r == 0x2029 || r == 0xfeff || r > 0xfffd)
}

func canBePlain(s string, inFlow bool) bool {
	if pyyaml.KindOf(s) != pyyaml.String || s == "=" || s == "<<" || strings.Trim(s, " ") != s {
		return false
	}
	starts := func(prefix string) bool { return strings.HasPrefix(s+" ", prefix) }
	return !strings.ContainsAny(s[:1], "#,[]{}&*!|>'\"%@`") && !slices.ContainsFunc([]string{"- ", "? ", "---", "..."}, starts) &&
		!strings.Contains(s+" ", ": ") && !strings.Contains(s, " #") && !strings.ContainsAny(s, choose(inFlow, "\n,?[]{}:", "\n"))
}

func (w *yamlWriter) text(s string, at yamlPlace, indent int) {
	quote := ""
	switch {
	case at.isKey && (len(s) > 128 || strings.ContainsAny(s, "\n\r\u0085\u2028\u2029")):
		panic(failf("a YAML key of over 128 bytes or of several lines is not supported"))
	case strings.ContainsFunc(s, needsEscape) || strings.Contains(s, " \n") || strings.Contains(s, "\n "):
		quote, s = `"`, yamlEscape(s, needsEscape)
	case !canBePlain(s, at.inFlow):
		quote, s = "'", strings.ReplaceAll(s, "'", "''")
	}
	w.word(quote)
	for i, r := range s {
		afterBreak, beforeSpace := i > 0 && s[i-1] == '\n', strings.HasPrefix(s[i+1:], " ")
		switch {
		case r == '\n':
			if !afterBreak {
				w.newLine()
			}
			if w.newLine(); !strings.HasPrefix(s[i+1:], "\n") {
				w.indentTo(indent)
			}
		case r == ' ' && !at.isKey && w.column > w.width && i > 0 && i < len(s)-1 && s[i-1] != ' ' && (quote == `"` || !beforeSpace):
			w.indentTo(indent)
			w.put(choose(beforeSpace, `\`, ""))
		default:
			w.put(string(r))
		}
	}
	w.put(quote)
}

// yamlEscape gives the inside of a double-quoted scalar.
func yamlEscape(s string, unprintable func(rune) bool) string {
	var out strings.Builder
	for _, r := range s {
		switch i := slices.Index([]rune("\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u00a0\u2028\u2029"), r); {
		case !unprintable(r) && !strings.ContainsRune("\n\"\\", r):
			out.WriteRune(r)
		case i >= 0:
			out.WriteString(`\` + `0abtnvfre"\N_LP`[i:i+1])
		default:
			fmt.Fprintf(&out, choose(r < 0x100, `\x%02X`, choose(r < 0x10000, `\u%04X`, `\U%08X`)), r)
		}
	}
	return out.String()
}
