package pyyaml

import (
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"cfgdrive/internal/diag"
)

// checkCharacters refuses what YAML may not hold. Text is simple if its only white space is spaces and line feeds.
func checkCharacters(file, text string) (simple bool, err error) {
	simple = true
	for i := 0; i < len(text); i++ {
		if c := text[i]; c-' ' < 0x5f || c == '\n' {
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		switch {
		case r == utf8.RuneError && size == 1:
			return false, diag.Errorf(posAt(file, text, i), "not valid YAML: the text is not UTF-8").Fix("save the file as UTF-8")
		case r == '\t' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029 || r == 0xfeff:
			simple = false
		case r < 0xa0 || r == 0xfffe || r == 0xffff:
			return false, diag.Errorf(posAt(file, text, i), "not valid YAML: control character %U", r).
				Fix(`remove it, or write it as \u%04X inside double quotes`, r)
		}
		i += size - 1
	}
	return simple, nil
}

func posAt(file, text string, offset int) diag.Pos {
	before := text[:offset]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return diag.Pos{File: file, Line: 1 + strings.Count(before, "\n"), Column: 1 + utf8.RuneCountInString(line)}
}

const (
	neverClosed = " is never closed"
	escapeHint  = "inside double quotes a backslash starts an escape: double it, or use single quotes"
)

// syntaxError places an error of yaml.v3. The line in its message is where the
// enclosing map starts, and often one off, so the marks are read from its parser.
func syntaxError(file, text string, decoder *yaml.Decoder, err error) *diag.Problem {
	outer := parserOf(decoder)
	parser := outer.FieldByName("parser")
	place := func(holder reflect.Value, name string) diag.Pos {
		mark := holder.FieldByName(name)
		return diag.Pos{
			File: file, Line: int(mark.FieldByName("line").Int()) + 1, Column: int(mark.FieldByName("column").Int()) + 1,
		}
	}
	if strings.Contains(err.Error(), "unknown anchor") {
		return diag.Errorf(place(outer.FieldByName("event"), "start_mark"), "not valid YAML: an alias has no anchor before it").
			Fix("quote text that starts with `*`")
	}
	message := parser.FieldByName("problem").String()
	context := parser.FieldByName("context").String()
	problem := diag.Errorf(place(parser, "problem_mark"), "not valid YAML: %s", message)
	start := place(parser, "context_mark")
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	pastEnd := problem.Line > len(lines)
	switch {
	case slices.ContainsFunc(lines[min(max(problem.Line-2, 0), len(lines)):min(problem.Line, len(lines))], hasFalseSpace):
		problem.Line = min(problem.Line, len(lines))
		return problem.Fix("this line or the one before has a no-break space (U+00A0) where YAML needs a plain one")
	case strings.Contains(context, "simple key"):
		problem.Pos = start
		return problem.Fix("a key needs `: ` after it; text that continues from the line above needs more indentation")
	case strings.Contains(message, "escape") || strings.Contains(message, "hexdecimal"):
		return problem.Fix(escapeHint)
	case strings.Contains(context, "quoted scalar"):
		problem.Pos = start
		return problem.Fix("the quote that opens here" + neverClosed)
	case strings.Contains(context, "flow") && pastEnd:
		problem.Pos = start
		problem.Line = min(start.Line, len(lines))
		return problem.Fix("a bracket" + neverClosed)
	case strings.Contains(context, "flow sequence") || strings.Contains(context, "flow mapping"):
		return problem.Fix("close the bracket on line %d; inside brackets, quote text that holds any of `,[]{}?`", start.Line)
	case pastEnd:
		problem.Pos = diag.Pos{File: file, Line: len(lines)}
	case strings.HasPrefix(strings.TrimLeft(lines[problem.Line-1], " -"), "\t"):
		return problem.Fix("indent with spaces, not tabs")
	case strings.Contains(message, "cannot start any token"):
		return problem.Fix("quote text that starts with any of @ ` %%")
	case strings.Contains(context, "block mapping") || strings.Contains(context, "block collection"):
		return problem.Fix("line this up with the entries that start on line %d, or check the quotes before it", start.Line)
	}
	return problem.Fix("check the indentation of this line and the one before; text that holds `: ` needs quotes")
}

// hasFalseSpace spots what pasting from a web page leaves.
func hasFalseSpace(line string) bool {
	return strings.Contains(line, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(line, " -"), "\u00a0")
}
