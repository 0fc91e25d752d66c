package pyyaml

import (
	"strings"

	"gopkg.in/yaml.v3"

	"cfgdrive/internal/diag"
)

// findTabs reports tabs outside quotes, block text and comments, one for each line.
func findTabs(file, text string, root *yaml.Node) (problems diag.List) {
	if !strings.Contains(text, "\t") {
		return nil
	}
	s := tabScanner{text: []rune(strings.TrimPrefix(text, "\ufeff")), lines: []int{0}}
	for i, r := range s.text {
		if isBreak(r) && (r != '\r' || s.at(i+1) != '\n') {
			s.lines = append(s.lines, i+1)
		}
	}
	s.blankScalars(root)
	for line, start := range s.lines {
		for i := start; !isBreak(s.at(i)) && (s.text[i] != '#' || i > start && s.text[i-1] != ' '); i++ {
			if s.text[i] == '\t' {
				problems.Errorf(diag.Pos{File: file, Line: line + 1, Column: i - start + 1}, "not valid YAML: a tab outside quotes").
					Fix("use spaces, or put the text in quotes")
				break
			}
		}
	}
	return problems
}

type tabScanner struct {
	text  []rune
	lines []int // where each starts
}

func isBreak(r rune) bool { return r == '\n' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029 }

func (s *tabScanner) at(i int) rune {
	if i >= len(s.text) {
		return '\n'
	}
	return s.text[i]
}

// blankScalars overwrites the content of quoted and block scalars with spaces.
func (s *tabScanner) blankScalars(y *yaml.Node) {
	for _, child := range y.Content {
		s.blankScalars(child)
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

func (s *tabScanner) blankQuoted(start int) {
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

func (s *tabScanner) blank(i int) {
	if !isBreak(s.at(i)) {
		s.text[i] = ' '
	}
}
