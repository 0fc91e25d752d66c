//go:build e2e && full

// Package heat boots a stack that `import heat` has made, with real Salt.
package heat

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestAnImportedMinionReachesItsMaster(t *testing.T) {
	dir := t.TempDir()
	template := filepath.Join(testkit.Root(), "test/e2e/heat/testdata/salt.yaml")
	testkit.Cfgdrive(t, dir, "import", "heat", template, "--subnet", "192.0.2.0/24", "-o", "stack")
	image := filepath.Join(guest.Dir(t, guest.Day01), "disk.raw")
	defer guest.Slot(t)()
	defer func() {
		if t.Failed() {
			t.Log(testkit.Run(t, dir, "sh", "-c", "tail -n 60 *-console.log"))
		}
	}()
	testkit.Cfgdrive(t, dir, "run", "stack/drive.yaml", "--wait", "--image", image, "--network", "isolated",
		"--memory", "1G", "--cpus", "1", "--timeout", "40m", "--junit", "report.xml")

	for file, parts := range map[string][]string{
		"salt-master-console.log": {"minion-0: True", "accepted: minion-0"},
		"minion-0-console.log":    {"has the key of 192.0.2.10"},
		"report.xml":              {`name="salt-master" tests="1" failures="0"`, `name="minion-0" tests="1" failures="0"`},
	} {
		for _, part := range parts {
			if !strings.Contains(testkit.ReadFile(t, dir, file), part) {
				t.Errorf("%s lacks %q", file, part)
			}
		}
	}
}
