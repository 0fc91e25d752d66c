// Package secret finds credentials, and hides them in what is shown.
package secret

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Hidden stands in for a secret.
const Hidden = "[hidden]"

// IsName reports whether a name alone marks its value as secret.
func IsName(name string) bool { return secretName(name, "x") }

// Redactor hides the given secrets in text, as they are and as a URL or a shell trace would show them.
func Redactor(secrets []string) *strings.Replacer {
	var forms []string
	for _, secret := range secrets {
		forms = append(forms, secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "'", `'\''`))
		if decoded, err := url.PathUnescape(secret); err == nil {
			forms = append(forms, decoded)
		}
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) > 3 {
				forms = append(forms, line)
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		if form != "" {
			pairs = append(pairs, form, Hidden)
		}
	}
	return strings.NewReplacer(pairs...)
}

// Credentials returns what is secret in a named value: all of it, or the passwords and tokens in its URLs.
func Credentials(name, value string) (secrets []string) {
	if strings.Contains(value, "PRIVATE KEY") || secretName(name, value) {
		return []string{value}
	}
	if !strings.ContainsAny(value, "@?") {
		return nil
	}
	for _, match := range urlSecret().FindAllStringSubmatch(value, -1) {
		secrets = append(secrets, cmp.Or(match[1:]...))
	}
	return secrets
}

var urlSecret = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`://[^\s/:]*:([^\s/]+)@` + // scheme://user:password@
		`|https?://([\w-]{20,})@` + // a token in place of the user
		`|^[\w.-]+:([^\s/]+)@[\w.-]+:\d+/?$` + // a proxy without its scheme
		`|[?&][\w-]*(?i:token|password|secret|signature|sig|api_?key)=([^\s&"']+)`)
})

func secretName(name, value string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) == 0 || slices.Contains([]string{"", "true", "false", "yes", "no"}, strings.ToLower(value)) {
		return false
	}
	last := words[len(words)-1]
	switch last {
	case "file", "path", "dir", "url", "ttl", "id", "name", "user", "type", "length", "days", "hint":
		return false
	case "key": // Often the address of a public key, or one itself.
		public := slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "pub") || word == "repo" })
		return !public && !strings.Contains(value, "://") && !isPath(value) && !strings.Contains(value, " AAAA") && !strings.Contains(value, "PUBLIC KEY")
	}
	return slices.ContainsFunc(words, func(word string) bool {
		for _, ending := range []string{"password", "passwd", "passphrase", "secret", "token", "apikey", "credential", "credentials", "creds"} {
			if strings.HasSuffix(word, ending) && word != "nopasswd" { // as in a sudo rule
				return true
			}
		}
		return word == "pass" || len(words) > 1 && (word == "pw" || word == "pwd" || word == "psk")
	})
}

func isPath(value string) bool {
	return slices.ContainsFunc([]string{"/etc/", "/root/", "/home/", "/srv/", "/var/", "/opt/", "/usr/", "/run/"},
		func(top string) bool { return strings.HasPrefix(value, top) })
}
