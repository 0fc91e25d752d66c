package envfile

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"cfgdrive/internal/diag"
)

// The library's own expander is not used: it imports os/user, which would link the agent dynamically.

// quoting is where a piece of a word stands, which decides what a backslash does in it.
type quoting int

const (
	bare quoting = iota
	doubleQuoted
	quotedDefault // the y of "${X:-y}"
	twiceQuoted   // the y of "${X:-"y"}"
	inPattern     // quoted text is escaped, and bare text is left for the matcher
)

func (r *reader) expand(word *syntax.Word) (string, error) { return r.word(word, bare) }

func (r *reader) word(word *syntax.Word, in quoting) (string, error) {
	if word == nil {
		return "", nil
	}
	if in == bare {
		for i, part := range word.Parts {
			text, ok := part.(*syntax.Lit)
			if ok && (i == 0 && strings.HasPrefix(text.Value, "~") || strings.Contains(text.Value, ":~/")) {
				return "", diag.Errorf(r.pos(text.Pos()), "a shell would replace ~ with a home folder").
					Fix("write the whole path, or quote the ~")
			}
		}
	}
	return r.parts(word.Parts, in)
}

func (r *reader) parts(parts []syntax.WordPart, in quoting) (string, error) {
	var out strings.Builder
	for _, part := range parts {
		text, err := r.part(part, in)
		if err != nil {
			return "", err
		}
		out.WriteString(text)
		if out.Len() > MaxValue {
			return "", tooLong(r.pos(part.Pos()))
		}
	}
	return out.String(), nil
}

func (r *reader) part(part syntax.WordPart, in quoting) (text string, err error) {
	switch part := part.(type) {
	case *syntax.Lit:
		return unescape(part.Value, in), nil
	case *syntax.ParamExp:
		return r.parameter(part, in)
	case *syntax.SglQuoted:
		text = part.Value
		if part.Dollar {
			text, err = r.unescapeC(part)
		} else if in == quotedDefault { // As in "${X:-'y'}", where they are not quotes.
			if strings.ContainsAny(text, "$`\\\"") {
				return "", r.unsupported(part)
			}
			text = "'" + text + "'"
		}
	case *syntax.DblQuoted:
		inner := doubleQuoted
		if in == quotedDefault {
			inner = twiceQuoted
		}
		text, err = r.parts(part.Parts, inner)
	case *syntax.CmdSubst, *syntax.ProcSubst:
		err = diag.Errorf(r.pos(part.Pos()), "command substitution is not allowed in an env file").
			Fix("write the value itself; if this is meant as text, put it in single quotes")
	default:
		err = r.unsupported(part)
	}
	if in == inPattern {
		text = pattern.QuoteMeta(text, 0)
	}
	return text, err
}

func (r *reader) unsupported(node syntax.Node) error {
	return diag.Errorf(r.pos(node.Pos()), "this kind of shell expansion is not supported in an env file").
		Fix("write the value itself; if this is meant as text, put it in single quotes")
}

// escapes reports whether a backslash before char is an escape, and not text.
func (in quoting) escapes(char byte) bool {
	special := strings.IndexByte("$`\"\\\n", char) >= 0 || in == quotedDefault && char == '}'
	return special || in == bare || in == twiceQuoted
}

