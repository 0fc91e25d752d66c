package cloudinit

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"cfgdrive/internal/secret"
)

// Every build asks whether its user-data holds secrets, so a pattern is
// compiled and run only on text that has one of its clues.
type secretPattern struct {
	clues   []string
	pattern func() *regexp.Regexp // its last group is the secret
}

var secretPatterns = sync.OnceValue(func() []secretPattern {
	late := func(expr string, clues ...string) secretPattern {
		return secretPattern{clues, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })}
	}
	return []secretPattern{
		late(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?(?:-----END [A-Z ]*-----|$))`, "PRIVATE KEY"),
		late(`(\$(?:[1567y]|2[aby])\$[\w./$=]{20,})`, "$1$", "$5$", "$6$", "$7$", "$y$", "$2a$", "$2b$", "$2y$"),
		late(`(?:--(?:password|token|secret|auth-?key)|[Bb]earer|sshpass -p)[ \t]+("[^"\n]*"|'[^'\n]*'|\S+)`, "--password", "--token", "--secret", "--auth", "earer", "sshpass"),
		late(`[\w.-]+:([^\n|]+?)["']?[ \t]*\|[ \t]*(?:sudo )?chpasswd`, "chpasswd"),
	}
})

// text hides what looks secret in a script or any other text.
func (h *hider) text(text string) string {
	for _, p := range secretPatterns() {
		if slices.ContainsFunc(p.clues, func(clue string) bool { return strings.Contains(text, clue) }) {
			text = h.matches(p.pattern(), text)
		}
	}
	text = h.settings(text)
	var secrets []string
	for line := range strings.Lines(text) {
		if strings.Contains(line, "://") && !strings.Contains(line, "PRIVATE KEY") {
			secrets = append(secrets, secret.Credentials("", line)...)
		}
	}
	if secrets != nil {
		h.plain, text = true, secret.Redactor(secrets).Replace(text)
	}
	return h.encoded(text)
}

func (h *hider) matches(pattern *regexp.Regexp, text string) string {
	var out strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(text[done:at[2]] + h.hide(text[at[2]:at[3]]))
		done = at[3]
	}
	return out.String() + text[done:]
}

// settings hides the values of NAME=value and NAME: value where the name says that they are secret.
func (h *hider) settings(text string) string {
	var out strings.Builder
	for {
		at := strings.IndexAny(text, "=:")
		if at < 0 {
			return out.String() + text
		}
		before := strings.TrimRight(text[:at], "\"' \t")
		name := before[len(strings.TrimRightFunc(before, func(r rune) bool { return r == '_' || r == '-' || r != '/' && r != '+' && isBase64Digit(r) })):]
		rest := strings.TrimLeft(text[at+1:], " \t")
		out.WriteString(text[:len(text)-len(rest)])
		if text = rest; len(name) > 100 || !secret.IsName(name) {
			continue
		}
		written := leadingValue(text)
		value := strings.Trim(written, `"' `)
		if slices.Equal(secret.Credentials(name, value), []string{value}) && !strings.Contains(value, secret.Hidden) && !isReference(written) {
			out.WriteString(h.hide(value))
		} else {
			out.WriteString(written)
		}
		text = text[len(written):]
	}
}

// leadingValue is the rest of the line, or of the line on which a single quote closes.
func leadingValue(text string) string {
	end := 0
	for strings.HasPrefix(text[end:], "'") {
		length := strings.IndexByte(text[end+1:], '\'')
		if length < 0 {
			break
		}
		if end += length + 2; strings.HasPrefix(text[end:], `\'`) {
			end += 2
		}
	}
	line, _, _ := strings.Cut(text[end:], "\n")
	return text[:end+len(line)]
}

// isReference reports whether a value only says where the secret comes from.
func isReference(value string) bool {
	value = strings.TrimPrefix(value, `"`)
	return strings.HasPrefix(value, "$(") || strings.HasPrefix(value, "{{") || strings.HasPrefix(value, "${") && !strings.Contains(value, ":-")
}

// encoded hides each stretch of base64 whose text holds a secret.
func (h *hider) encoded(text string) string {
	var out strings.Builder
	done := 0
	for at := 0; at < len(text); {
		run := leadingBase64(text[at:])
		if len(run) >= 16 {
			if data, _ := decodeBase64(run + "="); utf8.Valid(data) && h.text(string(data)) != string(data) {
				out.WriteString(text[done:at] + secret.Hidden)
				done = at + len(run)
			}
		}
		at += max(len(run), 1)
	}
	return out.String() + text[done:]
}

// leadingBase64 takes digits, and after a long line each next line that has nothing else.
func leadingBase64(text string) string {
	rest := strings.TrimLeftFunc(text, isBase64Digit)
	for width := len(text) - len(rest); width >= 16 && strings.HasPrefix(rest, "\n"); {
		line := strings.TrimLeft(rest[1:], " \t")
		after := strings.TrimLeftFunc(line, isBase64Digit)
		if width = len(line) - len(after); width == 0 || after != "" && strings.IndexAny(after[:1], "\n='\"") != 0 {
			break
		}
		rest = after
	}
	return text[:len(text)-len(rest)]
}
