//go:build conformance

// Package cases runs the corpus's inputs that were once got wrong, each with its own check.
package cases

import (
	"os"
	"testing"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// TestEveryCaseHolds relies on the runner, which names each case that fails and then exits with 1.
func TestEveryCaseHolds(t *testing.T) {
	t.Setenv("PATH", testkit.Bin(t)+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Log(testkit.Run(t, testkit.Corpus(t, "cases"), "./run"))
}
