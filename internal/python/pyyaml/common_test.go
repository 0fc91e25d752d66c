package pyyaml

import (
	"fmt"
	"strings"
	"testing"

	"cfgdrive/test/yamlgen"
)

func describe(n *Node) string {
	text := fmt.Sprintf("(%d %v %s %q", n.Kind, n.Plain, n.Pos, n.Text)
	for _, item := range n.Items {
		text += describe(item)
	}
	for _, pair := range n.Pairs {
		text += describe(pair.Key) + describe(pair.Value)
	}
	return text + ")"
}

// agree checks the quick reader against the full one, and reports whether it took the text.
func agree(t *testing.T, text string) bool {
	t.Helper()
	if simple, _ := checkCharacters("f", text); !simple {
		return false
	}
	quick, _ := parseCommon("f", text)
	if quick == nil {
		return false
	}
	full, err := parseFull("f", text)
	if err != nil {
		t.Fatalf("%q: only the full reader refuses it: %v", text, err)
	}
	if got, want := describe(quick.Root), describe(full.Root); got != want || len(quick.Repeats) != len(full.Repeats) {
		t.Fatalf("%q:\nquick %s\nfull  %s", text, got, want)
	}
	return true
}

func TestQuickReaderAgreesWithFullOne(t *testing.T) {
	taken := 0
	for _, text := range yamlgen.Documents(1, 30000) {
		if agree(t, text) {
			taken++
		}
	}
	if taken < 3000 {
		t.Errorf("the quick reader took only %d documents", taken)
	}
	for depth := MaxDepth - 3; depth < MaxDepth+3; depth++ {
		agree(t, strings.Repeat("- ", depth)+"a")
		agree(t, strings.Repeat("[", depth)+strings.Repeat("]", depth))
	}
}

func FuzzQuickReader(f *testing.F) {
	for _, text := range yamlgen.Documents(2, 40) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { agree(t, text) })
}
