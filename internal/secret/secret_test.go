package secret

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestCredentials(t *testing.T) {
	for setting, want := range map[string]string{
		"DB_PASSWORD=s3cret":                      Hidden,
		"PGPASSWORD=s3cret":                       Hidden,
		"DB_PWD=s3cret":                           Hidden,
		"api_token2=s3cret":                       Hidden,
		"AWS_SECRET_ACCESS_KEY=/s3cret":           Hidden,
		"A=-----BEGIN PRIVATE KEY-----":           Hidden,
		"http_proxy=http://me:s3@cret@proxy:3128": "http://me:[hidden]@proxy:3128",
		"http_proxy=me:s3cret@proxy:3128":         "me:[hidden]@proxy:3128",
		"REPO=deb https://me:s3cret@h/x main":     "deb https://me:[hidden]@h/x main",
		"U=https://0123456789abcdefghij@h/x":      "https://[hidden]@h/x",
		"U=https://h/x?token=s3?cret=1&a=b":       "https://h/x?token=[hidden]&a=b",
		"U=https://h/x?sums=http://h/y?sig=s3":    "https://h/x?sums=http://h/y?sig=[hidden]",
	} {
		name, value, _ := strings.Cut(setting, "=")
		if got := Redactor(Credentials(name, value)).Replace(value); got != want {
			t.Errorf("%s: got %q, want %q", setting, got, want)
		}
	}
}

func TestWhatIsNoSecret(t *testing.T) {
	for _, setting := range []string{
		"URL=ssh://git@h:29418/x", "URL=http://h:80/a@b", "URL=http://${HOST}:${PORT}/a@b",
		"URL=https://h/x?expires=1&st=2&se=3&policy=4&X-Amz-Date=5&auth=true&author=me&token=",
		"MCP_SALT_REPO_KEY=http://h/archive.key", "TLS_KEY=/etc/tls.key", "SSH_KEY=ssh-ed25519 AAAAC3",
		"SALT_OPTS=--retcode-passthrough", "PASSWORD_FILE=/etc/x", "USE_TOKEN=true", "DB_PASSWORD=",
		"PWD=/root", "NOPASSWD=ALL",
	} {
		if name, value, _ := strings.Cut(setting, "="); Holds(name, value) {
			t.Errorf("%s is taken for a secret", setting)
		}
	}
}

func TestEachSecretOptionIsHiddenEverywhere(t *testing.T) {
	for _, option := range []string{
		"jwt", "auth", "sshkey", "X-Amz-Credential", "X-Amz-Signature", "X-Goog-Credential", "AWSAccessKeyId",
		"private_token", "passwd", "client_secret", "api_key", "x-api-key", "sig", "temp_url_sig", "key", "passphrase",
	} {
		for _, location := range []string{"https://h/x?", "https://h/x?a=1&"} {
			address := location + option + "=s3cret"
			want := location + option + "=" + Hidden
			if got := Redactor(Credentials("U", address)).Replace(address); got != want {
				t.Errorf("in a variable: got %s, want %s", got, want)
			}
			if got := new(Scanner).Text("curl " + address); got != "curl "+want {
				t.Errorf("in a script: got %s, want %s", got, want)
			}
		}
	}
}

func TestRedactorKnowsOtherSpellings(t *testing.T) {
	hide := Redactor([]string{"it's a/b", "p%40ss", "first line\nsecond line", "", "it's"})
	got := hide.Replace(`it's a/b, it%27s+a%2Fb, 'it'\''s a/b', p@ss, second line`)
	if want := "[hidden], [hidden], '[hidden]', [hidden], [hidden]"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestURLs(t *testing.T) {
	for _, c := range []struct {
		address, public, stripped string
		holdsPassword             bool
	}{
		{"https://me:pw@h/a?token=1&v=2", "https://h/a", "https://h/a?v=2", true},
		{"https://me:p/w@h/a", "https://h/a", "https://h/a", true},
		{"https://me:p?w@h", "https://h", "https://h", true},
		{"https://h/a?X-Amz-Date=1", "https://h/a", "https://h/a", true},
		{"https://0123456789abcdefghij@h/a", "https://h/a", "https://h/a", true},
		{"https://me@h/a@1", "https://h/a@1", "https://h/a@1", false},
		{"ssh://git:pw@h/a", "ssh://git@h/a", "ssh://git@h/a", true},
		{" https://me:pw@h/a", "the URL", " https://h/a", true},
		{"/srv/a?b", "/srv/a?b", "/srv/a?b", false},
	} {
		public, stripped, holds := PublicURL(c.address), StripURLs(c.address), HoldsPassword(c.address)
		if public != c.public || stripped != c.stripped || holds != c.holdsPassword {
			t.Errorf("%s: got %s, %s and %t", c.address, public, stripped, holds)
		}
	}
}

var hash = "$6$salt$" + strings.Repeat("a.", 43)

var texts = map[string]string{
	"export DB_PASSWORD='s3\ncret'\\''s'\nA=1\n":                              "export DB_PASSWORD=[hidden]\nA=1\n",
	`{"api_token": "s3cret"}`:                                                 `{"api_token": [hidden]`,
	"join --token s3cret --name a":                                            "join --token [hidden] --name a",
	"echo root:s3cret | chpasswd":                                             "echo root:[hidden] | chpasswd",
	"git clone https://me:s3cret@h/x\necho s3cret":                            "git clone https://me:[hidden]@h/x\necho [hidden]",
	"get git@h:x.git?sshkey=s3cret":                                           "get git@h:x.git?sshkey=[hidden]",
	"-----BEGIN PRIVATE KEY-----\ns3cret\n-----END PRIVATE KEY-----\n":        "-----BEGIN PRIVATE KEY-----[hidden]\n",
	"echo " + base64.StdEncoding.EncodeToString([]byte("DB_PASSWORD=s3cret")): "echo [hidden]",
	"a UEFTU1dPUkQ9czNj\n  cmV0IGFuZCBtb3Jl\nb c":                             "a [hidden]\nb c",
}

func TestScanner(t *testing.T) {
	for text, want := range texts {
		var s Scanner
		if got := s.Text(text); got != want || !s.FoundPlain() {
			t.Errorf("%q: got %q, want %q; found plain: %t", text, got, want, s.FoundPlain())
		}
	}
	const open = "PASSWORD=${FROM_CI}\ntoken: {{ token }}\nsecret=$(cat file)\nall ALL=NOPASSWD: ALL\n"
	var s Scanner
	if got := s.Text(open + "usermod -p " + hash); got != open+"usermod -p "+Hidden || s.FoundPlain() {
		t.Errorf("got %q; found plain: %t", got, s.FoundPlain())
	}
}

// FuzzScanner holds that no text makes the scanner fail, or show the secrets beside it.
func FuzzScanner(f *testing.F) {
	for text := range texts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const planted = "Zq7-planted"
		if strings.Contains(text, planted) {
			t.Skip()
		}
		for _, whole := range []string{
			"DB_PASSWORD=" + planted + "\n" + text,
			"login --token " + planted + " " + text,
			text + "\ncurl https://h/x?jwt=" + planted,
		} {
			var s Scanner
			if shown := s.Text(whole) + Show(whole); strings.Contains(shown, planted) || !s.FoundPlain() {
				t.Errorf("%q is shown as %q; found plain: %t", whole, shown, s.FoundPlain())
			}
		}
	})
}
