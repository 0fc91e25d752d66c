package cloudinit

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
)

// placeholder stands for a value that only the node knows.
const placeholder = "JINJA_VALUE"

// cloud-init adds nothing to Jinja's own filters and tests.
const (
	jinjaFilters = "abs attr batch capitalize center count d default dictsort e escape filesizeformat first float " +
		"forceescape format groupby indent int items join last length list lower map max min pprint random reject " +
		"rejectattr replace reverse round safe select selectattr slice sort string striptags sum title tojson trim " +
		"truncate unique upper urlencode urlize wordcount wordwrap xmlattr"
	jinjaTests = "boolean callable defined divisibleby eq equalto escaped even false filter float ge greaterthan gt in " +
		"integer iterable le lessthan lower lt mapping ne none number odd sameas sequence string test true undefined upper"
)

// A jinjaPart is what is known of a template before any drive's values are.
type jinjaPart struct {
	parsed   *jinja.Template // nil if we cannot render it
	outline  []byte          // the text after line 1, line for line, with placeholders and without logic
	tagged   map[int]bool    // the lines of the file that hold Jinja
	words    []jinjaWord
	doLine   int  // of a {% do %}, if there is one
	hasLogic bool // its tags may add or drop lines
}

// A jinjaWord is a name, a string's content or a sign inside a tag.
type jinjaWord struct {
	text   string
	quoted bool
	line   int
}

// checkTemplate checks the Jinja. Seed.Check looks at what it gives.
func (p *part) checkTemplate(problems *diag.List) {
	first, rest, _ := bytes.Cut(p.body, []byte("\n"))
	if !strings.EqualFold(strings.Join(strings.Fields(string(first)), ""), "##template:jinja") || first[0] != '#' {
		problems.Errorf(p.pos, "cloud-init renders a template only if its first line is exactly %q", templateHeader).
			Under("template-header")
		return
	}
	t := readTags(string(rest), p.pos.Line+1)
	p.renders = detect(t.outline)
	if t.parse(diag.Pos{File: p.pos.File, Line: p.pos.Line + 1}, string(rest), problems) {
		p.jinja = t
	}
	if t.doLine > 0 && p.guest.CloudInit.Before(doTagSince) {
		problems.Errorf(diag.Pos{File: p.pos.File, Line: t.doLine}, "the tag do needs cloud-init %s, and %s has %s, "+
			"which would drop the whole template", doTagSince, p.guest.Name, p.guest.CloudInit).
			Under("guest-too-old").Fix("write {%% set _ = ... %%}")
	}
	switch start := bytes.TrimSpace(t.outline); {
	case p.renders == cloudConfig:
		doc, err := pyyaml.Parse(p.pos.File, p.inPlace(append([]byte("\n"), t.outline...)))
		if err == nil && !t.hasLogic && doc.Root.Kind == pyyaml.Map {
			p.config = doc.Root
		}
		p.readMergeRule(new(diag.List))
	case p.renders == script, p.renders == boothook, p.renders == configPatch, p.windows:
	case len(start) == 0 || bytes.HasPrefix(start, []byte(placeholder)):
		p.renders = cloudConfig // It may be one, so it is merged as one.
	default:
		problems.Errorf(p.at(len(first)+1),
			"cloud-init would ignore the rendered template, because it does not start with #cloud-config or #!").
			Under("header").Fix("put that header on line 2")
	}
}

// parse reports whether Jinja can read the text.
func (t *jinjaPart) parse(pos diag.Pos, text string, problems *diag.List) bool {
	const lost = "cloud-init would drop the whole template"
	var err error
	t.parsed, err = jinja.Parse(pos, text, jinja.CloudInit)
	var found diag.List
	if found.Add(pos, err) && !isOurLimit(found[0]) {
		problem := found[0]
		problems.Errorf(problem.Pos, "%s, so %s", problem.Message, lost).Under("template-syntax").
			Fix("%s", cmp.Or(problem.Hint, "mend it, or put text that is not Jinja between {% raw %} and {% endraw %}"))
		return false
	}
	for i, word := range t.words[min(1, len(t.words)):] {
		before := t.words[i]
		known := ""
		switch {
		case word.quoted || before.quoted || word.text == "not":
		case before.text == "|":
			known = jinjaFilters
		case before.text == "is" || before.text == "not" && i > 0 && t.words[i-1].text == "is":
			known = jinjaTests
		}
		if known != "" && !slices.Contains(strings.Fields(known), word.text) {
			problem := problems.Errorf(diag.Pos{File: pos.File, Line: word.line},
				"cloud-init's Jinja has no filter or test %.40q, so %s", word.text, lost).
				Under("template-syntax").Fix("use only Jinja's own: those of Ansible and Salt are not there")
			if t.uses("if") { // Jinja 3 fails only if the branch is taken.
				problem.Severity = diag.Warning
			}
			return false
		}
	}
	return true
}

