package agent

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

func TestSettingsAreLayeredAndExported(t *testing.T) {
	m := newMachine(t, "settings-file: /site\nvariables: {D: default, ON: {type: boolean}}\nsteps: [{name: a, run: [a]}]")
	m.environ = []string{"A=process", "B=process", "PATH=/mine", "not a name=1"}
	m.write(settings("B=file\nC=file\nON=yes\nhttp_proxy=http://proxy.test\n"))
	m.take(turn{write: map[string]string{"/site": "C=site-$A\n"}, calls: "a"})
	want := map[string]string{
		"A": "process", "B": "file", "C": "site-process", "D": "default", "ON": "true",
		"http_proxy": "http://proxy.test", "PATH": "/mine", "HOME": "/root", "NEEDRESTART_SUSPEND": "1",
	}
	if !maps.Equal(m.exported, want) {
		t.Errorf("exported %v, want %v", m.exported, want)
	}
}

func TestQuestionsAboutTheNode(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	testkit.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(48 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testkit.Must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})

	for question, want := range map[string]string{
		"exists('/cert')":                    "a ... ok",
		"exists('/cert/below')":              "a ... skipped",
		"exists('/etc')":                     "a ... skipped",
		"has_unit('present.service')":        "a ... ok",
		"has_unit('absent.service')":         "a ... skipped",
		"expires_within('/cert', '72h')":     "a ... ok",
		"expires_within('/cert', '24h')":     "a ... skipped",
		"expires_within('/cert', 'soon')":    "invalid duration",
		"expires_within('/none', '1h')":      "no such file",
		"expires_within('/plan.yaml', '1h')": "holds no certificate",
	} {
		m := newMachine(t, fmt.Sprintf("steps: [{name: a, run: [a], when: %q}]", question))
		m.write(map[string]string{"/cert": string(certificate)})
		if got := m.run(Options{Plan: planPath}).output; !strings.Contains(got, want) {
			t.Errorf("%s: want %q in:\n%s", question, want, got)
		}
	}
}

func TestSecretsStayInTheLog(t *testing.T) {
	m := newMachine(t, `variables: {PIN: {secret: true}, REPO: "", SITE: harbour}
steps:
  - {name: read, secret: true, run: {command: [say, from-a-step], save: seed}}
  - {name: quiet, secret: true, on-failure: warn, run: [shout, unheard-of]}
  - name: loud
    run: [shout, "{{ [SITE, PIN, REPO, env.OTHER, env.DB_PASSWORD, seed] }}", "http://a:elsewhere@host/"]
`)
	m.write(settings("PIN=4711\nREPO=http://me:url-pass@git.test/x\nOTHER=undeclared\nDB_PASSWORD=hunter2\n"))
	m.write(map[string]string{"/sys/class/tty/console/active": "ttyS0", "/dev/ttyS0": ""})
	printed := m.run(Options{Plan: planPath, AtBoot: true}).output
	shown := fmt.Sprint(printed, m.status(), m.read("/dev/ttyS0"))
	testkit.Contains(t, printed, "harbour", "http://me:[hidden]@git.test/x", "its output is secret")
	for _, secret := range []string{"4711", "url-pass", "undeclared", "hunter2", "from-a-step", "elsewhere", "unheard-of"} {
		testkit.Contains(t, m.read(LogPath), secret)
		if strings.Contains(shown, secret) {
			t.Errorf("%q is in:\n%s", secret, shown)
		}
	}
	for _, private := range []string{LogPath, journalPath} {
		info, err := os.Stat(m.path(private))
		testkit.Must(t, err)
		equal(t, info.Mode().Perm(), 0o600)
	}
}

func TestALongMessageIsCut(t *testing.T) {
	m := newMachine(t, "steps: [{name: a, fail: "+strings.Repeat("é", 600)+"}]")
	m.take(turn{fails: true})
	equal(t, m.status().Steps[1].Detail, strings.Repeat("é", 500)+"...")
}

func TestLinesGoToEachConsole(t *testing.T) {
	m := newMachine(t, threeSteps)
	m.write(map[string]string{"/sys/class/tty/console/active": "gone tty0 ttyS0\n", "/dev/tty0": "", "/dev/ttyS0": ""})
	m.take(finishes)
	testkit.Contains(t, m.read("/dev/tty0"), "first boot done")
	m.take(turn{write: map[string]string{"/dev/tty0": "", "/dev/ttyS0": ""}, options: atBoot})
	equal(t, m.read("/dev/tty0"), "\rcfgdrive: first boot done\r\n")
	equal(t, m.read("/dev/ttyS0"), "\rcfgdrive: first boot done\r\n")
}

func TestTheCommandToResumeIsQuoted(t *testing.T) {
	m := newMachine(t, "")
	m.write(map[string]string{"/my plan.yaml": "steps: [{name: a, fail: stop}]"})
	testkit.Contains(t, m.run(Options{Plan: "/my plan.yaml"}).output, "resume with `cfgdrive-agent run --plan '/my plan.yaml'`")
}
