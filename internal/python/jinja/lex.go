package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"cfgdrive/internal/diag"
)

type tokenKind uint8

const (
	endOfFile tokenKind = iota
	textToken
	printStart
	tagStart
	tagEnd
	nameToken
	literalToken
	operatorToken
)

type token struct {
	kind    tokenKind
	line    int // from 0
	text    string
	literal value
}

type lexer struct {
	settings
	start           diag.Pos
	source          string
	at, line        int
	keepBackslashes bool // in the quotes of {{ }}, as Ansible does in a variable's value
	pythonComments  bool // a # starts a comment, for Python's literals
	tokens          []token
}

func newLexer(pos diag.Pos, text string) *lexer {
	return &lexer{start: pos, source: strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")}
}

// lineAt places a line of a text that starts at start. The first line keeps start's column.
func lineAt(start diag.Pos, line int) diag.Pos {
	if line == 0 && start.Line > 0 {
		return start
	}
	return diag.Pos{File: start.File, Line: max(start.Line, 1) + line}
}

func (l *lexer) failf(format string, args ...any) failure {
	return failAt(lineAt(l.start, l.line), format, args...)
}

func (l *lexer) rest() string { return l.source[l.at:] }

func (l *lexer) advance(n int) {
	l.line += strings.Count(l.source[l.at:l.at+n], "\n")
	l.at += n
}

func (l *lexer) emit(kind tokenKind, n int, literal value) {
	l.tokens = append(l.tokens, token{kind, l.line, l.rest()[:n], literal})
	l.advance(n)
}

func (l *lexer) skipSpace() { l.advance(len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), isSpace))) }

func lexExpression(pos diag.Pos, text string) []token {
	l := newLexer(pos, text)
	if strings.HasPrefix(strings.TrimSpace(text), "{{") {
		panic(l.failf("this is an expression already").fix("remove the {{ and }}"))
	}
	l.inside("")
	l.emit(endOfFile, 0, nil)
	return l.tokens
}

func (l *lexer) template() []token {
	if !l.keepNewline && l.rest() != "" {
		l.source = strings.TrimSuffix(l.source, "\n")
	}
	for {
		l.text(nextTag(l.rest()))
		switch rest := l.rest(); {
		case rest == "":
			l.emit(endOfFile, 0, nil)
			return l.tokens
		case rest[1] == '#':
			l.comment()
		case rest[1] == '{':
			l.emit(printStart, openerLength(rest), nil)
			l.inside("}}")
		case bareTag(rest, "raw") > 0:
			l.raw()
		default:
			l.emit(tagStart, openerLength(rest), nil)
			l.inside("%}")
		}
	}
}

func nextTag(text string) int {
	for i := 0; i+1 < len(text); i++ {
		if text[i] == '{' && (text[i+1] == '{' || text[i+1] == '%' || text[i+1] == '#') {
			return i
		}
	}
	return len(text)
}

func openerLength(tag string) int {
	if len(tag) > 2 && (tag[2] == '-' || tag[2] == '+') {
		return 3
	}
	return 2
}

// text emits the n bytes before a tag, less the white space that the tag strips.
func (l *lexer) text(n int) {
	text := l.rest()[:n]
	tag := l.rest()[n:]
	switch {
	case tag == "":
	case openerLength(tag) == 3:
		if tag[2] == '-' {
			text = strings.TrimRightFunc(text, isSpace)
		}
	case l.lstripBlocks && tag[1] != '{':
		lineStart := strings.LastIndexByte(text, '\n') + 1
		startsLine := lineStart > 0 || l.at == 0 || l.source[l.at-1] == '\n'
		if startsLine && strings.TrimFunc(text[lineStart:], isSpace) == "" {
			text = text[:lineStart]
		}
	}
	if text != "" {
		l.tokens = append(l.tokens, token{kind: textToken, line: l.line, text: text})
	}
	l.advance(n)
}

// closed skips the white space that follows a tag which ends with sign and closer.
func (l *lexer) closed(closer string) {
	switch sign := l.source[l.at-3]; {
	case sign == '-':
		l.skipSpace()
	case sign != '+' && closer != "}}" && l.trimBlocks && strings.HasPrefix(l.rest(), "\n"):
		l.advance(1)
	}
}

func (l *lexer) comment() {
	opener := openerLength(l.rest())
	end := strings.Index(l.rest()[opener:], "#}")
	if end < 0 {
		panic(l.failf("this comment has no #}").fix("put text such as ${#name} between {%% raw %%} and {%% endraw %%}"))
	}
	l.advance(opener + end + 2)
	l.closed("#}")
}

// bareTag gives the length of "{% name %}" at the start of text, or 0.
func bareTag(text, name string) int {
	if !strings.HasPrefix(text, "{%") {
		return 0
	}
	rest, named := strings.CutPrefix(strings.TrimLeftFunc(text[openerLength(text):], isSpace), name)
	rest = strings.TrimLeftFunc(rest, isSpace)
	for _, closer := range []string{"%}", "-%}", "+%}"} {
		if named && strings.HasPrefix(rest, closer) {
			return len(text) - len(rest) + len(closer)
		}
	}
	return 0
}

func (l *lexer) raw() {
	unclosed := l.failf("this {%% raw %%} has no {%% endraw %%}")
	l.advance(bareTag(l.rest(), "raw"))
	if l.source[l.at-3] == '-' {
		l.skipSpace()
	}
	for n := range len(l.rest()) {
		if length := bareTag(l.rest()[n:], "endraw"); length > 0 {
			l.text(n)
			l.advance(length)
			l.closed("%}")
			return
		}
	}
	panic(unclosed)
}

// inside reads a tag's tokens, through closer. An empty closer is the end of the source.
func (l *lexer) inside(closer string) {
	opened, brackets := l.line, 0
	for {
		l.skipSpace()
		rest := l.rest()
		if rest == "" && closer == "" {
			l.emit(tagEnd, 0, nil)
			return
		}
		if rest == "" {
			panic(failAt(lineAt(l.start, opened), "this tag has no %s", closer))
		}
		sign := 0
		if rest[0] == '-' || rest[0] == '+' && closer == "%}" {
			sign = 1
		}
		if closer != "" && (brackets <= 0 || closer == "%}") && strings.HasPrefix(rest[sign:], closer) {
			l.emit(tagEnd, sign+2, nil)
			l.closed(closer)
			return
		}
		switch first, _ := utf8.DecodeRuneInString(rest); {
		case first == '"' || first == '\'':
			l.quoted(l.keepBackslashes && closer == "}}")
		case first == '#' && l.pythonComments:
			comment, _, _ := strings.Cut(rest, "\n")
			l.advance(len(comment))
		case isDigit(rest[0]):
			l.number()
		case first == '_' || unicode.IsLetter(first):
			l.emit(nameToken, len(rest)-len(strings.TrimLeftFunc(rest, isWordRune)), nil)
		case len(rest) > 1 && strings.Contains(" // ** == != <= >= ", " "+rest[:2]+" "):
			l.emit(operatorToken, 2, nil)
		case strings.ContainsRune("+-*/%~[](){}<>=.:|,", first):
			brackets += strings.Count("[({", rest[:1]) - strings.Count("])}", rest[:1])
			l.emit(operatorToken, 1, nil)
		default:
			panic(l.failf("unexpected %q in the tag that starts on line %d", first, lineAt(l.start, opened).Line))
		}
	}
}

func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// isSpace is Python's, which adds four control characters to Go's.
func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }
