package model

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// This file holds what Options.Old changes: reclass 1.5.6, on Python 2.7 with PyYAML 3.11.

const (
	ruleOld    = "old-reclass"
	oldReclass = "the node's reclass 1.5.6"
)

// refuseOldFlow reports unquoted text inside brackets that holds a colon or a question mark.
func refuseOldFlow(data []byte, root *pyyaml.Node, problems *diag.List) {
	var lines [][]byte
	opensBracket := func(n *pyyaml.Node) bool {
		if lines == nil {
			lines = bytes.Split(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n"))
		}
		if n.Pos.Line < 1 || n.Pos.Line > len(lines) {
			return false
		}
		line := []rune(string(lines[n.Pos.Line-1]))
		words := strings.Fields(string(line[min(max(n.Pos.Column-1, 0), len(line)):]))
		words = slices.DeleteFunc(words, func(word string) bool { return word[0] == '&' || word[0] == '!' })
		return len(words) > 0 && (words[0][0] == '[' || words[0][0] == '{')
	}
	var visit func(n *pyyaml.Node, inFlow bool)
	visit = func(n *pyyaml.Node, inFlow bool) {
		if n.IsScalar() {
			if inFlow && n.Plain && strings.ContainsAny(n.Text, ":?") {
				problems.Errorf(n.Pos, "the node's PyYAML 3.11 refuses a : or ? in unquoted text inside brackets").
					Fix("put the text in quotes").Under(ruleOld)
			}
			return
		}
		// An alias stands for text that was written earlier, and was judged there.
		visitChild := func(child *pyyaml.Node) {
			if child.Pos.Line > n.Pos.Line || child.Pos.Line == n.Pos.Line && child.Pos.Column >= n.Pos.Column {
				visit(child, inFlow)
			}
		}
		inFlow = inFlow || opensBracket(n)
		for _, item := range n.Items {
			visitChild(item)
		}
		for _, pair := range n.Pairs {
			visitChild(pair.Key)
			visitChild(pair.Value)
		}
	}
	if bytes.IndexByte(data, '[') >= 0 || bytes.Count(data, []byte("{")) > bytes.Count(data, []byte("${")) {
		visit(root, false)
	}
}

// refuseOldValues reports the keys and queries at and below v on which the old reclass crashes.
func (s *settings) refuseOldValues(v *value, problems *diag.List) {
	switch {
	case v.kind == expression && !isASCII(v.source.Text):
		problems.Errorf(v.pos(), "%s fails on text that has both a reference and a character outside ASCII, at %s",
			oldReclass, s.pathOf(v)).Fix("write it in ASCII, or without references").Under(ruleOld)
	case v.kind == scalar && v.node != v.source && !isASCII(v.source.Text) && strings.Contains(v.source.Text, s.escape+"$") &&
		v.node.Text != expandTabs(v.source.Text):
		problems.Errorf(v.pos(), "%s fails on text that has both an escape and a character outside ASCII, at %s",
			oldReclass, s.pathOf(v)).Fix("write it in ASCII").Under(ruleOld)
	case v.kind == expression && slices.ContainsFunc(v.template.parts, part.hasTests):
		problems.Errorf(v.pos(), "%s fails on an inventory query with `if`, at %s", oldReclass, s.pathOf(v)).
			Fix("export the value only from the nodes that are meant, and ask for it without `if`").Under(ruleOld)
	case v.key != nil && !isASCII(v.key.Text) && s.isMergedKey(v):
		problems.Errorf(v.key.Pos, "%s fails on a key with a character outside ASCII, at %s", oldReclass, s.pathOf(v)).
			Fix("write the key in ASCII").Under(ruleOld)
	}
}

// warnOfDoubledKeys looks for a key that a merged map has twice, as key and ~key. Python 2 takes them in any order.
func (s *settings) warnOfDoubledKeys(merged *value, problems *diag.List) {
	for _, item := range merged.items {
		if item.kind == stack {
			problems.Warnf(item.pos(), "this file sets %s twice, and %s takes the two in any order", s.pathOf(item), oldReclass).
				Fix("set it once").Under(ruleOrder)
		}
	}
}

func (p part) hasTests() bool { return p.query != nil && len(p.query.tests) > 0 }

// isMergedKey reports whether reclass turns v's key into text as it loads the file: see applyPrefixes.
func (s *settings) isMergedKey(v *value) bool {
	for v = v.parent; v.parent != nil; v = v.parent {
		if v.key == nil || s.withoutPrefixes(v.key) != v.key.Str() {
			return false
		}
	}
	return true
}

// refuseOldLayers reports an inventory query that is one of several layers of a key.
func (e *evaluator) refuseOldLayers(at *value) {
	for _, layer := range at.items {
		if layer.kind == expression && layer.template.hasQuery() {
			e.fail(diag.Errorf(layer.pos(), "%s fails on an inventory query whose key is set twice, at %s",
				oldReclass, e.settings.pathOf(at)).Fix("set the key in one file only").Under(ruleOld))
		}
	}
}

// oldText is what Python 2 makes of a value that from takes into its text.
func (e *evaluator) oldText(n *pyyaml.Node, from *value) string {
	switch {
	case n.Kind == pyyaml.Float:
		return oldFloat(n.Float())
	case n.Kind == pyyaml.String && !isASCII(n.Text):
		e.fail(diag.Errorf(from.pos(), "%s fails to put a value with a character outside ASCII into text, at %s",
			oldReclass, e.settings.pathOf(from)).Fix("write the value at %s in ASCII", n.Pos).Under(ruleOld))
	case !n.IsScalar() && isSpeltOtherwise(n):
		e.reportAt(warningf(from.pos(), "%s spells this %s otherwise inside text, at %s",
			oldReclass, strings.TrimPrefix(n.Kind.String(), "a "), e.settings.pathOf(from)).
			Fix("Python 2 shuffles a map's keys, and marks long numbers and text outside ASCII; refer to single values").
			Under("old-reclass-text"))
	}
	return n.Str()
}

// oldFloat keeps twelve digits, as Python 2's str does.
func oldFloat(f float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'e', 11, 64), 64)
	if math.Abs(rounded) >= 1e11 && !math.IsInf(f, 0) {
		return strconv.FormatFloat(rounded, 'e', -1, 64)
	}
	return pyyaml.FormatFloat(rounded)
}

