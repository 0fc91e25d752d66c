//go:build e2e

package firstboot

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

// relaunchPlan notes each drive's env, plan and payload in /seen. The purge waits for systemd to give cloud-final up.
const relaunchPlan = `done-flag: /done
steps:
  - {name: payload, file: {from: "{{ drive }}/word", path: /word}}
  - {name: note, run: {shell: 'echo "env $WORD, plan NAME, payload $(cat /word)" >>/seen'}}
  - {name: gate, run: [test, -e, /open-NAME]}
  - name: purge
    when: exists('/usr/bin/cloud-init')
    run:
      shell: |
        mkdir -p /run/systemd/system.conf.d
        printf '[Manager]\nDefaultTimeoutStartSec=20s\n' >/run/systemd/system.conf.d/zz.conf
        dpkg --purge --force-depends cloud-init
        rm -rf /etc/cloud /var/lib/cloud
        systemctl daemon-reload
        while [ "$(systemctl is-active cloud-final)" = activating ]; do sleep 2; done
        rm /run/systemd/system.conf.d/zz.conf
        systemctl daemon-reload
  - {name: judge, run: {shell: 'test "$WORD" = last'}}
`

// afterCloudInit closes a circle with an agent that waits for multi-user.target, where cloud-final does not.
const afterCloudInit = `[Unit]
After=cloud-final.service
[Service]
Type=oneshot
ExecStart=/bin/true
`

const identityFacts = `
fact status sh -c 'cfgdrive-agent status --wait | tail -n 1'
fact address sh -c "ip -o -4 address show scope global | awk '{ print \$4 }'"
fact host-key cat /etc/ssh/ssh_host_ed25519_key.pub
fact users getent passwd
fact datasource datasource
fact seen cat /seen
`

// relaunchDrive builds a drive whose env, plan, payload and agent all tell its name. It also returns the agent's hash.
func relaunchDrive(t *testing.T, name, address string, flags ...string) (path, agentSum string) {
	dir := t.TempDir()
	agent := testkit.ReadFile(t, testkit.Bin(t), "cfgdrive-agent") + name
	testkit.WriteFiles(t, dir, map[string]string{
		"plan.yaml": strings.ReplaceAll(relaunchPlan, "NAME", name), "word": name, "agent": agent,
	})
	testkit.Cfgdrive(t, dir, append([]string{
		"build", "--hostname", "node", "--plan", "plan.yaml", "--agent", "agent", "--add", "word:word",
		"--env", "WORD=" + name, "--ip", address, "--mac", mac, "--cloud-user-name", "ops",
		"--cloud-user-pass", userPassword, "-o", "drive.img",
	}, flags...)...)
	return filepath.Join(dir, "drive.img"), fmt.Sprintf("%x", sha256.Sum256([]byte(agent)))
}

// outsideDebian gives the guest the order of units that other distributions have before cloud-init 24.4.
func outsideDebian(t *testing.T, suite string) map[string]string {
	unit := "/usr/lib/systemd/system/cloud-final.service"
	if suite == "bullseye" { // Its /lib is not yet a link into /usr.
		unit = strings.TrimPrefix(unit, "/usr")
	}
	final := testkit.ReadFile(t, guest.Dir(t, suite), "packages", unit)
	return map[string]string{
		unit:                               strings.ReplaceAll(final, "After=multi-user.target\n", ""),
		"/etc/systemd/system/late.service": afterCloudInit,
		"/etc/systemd/system/multi-user.target.d/wants.conf": "[Unit]\nWants=late.service\n",
	}
}

func TestLostDriveThenPurgeThenCorrectedDrives(t *testing.T) { relaunch(t, "", "config-2", false) }

// relaunch boots one disk again and again, with its datasource pinned. If swap is set,
// cloud-init is given a second drive before it is purged.
func relaunch(t *testing.T, suite, layout string, swap bool) {
	t.Parallel()
	const address = "192.0.2.115/24" // The network's DHCP server would give another.
	boot := guest.Boot{
		Suite: suite, Overlay: filepath.Join(t.TempDir(), "root.qcow2"), Check: identityFacts,
		NICs:       []guest.NIC{{MAC: mac, Net: "192.0.2.0/24"}},
		KernelArgs: "ci.ds=" + strings.TrimPrefix(datasources[layout], "DataSource"),
		Files:      outsideDebian(t, suite),
	}
	seen := func(names ...string) string {
		var lines []string
		for _, name := range names {
			lines = append(lines, fmt.Sprintf("env %s, plan %[1]s, payload %[1]s", name))
		}
		return strings.Join(lines, "\n")
	}
	drive, _ := relaunchDrive(t, "first", address, "--layout", layout)
	boot.Drives = []guest.Drive{{Path: drive}}
	first := guest.Run(t, boot)
	first.WantIn(t, "status", `failed at step "gate"`)
	first.Want(t, "address", address)
	first.WantIn(t, "users", "ops:")

	names := []string{"first"}
	boot.Drives = nil
	boot.Files = map[string]string{"/open-second": "", "/var/lib/cloud/data/python-version": "3.4"} // as after an upgrade
	if !swap {
		boot.Files["/open-first"] = ""
	}
	got := guest.Run(t, boot)
	for _, fact := range []string{"address", "host-key", "users", "seen"} {
		got.Want(t, fact, first.Fact(t, fact))
	}
	if swap {
		got.Want(t, "datasource", datasources[layout])
		drive, _ = relaunchDrive(t, "second", "192.0.2.116/24", "--layout", layout)
		boot.Drives = []guest.Drive{{Path: drive}}
		got = guest.Run(t, boot)
		names = append(names, "second")
		got.Want(t, "address", "192.0.2.116/24")
		got.Want(t, "seen", seen(names...))
	}
	got.WantIn(t, "status", `failed at step "judge"`)
	if !strings.Contains(got.Console, "purge ... ok") {
		t.Error("the run did not outlive cloud-final")
	}

	drive, thirdAgent := relaunchDrive(t, "third", address, "--format", "vfat", "--layout", "nocloud")
	file, lastAgent := relaunchDrive(t, "last", address)
	boot.Drives = []guest.Drive{{Path: drive, Disk: true}}
	boot.Files = map[string]string{"/open-last": "", "/root/last.iso": testkit.ReadFile(t, file)}
	boot.Check = identityFacts + `
		fact timed-out sh -c 'journalctl --boot=-1 --output=cat | grep cloud-final'
		fact third-agent sha256sum /usr/local/bin/cfgdrive-agent
		fact by-hand cfgdrive-agent run --drive /root/last.iso
		fact last-agent sha256sum /usr/local/bin/cfgdrive-agent
		fact again cfgdrive-agent run
		fact seen cat /seen
		fact left sh -c 'losetup --all; findmnt --noheadings --types iso9660,vfat'`
	got = guest.Run(t, boot)
	got.WantIn(t, "status", `failed at step "gate"`)
	got.WantIn(t, "timed-out", "timed out")
	got.WantIn(t, "third-agent", thirdAgent)
	got.WantIn(t, "last-agent", lastAgent)
	got.WantIn(t, "again", "nothing was applied")
	got.Want(t, "seen", seen(append(names, "third", "last")...))
	got.Want(t, "left", "")
	if !strings.Contains(got.Console, "cfgdrive: first boot done\n") {
		t.Error("the run by hand did not write to the console")
	}
}