func unescape(text string, in quoting) string {
	if in == inPattern || !strings.Contains(text, `\`) {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && in.escapes(text[i+1]) {
			i++
			if text[i] == '\n' {
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// unescapeC reads $'...'.
func (r *reader) unescapeC(quoted *syntax.SglQuoted) (string, error) {
	var out []byte
	for rest := quoted.Value; rest != ""; {
		if len(rest) > 1 && rest[0] == '\\' && (rest[1] == '\'' || rest[1] == '"') {
			out = append(out, rest[1])
			rest = rest[2:]
			continue
		}
		char, multibyte, tail, err := strconv.UnquoteChar(rest, 0)
		switch {
		case err != nil:
			return "", r.unsupported(quoted)
		case multibyte:
			out = utf8.AppendRune(out, char)
		default:
			out = append(out, byte(char))
		}
		rest = tail
	}
	return string(out), nil
}

func (r *reader) parameter(p *syntax.ParamExp, in quoting) (string, error) {
	onlyInBash := p.Excl || p.Index != nil || p.Slice != nil || p.Repl != nil
	if p.Param == nil || !syntax.ValidName(p.Param.Value) || p.Length || onlyInBash {
		return "", r.unsupported(p)
	}
	if err := r.refuseCommands(p); err != nil {
		return "", err
	}
	v, set := r.env.Lookup(p.Param.Value)
	if p.Exp != nil {
		switch p.Exp.Op {
		case syntax.DefaultUnsetOrNull, syntax.AssignUnsetOrNull, syntax.AlternateUnsetOrNull, syntax.ErrorUnsetOrNull:
			return r.choose(p, v.Value, v.Value != "", in)
		case syntax.DefaultUnset, syntax.AssignUnset, syntax.AlternateUnset, syntax.ErrorUnset:
			return r.choose(p, v.Value, set, in)
		}
	}
	switch {
	case !set && !r.onNode && !r.testing:
		return "", r.notSet(p)
	case p.Exp != nil:
		return r.trim(p, v.Value)
	}
	return v.Value, nil
}

// refuseCommands looks into branches that are not taken too, so that the verdict does not depend on other files.
func (r *reader) refuseCommands(p *syntax.ParamExp) (err error) {
	syntax.Walk(p, func(node syntax.Node) bool {
		if command, ok := node.(*syntax.CmdSubst); ok {
			_, err = r.part(command, bare)
		}
		return err == nil
	})
	return err
}

func (r *reader) notSet(p *syntax.ParamExp) error {
	// The name is left out, since it may be the tail of a password.
	return diag.Errorf(r.pos(p.Pos()), "the variable after this $ is not set by an earlier line, and the builder's environment is not read").
		Fix("set it first, give a default as in ${NAME:-}, or put a literal $ in single quotes")
}

// choose carries out ${X-y}, ${X=y}, ${X+y} and ${X?y}, with or without a colon.
func (r *reader) choose(p *syntax.ParamExp, value string, present bool, in quoting) (string, error) {
	op := strings.TrimPrefix(p.Exp.Op.String(), ":")
	switch {
	case present != (op == "+"):
		return value, nil
	case op == "?":
		return "", diag.Errorf(r.pos(p.Pos()), "the variable after this $ must be set before this line")
	}
	if in == doubleQuoted || in == twiceQuoted {
		in = quotedDefault
	}
	value, err := r.word(p.Exp.Word, in)
	if op == "=" && err == nil {
		err = r.env.set(Var{p.Param.Value, value, r.pos(p.Pos())})
	}
	return value, err
}

// trim carries out ${X#glob}, ${X##glob}, ${X%glob} and ${X%%glob}.
func (r *reader) trim(p *syntax.ParamExp, value string) (string, error) {
	glob, err := r.word(p.Exp.Word, inPattern)
	if err != nil {
		return "", err
	}
	shape, known := map[syntax.ParExpOperator][2]string{
		syntax.RemSmallPrefix: {`^(?U:`, `)(.*)$`}, syntax.RemLargePrefix: {`^(?:`, `)(.*)$`},
		syntax.RemSmallSuffix: {`^(.*)(?:`, `)$`}, syntax.RemLargeSuffix: {`^(.*?)(?:`, `)$`},
	}[p.Exp.Op]
	expr, err := pattern.Regexp(glob, 0)
	if !known || err != nil {
		return "", r.unsupported(p)
	}
	matcher, err := regexp.Compile("(?s)" + shape[0] + expr + shape[1])
	if err != nil {
		return "", r.unsupported(p)
	}
	if match := matcher.FindStringSubmatch(value); match != nil {
		return match[len(match)-1], nil
	}
	return value, nil
}
