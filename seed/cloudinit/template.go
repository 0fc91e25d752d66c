package cloudinit

import (
	"bytes"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// placeholder stands for a {{ value }} in the outline of a template.
const placeholder = "JINJA_VALUE"

// checkTemplate checks what can be known before the node renders the part.
func (p *part) checkTemplate(problems *diag.List) {
	first, _, _ := bytes.Cut(p.body, []byte("\n"))
	if !strings.EqualFold(strings.Join(strings.Fields(string(first)), ""), "##template:jinja") || first[0] != '#' {
		problems.Errorf(p.pos, "cloud-init renders a template only if its first line is exactly %q", templateHeader)
		return
	}
	outline, hasLogic, ok := p.outline(len(first), problems)
	if !ok {
		return
	}
	p.renders = detect(outline)
	switch start := bytes.TrimSpace(outline); {
	case p.renders == cloudConfig:
		p.checkOutline(outline, hasLogic, problems)
	case p.renders == script && !hasLogic && !bytes.HasPrefix(outline[1:], []byte("#!")):
		p.checkShebang(outline[1:], problems)
	case p.renders == script, p.renders == boothook, p.renders == configPatch:
	case len(start) == 0 || bytes.HasPrefix(start, []byte(placeholder)):
		p.renders = cloudConfig // It may be one, so it is merged as one.
	default:
		problems.Errorf(p.at(len(first)+1),
			"cloud-init would ignore the rendered template, because it does not start with #cloud-config or #!").
			Fix("put that header on line 2")
	}
}

// checkOutline looks only at top-level keys: the rest is YAML only once it is rendered.
func (p *part) checkOutline(outline []byte, hasLogic bool, problems *diag.List) {
	pos := diag.Pos{File: p.pos.File, Line: p.pos.Line, Column: 1}
	for line := range strings.Lines(string(outline)) {
		key, _, isKey := strings.Cut(line, ":")
		if isKey && !strings.ContainsAny(key, " #\"'") && keyTable().keys[key] == nil && len(key) < 40 &&
			len(*problems) <= maxProblems {
			if meant := diag.Nearest(key, keyTable().names); meant != "" {
				problems.Errorf(pos, "unknown key %q, which cloud-init would ignore", key).Fix("did you mean %q?", meant)
			}
		}
		pos.Line++
	}
	if doc, err := pyyaml.Parse(p.pos.File, p.inPlace(outline)); err == nil && !hasLogic && doc.Root.Kind == pyyaml.Map {
		p.config = doc.Root
	}
	p.readMergeRule(new(diag.List))
}

// outline is the text from offset on with its tags taken out, line for line.
// It reports tags that are left open, for which cloud-init drops the part.
func (p *part) outline(offset int, problems *diag.List) (text []byte, hasLogic, ok bool) {
	type block struct {
		word string
		at   int
	}
	var open []block
	for body := string(p.body); offset < len(body); {
		inRaw := len(open) > 0 && open[len(open)-1].word == "raw"
		tag, closed := cutTag(body[offset:], inRaw)
		switch word := firstWord(tag); {
		case tag == "":
			text = append(text, body[offset])
			tag = " "
		case !closed:
			problems.Errorf(p.at(offset), "this %s is never closed, so cloud-init would drop the whole template", tag[:2]).
				Fix("close it, or put text that is not Jinja between {%% raw %%} and {%% endraw %%}")
			return nil, false, false
		case tag[1] == '{':
			text = append(text, placeholder...)
		case tag[1] == '#':
		case slices.Contains([]string{"if", "for", "raw"}, word):
			hasLogic = true
			open = append(open, block{word, offset})
		case word == "endif" || word == "endfor" || word == "endraw":
			if len(open) == 0 || "end"+open[len(open)-1].word != word {
				problems.Errorf(p.at(offset), "this %s closes no open %s, so cloud-init would drop the whole template",
					word, word[3:])
				return nil, false, false
			}
			open = open[:len(open)-1]
		default:
			hasLogic = hasLogic || word != "set"
		}
		text = append(text, strings.Repeat("\n", strings.Count(tag, "\n"))...)
		offset += len(tag)
	}
	for _, b := range open[max(len(open)-1, 0):] {
		problems.Errorf(p.at(b.at), "this %s has no end%s, so cloud-init would drop the whole template", b.word, b.word)
	}
	return text, hasLogic, len(open) == 0
}

// cutTag returns the Jinja tag that text starts with, if any.
func cutTag(text string, inRaw bool) (tag string, closed bool) {
	if len(text) < 2 || text[0] != '{' || !strings.Contains("{%#", text[1:2]) ||
		inRaw && (text[1] != '%' || !strings.HasPrefix(strings.TrimLeft(text[2:], "-+ \t\n"), "endraw")) {
		return "", false
	}
	closing := strings.Replace(text[1:2], "{", "}", 1) + "}"
	var quote byte
	for i := 2; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case strings.HasPrefix(text[i:], closing):
			return text[:i+2], true
		case text[1] != '#' && (c == '"' || c == '\''):
			quote = c
		}
	}
	return text[:2], false
}

func firstWord(tag string) string {
	text := strings.TrimLeft(tag, "{%-+ \t\r\n")
	return text[:len(text)-len(strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyz_"))]
}
