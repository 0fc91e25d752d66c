package model

import (
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
)

// classHint says what to do about a missing class. Many nodes may ask about the same one.
func (m *Model) classHint(name string) string {
	return remember(&m.hints, name, func() string {
		const setting = "; reclass's setting ignore_class_notfound would skip it"
		formula := formulaOf(name)
		if hint := m.oldHint(name); hint != "" {
			return hint
		}
		if near := nearest(name, maps.Keys(m.classes)); near != "" {
			return fmt.Sprintf("did you mean %q?", near) + " Reclass's setting ignore_class_notfound would skip it"
		}
		switch {
		case m.services[formula]:
			return "the model's own classes/service/" + formula + " takes the place of that formula" + setting
		case formula != "" && m.options.Formulas == "":
			return "service classes come from formulas: give their folder with --formulas" + setting
		case formula != "":
			return "add a formula " + formula + " that has it to " + m.options.Formulas + setting
		}
		top, _, _ := strings.Cut(name, ".")
		if entries, err := m.readDir(filepath.Join(m.settings.classesDir, top)); err == nil && len(entries) == 0 {
			return "classes/" + top + " is empty: if it is a submodule, run `git submodule update --init`" + setting
		}
		return "add classes/" + strings.ReplaceAll(name, ".", "/") + ".yml" + setting
	})
}

// nearest is diag.Nearest for many long names: it first drops those that cannot be near.
// Without that, checking the real model with its service classes missing takes 5.6 times the CPU time.
func nearest(word string, known iter.Seq[string]) string {
	var candidates []string
	for name := range known {
		if max(len(name)-len(word), len(word)-len(name)) <= 2 && strayLetters(word, name) <= 4 {
			candidates = append(candidates, name)
		}
	}
	return diag.Nearest(word, candidates)
}

// strayLetters counts the letters and digits that one word has and the other lacks. An edit makes at most two.
func strayLetters(a, b string) (stray int) {
	var counts [32]int
	for _, c := range []byte(a) {
		counts[c%32]++
	}
	for _, c := range []byte(b) {
		counts[c%32]--
	}
	counts['-'%32], counts['_'%32] = 0, 0
	for _, count := range counts {
		stray += max(count, -count)
	}
	return stray
}

// referenceHint says why a reference found nothing, and whether that looks like a slip.
func (e *evaluator) referenceHint(m miss) (hint string, slip bool) {
	above := strings.Join(m.path[:m.depth], e.settings.delimiter)
	switch {
	case m.holder.kind == list && m.depth == len(m.path)-1:
		return above + " is a list, and reclass cannot end a reference with an index", true
	case m.holder.kind == list:
		return above + " is a list of length " + strconv.Itoa(len(m.holder.items)), false
	case m.holder.kind != dict:
		return above + " is " + m.holder.node.Kind.String() + ", not a map", false
	}
	if near := nearest(m.path[m.depth], slices.Values(m.holder.keys())); near != "" && near != m.path[m.depth] {
		return "did you mean " + e.settings.spell(slices.Replace(slices.Clone(m.path), m.depth, m.depth+1, near)) + "?", true
	}
	if at := e.root.find("_param"); m.depth == 0 && at >= 0 {
		if params := e.force(e.root.items[at]); params.kind == dict && params.find(m.path[0]) >= 0 {
			return "did you mean " + e.settings.spell(append([]string{"_param"}, m.path...)) + "?", true
		}
	}
	hint = "set " + strings.Join(m.path, e.settings.delimiter) + " in the node or one of its classes"
	if m.depth == 0 {
		hint += "; " + e.settings.escapeHint()
	}
	return hint, false
}

// spell writes a reference to path.
func (s *settings) spell(path []string) string {
	return s.reference.open + strings.Join(path, s.delimiter) + s.reference.close
}

// some lists the first few of names.
func some(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}
