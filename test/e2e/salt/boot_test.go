//go:build e2e

package salt

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

const day01Facts = `
cfgdrive-agent status --wait >/dev/null && await_boot 2
fact log tail -n 60 ` + logPath + `
fact status cfgdrive-agent status
fact done-flag ls /var/log/mcp/.bootstrap_done
fact salt sh -c 'grep "^Version:" /opt/salt/lib/python2.7/site-packages/salt-*-info/*[AO]; gpg --version'
fact applied cat /var/log/applied
fact decrypted cat /root/decrypted
fact minions sh -c 'sort -u /var/log/minions | wc -l'
fact unprintable grep -c '"error": "Unable to serialize' ` + logPath + `
fact formula dpkg-query -Wf '${db:Status-Status}' salt-formula-ntp
fact cloud-init sh -c 'command -v cloud-init || echo purged'
fact sources sh -c 'cat /etc/apt/sources.list.d/*'
fact address ip -o -4 address show scope global
`

// Nothing stands in here, and the guest's network has no server in it.
func TestCfg01OnADay01Image(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Run(t, dir, "bash", "-c", testkit.ReadFile(t, "testdata/day01.sh"))
	testkit.Cfgdrive(t, dir, "build", "drive.yaml", "-o", "drive.iso")
	got := guest.Run(t, guest.Boot{
		Suite: guest.Day01, CPUs: 2, MemoryMiB: 2048, Timeout: 40 * time.Minute,
		Drives: []guest.Drive{{Path: filepath.Join(dir, "drive.iso")}},
		NICs:   []guest.NIC{{Net: "192.0.2.0/24"}},
		Check:  day01Facts,
	})

	got.Want(t, "done-flag", "/var/log/mcp/.bootstrap_done")
	got.WantIn(t, "salt", "Version: 2017.7.8", "gpg (GnuPG) 1.4.")
	states := "linux.system.repo linux.network linux.system linux openssh salt.master salt.minion.ca salt.minion salt reclass"
	got.Want(t, "applied", "ran "+strings.ReplaceAll(states, " ", ".\nran ")+".")
	got.Want(t, "decrypted", "pillar-s3cret")
	got.Want(t, "minions", "2")
	got.Want(t, "unprintable", "1")
	got.Want(t, "formula", "installed")
	got.Want(t, "cloud-init", "purged")
	got.Want(t, "sources", "deb [trusted=yes] file:/var/lib/mcp-formulas ./")
	got.WantIn(t, "address", "192.0.2.15/24")
	expect(t, got.Console, "packed formulas ... ok", "cfgdrive: first boot done")
	if strings.Contains(got.Console, "warned") {
		t.Error("a step warned")
	}
}
