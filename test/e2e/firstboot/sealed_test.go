//go:build e2e

package firstboot

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

// newIdentity writes name and name.pub with the real age-keygen, and returns the private key.
func newIdentity(t *testing.T, dir, name string) string {
	testkit.Run(t, dir, "sh", "-ec", "age-keygen -o $0; age-keygen -y $0 >$0.pub", name)
	lines := strings.Fields(testkit.ReadFile(t, dir, name))
	return lines[len(lines)-1]
}

func wantNone(t *testing.T, where, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%s shows the secret that starts %.12s", where, secret)
		}
	}
}

const sealedPlan = `steps:
  - {name: payload, file: {from: "{{ drive }}/word", path: /word}}
  - {name: env, run: {shell: 'echo "$VAULT_TOKEN" >/token'}}
`

// visitor plays the operator while the agent waits. Its user is not root, so it gets in only once logins are allowed.
const visitor = `#!/bin/bash
until cfgdrive-agent status 2>/dev/null | grep -q waiting; do sleep 3; done
chmod 600 /root/ops
node() { ssh -q -i /root/ops -o BatchMode=yes -o StrictHostKeyChecking=no ops@127.0.0.1 sudo "$@"; }
state() { find /var/lib/cfgdrive /etc/cloud/master* -type f -size +0 -exec sha256sum {} + 2>&1 | sort; }
exec >/run/visit 2>&1
node cfgdrive-agent status
before=$(state)
node cfgdrive-agent unseal </root/wrong; echo "wrong: $?"
[ "$(state)" != "$before" ] || echo "nothing changed"
node cfgdrive-agent unseal </root/right; echo "right: $?"
rm /root/right /root/wrong
`

func TestASealedDriveWaitsForItsIdentity(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	right, wrong := newIdentity(t, dir, "right"), newIdentity(t, dir, "wrong")
	testkit.Run(t, dir, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "ops")
	testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": sealedPlan, "word": modelSecret})
	testkit.Cfgdrive(t, dir, "build", "--hostname", "node", "--plan", "plan.yaml", "--add", "word:word",
		"--env", "VAULT_TOKEN="+envSecret, "--cloud-user-name", "ops", "--ssh-keys", "ops.pub",
		"--seal-to", "right.pub", "-o", "drive.iso")
	secrets := []string{envSecret, modelSecret, right, wrong}
	wantNone(t, "the image", testkit.ReadFile(t, dir, "drive.iso"), secrets...)

	got := guest.Run(t, guest.Boot{
		Drives: []guest.Drive{{Path: filepath.Join(dir, "drive.iso")}}, NICs: []guest.NIC{{}},
		Files: map[string]string{
			"/root/ops": testkit.ReadFile(t, dir, "ops"), "/root/right": right, "/root/wrong": wrong,
			"/usr/local/bin/visitor":                            visitor,
			"/etc/systemd/system/visitor.service":               "[Service]\nExecStart=/usr/local/bin/visitor\n",
			"/etc/systemd/system/multi-user.target.d/ours.conf": "[Unit]\nWants=visitor.service\n",
		},
		Check: `while systemctl is-active -q visitor; do sleep 1; done
			fact visit cat /run/visit
			fact results sh -c 'cat /token /word'
			fact env-mode stat -c %a /etc/cloud/master_environment_override
			fact cloud-init cloud-init status
			fact kept grep -rls AGE-SECRET'-KEY-1[A-Z0-9]' /var/lib/cfgdrive /var/lib/cloud /var/log /run/cfgdrive /etc /tmp
			fact state ls /var/lib/cfgdrive
			fact agent-log cat /var/log/cfgdrive-agent.log
			fact cloud-init-data sh -c 'cat /var/lib/cloud/instance/*.txt* /run/cloud-init/*.json'` + logFacts,
	})
	got.WantIn(t, "visit", "first boot waiting: the drive is sealed", "not sealed to this identity", "wrong: 1",
		"nothing changed", "follow first boot", "right: 0")
	got.Want(t, "results", envSecret+"\n"+modelSecret)
	got.Want(t, "env-mode", "600")
	got.Want(t, "kept", "")
	got.WantIn(t, "cloud-init", "status: done")
	wantNone(t, "the state folder", got.Fact(t, "state"), "keys.json")
	for _, line := range []string{"`ssh NODE sudo cfgdrive-agent unseal <identity`", "cfgdrive: first boot done"} {
		if !strings.Contains(got.Console, line) {
			t.Errorf("the console lacks %s", line)
		}
	}
	wantNone(t, "the console", got.Console, secrets...)
	for _, log := range []string{"journal", "cloud-init-logs", "cloud-init-data", "agent-status", "agent-log"} {
		wantNone(t, log, got.Fact(t, log), secrets...)
	}
}