// isOurLimit reports whether our Jinja gave up on what the real one may take.
func isOurLimit(problem *diag.Problem) bool {
	isTag := strings.HasPrefix(problem.Message, "the tag") && !strings.Contains(problem.Message, "autoescape")
	return strings.Contains(problem.Message, "not supported") && !isTag
}

func (t *jinjaPart) uses(names ...string) bool {
	return slices.ContainsFunc(t.words, func(word jinjaWord) bool { return slices.Contains(names, word.text) })
}

// readTags takes the tags out of text, which starts on the given line.
func readTags(text string, line int) *jinjaPart {
	t := &jinjaPart{tagged: map[int]bool{}}
	inRaw := false
	for text != "" {
		tag := cutTag(text, inRaw)
		if tag == "" {
			t.outline = append(t.outline, text[0])
			line += strings.Count(text[:1], "\n")
			text = text[1:]
			continue
		}
		words := tagWords(tag, line)
		t.words = append(t.words, words...)
		first := append(words, jinjaWord{})[0].text
		switch tag[1] {
		case '{':
			// Alone at the start of a line, a value may well be lines of YAML.
			lineSoFar := t.outline[bytes.LastIndexByte(t.outline, '\n')+1:]
			t.hasLogic = t.hasLogic || len(bytes.TrimSpace(lineSoFar)) == 0 && !strings.HasPrefix(text[len(tag):], ":")
			t.outline = append(t.outline, placeholder...)
		case '%':
			inRaw = first == "raw"
			if first == "do" {
				t.doLine = line
			}
			t.hasLogic = t.hasLogic || !slices.Contains([]string{"set", "raw", "endraw"}, first)
		}
		t.tagged[line] = true
		for range strings.Count(tag, "\n") {
			t.outline = append(t.outline, '\n')
			line++
			t.tagged[line] = true
		}
		text = text[len(tag):]
	}
	return t
}

// cutTag returns the Jinja tag that text starts with, if any. One that is never closed takes all the rest.
func cutTag(text string, inRaw bool) string {
	if len(text) < 2 || text[0] != '{' || !strings.Contains("{%#", text[1:2]) ||
		inRaw && (text[1] != '%' || !strings.HasPrefix(strings.TrimLeft(text[2:], "-+ \t\n"), "endraw")) {
		return ""
	}
	closing := strings.Replace(text[1:2], "{", "}", 1) + "}"
	for i := 2; i < len(text); i++ {
		switch c := text[i]; {
		case strings.HasPrefix(text[i:], closing):
			return text[:i+2]
		case text[1] != '#' && (c == '"' || c == '\''):
			i += quotedLength(text[i:]) - 1
		}
	}
	return text
}

// quotedLength measures the string that text starts with, quotes included.
func quotedLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return i + 1
		}
	}
	return len(text)
}

func tagWords(tag string, line int) (words []jinjaWord) {
	if tag[1] == '#' {
		return nil
	}
	inName := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	for rest := strings.TrimLeft(tag[2:], "-+"); rest != ""; {
		length := max(len(rest)-len(strings.TrimLeftFunc(rest, inName)), 1)
		quoted := rest[0] == '"' || rest[0] == '\''
		if quoted {
			length = quotedLength(rest)
		}
		if text := strings.Trim(rest[:length], " \t\r\n\"'"); text != "" || quoted {
			words = append(words, jinjaWord{text, quoted, line})
		}
		rest = rest[length:]
	}
	return words
}
