package secret

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// tokenLength is the length from which a user name is taken for an access token.
const tokenLength = 20

// IsToken reports whether what stands in a URL's place for the user is an access token.
func IsToken(user string) bool { return len(user) >= tokenLength }

// URL is an address less its user and password. All else is as it was written.
type URL struct {
	Location string   // up to the ?. An SSH user is no secret, and stays.
	Options  []string // each NAME=VALUE after the ?
}

// SplitURL takes an address apart. It takes a malformed one too, since that is what errors quote.
func SplitURL(address string) URL {
	location, query, hasQuery := strings.Cut(withoutUser(address), "?")
	if !hasQuery {
		return URL{Location: location}
	}
	return URL{Location: location, Options: strings.Split(query, "&")}
}

func (u URL) String() string {
	return strings.TrimSuffix(u.Location+"?"+strings.Join(u.Options, "&"), "?")
}

func withoutUser(address string) string {
	scheme := Scheme(address)
	if scheme == "" || scheme == "file" {
		return address
	}
	start := strings.Index(address, "://") + len("://")
	// In a malformed address, all up to the last @ may be the password.
	end := len(address)
	if _, ok := ParseURL(address); ok {
		end = start + strings.IndexAny(address[start:]+"/", "/?#")
	}
	at := strings.LastIndex(address[start:end], "@")
	if at < 0 {
		return address
	}
	if strings.Contains(scheme, "ssh") {
		user, _, _ := strings.Cut(address[start:start+at], ":")
		return address[:start] + user + address[start+at:]
	}
	return address[:start] + address[start+at+1:]
}

// Scheme is what an address has before ://, in lower case. It is empty if that is no scheme.
func Scheme(address string) string {
	scheme, _, found := strings.Cut(address, "://")
	scheme = strings.ToLower(scheme)
	if !found || strings.Trim(scheme, "+") == "" || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+") != "" {
		return ""
	}
	return scheme
}

// ParseURL is url.Parse, but also refuses an address in which a password's / ? or # would end the host.
// It gives no error, since that would quote the password.
func ParseURL(address string) (_ *url.URL, ok bool) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, false
	}
	password, _ := u.User.Password()
	if strings.ContainsAny(u.User.Username()+password, "\x00\r\n") || strings.Contains(u.Host, "=") {
		return nil, false // These would not stay text in git's settings.
	}
	hasHost := (u.Host != "" || u.Scheme == "file") && !strings.HasSuffix(u.Host, ":")
	hasStrayAt := strings.Contains(u.Fragment, "@") || u.Path == "" && strings.Contains(u.RawQuery, "@")
	return u, hasHost && !hasStrayAt
}

// PublicURL is an address for a message: it has no password and no options. A path stays as it is.
func PublicURL(address string) string {
	switch {
	case !strings.Contains(address, "://"):
		return address
	case Scheme(address) == "":
		return "the URL"
	}
	return SplitURL(address).Location
}

var urlInText = lazily(`[A-Za-z][A-Za-z0-9+]*://[^\s"]+`)

// FindURLs lists the URLs in text. Each runs up to a space or a double quote.
func FindURLs(text string) []string { return urlInText().FindAllString(text, -1) }

// ReplaceURLs passes each URL in text through replace.
func ReplaceURLs(text string, replace func(address string) string) string {
	return urlInText().ReplaceAllStringFunc(text, replace)
}

// StripURLs removes the user, password and transient options from each URL in text, and leaves it usable.
func StripURLs(text string) string {
	return ReplaceURLs(text, func(address string) string {
		u := SplitURL(address)
		u.Options = slices.DeleteFunc(u.Options, func(option string) bool {
			name, _, _ := strings.Cut(option, "=")
			return IsTransient(name)
		})
		return u.String()
	})
}

// HoldsPassword tells a password or token in an address from a mere user name.
func HoldsPassword(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.User == nil {
		return StripURLs(address) != address
	}
	password, _ := u.User.Password()
	return password != "" || strings.HasPrefix(u.Scheme, "http") && IsToken(u.User.Username())
}

var (
	loginInText = lazily(`://[^\s/:]*:([^\s/]+)@` + // scheme://user:password@
		`|https?://([\w-]{20,})@` + // a token in place of the user
		`|^[\w.-]+:([^\s/]+)@[\w.-]+:\d+/?$`) // a proxy without its scheme
	optionInText = lazily(`[?&]([\w-]+)=([^\s&"'?]*)`)
)

// inURLs finds the passwords and tokens of the addresses in text. A script builds its
// addresses from variables, so they need not parse.
func inURLs(text string) (secrets []string) {
	if strings.Contains(text, "@") {
		for _, groups := range loginInText().FindAllStringSubmatch(text, -1) {
			secrets = append(secrets, cmp.Or(groups[1:]...))
		}
	}
	if !strings.ContainsAny(text, "@?") {
		return secrets
	}
	done := 0
	for _, at := range optionInText().FindAllStringSubmatchIndex(text, -1) {
		name, start := text[at[2]:at[3]], at[4]
		if start < done || !isSecretOption(name, text[start:at[5]]) {
			continue
		}
		// The pattern stops at a ?, to find the options of an address within an option. A secret goes on.
		done = len(text)
		if length := strings.IndexAny(text[start:], " \t\n\f\r&\"'"); length >= 0 {
			done = start + length
		}
		if done > start {
			secrets = append(secrets, text[start:done])
		}
	}
	return secrets
}
