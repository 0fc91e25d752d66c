//go:build e2e && full

package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

// jenkins goes on the end of the example's runcmd. The image has no Jenkins, and the plan waits for one to answer.
const jenkins = `$ echo '  - [systemd-run, python3, -m, http.server, "8081", --directory, /srv]' >>user-data.yaml`

// TestTutorialBoots follows the tutorial as a plain user, and then types each of its `run` commands.
func TestTutorialBoots(t *testing.T) {
	page := testkit.ReadFile(t, testkit.Root(), "docs", "tutorial.md")
	commands := regexp.MustCompile(`(?m)^cfgdrive run (\S+) .*`).FindAllStringSubmatch(page, -1)
	if len(commands) != 2 {
		t.Fatalf("the tutorial has %d such commands", len(commands))
	}
	for _, command := range commands {
		t.Run(command[1], func(t *testing.T) {
			t.Parallel()
			const nobody = 65534
			dir := t.TempDir()
			testkit.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
			testkit.Run(t, dir, "sh", "-ec", `cp -R "$0" .bin; cp "$1" day01.qcow2; chown -R nobody .`, testkit.Bin(t), guest.Day01Image(t))
			r := reader{dir: dir, bin: filepath.Join(dir, ".bin"), user: &syscall.Credential{Uid: nobody, Gid: nobody}}
			r.follow(t, page)
			defer guest.Slot(t)()
			r.runSession(t, jenkins+"\n$ "+command[0]+" --timeout 40m\nstate salt.master ... ok\nfirst boot done")
		})
	}
}
