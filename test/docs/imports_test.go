package docs

import (
	"regexp"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// TestImportsFollowTheFlow holds the code to the rules in architecture.md.
func TestImportsFollowTheFlow(t *testing.T) {
	forbidden := map[string]string{
		`internal/|assets/|cmd/cfgdrive-agent`: `seed|model|cmd`,
		`model`:                                `seed`,
		`seed/(iso|fat|partition|boot|tree)`:   `seed/(cloudinit|network|spec|source)|internal/plan`,
		`cmd|seed|model|internal|assets`:       `test/`,
	}
	listing := testkit.Run(t, testkit.Root(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	for from, to := range forbidden {
		for _, found := range regexp.MustCompile(`(?m)^cfgdrive/(`+from+`).* cfgdrive/(`+to+`)\S*`).FindAllString(listing, -1) {
			words := strings.Fields(found)
			t.Errorf("%s depends on %s", words[0], words[len(words)-1])
		}
	}
}
