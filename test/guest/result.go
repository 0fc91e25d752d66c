//go:build linux

package guest

import (
	"strings"
	"testing"
)

// Result is what a guest printed.
type Result struct {
	Console string
	Output  string // the check's, which never reaches the console
	Screen  string // a Server's, when its power was cut, if ReadScreen is set
}

func (r Result) String() string {
	return "--- console\n" + r.Console + "\n--- check\n" + r.Output + "\n--- screen\n" + r.Screen
}

// Fact is what `fact NAME COMMAND...` last printed in the check, trimmed.
func (r Result) Fact(t testing.TB, name string) string {
	t.Helper()
	start := strings.LastIndex(r.Output, "<<<"+name+"\n")
	if start < 0 {
		t.Fatalf("the check reported no fact %q", name)
	}
	text, _, _ := strings.Cut(r.Output[start+len("<<<"+name):], "\n>>>"+name+"\n")
	return strings.TrimSpace(text)
}

// Want fails the test unless a fact is exactly want.
func (r Result) Want(t testing.TB, name, want string) {
	t.Helper()
	if got := r.Fact(t, name); got != want {
		t.Errorf("%s in the guest:\n got %s\nwant %s", name, got, want)
	}
}

// WantIn fails the test unless a fact holds each of parts.
func (r Result) WantIn(t testing.TB, name string, parts ...string) {
	t.Helper()
	got := r.Fact(t, name)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s in the guest lacks %q:\n%s", name, part, got)
		}
	}
}
