//go:build e2e

// Package firstboot tests the whole product: drives built by the real command, booted with real cloud-init and
// systemd, and the real agent. Stand-ins play Salt, apt, Jenkins and MAAS.
package firstboot

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/sandbox"
	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// Each secret is in one input of the drive, or in the pillar.
const (
	envSecret      = "env-Xq7v2secret"
	urlSecret      = "url-Pw4m8secret"
	userPassword   = "user-Lk9d3secret"
	userDataSecret = "data-Rt5c1secret"
	modelSecret    = "model-Hb2n6secret"
	pillarSecret   = "pillar-Zy8f4secret"
)

const mac = "52:54:00:aa:bb:01"

const nodeSpec = `
hostname: cfg01.lab.example
plan: cfg01
user-data: user-data.yaml
cloud-user-name: ops
cloud-user-pass: ` + userPassword + `
ssh-keys: ops.pub
ip: 192.0.2.15/24
gateway: 192.0.2.1
mac: "` + mac + `"
env:
  MCP_SALT_REPO_URL: http://` + script.Address + `
  MCP_SALT_REPO_KEY_SHA256: ` + script.KeySHA256 + `
  MK_PIPELINES_URL: https://ci:` + urlSecret + `@git.invalid/mk.git
  VAULT_TOKEN: ` + envSecret + `
  GREETING: it's $HOME "here"
model: model
formulas: formulas
mk-pipelines: mk-pipelines
pipeline-library: pipeline-library
gpg-key: pillar.asc
`

// The last command shows that the agent starts whatever the user's script does.
const nodeUserData = `#cloud-config
manage_etc_hosts: localhost
write_files:
  - {path: /root/token, permissions: "0600", content: ` + userDataSecret + `}
runcmd:
  - /usr/local/lib/standin install salt-call salt-key reclass apt-get maas docker pg_isready ssh-keyscan
  - echo "user's runcmd" >>` + script.CallsPath + `
  - sync
  - exit 0
`

const pillar = `{
	"jenkins": {"client": {"enabled": true, "master": {"host": "127.0.0.1", "password": "` + pillarSecret + `"}}},
	"postgresql": {"server": {"enabled": true}},
	"maas": {"cluster": {"enabled": true}, "region": {"enabled": true, "admin": {"password": "` + pillarSecret + `"}}}
}`

// states is what the plan applies, given that pillar.
var states = []string{
	"linux.system.repo,linux.network,linux.system,linux,openssh", "salt.master", "salt.minion.ca", "salt.minion",
	"salt", "reclass", "jenkins.client", "postgresql.server", "maas.cluster", "maas.region",
}

// node is the folder of inputs for a cfg01 drive.
type node struct{ dir, fingerprint string }

func newNode(t *testing.T) node {
	dir := t.TempDir()
	testkit.Cfgdrive(t, dir, "init", "cfg01", "node")
	dir = filepath.Join(dir, "node")
	testkit.WriteFiles(t, dir, map[string]string{
		"drive.yaml": nodeSpec, "user-data.yaml": nodeUserData,
		"model/secrets.txt":      modelSecret,
		"model/scripts/hello.sh": "#!/bin/sh\necho hello\n",
	})
	testkit.Must(t, os.Symlink("scripts/hello.sh", filepath.Join(dir, "model", "hello")))
	testkit.Run(t, dir, "sh", "-ec", `
		rm -rf ops ops.pub mk-pipelines pipeline-library
		ssh-keygen -q -t ed25519 -N '' -f ops
		git init -q -b master work
		git -C work -c user.name=test -c user.email=test@lab.example commit -q --allow-empty -m 'First pipeline'
		git clone -q --mirror work mk-pipelines
		git clone -q --mirror work pipeline-library`)
	fingerprint := testkit.Run(t, dir, "sh", "-ec", `
		export GNUPGHOME=$(mktemp -d)
		trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
		gpg -q --batch --passphrase '' --quick-generate-key pillar@lab.example ed25519
		gpg --armor --export-secret-keys >pillar.asc
		gpg --with-colons --list-keys | grep ^fpr | cut -d: -f10`)
	return node{dir, strings.TrimSpace(fingerprint)}
}

func (n node) build(t *testing.T, flags ...string) string {
	testkit.Cfgdrive(t, n.dir, append([]string{"build", "drive.yaml", "-o", "drive.img"}, flags...)...)
	return filepath.Join(n.dir, "drive.img")
}

// boot is a day01 image of stand-ins. Its second NIC comes first, so that only the MAC finds the right one.
func (n node) boot(t *testing.T, rules ...script.Rule) guest.Boot {
	part, err := json.Marshal(script.Script{Pillar: json.RawMessage(pillar), Rules: rules})
	testkit.Must(t, err)
	return guest.Boot{
		NICs: []guest.NIC{{}, {MAC: mac, Net: "192.0.2.0/24", Gateway: "192.0.2.1"}},
		Files: map[string]string{
			"/usr/local/lib/standin": testkit.ReadFile(t, sandbox.Standin(t)),
			script.Path:              string(part),
			"/root/ops":              testkit.ReadFile(t, n.dir, "ops"),
		},
	}
}

