package jinja

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

func (l *lexer) number() {
	rest := l.rest()
	n := 0
	word := func() { n = len(rest) - len(strings.TrimLeftFunc(rest[n:], isWordRune)) }
	digitsAfter := func(marks string) bool {
		return n+1 < len(rest) && strings.Contains(marks, rest[n:n+1]) && isDigit(rest[n+1])
	}
	word()
	based := n > 1 && rest[0] == '0' && strings.Contains("xXoObB", rest[1:2])
	if afterDot := l.at > 0 && l.source[l.at-1] == '.'; !based && !afterDot && digitsAfter(".") {
		n++
		word()
	}
	if !based && rest[n-1]|0x20 == 'e' && digitsAfter("+-") {
		n++
		word()
	}
	text := rest[:n]
	if !based && strings.ContainsAny(text, ".eE") {
		if f, ok := parseFloat(text); ok {
			l.emit(literalToken, n, float(f))
			return
		}
	} else if i, err := strconv.ParseInt(text, 0, 64); err == nil && (based || text[0] != '0' || i == 0) {
		l.emit(literalToken, n, integer(i))
		return
	}
	panic(l.failf("%s is not a number, or does not fit 64 bits", text).fix("quote it if it is text"))
}

func (l *lexer) quoted(keepBackslashes bool) {
	rest := l.rest()
	var text strings.Builder
	for i := 1; i < len(rest); i++ {
		switch {
		case rest[i] == rest[0]:
			l.emit(literalToken, i+1, str(text.String()))
			return
		case rest[i] == '\\' && i+1 < len(rest) && !keepBackslashes:
			i += l.escape(&text, rest[i+1:])
		default:
			text.WriteByte(rest[i])
		}
	}
	panic(l.failf("this quote is never closed"))
}

// escape decodes what follows a backslash as Python does, and returns how much it took.
func (l *lexer) escape(out *strings.Builder, rest string) int {
	if i := strings.IndexByte(`abfnrtv\'"`, rest[0]); i >= 0 {
		out.WriteByte("\a\b\f\n\r\t\v\\'\""[i])
		return 1
	}
	if octal := min(3, len(rest)-len(strings.TrimLeft(rest, "01234567"))); octal > 0 {
		code, _ := strconv.ParseInt(rest[:octal], 8, 32)
		out.WriteRune(rune(code))
		return octal
	}
	switch rest[0] {
	case '\n':
		return 1
	case 'x', 'u', 'U', 'N':
		end := map[byte]int{'x': 3, 'u': 5, 'U': 9, 'N': 1}[rest[0]]
		code, err := strconv.ParseUint(rest[1:min(end, len(rest))], 16, 31)
		if err != nil || end > len(rest) || !utf8.ValidRune(rune(code)) {
			panic(l.failf(`the escape \%c is incomplete or not supported`, rest[0]).fix(`write \\ for a backslash`))
		}
		out.WriteRune(rune(code))
		return end
	}
	out.WriteByte('\\')
	return 0
}
