// Package secret finds credentials, and hides them in what is shown.
//
// A secret is known by its name (DB_PASSWORD, ?token=), by its look (a private key, a password hash),
// or by its place (before the @ of a URL, under a key of cloud-config). What to call depends on what is in hand:
//
//   - A name and its value: [Credentials] lists the secrets in it, and [Holds] says whether there are any.
//   - A message that may quote known secrets: [Redactor] hides them.
//   - Text or YAML that is to be printed: a [Screen] hides all that may be secret.
//   - Text on which a decision hangs: a [Scanner] finds what surely is. A caller that knows a format's own
//     secret places, as cloudinit does, hands their values to the same Scanner.
//   - An address: [PublicURL] is for messages, [StripURLs] leaves it usable, and [SplitURL] gives its parts.
//
// The names are one table in names.go, and the looks are one table in looks.go. A drive in which a secret
// is found derives its instance id another way, so a new row changes the ids of the drives that it matches.
// A guess belongs in the Screen, where it changes nothing but what is shown.
package secret

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// Hidden stands in for a secret.
const Hidden = "[hidden]"

// Credentials returns what is secret in a named value: all of it, or the passwords and tokens in its URLs.
// The name is empty for a value that has none.
func Credentials(name, value string) []string {
	if strings.Contains(value, privateKey) || isSecretSetting(name, value) {
		return []string{value}
	}
	return inURLs(value)
}

// Holds reports whether a named value has credentials in it.
func Holds(name, value string) bool { return len(Credentials(name, value)) > 0 }

// Redactor hides the given secrets in text, as they are and as a URL or a shell trace would show them.
// Each line of a long secret is hidden by itself too, so text may be given a line at a time.
func Redactor(secrets []string) *strings.Replacer { return RedactorWith(Hidden, secrets) }

// RedactorWith is a [Redactor] that writes mark in place of [Hidden].
func RedactorWith(mark string, secrets []string) *strings.Replacer {
	var forms []string
	for _, secret := range secrets {
		forms = append(forms, formsOf(secret)...)
	}
	// The longest goes first, since it may begin with a shorter one.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		if form != "" {
			pairs = append(pairs, form, mark)
		}
	}
	return strings.NewReplacer(pairs...)
}

func formsOf(secret string) []string {
	forms := []string{secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "'", `'\''`)}
	if decoded, err := url.PathUnescape(secret); err == nil {
		forms = append(forms, decoded)
	}
	for line := range strings.Lines(secret) {
		if trimmed := strings.TrimSpace(line); len(trimmed) > 3 {
			forms = append(forms, trimmed)
		}
	}
	return forms
}
