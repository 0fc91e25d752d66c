package secret

import (
	"strings"
	"testing"
)

func TestScreenHides(t *testing.T) {
	for _, text := range []string{
		"db:\n  password: |\n    a\n\n    weak\n", "secrets:\n  db: weak", "tokens:\n- weak", "keys:\n  admin: weak",
		"a_shared_key_generated: weak", "crypto_kek: weak", "erlang_cookie: weak", "adminPass: weak", "# password: weak",
		"password: \"a\nweak\"", "password: a\r\n  weak\r\n", "- name: DB_PASSWORD\n  value: weak", "rootpw weak",
		"word: weak\npassword: ${_param:word}", "a: &word weak\npassword: *word", "W=weak\nlogin --password \"$W\"",
		"requirepass weak", "machine h login ops password weak", "<password>weak</password>", `OPTS="--user=a --password=weak"`,
		"define('DB_PASSWORD', 'weak');", "join --token \\\n  weak", "- --token\n- weak", "Authorization: Basic weak",
		"mysql -u root -pweak", "curl -u ops:weak https://h", "ipmitool -U a -P weak", "CREATE USER a IDENTIFIED BY 'weak';",
		"echo weak > /etc/db_password", "echo weak | passwd --stdin root", "chpasswd <<END\nroot:weak\nEND",
		"url: https://me:a/weak@h/x", "PrivateKey = weak", "x: weakZr2Lx9qT4mW", "get https://h/hook/weakZr2Lx9qT4mW",
		"x: 'weak&2FLaB!'", "K=\"-----BEGIN RSA PRIVATE KEY-----\nweak\n-----END RSA PRIVATE KEY-----\"",
	} {
		if shown := Show(text + "\nlast: line"); strings.Contains(shown, "weak") || !strings.HasSuffix(shown, "last: line") {
			t.Errorf("%q is shown as %q", text, shown)
		}
	}
}

func TestScreenShows(t *testing.T) {
	for _, text := range []string{
		"keystone_address: 10.0.0.1", "secrets:\n  host: 10.0.0.1\n  version: 2.1", "password: ${_param:db_password}",
		"key_url: http://h/a.gpg", "lock_passwd: false", "ops ALL=(ALL) NOPASSWD: ALL", "interface: enp0s31f6",
		"commit: 826daee0cac5f84b62b32e9fdda78d1482366e4c", "- ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGx7Zr2Lx9qT4mW ops@h",
		"image: registry.example/team/keycloak:3.4.2.Final", "auth:\n  user: admin", "apt-key add /etc/a.gpg",
		"-----BEGIN CERTIFICATE-----\nMIIZr2Lx9qT4mWZr2Lx9qT4mW\n-----END CERTIFICATE-----", "class: ElasticLoadBalancer",
	} {
		if shown := Show(text); shown != text {
			t.Errorf("%q is shown as %q", text, shown)
		}
	}
}

func TestScreenGoesByTheFile(t *testing.T) {
	const text = "[db]\nword = weak\nhost = 10.0.0.1\nweak\n"
	const closed = "[db]\nword = [hidden]\nhost = 10.0.0.1\n[hidden]\n"
	for path, want := range map[string]string{"a.conf": text, "a/secrets.ini": closed, "token.txt": Hidden, "root/.pgpass": Hidden} {
		if got := new(Screen).File(path, false, text); got != want {
			t.Errorf("%s: got %q", path, got)
		}
	}
	if got := new(Screen).File("a.conf", true, text); got != closed {
		t.Errorf("a private file: got %q", got)
	}
}

func TestScreenReadsCommandsAsLists(t *testing.T) {
	for command, want := range map[string]bool{
		"join --token weak": true, "mysql -u root -pweak": true, "join --name a": false, "pass git": false,
	} {
		if got := new(Screen).HidesArgument(strings.Fields(command)); got != want {
			t.Errorf("%s: got %t", command, got)
		}
	}
}

func TestAChainOfReferencesIsFollowedInAnyOrder(t *testing.T) {
	texts := []string{"second: ${_param:third}\n", "first: ${_param:second}\n", "password: ${_param:first}\n"}
	for range texts {
		texts = append(texts[1:], texts[0])
		screen := new(Screen)
		for _, text := range texts {
			screen.Learn(text)
		}
		if got, want := screen.Text("third: abc\nother: abc\n"), "third: "+Hidden+"\nother: abc\n"; got != want {
			t.Errorf("after %q got %q", texts, got)
		}
	}
}
