package pyyaml

import (
	"strings"
	"testing"
)

func TestLimitsHoldWhileParsing(t *testing.T) {
	// A mistake at the end shows that the parser stopped before it.
	many := "[" + strings.Repeat("1,", MaxValues+1000)
	long := "- &a [" + strings.Repeat("x", 1<<20) + "]\n- &b [*a, *a]\n"
	for name, c := range map[string]struct{ text, want string }{
		"plain":        {many + "}", "limit of 2000000 values"},
		"with anchors": {"&a " + many + "}", "limit of 2000000 values"},
		"long texts":   {long + strings.Repeat("- *b\n", 32), "limit of 64 MiB of text"},
	} {
		if _, err := Parse("f", []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := ParseJSON("f", []byte(many+"1]")); err == nil || !strings.Contains(err.Error(), "limit of") {
		t.Errorf("JSON: got %v", err)
	}
	for _, within := range []string{long + strings.Repeat("- *b\n", 30), "a: &a |\n  " + many + "\nb: " + many[:9999] + "]"} {
		if _, err := Parse("f", []byte(within)); err != nil {
			t.Error(err)
		}
	}
}
