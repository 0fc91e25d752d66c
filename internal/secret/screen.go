package secret

import (
	"cmp"
	"slices"
	"strings"
)

// A Screen makes text fit to be printed. It hides all that a [Scanner] does, and whatever else may be a secret.
// It often hides too much, so it must decide nothing but what is shown. The zero value is ready for use.
type Screen struct {
	aliases map[string]bool     // names that a secret setting takes its value from
	waiting map[string][]string // the values of other names, any of which may yet turn out to be an alias
}

// Show is [Screen.Text] for a text that stands alone.
func Show(text string) string { return new(Screen).Text(text) }

// Learn notes which names the secret settings in text refer to. Those are then secret in every text.
func (s *Screen) Learn(text string) {
	for line := range strings.Lines(text) {
		if sign := strings.IndexAny(line, "=:"); sign > 0 && strings.ContainsAny(line[sign:], "${*") {
			s.LearnValue(trailingName(line[:sign]), line[sign+1:])
		}
		if _, options, found := strings.Cut(line, " --"); found && strings.Contains(options, "$") {
			words := strings.Fields(strings.ReplaceAll("--"+options, "=", " "))
			for i := 1; i < len(words); i++ {
				s.LearnValue(words[i-1], words[i])
			}
		}
	}
}

// LearnValue is Learn for one setting.
func (s *Screen) LearnValue(name, value string) {
	if s.aliases == nil {
		s.aliases = map[string]bool{}
		s.waiting = map[string][]string{}
	}
	if s.rank(name) < sure {
		s.waiting[name] = append(s.waiting[name], value)
		return
	}
	for values := []string{value}; len(values) > 0; values = values[1:] {
		target := referredName(bare(values[0]))
		if target != "" && !s.aliases[target] {
			s.aliases[target] = true
			values = append(values, s.waiting[target]...)
		}
	}
}

func (s *Screen) rank(name string) rank {
	if s.aliases[name] {
		return sure
	}
	return rankOf(name)
}

// Text hides what may be secret in a script or any other text.
func (s *Screen) Text(text string) string { return s.File("", false, text) }

// File is Text for the file at a slash-separated path. Of one that is private,
// or whose path tells of secrets, it shows only names and values that are plainly harmless.
func (s *Screen) File(path string, private bool, text string) string {
	if holdsOneSecret(path) && strings.TrimSpace(text) != "" {
		return Hidden
	}
	s.Learn(text)
	r := reading{Screen: s, closed: private || isSecretPath(path)}
	var out strings.Builder
	for line := range strings.Lines(text) {
		content := strings.TrimRight(line, "\r\n")
		out.WriteString(r.line(content) + line[len(content):])
	}
	return new(Scanner).Text(out.String())
}

// Value hides what may be secret in a value. keys lead to it, from the top of its file down.
func (s *Screen) Value(keys []string, value string) string {
	var name string
	var own rank
	for _, key := range keys {
		name = key
		own = max(own.below(), s.rank(key))
	}
	switch {
	case own.hides(value):
		return Hidden
	case isHarmless(value) || isDigest(name, value):
		return new(Scanner).Text(value)
	}
	return s.Text(value)
}

// A reading goes through one text, a line at a time.
type reading struct {
	*Screen
	closed bool
	blocks []block // those that the line is in, outermost first
	until  string  // a line that has this ends a secret of several lines
	public bool    // the line is in a certificate or public key
	next   rank    // of the value on the next line, for one that ends in --token or names a variable
}

// A block is the YAML that is indented below a key.
type block struct {
	indent int
	rank   rank
	isText bool // it continues the key's value, and has no keys of its own
}

