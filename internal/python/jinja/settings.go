package jinja

import (
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

// settings are those of Jinja's environment. A template's own hold for the files that it brings in.
type settings struct {
	trimBlocks, lstripBlocks, keepNewline bool
}

func usualSettings(dialect Dialect) settings {
	return settings{trimBlocks: dialect == Ansible || dialect == CloudInit, keepNewline: dialect.isBare()}
}

// isBare reports whether no program stands between Jinja and the template.
func (d Dialect) isBare() bool { return d == Plain || d == CloudInit }

const headerMark = "#jinja2:"

// header reads the line by which a template changes the settings, and takes it out of the text.
func (l *lexer) header(dialect Dialect) {
	l.settings = usualSettings(dialect)
	line, _, _ := strings.Cut(l.source, "\n")
	written, found := strings.CutPrefix(line, headerMark)
	if !found || dialect.isBare() {
		return
	}
	// Salt reads only JSON here, and leaves any other line in the text.
	document, err := pyyaml.ParseJSON("", []byte(written))
	if dialect == Salt && (err != nil || !document.Root.Is(pyyaml.Map)) {
		return
	}
	targets := map[string]*bool{
		"trim_blocks": &l.trimBlocks, "lstrip_blocks": &l.lstripBlocks, "keep_trailing_newline": &l.keepNewline,
	}
	for setting := range strings.SplitSeq(strings.Trim(written, " {}"), ",") {
		key, text, _ := strings.Cut(setting, ":")
		text = strings.TrimSpace(text)
		on, ok := pyyaml.ParseBool(strings.Trim(text, `"'`))
		target := targets[strings.Trim(key, ` "`)]
		if !ok || target == nil {
			panic(l.failf("the setting %q is not supported", strings.TrimSpace(setting)).
				fix("set trim_blocks, lstrip_blocks or keep_trailing_newline, to True or False"))
		}
		*target = on || strings.ContainsAny(text, `"'`) // In Python, "False" in quotes is true.
	}
	l.advance(min(len(line)+1, len(l.source)))
}

func lastNewlines(text string) int { return len(text) - len(strings.TrimRight(text, "\n")) }

// withLastNewlines makes up for the newline that Jinja drops from the end of a template. Salt
// always adds one back. Ansible sees to it that the text ends in as many as the template did.
func (t *Template) withLastNewlines(text string) string {
	switch t.dialect {
	case Salt:
		return text + strings.Repeat("\n", min(t.lastNewlines, 1))
	case Ansible:
		return text + strings.Repeat("\n", max(t.lastNewlines-lastNewlines(text), 0))
	default:
		return text
	}
}
