package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"cfgdrive/test/fake"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// TestScripts runs testdata/*.txtar against the real binaries.
func TestScripts(t *testing.T) {
	runScripts(t, "testdata", func(env *testscript.Env) error {
		env.Setenv("QEMU_STANDINS", filepath.Join(testkit.Root(), "cmd/cfgdrive/internal/vm/testdata"))
		return nil
	})
}

// TestInstallerScripts runs each script in a folder that has disk.raw, full.raw, kernel/ and agent.
func TestInstallerScripts(t *testing.T) {
	runScripts(t, "testdata/installer", func(env *testscript.Env) error {
		env.Setenv("SAMPLES", filepath.Join(testkit.Root(), "seed/image/disk/testdata"))
		fake.InstallerFlags(t, env.WorkDir)
		return os.WriteFile(filepath.Join(env.WorkDir, "full.raw"), fake.Disk(0xef, 0x83, 0x83, 0x83), 0o600)
	})
}

func runScripts(t *testing.T, dir string, setUp func(*testscript.Env) error) {
	t.Helper()
	bin := testkit.Bin(t)
	testscript.Run(t, testscript.Params{Dir: dir, Setup: func(env *testscript.Env) error {
		env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
		env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
		return setUp(env)
	}})
}
