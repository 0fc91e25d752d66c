package model

import (
	"regexp"
	"strings"
	"unicode"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyre"
	"cfgdrive/internal/python/pyyaml"
)

// A mapping gives classes to the nodes whose names match a glob or a /pattern/.
type mapping struct {
	pos     diag.Pos
	pattern *pyre.Pattern
	expands bool // \1 in a class stands for a group of the pattern
	classes []string
}

func parseMappings(list *pyyaml.Node, problems *diag.List) (mappings []mapping) {
	if list.Truth() && list.Kind != pyyaml.List {
		problems.Errorf(list.Pos, "class_mappings must be a list, not %s", list.Kind)
	}
	for _, item := range list.Items {
		isPattern := strings.HasPrefix(item.Text, "/")
		quotes := `'"`
		if isPattern {
			quotes += "/"
		}
		words, closed := shellWords(item.Text, quotes)
		if !closed || len(words) == 0 {
			problems.Errorf(item.Pos, "a class mapping must be a glob or a /pattern/, then classes, with every quote and slash closed")
			continue
		}
		if !isPattern {
			words[0] = globPattern(words[0])
		}
		pattern, err := pyre.Compile(words[0])
		if err != nil {
			problems.Add(item.Pos, err)
			continue
		}
		mappings = append(mappings, mapping{item.Pos, pattern, isPattern, words[1:]})
	}
	return mappings
}

// shellWords splits as Python's shlex does when given further quote characters.
func shellWords(text, quotes string) (words []string, closed bool) {
	var word []rune
	var quote rune
	var started, escaped bool
	for _, r := range text + " " {
		switch {
		case escaped:
			if quote != 0 && r != quote && r != '\\' {
				word = append(word, '\\')
			}
			word = append(word, r)
			escaped = false
		case r == '\\' && quote != '\'':
			started, escaped = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && strings.ContainsRune(quotes, r):
			started = true
			quote = r
		case quote != 0 || !unicode.IsSpace(r):
			started = true
			word = append(word, r)
		case started:
			words = append(words, string(word))
			word = nil
			started = false
		}
	}
	return words, !started
}

// globPattern translates a glob of Python's fnmatch, in which * crosses slashes.
func globPattern(glob string) string {
	parts := regexp.MustCompile(`\[!?\]?[^\]]*\]|.`).ReplaceAllStringFunc(glob, func(part string) string {
		switch {
		case part == "*":
			return ".*"
		case part == "?":
			return "."
		case len(part) < 3 || part[0] != '[':
			return regexp.QuoteMeta(part)
		case part[1] == '!':
			return "[^" + regexp.QuoteMeta(part[2:len(part)-1]) + "]"
		}
		return "[" + regexp.QuoteMeta(part[1:len(part)-1]) + "]"
	})
	return "^" + parts + "$"
}

// mappedClasses lists what class_mappings gives to a node.
func (m *Model) mappedClasses(node *file) (names []*pyyaml.Node) {
	subject := node.name
	if m.settings.mappingsMatchPath {
		subject, _ = yamlStem(node.path[len(m.settings.nodesDir)+1:])
	}
	if m.options.Old && !m.settings.composeNodeName && !strings.Contains(subject, "/") {
		subject = "./" + subject
	}
	for _, mapping := range m.settings.mappings {
		match := mapping.pattern.Search(subject)
		if match == nil {
			continue
		}
		for _, class := range mapping.classes {
			if mapping.expands {
				class = match.Expand(class)
			}
			names = append(names, &pyyaml.Node{Kind: pyyaml.String, Text: class, Pos: mapping.pos})
		}
	}
	return names
}
