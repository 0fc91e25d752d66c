//go:build conformance

// Package cfg01 has the corpus' own judge compare the cfg01 plan with recordings of the original script.
package cfg01

import (
	"path/filepath"
	"regexp"
	"testing"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func compare(t *testing.T, cases string, flags ...string) {
	argv := []string{"./compare", cases, filepath.Join(testkit.Bin(t), "cfgdrive-agent"), "run", "--plan", "cfg01"}
	out := testkit.Run(t, testkit.Corpus(t, "cfg01"), append(argv, flags...)...)
	if tally := regexp.MustCompile(`(\d+) of (\d+) cases hold`).FindStringSubmatch(out); tally == nil || tally[1] != tally[2] {
		t.Fatal(out)
	}
	t.Log(out)
}

func TestEveryBranchMatchesTheOriginal(t *testing.T) { compare(t, "scenarios") }

func TestTheOriginalsFaultsAreMended(t *testing.T) { compare(t, "faults", "--max-wait", "3s") }