func isSpeltOtherwise(n *pyyaml.Node) bool {
	if len(n.Pairs) == 1 {
		return isSpeltOtherwise(n.Pairs[0].Key) || isSpeltOtherwise(n.Pairs[0].Value)
	}
	return len(n.Pairs) > 1 || !isASCII(n.Text) || n.Kind == pyyaml.Int && !n.Int().IsInt64() ||
		slices.ContainsFunc(n.Items, isSpeltOtherwise)
}

// oldHint says why the old reclass misses a class or node that a newer one finds, or is "".
func (m *Model) oldHint(name string) string {
	switch {
	case m.unread[name] != "":
		return oldReclass + " reads no .yaml files: rename " + m.label(m.unread[name]) + " to end in .yml"
	case m.options.Old && strings.HasPrefix(name, "."):
		return oldReclass + " has no relative class names: write the name in full"
	}
	return ""
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] > unicode.MaxASCII {
			return false
		}
	}
	return true
}

// ignoreNewSettings undoes the settings that the old reclass lacks. It always matches mappings against paths.
func (s *settings) ignoreNewSettings(root *pyyaml.Node, problems *diag.List) {
	if s.scalarParameters != "" {
		problems.Warnf(root.Get("scalar_parameters").Pos, "%s has no setting scalar_parameters, and ignores it", oldReclass).
			Under("model-unknown-setting")
	}
	s.scalarParameters = ""
	s.mappingsMatchPath = true
}
