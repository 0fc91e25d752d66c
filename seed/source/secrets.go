package source

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"cfgdrive/internal/download"
	"cfgdrive/internal/secret"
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
		s.origin = download.Origin(u)
		s.user = u.User.Username()
		s.password, _ = u.User.Password()
		u.User = nil
	}
}

// shortestHidden is the length below which a password would match ordinary words, and be given away by it.
const shortestHidden = 6

// hide cleans a message from git, a server or a library.
func (s secrets) hide(message string) string {
	message = strings.Join(strings.FieldsFunc(message, unicode.IsControl), " ")
	message = secret.ReplaceURLs(message, func(found string) string {
		address := strings.TrimRight(found, "':,.") // These belong to the sentence.
		return Redact(address) + found[len(address):]
	})
	var known []string
	if len(s.password) >= shortestHidden {
		known = append(known, s.password)
	}
	if secret.IsToken(s.user) {
		known = append(known, s.user)
	}
	return secret.Redactor(known).Replace(message)
}

// Redact returns an address without its credentials. Values in the query that
// are not go-getter's might be secret too: each is replaced by a short digest,
// which still tells one address from another.
//
// Lock files and manifests store the result, so it must be the same in every release.
func Redact(address string) string {
	if !IsRemote(address) {
		return address
	}
	_, rest := cutForced(address)
	u := secret.SplitURL(rest)
	var kept []string
	for _, option := range u.Options {
		name, value, hasValue := strings.Cut(option, "=")
		switch {
		case option == "" || hasValue && secret.IsTransient(name):
		case !hasValue:
			kept = append(kept, "~"+digest(option)[:8])
		case name == "checksum" && strings.HasPrefix(value, "file"):
			sums, _ := url.QueryUnescape(value)
			kept = append(kept, "checksum=file:"+Redact(strings.TrimPrefix(sums, "file:")))
		case slices.Contains([]string{"ref", "depth", "archive", "checksum", "filename"}, name):
			kept = append(kept, option)
		default:
			kept = append(kept, name+"=~"+digest(value)[:8])
		}
	}
	u.Options = kept
	return strings.TrimSuffix(address, rest) + u.String()
}
