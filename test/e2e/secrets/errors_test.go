//go:build e2e

// Package secrets_test plants secrets in every kind of input, breaks each in many ways, and reads what is printed.
package secrets_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const planted = "zebrafish"

// Each input is the file "in", or a node of the model. SECRET marks the lines that are broken.
var inputs = map[string]struct{ command, file, text string }{
	"spec": {"check in", "in", `hostname: a
cloud-user-name: ops
cloud-user-pass: SECRET
env:
  DB_PASSWORD: SECRET
  http_proxy: http://me:SECRET@proxy:3128
`},
	"user-data": {"check --merged --hostname a --user-data in", "in", `#cloud-config
password: SECRET
chpasswd:
  users:
    - name: root
      password: SECRET
      type: text
users:
  - default
  - name: ops
    lock_passwd: false
    plain_text_passwd: SECRET
write_files:
  - path: /etc/db_password
    content: SECRET
runcmd:
  - kubeadm join --token SECRET
  - export DB_PASSWORD=SECRET
`},
	"script":      {"check --hostname a --user-data in", "in", "#!/bin/sh\nDB_PASSWORD=SECRET\nlogin --password SECRET\n"},
	"vendor-data": {"check --json --hostname a --vendor-data in", "in", "#cloud-config\nubuntu_pro:\n  token: SECRET\n"},
	"meta-data":   {"check --hostname a --meta-data in", "in", "{\n\"admin_pass\": \"SECRET\",\n\"meta\": {\"token\": \"SECRET\"}\n}\n"},
	"env":         {"check --hostname a --env-file in", "in", "A=1\nexport DB_PASSWORD=SECRET\nTOKEN=\"SECRET\"\n"},
	"network": {"check --hostname a --layout nocloud --network-config in", "in", `version: 2
wifis:
  wlan0:
    dhcp4: true
    access-points:
      home:
        password: SECRET
tunnels:
  wg0:
    mode: wireguard
    key: SECRET
`},
	"keys":     {"check --hostname a --ssh-keys in", "in", "-----BEGIN OPENSSH PRIVATE KEY-----\nSECRET\n-----END OPENSSH PRIVATE KEY-----\n"},
	"gpg":      {"check --hostname a --gpg-key in", "in", "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nSECRET\n-----END PGP PRIVATE KEY BLOCK-----\n"},
	"password": {"check --hostname a --cloud-user-name ops --cloud-user-pass-file in", "in", "SECRET\n"},
	"plan": {"plan --hostname a --plan in", "in", `format: 1
name: p
variables:
  DB_PASSWORD:
    default: SECRET
steps:
  - name: join
    run: [join, --token, SECRET]
`},
	"model": {"model check --model .", "nodes/a.yml", `parameters:
  _param:
    db_password: SECRET
  db:
    password: ${_param:db_password}
    url: mysql://me:SECRET@db/x
`},
	"context": {"render --context in t.j2", "in", "db:\n  password: SECRET\n"},
	"heat": {"import heat in --subnet 10.0.0.0/24 -o out --force", "in", `heat_template_version: 2016-10-14
parameters:
  db_password:
    type: string
    default: SECRET
resources:
  web:
    type: OS::Nova::Server
    properties:
      admin_pass: SECRET
`},
}

// broken gives the ways in which people get a line with a secret wrong.
func broken(line string) (lines []string) {
	for _, form := range []string{
		`"S`, `'S`, `S"`, "*S", "&S", "!S", "@S", "%S", "[S", "{S", "[S]", "{S}", "{{S", "${S", "$S", "a$S", "$(S",
		"`S", "a: S", "S: a", "a S", "a;S", "a&S", "a\nS", "a\n  S", `"\S"`, "\tS", "S\x01", "S\xff", "|S", "a/S", "a#S", "a@S", "(S",
	} {
		lines = append(lines, strings.Replace(line, "SECRET", strings.Replace(form, "S", planted, 1), 1))
	}
	line = strings.Replace(line, "SECRET", planted, 1)
	return append(lines, line, "  "+line, "\t"+line, strings.TrimLeft(line, " -"), "- "+line, line+"\n"+line,
		strings.Replace(line, ": ", ":", 1), strings.Replace(line, ": ", " ", 1), strings.Replace(line, ": ", "=", 1),
		strings.Replace(line, "=", " = ", 1), strings.Replace(line, "=", ": ", 1), strings.Replace(line, "=", " ", 1))
}

func TestNoErrorQuotesASecret(t *testing.T) {
	for name, input := range inputs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			testkit.WriteFiles(t, dir, map[string]string{"t.j2": "{{ db.password + 1 }}", "classes/a.yml": ""})
			lines := strings.Split(input.text, "\n")
			runs, failures := 0, 0
			for i, line := range lines {
				if !strings.Contains(line, "SECRET") {
					continue
				}
				for _, lines[i] = range broken(line) {
					text := strings.ReplaceAll(strings.Join(lines, "\n"), "SECRET", planted)
					testkit.WriteFiles(t, dir, map[string]string{input.file: text})
					command := exec.Command(filepath.Join(testkit.Bin(t), "cfgdrive"), strings.Fields(input.command)...)
					command.Dir = dir
					out, err := command.CombinedOutput()
					runs++
					if err != nil {
						failures++
					}
					for shown := range strings.Lines(string(out)) {
						if strings.Contains(shown, planted[1:]) || command.ProcessState.ExitCode() > 1 {
							t.Errorf("%q gives: %s", lines[i], shown)
						}
					}
				}
				lines[i] = line
			}
			t.Logf("%d runs, %d refused", runs, failures)
			if failures == 0 && name != "gpg" { // Only the node reads the body of that key.
				t.Error("nothing was refused")
			}
		})
	}
}
