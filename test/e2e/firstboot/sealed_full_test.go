//go:build e2e && full

package firstboot

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

// The power goes as soon as the image's identity has opened the drive, and the identity goes with it.
func TestSealedCfg01ResumesWithoutItsIdentity(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	identity := newIdentity(t, n.dir, "site")
	testkit.WriteFiles(t, n.dir, map[string]string{
		"user-data.yaml": strings.Replace(nodeUserData, "path: /root/token, permissions: \"0600\", content: "+userDataSecret,
			"path: /root/note, content: hello", 1),
	})
	drive := n.build(t, "--seal-to", "site.pub", "--cloud-user-pass=")
	keyLine := strings.Split(testkit.ReadFile(t, n.dir, "pillar.asc"), "\n")[2]
	secrets := []string{envSecret, urlSecret, modelSecret, keyLine, identity}
	wantNone(t, "the image", testkit.ReadFile(t, drive), secrets...)

	boot := n.boot(t)
	boot.Drives = []guest.Drive{{Path: drive}}
	boot.Overlay = filepath.Join(t.TempDir(), "root.qcow2")
	boot.Files[sealed.IdentityPath] = identity
	boot.CutPowerAt = "the drive is unsealed by " + sealed.IdentityPath
	wantNone(t, "the console", guest.Run(t, boot).Console, secrets...)

	boot.CutPowerAt = ""
	boot.Files = map[string]string{sealed.IdentityPath: ""}
	boot.Check = unlessFailed + "await_boot 3\n" + finishedFacts
	got := guest.Run(t, boot)
	got.Want(t, "agent-wait", "0")
	got.Want(t, "done-flag", "/var/log/mcp/.bootstrap_done")
	got.Want(t, "env", `it's $HOME "here" `+envSecret)
	got.WantIn(t, "model", "scripts/hello.sh\n", "hello\n755 root")
	got.WantIn(t, "gpg", n.fingerprint)
	got.Want(t, "pipelines", "First pipeline\nFirst pipeline")
	n.wantNoSecrets(t, got)
	wantNone(t, "the console", got.Console, identity, "first boot waiting")
}

func TestRunUnsealsFromAMedium(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Run(t, dir, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "ops")
	testkit.WriteFiles(t, dir, map[string]string{"word": modelSecret, "plan.yaml": `steps:
  - {name: compare, run: {shell: 'test -n "$WORD" && test "$WORD" = "$(cat /var/lib/cfgdrive/drive/word)"'}}
  - {name: payload, file: {from: "{{ drive }}/word", path: /word}}
`})
	defer guest.Slot(t)()
	output := testkit.Cfgdrive(t, dir, "run", "--hostname", "node", "--plan", "plan.yaml", "--add", "word:word",
		"--env", "WORD="+modelSecret, "--seal-to", "ops.pub", "--identity", "ops", "--format", "vfat", "--layout", "nocloud",
		"--image", filepath.Join(guest.Dir(t, ""), "disk.raw"), "--network", "isolated", "--memory", "768M", "--cpus", "1",
		"--timeout", "20m", "--wait")
	console := testkit.ReadFile(t, dir, "node-console.log")
	if !strings.Contains(output, "first boot done") || !strings.Contains(console, "the drive is unsealed by /dev/vd") {
		t.Errorf("the medium did not unseal the drive:\n%s\n%s", output, console)
	}
	wantNone(t, "the console", console, modelSecret)
}