// logFacts gathers every log that may be read without being root, or shipped elsewhere.
const logFacts = `
fact journal journalctl --no-pager --all --output=cat
fact cloud-init-logs cat /var/log/cloud-init.log /var/log/cloud-init-output.log
fact agent-status cfgdrive-agent status --json
fact agent-log-mode stat -c %a /var/log/cfgdrive-agent.log
`

func (n node) wantNoSecrets(t *testing.T, got guest.Result) {
	t.Helper()
	got.Want(t, "agent-log-mode", "600")
	got.WantIn(t, "journal", "cfgdrive: [")
	got.WantIn(t, "cloud-init-logs", "zzzz-cfgdrive")
	keyLine := strings.Split(testkit.ReadFile(t, n.dir, "pillar.asc"), "\n")[2]
	logs := map[string]string{"console": got.Console}
	for _, name := range []string{"journal", "cloud-init-logs", "agent-status"} {
		logs[name] = got.Fact(t, name)
	}
	secrets := []string{envSecret, urlSecret, userPassword, userDataSecret, modelSecret, pillarSecret, keyLine, "$6$"}
	for name, log := range logs {
		for _, secret := range secrets {
			if line := regexp.MustCompile(".*" + regexp.QuoteMeta(secret) + ".*").FindString(log); line != "" {
				t.Errorf("the %s shows a secret: %s", name, line)
			}
		}
	}
}

const finishedFacts = `
fact agent-wait sh -c 'cfgdrive-agent status --wait >/dev/null; echo $?'
fact boots echo "$BOOTS"
fact done-flag ls /var/log/mcp/.bootstrap_done
fact hostname hostname
fact address sh -c "ip -o -4 address show scope global | awk '{ print \$4 }'"
fact route ip route show default
fact gateway ping -c 1 -W 60 192.0.2.1
chmod 600 /root/ops
fact login ssh -q -i /root/ops -o BatchMode=yes -o StrictHostKeyChecking=no ops@192.0.2.15 'id -un; sudo -n id -un'
fact password perl -e '$hash = (getpwnam "ops")[1]; print crypt("` + userPassword + `", $hash) eq $hash ? "right" : "wrong"'
fact env-mode stat -c '%a %U' /etc/cloud/master_environment_override
fact env sh -c '. /etc/cloud/master_environment_override; echo "$GREETING $VAULT_TOKEN"'
fact minion cat /etc/salt/minion.d/minion.conf
fact model sh -c 'cd /srv/salt/reclass; readlink hello classes/service/linux; ./hello; stat -c "%a %U" classes nodes/*'
fact gpg gpg --homedir /etc/salt/gpgkeys --with-colons --list-secret-keys
fact pipelines runuser -u git -- sh -c 'for r in mk/mk-pipelines mcp-ci/pipeline-library; do git -C /home/repo/$r log --format=%s; done'
fact jenkins cat /var/lib/jenkins/jenkins.model.JenkinsLocationConfiguration.xml
fact states sed -n 's/^salt-call state.apply //p' ` + script.CallsPath + `
fact first-call head -n 1 ` + script.CallsPath + `
fact mounted findmnt --noheadings --types iso9660,vfat
fact failed-units systemctl --failed --no-legend
` + logFacts

// wantFinished compares finishedFacts with the inputs. They must be the same however the node got there.
func (n node) wantFinished(t *testing.T, got guest.Result) {
	t.Helper()
	got.Want(t, "agent-wait", "0")
	got.Want(t, "done-flag", "/var/log/mcp/.bootstrap_done")
	got.Want(t, "hostname", "cfg01")
	got.Want(t, "address", "192.0.2.15/24")
	got.WantIn(t, "route", "default via 192.0.2.1 ")
	got.WantIn(t, "gateway", "1 received")
	got.Want(t, "login", "ops\nroot")
	got.Want(t, "password", "right")
	got.Want(t, "env-mode", "600 root")
	got.Want(t, "env", `it's $HOME "here" `+envSecret)
	got.Want(t, "minion", "id: cfg01.lab.example\nmaster: 192.0.2.15")
	got.Want(t, "model", "scripts/hello.sh\n/usr/share/salt-formulas/reclass/service/linux\nhello\n755 root\n644 root")
	got.WantIn(t, "gpg", n.fingerprint)
	got.Want(t, "pipelines", "First pipeline\nFirst pipeline")
	got.WantIn(t, "jenkins", "//192.0.2.15:8081")
	got.Want(t, "first-call", "user's runcmd")
	got.Want(t, "mounted", "")
	got.Want(t, "failed-units", "")
	n.wantNoSecrets(t, got)
}