func (r *reading) line(line string) string {
	content := strings.TrimLeft(line, " \t")
	for strings.HasPrefix(content, "- ") {
		content = strings.TrimLeft(content[1:], " ")
	}
	indent := line[:len(line)-len(content)]
	switch {
	case content == "":
		return line
	case r.until != "":
		if strings.Contains(line, r.until) {
			r.until = ""
		}
		if strings.HasPrefix(content, "-----END") {
			return indent + r.inline(content)
		}
		return indent + Hidden
	case r.public:
		r.public = !strings.Contains(line, "-----END") && !strings.ContainsAny(line, `"'`)
		if !strings.ContainsAny(content, " \t") {
			return line
		}
	}
	shown := r.content(content, len(indent))
	if _, label, found := strings.Cut(line, "-----BEGIN "); found && !strings.Contains(label, "-----END") {
		r.public = isPublicKey(label) || strings.HasPrefix(label, "CERTIFICATE")
		if !r.public {
			r.until = "-----END"
		}
	}
	return indent + shown
}

// content takes a line less its indentation and list dashes.
func (r *reading) content(content string, indent int) string {
	isComment := content[0] == '#'
	if !isComment {
		r.blocks = slices.DeleteFunc(r.blocks, func(b block) bool { return b.indent >= indent })
	}
	var above block
	if len(r.blocks) > 0 {
		above = r.blocks[len(r.blocks)-1]
	}
	announced := r.next
	r.next = none
	place := above.rank.below()
	if r.closed {
		place = max(place, doubtful)
	}
	name, value, isSetting := cutSetting(content)
	if !isSetting || above.isText {
		isHeading := content[0] == '[' && !strings.ContainsAny(content, ` "',`) || strings.HasPrefix(content, "#!")
		if max(place, above.rank, announced).hides(bare(content)) && (above.isText || !isHeading) {
			return Hidden
		}
		return r.inline(content)
	}
	own := max(place, r.rank(name))
	switch strings.ToLower(name) {
	case "name", "key": // as in a list of variables
		r.next = r.rank(bare(value))
	case "value", "default":
		own = max(own, announced)
	}
	if anchor, rest, _ := strings.Cut(value, " "); strings.HasPrefix(anchor, "&") && r.aliases[anchor[1:]] {
		own = sure
		value = rest
	}
	startsText := value != "" && strings.Trim(value, "|>+-0123456789 ") == "" && strings.ContainsAny(value[:1], "|>")
	hides := !startsText && own.hides(bare(value))
	if own != none && strings.Contains(content[:len(content)-len(value)], ":") {
		r.blocks = append(r.blocks, block{indent, own, hides || startsText})
	}
	if !hides {
		return r.inline(content)
	}
	r.until = cmp.Or(r.until, openQuote(value))
	return content[:len(content)-len(value)] + Hidden
}

// cutSetting takes apart a line that is NAME=value or NAME: value.
func cutSetting(content string) (name, value string, found bool) {
	content = strings.TrimPrefix(content, "export ")
	sign := strings.IndexAny(content, "=:")
	if sign <= 0 {
		return "", "", false
	}
	name = strings.Trim(content[:sign], "\"' \t")
	rest := content[sign+1:]
	value = strings.TrimLeft(rest, " \t")
	isName := strings.TrimFunc(name, func(r rune) bool { return isNameRune(r) || r == '.' }) == ""
	isPadding := content[sign] == '=' && strings.Trim(rest, "=") == "" && looksRandom(name)
	return name, value, isName && !isPadding && (content[sign] == '=' || value != rest || rest == "")
}

// bare is a value without the quotes and the comma around it.
func bare(value string) string { return strings.Trim(value, "\"', \t\r\n") }

// openQuote is the quote or bracket that a later line must close, or "".
func openQuote(value string) string {
	for _, quote := range []string{`"""`, `'''`, `"`, `'`} {
		if strings.HasPrefix(value, quote) && (strings.Count(value, quote)-strings.Count(value, `\`+quote))%2 == 1 {
			return quote
		}
	}
	return map[string]string{"[": "]", "(": ")"}[strings.TrimSpace(value)]
}
