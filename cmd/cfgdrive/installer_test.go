package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"cfgdrive/test/fake"
	"cfgdrive/test/testkit"
)

// TestInstallerScripts runs each script in a folder that has disk.raw, full.raw, kernel/ and agent.
func TestInstallerScripts(t *testing.T) {
	bin := testkit.Bin(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/installer",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
			env.Setenv("SAMPLES", filepath.Join(testkit.Root(), "seed/image/disk/testdata"))
			fake.InstallerFlags(t, env.WorkDir)
			return os.WriteFile(filepath.Join(env.WorkDir, "full.raw"), fake.Disk(0xef, 0x83, 0x83, 0x83), 0o600)
		},
	})
}
