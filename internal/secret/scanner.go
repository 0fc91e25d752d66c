package secret

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Scanner hides secrets in text, and remembers what it found. The zero value is ready for use.
type Scanner struct{ plain bool }

// FoundPlain reports whether a secret so far was more than a password's hash.
func (s *Scanner) FoundPlain() bool { return s.plain }

// Value hides a value that the caller knows to be secret from where it stands.
func (s *Scanner) Value(value string) string {
	s.plain = s.plain || !IsHash(value)
	return Hidden
}

// Text hides the secrets in a script or any other text.
func (s *Scanner) Text(text string) string {
	for _, look := range looks() {
		if look.mayBeIn(text) {
			text = s.hideMatches(look.pattern(), text)
		}
	}
	text = s.hideSettings(text)
	text = s.hideInURLs(text)
	return s.hideEncoded(text)
}

func (s *Scanner) hideMatches(pattern *regexp.Regexp, text string) string {
	var out strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		start, end := at[2], at[3]
		out.WriteString(text[done:start] + s.Value(text[start:end]))
		done = end
	}
	return out.String() + text[done:]
}

const longestName = 100

// hideSettings hides the value of NAME=value and NAME: value where the name says that it is secret.
func (s *Scanner) hideSettings(text string) string {
	var out strings.Builder
	for {
		sign := strings.IndexAny(text, "=:")
		if sign < 0 {
			return out.String() + text
		}
		name := trailingName(text[:sign])
		rest := strings.TrimLeft(text[sign+1:], " \t")
		out.WriteString(text[:len(text)-len(rest)])
		text = rest
		if len(name) > longestName || !IsName(name) {
			continue
		}
		written := leadingValue(text)
		value := strings.Trim(written, `"' `)
		allSecret := slices.Equal(Credentials(name, value), []string{value})
		if allSecret && !strings.Contains(value, Hidden) && !isReference(written) {
			out.WriteString(s.Value(value))
		} else {
			out.WriteString(written)
		}
		text = text[len(written):]
	}
}

// trailingName is the name at the end of text, which may be in quotes.
func trailingName(text string) string {
	text = strings.TrimRight(text, "\"' \t")
	before := strings.TrimRightFunc(text, func(r rune) bool { return isAlphanumeric(r) || r == '_' || r == '-' })
	return text[len(before):]
}

// leadingValue is the rest of the line. If that begins with a single quote,
// it runs to the end of the line on which the quote closes.
func leadingValue(text string) string {
	end := 0
	for strings.HasPrefix(text[end:], "'") {
		length := strings.IndexByte(text[end+1:], '\'')
		if length < 0 {
			break
		}
		end += length + len("''")
		if strings.HasPrefix(text[end:], `\'`) { // A shell writes a quote within quotes as '\''.
			end += len(`\'`)
		}
	}
	line, _, _ := strings.Cut(text[end:], "\n")
	return text[:end+len(line)]
}

// hideInURLs hides the credentials of URLs, wherever else the text repeats them too.
func (s *Scanner) hideInURLs(text string) string {
	var secrets []string
	for line := range strings.Lines(text) {
		// git@host:path?sshkey=KEY has no scheme.
		if strings.Contains(line, "://") || strings.Contains(line, "sshkey=") {
			secrets = append(secrets, inURLs(line)...)
		}
	}
	if secrets == nil {
		return text
	}
	s.plain = true
	return Redactor(secrets).Replace(text)
}

// shortestEncoded is the length below which base64 is not looked into.
const shortestEncoded = 16

// hideEncoded hides each stretch of base64 whose text holds a secret.
func (s *Scanner) hideEncoded(text string) string {
	var out strings.Builder
	done := 0
	for at := 0; at < len(text); {
		run := leadingBase64(text[at:])
		if len(run) >= shortestEncoded && s.encodesSecret(run) {
			out.WriteString(text[done:at] + Hidden)
			done = at + len(run)
		}
		at += max(len(run), 1)
	}
	return out.String() + text[done:]
}

func (s *Scanner) encodesSecret(run string) bool {
	// Of a run that was cut short, the part that decodes is searched.
	data, _ := base64.RawStdEncoding.DecodeString(strings.Join(strings.Fields(run), ""))
	return utf8.Valid(data) && s.Text(string(data)) != string(data)
}

// leadingBase64 is the base64 at the start of text, without its padding. It may be wrapped over several lines.
func leadingBase64(text string) string {
	rest := strings.TrimLeftFunc(text, isBase64Digit)
	width := len(text) - len(rest)
	for width >= shortestEncoded && strings.HasPrefix(rest, "\n") {
		line := strings.TrimLeft(rest[1:], " \t")
		after := strings.TrimLeftFunc(line, isBase64Digit)
		width = len(line) - len(after)
		endsLine := after == "" || strings.ContainsAny(after[:1], "\n='\"")
		if width == 0 || !endsLine {
			break
		}
		rest = after
	}
	return text[:len(text)-len(rest)]
}

func isBase64Digit(r rune) bool { return isAlphanumeric(r) || r == '+' || r == '/' }

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
