package spec

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
)

func TestValuesThatYAMLSplits(t *testing.T) {
	const bare, split = "a comma ends a value", "[split-at-comma]"
	for text, want := range map[string]string{
		"env: {no_proxy: localhost,intranet}":         bare,
		"\ufeffenv: {É: é, A: x,\r\n  y}\r\n":         bare,
		"env: {A: http://a,http://b:80}":              bare,
		"env: {A=1}":                                  bare,
		"env: {A:1}":                                  bare,
		"env: {'A'}":                                  bare,
		"drives: [{hostname: a, groups: web,model}]":  bare,
		"env:\n  A=1:\n":                              "no variable's name",
		"env: [no_proxy=localhost,HOME]":              split,
		"kernel-arg: [console=ttyS0,115200]":          split,
		"env: {A: 'a,b', B: , C: null, 'D' : , E: ~}": "",
		"env:\n  A: a,b\n  B:\nplan:":                 "",
		"env: [A=1,B=2, HOME]":                        "",
		"groups: [a,b]":                               "",
	} {
		dir := t.TempDir()
		testkit.WriteFiles(t, dir, map[string]string{"drive.yaml": text})
		var problems diag.List
		Read(filepath.Join(dir, "drive.yaml"), &problems)
		if got := problems.Error(); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
