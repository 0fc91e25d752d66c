package source

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// secrets is what an address holds that only its server may see.
type secrets struct {
	origin         string // the scheme and host that user and password are for
	user, password string
	sshKey         string // base64
	query          string
}

// takeFrom moves u's credentials into s. An SSH user is no secret, and stays;
// an HTTP user may be a token.
func (s *secrets) takeFrom(u *url.URL) {
	switch {
	case u.User == nil:
	case strings.Contains(u.Scheme, "ssh"):
		u.User = url.User(u.User.Username())
	default:
		s.origin, s.user = origin(u), u.User.Username()
		s.password, _ = u.User.Password()
		u.User = nil
	}
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

var urlInText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[A-Za-z][A-Za-z0-9+]*://[^\s"]*[^\s"':,.]`)
})

// hide cleans a message from git, a server or a library.
func (s secrets) hide(message string) string {
	message = strings.Join(strings.FieldsFunc(message, unicode.IsControl), " ")
	message = urlInText().ReplaceAllStringFunc(message, Redact)
	// Shorter ones would match ordinary words, and be given away by it.
	if secret := s.password; len(secret) >= 6 {
		message = strings.ReplaceAll(message, secret, "***")
	}
	if len(s.user) >= tokenLength {
		message = strings.ReplaceAll(message, s.user, "***")
	}
	return message
}

// tokenLength is the length from which a user name is taken for an access token.
const tokenLength = 20

// Redact returns an address without its credentials. Values in the query that
// are not go-getter's might be secret too: each is replaced by a short digest,
// which still tells one address from another.
func Redact(address string) string {
	if !IsRemote(address) {
		return address
	}
	location, query, _ := strings.Cut(withoutUser(address), "?")
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		switch {
		case pair == "" || hasValue && namesCredential(name):
		case !hasValue:
			kept = append(kept, "~"+digest(pair)[:8])
		case name == "checksum" && strings.HasPrefix(value, "file"):
			sums, _ := url.QueryUnescape(value)
			kept = append(kept, "checksum=file:"+Redact(strings.TrimPrefix(sums, "file:")))
		case slices.Contains([]string{"ref", "depth", "archive", "checksum", "filename"}, name):
			kept = append(kept, pair)
		default:
			kept = append(kept, name+"=~"+digest(value)[:8])
		}
	}
	return strings.TrimSuffix(location+"?"+strings.Join(kept, "&"), "?")
}

// namesCredential knows the options of tokens and signed addresses. They change
// from run to run while the file stays the same, so a lock must not depend on them.
func namesCredential(option string) bool {
	option = strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(option))
	return slices.Contains([]string{"sshkey", "apikey", "auth", "jwt", "expires", "policy", "keypairid", "sig", "se", "st"}, option) ||
		slices.ContainsFunc([]string{"token", "secret", "passw", "signature", "credential", "accesskey", "xamz", "xgoog", "tempurl"},
			func(part string) bool { return strings.Contains(option, part) })
}

func withoutUser(address string) string {
	_, rest := cutForced(address)
	protocol := scheme(rest)
	if protocol == "" || protocol == "file" {
		return address
	}
	start := strings.Index(address, "://") + len("://")
	end := len(address)
	// In a malformed address, all up to the last @ may be the password.
	if i := strings.IndexAny(address[start:], "/?#"); i >= 0 && parsesAsURL(rest) {
		end = start + i
	}
	at := strings.LastIndex(address[start:end], "@")
	if at < 0 {
		return address
	}
	if user, _, _ := strings.Cut(address[start:start+at], ":"); strings.Contains(protocol, "ssh") {
		return address[:start] + user + address[start+at:]
	}
	return address[:start] + address[start+at+1:]
}

func parsesAsURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && plausible(u)
}
