package secret

import (
	"net/netip"
	"path"
	"slices"
	"strings"
	"unicode"
)

// A rank says how surely a value is secret, from its name or place.
type rank int

const (
	none     rank = iota
	possible      // key, auth: the value is hidden unless harmless, and the keys below it are judged by themselves
	doubtful      // in a private file, or below a secret's name: every value is hidden unless harmless
	sure          // password: the value is hidden unless it is a switch or a reference
)

// below is the rank that a key hands down to the keys in it.
func (r rank) below() rank {
	if r >= doubtful {
		return doubtful
	}
	return none
}

func (r rank) hides(value string) bool {
	isEmpty := strings.Trim(value, "{}[]") == "" && value != "[" || value == "|" || value == ">" || value == "null"
	isCommand := strings.HasPrefix(value, "$(") && strings.Contains(value, ")") && !containsAny(value, []string{"echo", "printf", "<<"})
	if r == none || isEmpty || isCommand || isSwitch(value) || referredName(value) != "" {
		return false
	}
	return r == sure || !isHarmless(value)
}

// The words of a name, by what they say of its value.
var (
	sureParts     = []string{"passw", "passphrase", "secret", "token", "credential", "apikey", "authkey", "privkey"}
	sureEndings   = []string{"pass", "pw", "pwd", "psk", "creds", "kek", "bearer", "rocommunity", "rwcommunity"}
	possibleWords = []string{
		"private", "auth", "authorization", "authentication", "cookie", "community", "pin", "seed", "salt", "pepper",
		"signature", "license", "otp", "totp", "pat", "hmac", "dsn", "webhook", "code",
	}
	innocentWords = []string{"nopasswd", "bypass", "compass", "passwordless", "passwordauthentication", "chpasswd"}
	// As the last word, these only tell about a secret.
	describingWords = []string{
		"file", "path", "dir", "url", "uri", "ttl", "name", "user", "username", "type", "length", "days", "hint", "host",
		"address", "port", "version", "enabled", "expiration", "timeout", "engine", "method", "size", "algorithm",
	}
)

func rankOf(name string) rank {
	if len(name) > longestName {
		return none
	}
	words := wordsOf(splitCamelCase(name))
	if len(words) == 0 || name == "PWD" || slices.Contains(describingWords, words[len(words)-1]) {
		return none
	}
	found := none
	for i, word := range words {
		isLast := i == len(words)-1 || words[i+1] == "generated" || words[i+1] == "data"
		switch {
		case slices.Contains(innocentWords, word) || strings.Contains(strings.ToLower(name), "nopasswd"):
		case containsAny(word, sureParts), slices.ContainsFunc(sureEndings, func(end string) bool { return strings.HasSuffix(word, end) }):
			return sure
		case word == "keys" && isLast:
			found = doubtful
		case strings.HasSuffix(word, "key") && word != "monkey", isLast && slices.Contains(possibleWords, word):
			found = max(found, possible)
		}
	}
	return found
}

