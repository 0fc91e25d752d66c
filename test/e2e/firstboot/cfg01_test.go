//go:build e2e

package firstboot

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

// unlessFailed spares a test the wait for a reboot that will not come.
const unlessFailed = "cfgdrive-agent status --wait >/dev/null && "

var datasources = map[string]string{"config-2": "DataSourceConfigDrive", "nocloud": "DataSourceNoCloud"}

// bootstrap takes a node from its first boot through the cfg01 plan and its reboot.
func bootstrap(t *testing.T, suite, layout, format string) {
	t.Parallel()
	n := newNode(t)
	flags := []string{"--layout", layout, "--format", format}
	check := unlessFailed + "await_boot 2\nfact datasource datasource\nfact cloud-init cloud-init status\n" + finishedFacts
	if format == "iso" {
		writeAwkwardTree(t, filepath.Join(n.dir, "awkward"))
		flags = append(flags, "--add", "awkward:awkward")
		check += mountedFacts
	}
	boot := n.boot(t)
	boot.Suite = suite
	boot.Check = check
	boot.Drives = []guest.Drive{{Path: n.build(t, flags...), Disk: format == "vfat"}}
	got := guest.Run(t, boot)

	n.wantFinished(t, got)
	got.Want(t, "datasource", datasources[layout])
	got.Want(t, "cloud-init", "status: done")
	got.Want(t, "boots", "2")
	got.Want(t, "states", strings.Join(states, "\n"))
	before, after, _ := strings.Cut(got.Console, "reboot: Restarting system")
	if !strings.Contains(before, " finished at ") || !strings.Contains(after, "cfgdrive: first boot done") ||
		strings.Contains(after, "cfgdrive: [") {
		t.Error("want cloud-init to finish before the reboot, and after it the verdict and no step")
	}
	if format == "iso" {
		got.Want(t, "tree", strings.TrimSpace(testkit.Run(t, filepath.Join(n.dir, "awkward"), "sh", "-c", listTree)))
		got.Want(t, "readable-by-root", "3")
		got.Want(t, "readable-by-user", "0")
		got.Want(t, "found-by-user", "")
	}
}

const listTree = `find . -mindepth 1 \( -type f -printf "%M %p " -exec sh -c "sha256sum <\"\$0\"" {} \; -o -printf "%M %p %l\n" \) | LC_ALL=C sort`

const mountedFacts = `
mount -o ro /dev/sr0 /mnt
cd /mnt/awkward && fact tree sh -c '` + listTree + `'
count='cd /mnt; for f in mcp/gpg/salt_master_pillar.asc mcp/model/secrets.txt user-data openstack/latest/user_data; do
	cat $f >/dev/null 2>&1 && echo; done | wc -l'
cd /
fact readable-by-root sh -c "$count"
fact readable-by-user runuser -u ops -- sh -c "$count"
fact found-by-user runuser -u ops -- sh -c 'find /mnt -mindepth 1 -readable 2>/dev/null'
`

func writeAwkwardTree(t *testing.T, dir string) {
	const longest = 253 // Linux cuts a longer name short, whoever wrote the ISO.
	files := map[string]string{"empty": "", "run": "#!/bin/sh\n"}
	for _, name := range []string{
		strings.Repeat("n", longest), strings.Repeat("n", longest-1) + "m",
		strings.Repeat("語", longest/3), strings.Repeat("d", longest) + "/inside",
		"Makefile", "makefile", "MAKEFILE", ".gitignore", "gitignore", "...", "dot.", "semi;1", "semi", " space ", `a*b?c:d\e"f`, "two\nlines",
		"café", "cafe\u0301", "🚀.txt", "a.tar.gz", "rr_moved/file", strings.Repeat("deep/", 20) + "file",
	} {
		files[name] = "content of " + name
	}
	for i := range 40 { // enough to spill over several sectors
		files[fmt.Sprintf("many/%s%d", strings.Repeat("same-start-", 10), i)] = fmt.Sprint(i)
	}
	testkit.WriteFiles(t, dir, files)
	testkit.Must(t, os.Mkdir(filepath.Join(dir, "empty-folder"), 0o755))
	for name, target := range map[string]string{
		"link": "run", "deep/up": "../Makefile", "here": ".", "to-folder": "deep/deep",
		"long-part": strings.Repeat("d", longest) + "/inside", "many-parts": strings.Repeat("deep/../", 100) + "run",
	} {
		testkit.Must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
}

func TestPowerCutThenBootWithoutTheDisc(t *testing.T) { powerCut(t, "", "config-2") }

func powerCut(t *testing.T, suite, layout string) {
	t.Parallel()
	n := newNode(t)
	// A cut at the agent's own line could come before the call or after it, so the guest says when the call has begun.
	first := n.boot(t, script.Rule{Call: "salt-call state.apply salt.minion", Times: 1, Hang: true})
	first.Files["/etc/rc.local"] = "#!/bin/sh\n(until grep -qsx 'salt-call state.apply salt.minion' " + script.CallsPath +
		"; do sleep 2; done; echo STATE-HANGS >/dev/ttyS0) &\n"
	first.Suite = suite
	first.Overlay = filepath.Join(n.dir, "root.qcow2")
	first.Drives = []guest.Drive{{Path: n.build(t, "--layout", layout)}}
	first.CutPowerAt = "STATE-HANGS"
	before := guest.Run(t, first)

	check := unlessFailed + "await_boot 3\n" + finishedFacts
	got := guest.Run(t, guest.Boot{Suite: suite, NICs: first.NICs, Overlay: first.Overlay, Check: check})
	got.Console = before.Console + got.Console
	n.wantFinished(t, got)
	got.Want(t, "boots", "3")
	got.Want(t, "states", strings.Join(slices.Insert(slices.Clone(states), 3, "salt.minion"), "\n"))
}

func TestFailureShowsInCloudInitStatus(t *testing.T) { failure(t, "") }

func failure(t *testing.T, suite string) {
	t.Parallel()
	n := newNode(t)
	boot := n.boot(t, script.Rule{Call: "reclass .*", Status: 1, Stderr: "no class for " + envSecret + " at https://ci:" + urlSecret + "@git.invalid\n"})
	// A second disc, attached first, must not be taken for the drive.
	testkit.Run(t, n.dir, "xorriso", "-as", "mkisofs", "-r", "-V", "other", "-o", "other.iso", "-graft-points", "mcp/model=formulas")
	boot.Drives = []guest.Drive{{Path: filepath.Join(n.dir, "other.iso")}, {Path: n.build(t, "--layout", "nocloud")}}
	boot.Suite = suite
	boot.Check = logFacts + `
		fact datasource datasource
		fact cloud-init sh -c 'cloud-init status --wait --long; echo "exit $?"'
		fact agent sh -c 'cfgdrive-agent status --wait; echo "exit $?"'
		fact model cat /srv/salt/reclass/secrets.txt
		fact done-flag sh -c 'test -e /var/log/mcp/.bootstrap_done; echo $?'`
	got := guest.Run(t, boot)

	got.Want(t, "datasource", datasources["nocloud"])
	got.WantIn(t, "cloud-init", "status: error", "exit 1")
	got.WantIn(t, "agent", `failed at step "check model"`, "no class for", "exit 1")
	got.Want(t, "model", modelSecret)
	got.Want(t, "done-flag", "1")
	if !strings.Contains(got.Console, `cfgdrive: first boot failed at step "check model"`) {
		t.Error("the console does not name the step")
	}
	n.wantNoSecrets(t, got)
}
