package source

import (
	"regexp"
	"strings"
	"sync"

	"cfgdrive/internal/secret"
)

// checksumEnd matches where a colon would belong to the checksum option: before
// its value, or before the port or password of a checksum file's address.
var checksumEnd = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[?&]checksum=(md5|sha1|sha256|sha512|file|file:\w+|file:\w+://[^/]*)$`)
})

// SplitAdd splits SOURCE:DEST at the last colon that is no part of an address.
// Without one, dest is empty.
func SplitAdd(text string) (source, dest string) {
	colon := strings.LastIndex(text, ":")
	if colon < 0 {
		return text, ""
	}
	source, dest = text[:colon], text[colon+1:]
	inQuery := strings.Contains(source, "?") && strings.Contains(dest, "&")
	if IsRemote(text) && (colon < pathStart(text) || inQuery || checksumEnd().MatchString(source)) {
		return text, ""
	}
	return source, dest
}

// pathStart is where an address's host ends.
func pathStart(address string) int {
	forced, rest := cutForced(address)
	start := len(address) - len(rest)
	switch {
	case secret.Scheme(rest) != "":
		start += strings.Index(rest, "://") + len("://")
		// A password may hold a slash by mistake, and must not end up in a message about DEST.
		if isMalformedURL(rest) {
			start = max(start, strings.LastIndex(address, "@"))
		}
		if slash := strings.Index(address[start:], "/"); slash >= 0 {
			return start + slash
		}
		return len(address)
	case !isSCP(rest):
		return start
	}
	// icon@2x.png:icons is a local file and its place; git@host:tools is a repository.
	location, _, _ := strings.Cut(rest, "?")
	if forced == "" && !strings.HasPrefix(rest, "git@") && !strings.HasSuffix(location, ".git") {
		return 0
	}
	return start + strings.Index(rest, ":") + 1
}
