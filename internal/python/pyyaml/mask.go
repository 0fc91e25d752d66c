package pyyaml

import (
	"cmp"
	"strings"

	"gopkg.in/yaml.v3"

	"cfgdrive/internal/diag"
)

// yaml.v3 and PyYAML disagree on a few characters. Those are swapped for
// noncharacters, which no real text holds, and judged once their context is known.
const (
	maskedSlash     = "\ufdd0\ufdd0" // \/ is an escape to PyYAML only
	maskedBackslash = "\ufdd1"       // before ', it is an escape to yaml.v3 only
	maskedQuestion  = "\ufdd2"       // inside a word, yaml.v3 ends the word there if it is in brackets
	maskedTab       = "\ufdd3"       // only the parser in Python lets block text start with one
)

func mask(text string) string {
	if rest, ok := strings.CutPrefix(text, "%YAML 1.2"); ok {
		text = "%YAML 1.1" + rest
	}
	if strings.Contains(text, maskedSlash[:2]) &&
		strings.ContainsAny(text, maskedSlash+maskedBackslash+maskedQuestion+maskedTab) {
		return text
	}
	var out strings.Builder
	for start := 0; ; {
		at := strings.IndexAny(text[start:], `\?`)
		if at < 0 {
			return out.String() + text[start:]
		}
		at += start
		out.WriteString(text[start:at])
		swap, length := text[at:at+1], 1
		switch rest := text[at:]; {
		case strings.HasPrefix(rest, `\\`):
			swap = `\\`
			length = 2
		case strings.HasPrefix(rest, `\/`):
			swap = maskedSlash
			length = 2
		case strings.HasPrefix(rest, `\'`):
			swap = maskedBackslash
		case swap == "?" && at > 0 && !strings.Contains(" \t\r\n[{,:", text[at-1:at]) &&
			!strings.HasSuffix(text[:at], "\ufeff"):
			swap = maskedQuestion
		}
		out.WriteString(swap)
		start = at + length
	}
}

// maskLeadingTab masks the tab that yaml.v3 refused, if that may be the start of block text.
func maskLeadingTab(text string, refusal *diag.Problem) (masked string, ok bool) {
	lines := strings.SplitAfter(text, "\n")
	if !strings.Contains(refusal.Message, "where an indentation space is expected") || refusal.Line > len(lines) ||
		!strings.Contains(lines[refusal.Line-1], " \t") {
		return text, false
	}
	lines[refusal.Line-1] = strings.Replace(lines[refusal.Line-1], "\t", maskedTab, 1)
	return strings.Join(lines, ""), true
}

// unmask undoes mask in the scalars below y, and refuses what only yaml.v3 accepts.
func (c *converter) unmask(y *yaml.Node, masked bool) error {
	if masked && strings.Contains(y.Value, maskedSlash[:2]) {
		if strings.Contains(y.Value, maskedTab) && y.Style&yaml.LiteralStyle == 0 {
			return cmp.Or(c.pureOnly, c.invalid(y, "a noncharacter"))
		}
		slash := `\/`
		if y.Style&yaml.DoubleQuotedStyle != 0 {
			slash = "/"
			if strings.Contains(y.Value, maskedBackslash) {
				return c.invalid(y, "found unknown escape character").Fix(escapeHint)
			}
		}
		y.Value = strings.NewReplacer(maskedSlash, slash, maskedBackslash, `\`, maskedQuestion, "?", maskedTab,
			"\t").Replace(y.Value)
	}
	for i, child := range y.Content {
		hasValue := y.Kind == yaml.MappingNode && i%2 == 0 && y.Content[i+1].Tag != "!!null"
		if y.Style&yaml.FlowStyle != 0 && child.Style&^yaml.TaggedStyle == 0 && strings.HasSuffix(child.Value, ":") &&
			!hasValue {
			return c.invalid(child, "found unexpected ':'").Fix("put a space after the colon, or the text in quotes")
		}
		if err := c.unmask(child, masked); err != nil {
			return err
		}
	}
	return nil
}
