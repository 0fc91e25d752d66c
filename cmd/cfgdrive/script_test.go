package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// TestScripts runs testdata/*.txtar against the real binaries.
func TestScripts(t *testing.T) {
	bin := testkit.Bin(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
			env.Setenv("QEMU_STANDINS", filepath.Join(testkit.Root(), "cmd/cfgdrive/internal/vm/testdata"))
			return nil
		},
	})
}
