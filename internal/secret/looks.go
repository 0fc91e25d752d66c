package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const privateKey = "PRIVATE KEY"

// A look is a shape by which a secret is known in any text. Every build searches its user-data,
// so the pattern is compiled and run only for text that has one of the clues.
type look struct {
	clues   []string
	pattern func() *regexp.Regexp // its one group is the secret
}

var looks = sync.OnceValue(func() []look {
	return []look{
		{
			[]string{privateKey},
			lazily(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?(?:-----END [A-Z ]*-----|$))`),
		},
		{
			[]string{"$1$", "$5$", "$6$", "$7$", "$y$", "$2a$", "$2b$", "$2y$"},
			lazily(`(\$(?:[1567y]|2[aby])\$[\w./$=]{20,})`),
		},
		{
			[]string{"--password", "--token", "--secret", "--auth", "earer", "sshpass"},
			lazily(`(?:--(?:password|token|secret|auth-?key)|[Bb]earer|sshpass -p)[ \t]+("[^"\n]*"|'[^'\n]*'|\S+)`),
		},
		{
			[]string{"chpasswd"},
			lazily(`[\w.-]+:([^\n|]+?)["']?[ \t]*\|[ \t]*(?:sudo )?chpasswd`),
		},
	}
})

func lazily(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

func (l look) mayBeIn(text string) bool {
	return slices.ContainsFunc(l.clues, func(clue string) bool { return strings.Contains(text, clue) })
}

// HashDigits are the characters in which crypt(3) writes a hash.
const HashDigits = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// IsHash recognises crypt(3) output that has not been cut off.
func IsHash(text string) bool {
	fields := strings.Split(text, "$")
	if len(fields) < 4 || fields[0] != "" || strings.ContainsAny(text, " \n:") {
		return false
	}
	method, sum := fields[1], fields[len(fields)-1]
	lengths := map[string]int{"1": 22, "5": 43, "6": 86, "y": 43, "gy": 43, "7": 43, "2a": 53, "2b": 53, "2y": 53}
	length, known := lengths[method]
	return strings.Trim(sum, HashDigits) == "" && (len(sum) == length || !known && len(sum) >= 22)
}

func isPublicKey(value string) bool {
	return strings.Contains(value, " AAAA") || strings.Contains(value, "PUBLIC KEY")
}

// isLocation reports whether a value is a URL, or a path in one of the usual folders.
func isLocation(value string) bool {
	folders := []string{"/etc/", "/root/", "/home/", "/srv/", "/var/", "/opt/", "/usr/", "/run/"}
	return strings.Contains(value, "://") ||
		slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(value, folder) })
}

// isReference reports whether a value only says where the secret comes from.
func isReference(value string) bool {
	value = strings.TrimPrefix(value, `"`)
	isVariable := strings.HasPrefix(value, "${") && !strings.Contains(value, ":-")
	return isVariable || strings.HasPrefix(value, "$(") || strings.HasPrefix(value, "{{")
}

// keyMarks start the private keys that have no armor: age's, its plugins' and PuTTY's.
var keyMarks = []string{"AGE-SECRET-KEY-", "AGE-PLUGIN-", "PuTTY-User-Key-File-"}

// IsKeyFile reports whether text is that of a file of private keys, perhaps with certificates or comments.
func IsKeyFile(text string) bool {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		starts := func(mark string) bool { return strings.HasPrefix(line, mark) }
		isArmored := starts("-----BEGIN ") || starts("---- BEGIN ")
		if isArmored && strings.Contains(line, privateKey) || slices.ContainsFunc(keyMarks, starts) {
			return true
		}
	}
	return false
}

// MayBeKey reports whether text has the mark of a private key anywhere, in any letter case.
func MayBeKey(text string) bool {
	text = strings.ToUpper(text)
	has := func(mark string) bool { return strings.Contains(text, strings.ToUpper(mark)) }
	return has(privateKey) || slices.ContainsFunc(keyMarks, has)
}