func splitCamelCase(name string) string {
	var out []byte
	for i, c := range []byte(name) {
		if i > 0 && classOf(c) == upper && classOf(name[i-1]) == lower && !strings.HasPrefix(name[i:], "Word") {
			out = append(out, ' ')
		}
		out = append(out, c)
	}
	return string(out)
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// holdsOneSecret recognises a file that is a secret as a whole, such as db_password, tls.key or .pgpass.
func holdsOneSecret(file string) bool {
	extension := path.Ext(file)
	isPlain := extension == "" || extension == ".txt" || extension == path.Base(file)
	return isPlain && (rankOf(path.Base(file)) == sure || IsName(path.Base(file))) || rankOf(extension) == sure || extension == ".key"
}

// isSecretPath recognises a file that is there to hold secrets.
func isSecretPath(file string) bool {
	name := path.Base(file)
	return rankOf(name) == sure || containsAny(name, []string{"netrc", "shadow", "keytab", "keyring", "vault", "chpasswd"}) ||
		strings.HasPrefix(name, "id_") || containsAny("/"+file, []string{"/secrets/", "/private/", "/root/."})
}

// isHarmless recognises an address, a version, a small number, a path and a public key.
func isHarmless(value string) bool {
	if strings.Contains(value, privateKey) || strings.Contains(strings.TrimSpace(value), "\n") && !strings.HasPrefix(value, "-----") {
		return false
	}
	if isPublicKey(value) || strings.HasPrefix(value, "-----BEGIN CERTIFICATE") {
		return true
	}
	host, _, _ := strings.Cut(value, "/")
	_, notAddress := netip.ParseAddr(host)
	isNumeric := strings.Trim(value, "0123456789.:v") == "" && (len(value) < 4 || strings.Contains(value, "."))
	isPlace := isLocation(value) && !strings.ContainsAny(value, " @?") && !looksRandom(value)
	return notAddress == nil || isNumeric || isPlace
}

// isDigest recognises a commit, checksum or id by its name and its digits.
func isDigest(name, value string) bool {
	marks := []string{"sha", "md5", "sum", "hash", "digest", "commit", "rev", "ref", "fingerprint", "version", "id", "checkout"}
	isMark := func(word string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasSuffix(word, mark) }) || word == "revision"
	}
	return strings.Trim(value, "0123456789abcdefABCDEF-") == "" && slices.ContainsFunc(wordsOf(name), isMark)
}

var reference = lazily(`^(?:\$\{(?:[\w.-]+:)*(\w[\w.-]*)\}|\$([A-Z_]+)|\{\{ *(?:\w+\.)*(\w+) *\}\}|\*([a-z_-]+))`)

// referredName is the name whose value a reference stands for, or "" if value is more or less than a reference.
func referredName(value string) string {
	if value == "" || !strings.ContainsAny(value[:1], "${*") {
		return ""
	}
	groups := reference().FindStringSubmatch(value)
	if groups == nil || groups[0] != value {
		return ""
	}
	return strings.Join(groups[1:], "")
}

// referenceLength is that of the ${reference} at the start of text, or 0.
func referenceLength(text string) int {
	if !strings.HasPrefix(text, "${") {
		return 0
	}
	return len(reference().FindString(text))
}

type class int

const (
	symbol class = iota
	lower
	upper
	digit
)

func classOf(c byte) class {
	switch {
	case 'a' <= c && c <= 'z':
		return lower
	case 'A' <= c && c <= 'Z':
		return upper
	case '0' <= c && c <= '9':
		return digit
	}
	return symbol
}

// looksRandom tells what a generator makes from what people name things: it often changes between letters of
// either case and digits, or has next to no vowels.
func looksRandom(word string) bool {
	const shortest = 8
	if len(word) < shortest {
		return false
	}
	isMixed := strings.ContainsFunc(word, unicode.IsUpper) && strings.ContainsFunc(word, unicode.IsLower) &&
		strings.ContainsFunc(word, unicode.IsDigit)
	if isMixed && strings.ContainsAny(word, "!#%^&*@") && !strings.ContainsAny(word, "/.") {
		return true
	}
	for piece := range strings.FieldsFuncSeq(word, func(r rune) bool { return !isAlphanumeric(r) }) {
		changes, vowels, letters := measure(piece)
		switch n := len(piece); {
		case n >= shortest && isMixed && 5*changes >= 2*n, n >= 12 && 4*changes >= n, n >= 20 && isMixed && changes >= 3:
			return true
		case letters >= 12 && 6*vowels < letters, n >= 32 && (changes > 0 || n >= 40):
			return true
		}
	}
	return false
}

func measure(piece string) (changes, vowels, letters int) {
	for i, c := range []byte(piece) {
		now := classOf(c)
		if now != digit {
			letters++
		}
		if strings.IndexByte("aeiouyAEIOUY", c) >= 0 {
			vowels++
		}
		if i == 0 || now == classOf(piece[i-1]) {
			continue
		}
		isCapitalized := now == lower && classOf(piece[i-1]) == upper && (i == 1 || classOf(piece[i-2]) != upper)
		if !isCapitalized {
			changes++
		}
	}
	return changes, vowels, letters
}
