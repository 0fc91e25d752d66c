package cloudinit

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// Some mistakes show only in how a value was written, which its node does not keep.

// sourceLine gives a line of the part by its number in the file, or "".
func (p *part) sourceLine(number int) string {
	const longest = 4096 // A file of one line would be searched once for each value.
	if p.lines == nil {
		p.lines = strings.Split(string(p.body), "\n")
	}
	if at := number - p.pos.Line; at >= 0 && at < len(p.lines) {
		return p.lines[at][:min(len(p.lines[at]), longest)]
	}
	return ""
}

// isLiteral reports whether n is written below a |, which keeps its lines.
func (p *part) isLiteral(n *pyyaml.Node) bool {
	header, _, _ := strings.Cut(p.sourceLine(n.Pos.Line), " #")
	return !n.Plain && strings.HasSuffix(strings.TrimRight(header, "+-0123456789 \r"), "|")
}

// lineIn is the place of a line of n's text, counted from 1.
func (p *part) lineIn(n *pyyaml.Node, line int) diag.Pos {
	if p.isLiteral(n) {
		return diag.Pos{File: n.Pos.File, Line: n.Pos.Line + line}
	}
	return n.Pos
}

// saysTheSame reports whether a repeated key has the same boolean as its value both times, so that nothing is lost.
func (p *part) saysTheSame(repeat pyyaml.Repeat) bool {
	words := func(key *pyyaml.Node) []string {
		line, _, _ := strings.Cut(p.sourceLine(key.Pos.Line), " #")
		return strings.Fields(line)
	}
	first := words(repeat.First)
	return len(first) == 2 && pyyaml.KindOf(first[1]) == pyyaml.Bool && slices.Equal(first, words(repeat.Again))
}

// checkContent looks at the text of an item of write_files.
func (p *part) checkContent(file *pyyaml.Node, problems *diag.List) {
	for _, pair := range file.Pairs {
		encoding := file.Get("encoding").TextOrEmpty()
		if pair.Key.Text != "content" || encoding != "" && encoding != "text/plain" {
			continue
		}
		content := pair.Value
		switch {
		case p.losesLines(pair):
			problems.Warnf(pair.Key.Pos, "without |, YAML joins the lines of this content, or drops those that start with #").
				Under("content-folded").Fix("write `content: |`")
		case p.cutAtHash(content):
			problems.Warnf(content.Pos, "YAML cuts this content at ` #`").Under("cut-at-hash").Fix("put it below `content: |`")
		case !isTrue(file.Get("append")) && !p.windows:
			if fault := p.shellFault(interpreter(content.Text), content.Text); fault != nil {
				fault.certain = false // A command may fill the file in before it is run.
				fault.report(p.lineIn(content, fault.line), "this script", problems)
			}
		}
	}
}

func (p *part) losesLines(pair pyyaml.Pair) bool {
	const dumpWidth = 78 // Programs that write YAML fold one long line about here.
	content := pair.Value
	keyLine := pair.Key.Pos.Line
	below := strings.TrimSpace(p.sourceLine(keyLine + 1))
	first := p.sourceLine(content.Pos.Line)
	switch {
	case content.Kind == pyyaml.Null:
		return strings.HasPrefix(below, "#!")
	case content.Kind != pyyaml.String || content.Pos.Line < keyLine || p.isLiteral(content):
		return false
	case content.Plain:
		lostComment := content.Pos.Line > keyLine+1 && strings.HasPrefix(below, "#")
		return lostComment || len(first) < dumpWidth && !strings.Contains(first, content.Text)
	}
	// Folding in quotes or below > is meant, unless it runs a script into its #! line.
	line, _, _ := strings.Cut(content.Text, "\n")
	return strings.HasPrefix(line, "#!") && strings.Contains(line, " ") &&
		!strings.Contains(first, line) && !strings.Contains(below, line) && len(first) < dumpWidth
}
