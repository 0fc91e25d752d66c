package pyyaml

import (
	"strings"

	"gopkg.in/yaml.v3"

	"cfgdrive/internal/diag"
)

// findLax reports what libyaml accepts and the parser in Python does not: a tab outside quotes,
// block text and comments, a ? in plain text inside brackets, and a # right after | or >.
func findLax(file, text string, root *yaml.Node) diag.List {
	s := laxScanner{file: file, text: []rune(strings.TrimPrefix(text, "\ufeff")), lines: []int{0}}
	for i, r := range s.text {
		if isBreak(r) && (r != '\r' || s.at(i+1) != '\n') {
			s.lines = append(s.lines, i+1)
		}
	}
	s.blankScalars(root, false)
	for line, start := range s.lines {
		for i := start; !isBreak(s.at(i)) && (s.text[i] != '#' || i > start && s.text[i-1] != ' '); i++ {
			if s.text[i] == '\t' {
				s.problems.Errorf(diag.Pos{File: file, Line: line + 1, Column: i - start + 1},
					"not valid YAML: a tab outside quotes").
					Fix("use spaces, or put the text in quotes")
				break
			}
		}
	}
	return s.problems
}

type laxScanner struct {
	file     string
	problems diag.List
	text     []rune
	lines    []int // where each starts
}

func isBreak(r rune) bool { return r == '\n' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029 }

func (s *laxScanner) at(i int) rune {
	if i >= len(s.text) {
		return '\n'
	}
	return s.text[i]
}

// blankScalars overwrites the content of quoted and block scalars with spaces.
func (s *laxScanner) blankScalars(y *yaml.Node, inFlow bool) {
	for _, child := range y.Content {
		s.blankScalars(child, y.Style&yaml.FlowStyle != 0)
	}
	pos := diag.Pos{File: s.file, Line: y.Line, Column: y.Column}
	if inFlow && y.Kind == yaml.ScalarNode && y.Style&^yaml.TaggedStyle == 0 && strings.Contains(y.Value, "?") {
		s.problems.Errorf(pos, "not valid YAML: a ? in unquoted text inside brackets").Fix("put the text in quotes")
	}
	quoted, block := y.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0, y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
	if !quoted && !block {
		return
	}
	i := s.lines[y.Line-1] + y.Column - 1
	for i < len(s.text) && !strings.ContainsRune(`'"|>`, s.text[i]) { // past any tag or anchor
		i++
	}
	if quoted {
		s.blankQuoted(i)
		return
	}
	for strings.ContainsRune("|>+-123456789", s.at(i)) {
		i++
	}
	if s.at(i) == '#' {
		s.problems.Errorf(pos, "not valid YAML: a comment right after | or >").Fix("put a space before the #")
	}
	for !isBreak(s.at(i)) {
		i++
	}
	// A block has no escapes, so it ends with the last of its value's characters.
	for _, r := range y.Value {
		if r != ' ' && !isBreak(r) {
			for i < len(s.text) && s.text[i] != r {
				i++
			}
			s.blank(i)
		}
	}
}

func (s *laxScanner) blankQuoted(start int) {
	quote := s.at(start)
	for i := start + 1; i < len(s.text); i++ {
		if quote == '"' && s.text[i] == '\\' || quote == '\'' && s.text[i] == quote && s.at(i+1) == quote {
			i++
		} else if s.text[i] == quote {
			s.blank(i)
			return
		}
		s.blank(i)
	}
}

func (s *laxScanner) blank(i int) {
	if !isBreak(s.at(i)) {
		s.text[i] = ' '
	}
}
