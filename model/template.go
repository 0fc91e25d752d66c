package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxNesting limits references inside references.
const maxNesting = 50

// A template is text with references or a query in it.
type template struct{ parts []part }

// A part is text, a reference or a query.
type part struct {
	text  string   // of a reference: its path, if that is fixed
	path  []string // that path, split
	inner []part   // of a reference whose path holds references
	query *query
}

func (p *part) isText() bool { return p.path == nil && p.inner == nil && p.query == nil }

func (t *template) hasQuery() bool {
	return slices.ContainsFunc(t.parts, func(p part) bool { return p.query != nil })
}

func (s *settings) hasSentinel(text string) bool {
	if s.old { // It parses all that has a dollar sign, which turns tabs into spaces.
		return strings.Contains(text, "$")
	}
	return strings.Contains(text, s.reference.open) || strings.Contains(text, s.query.open)
}

func (s *settings) escapeHint() string {
	return fmt.Sprintf("if it is meant as plain text, write %s%s or %s%s", s.escape, s.reference.open, s.escape, s.query.open)
}

// parseTemplate reads text by reclass's grammar. Its errors quote none of the text, which may be a password.
func (s *settings) parseTemplate(text string) (*template, error) {
	p := templateParser{settings: s, rest: expandTabs(text)}
	// reclass has a simpler parser for text with one reference and no other special character.
	// Only that parser keeps the spaces at the start of a reference.
	special := s.escape + s.reference.open + s.reference.close + s.query.open + s.query.close
	before, rest, _ := strings.Cut(p.rest, s.reference.open)
	path, after, _ := strings.Cut(rest, s.reference.close)
	p.keepsSpaces = !strings.ContainsAny(before, special) && !strings.ContainsAny(path, special) &&
		!strings.ContainsAny(after, special)
	parts, err := p.parts(0)
	return &template{parts}, err
}

type templateParser struct {
	*settings
	rest        string
	keepsSpaces bool
}

// parts reads to the end of the text, or of the reference if depth is not 0.
func (p *templateParser) parts(depth int) (parts []part, err error) {
	other := p.query.open // A backslash can escape this, and the start of a reference.
	if depth > 0 {
		other = p.reference.close
	}
	var text []string
	for p.rest != "" && (depth == 0 || !strings.HasPrefix(p.rest, other)) {
		var next part
		switch {
		case depth > 0 && !p.keepsSpaces && strings.IndexByte(" \r\n", p.rest[0]) >= 0:
			p.rest = strings.TrimLeft(p.rest, " \r\n")
			if strings.HasPrefix(p.rest, other) {
				return nil, errors.New("a reference ends in stray white space")
			}
			continue
		case p.skip(p.reference.open):
			next, err = p.readReference(depth + 1)
		case depth == 0 && p.skip(other):
			next, err = p.readQuery()
		default:
			text = append(text, p.readText(other))
			continue
		}
		if err != nil {
			return nil, err
		}
		parts = append(appendText(parts, text), next)
		text = text[:0]
	}
	return appendText(parts, text), nil
}

func appendText(parts []part, text []string) []part {
	if len(text) == 0 {
		return parts
	}
	return append(parts, part{text: strings.Join(text, "")})
}

func (p *templateParser) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// readText reads one escape, or text up to the next sentinel and the escapes before that.
func (p *templateParser) readText(other string) string {
	if once, escaped := strings.CutPrefix(p.rest, p.escape); escaped {
		twice, escapedTwice := strings.CutPrefix(once, p.escape)
		if escapedTwice && startsWith(twice, p.reference.open, p.reference.close, p.query.open, p.query.close) {
			p.rest = twice
			return p.escape
		}
		for _, sentinel := range []string{p.reference.open, other} {
			if after, ok := strings.CutPrefix(once, sentinel); ok {
				p.rest = after
				return sentinel
			}
		}
	}
	end := 1
	for ; end < len(p.rest); end++ {
		if c := p.rest[end]; (c == p.escape[0] || c == other[0] || c == p.reference.open[0]) &&
			startsWith(strings.TrimPrefix(strings.TrimPrefix(p.rest[end:], p.escape), p.escape), p.reference.open, other) {
			break
		}
	}
	text := p.rest[:end]
	p.rest = p.rest[end:]
	return text
}

func startsWith(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func (p *templateParser) readReference(depth int) (part, error) {
	if depth > maxNesting {
		return part{}, fmt.Errorf("references are nested deeper than the limit of %d", maxNesting)
	}
	inner, err := p.parts(depth)
	switch {
	case err != nil:
		return part{}, err
	case !p.skip(p.reference.close):
		return part{}, fmt.Errorf("%s is never closed", p.reference.open)
	case len(inner) == 0:
		return part{}, errors.New("a reference is empty")
	case len(inner) == 1 && inner[0].isText():
		return part{text: inner[0].text, path: p.split(inner[0].text)}, nil
	}
	return part{inner: inner}, nil
}

func (p *templateParser) readQuery() (part, error) {
	text, rest, closed := strings.Cut(p.rest, p.query.close)
	if !closed {
		return part{}, fmt.Errorf("%s is never closed", p.query.open)
	}
	p.rest = rest
	q, err := p.parseQuery(text)
	return part{query: q}, err
}

// expandTabs does what reclass's parser does to all that it reads.
func expandTabs(text string) string {
	if !strings.Contains(text, "\t") {
		return text
	}
	var out strings.Builder
	column := 0
	for _, r := range text {
		switch r {
		case '\t':
			out.WriteString("        "[column%8:])
			column = 0
			continue
		case '\n', '\r':
			column = -1
		}
		out.WriteRune(r)
		column++
	}
	return out.String()
}
