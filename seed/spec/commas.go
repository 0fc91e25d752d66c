package spec

import (
	"strings"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// Between braces or brackets, YAML ends a value without quotes at the first comma. What follows becomes a key with
// a null value, which would remove a setting, or an item of its own. Only the spec's text shows the difference.

func splitLines(text []byte) func() [][]rune {
	return sync.OnceValue(func() (lines [][]rune) {
		for line := range strings.Lines(string(text)) {
			lines = append(lines, []rune(line))
		}
		return lines
	})
}

// around cuts a line of the spec at pos.
func (r reader) around(pos diag.Pos) (before, after []rune) {
	lines := r.lines()
	if pos.Line < 1 || pos.Line > len(lines) || pos.Column < 1 || pos.Column > len(lines[pos.Line-1]) {
		return nil, nil
	}
	line := lines[pos.Line-1]
	return line[:pos.Column-1], line[pos.Column-1:]
}

// isBareKey reports whether a key was written with no colon after it.
func (r reader) isBareKey(pair pyyaml.Pair) bool {
	if !pair.Value.IsNull() || pair.Value.Text != "" {
		return false
	}
	const roomForSpaces = 80
	_, after := r.around(pair.Key.Pos)
	written := string(after[:min(len(after), len(pair.Key.Text)+roomForSpaces)])
	rest, found := strings.CutPrefix(strings.TrimLeft(written, `"'`), pair.Key.Text)
	return found && !strings.HasPrefix(strings.TrimLeft(rest, "\"' \t"), ":")
}

// refuseBareKey does not quote the key, which may be the end of a password.
func (r reader) refuseBareKey(pair pyyaml.Pair) {
	r.problems.Errorf(pair.Key.Pos, "YAML reads this as a key without a value: between braces, a comma ends a value").
		Fix(`write NAME: VALUE, with a space after the colon and quotes around a value that has commas; ` +
			`to remove a setting, write NAME: null`)
}

// warnOfSplitItems finds [console=ttyS0,115200], in the lists whose items are NAME=VALUE.
func (r reader) warnOfSplitItems(key Key, items []*pyyaml.Node) {
	if key != Env && key != KernelArg {
		return
	}
	for i := 1; i < len(items); i++ {
		first, second := items[i-1], items[i]
		if !first.Plain || !second.Plain || !strings.Contains(first.Text, "=") || strings.Contains(second.Text, "=") {
			continue
		}
		if before, _ := r.around(second.Pos); len(before) > 0 && before[len(before)-1] == ',' {
			r.problems.Warnf(second.Pos, "YAML ends the item at this comma, and makes another of the rest").
				Under("split-at-comma").Fix("quote the whole item, or put a space after the comma if two are meant")
		}
	}
}
