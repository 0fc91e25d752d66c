//go:build e2e

// Package gnupg holds the check of the pillar's messages against what GnuPG 1.4 and 2 do with them.
package gnupg

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// makeSamples writes NAME.key and NAME.msg.
const makeSamples = `
	export GNUPGHOME=$(mktemp -d)
	trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
	g() { gpg -q --batch --pinentry-mode loopback --passphrase "${PASS:-}" --s2k-count 65536 "$@"; }
	key() { # NAME PRIMARY SUBKEY
		g --quick-gen-key "pillar <$1@lab.example>" "$2" cert never
		g --quick-add-key "$(g --with-colons -K "<$1@lab.example>" | awk -F: '/^fpr/ {print $10; exit}')" "$3" encr never
		g -a --export-secret-keys "<$1@lab.example>" >"$1.key"
		echo s3cret | g -a -e -r "<$1@lab.example>" >"$1.msg"
	}
	echo 's2k-count 65536' >"$GNUPGHOME/gpg-agent.conf"
	key rsa rsa2048 rsa2048
	key elgamal dsa1024 elg1024
	key curve ed25519 cv25519
	key curvetop ed25519 rsa2048
	key curvesub rsa2048 cv25519
	PASS=pw key locked rsa2048 rsa2048
	g --export-secret-keys '<rsa@lab.example>' >binary.key
	g -a --export-secret-subkeys '<rsa@lab.example>' >subkeys.key
	{ g -a --export '<rsa@lab.example>'; cat elgamal.key rsa.key; } >several.key
	sed 's/$/\r/' rsa.key >crlf.key
	head -20 rsa.key >cut.key
	sed '9y/ABCDEFGHabcdefgh/BCDEFGHAbcdefgha/' rsa.key >damaged.key
	echo s3cret | g -a -e -R '<rsa@lab.example>' >hidden.msg
	echo s3cret | g -a -e -r '<curve@lab.example>' -r '<rsa@lab.example>' >two.msg
	echo s3cret | PASS=pw g -a -c >symmetric.msg
	sed '/^=/d' rsa.msg >unsummed.msg
	sed '/^$/d' rsa.msg >noblank.msg
	sed 's/^/  /' rsa.msg >indented.msg
	tr '\n' ' ' <rsa.msg >folded.msg
	sed 4d rsa.msg >short.msg
	sed '4y/ABCDEFGHabcdefgh/BCDEFGHAbcdefgha/' rsa.msg >damaged.msg
	sed '/^=/d' damaged.msg >damagedunsummed.msg
`

// decrypts does as the plan and Salt do. Salt takes any output for success.
func decrypts(t *testing.T, dir, program, key, message string) bool {
	return strings.Contains(testkit.Run(t, dir, "sh", "-c", `
		export GNUPGHOME=$(mktemp -d)
		trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
		echo 'pinentry-program /bin/false' >"$GNUPGHOME/gpg-agent.conf"
		$0 --batch --import "$1" && $0 --batch --no-tty -d <"$2"
		true`, program, key+".key", message+".msg"), "s3cret")
}

func TestCheckAgreesWithGnuPG(t *testing.T) {
	dir := t.TempDir()
	testkit.Cfgdrive(t, dir, "init", "cfg01", ".")
	testkit.Run(t, dir, "bash", "-ec", makeSamples)
	pairs := [][2]string{{"rsa", "elgamal"}, {"elgamal", "hidden"}}
	for _, name := range strings.Fields("rsa elgamal curve curvetop curvesub locked") {
		pairs = append(pairs, [2]string{name, name})
	}
	for _, key := range strings.Fields("binary subkeys several crlf cut damaged") {
		pairs = append(pairs, [2]string{key, "rsa"})
	}
	for _, message := range strings.Fields(
		"hidden two symmetric unsummed noblank indented folded short damaged damagedunsummed") {
		pairs = append(pairs, [2]string{"rsa", message})
	}
	node := filepath.Join(dir, "model/nodes/cfg01.lab.example.yml")
	stock := testkit.ReadFile(t, node)
	outcomes := map[bool]int{}
	for _, pair := range pairs {
		key, message := pair[0], pair[1]
		block := regexp.MustCompile(`(?m)^`).ReplaceAllString(testkit.ReadFile(t, dir, message+".msg"), "    ")
		testkit.Must(t, os.WriteFile(node, []byte(stock+"  password: |2\n"+block+"\n"), 0o644))
		for program, guest := range map[string]string{"gpg1": "ubuntu-16.04", "gpg": "debian-12"} {
			check := exec.Command(filepath.Join(testkit.Bin(t), "cfgdrive"), "check", "drive.yaml",
				"--guest", guest, "--gpg-key", key+".key")
			check.Dir = dir
			said, err := check.CombinedOutput()
			want := decrypts(t, dir, program, key, message)
			outcomes[want]++
			if want != (err == nil) || err != nil && !regexp.MustCompile(`PGP message|GPG key`).Match(said) {
				t.Errorf("%s.key, %s.msg: %s decrypts: %t, and check says:\n%s", key, message, program, want, said)
			}
		}
	}
	if outcomes[true] < 15 || outcomes[false] < 15 {
		t.Errorf("the samples are one-sided: %v", outcomes)
	}
}
