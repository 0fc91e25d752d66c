package secret

import (
	"slices"
	"strings"
	"unicode"
)

// A match says how much of a name a term must be.
type match int

const (
	never match = iota
	whole
	ending
	anywhere
	qualified // whole, in a name of several words: DB_PWD, but not PWD
)

// terms are all the words that mark a secret.
//
// The last column decides which options an address loses in lock files and manifests.
// Stored lock files are looked up by those addresses, so that column must never change.
var terms = []struct {
	text      string
	setting   match // in a word of the name of a variable, key or file: its value is secret
	option    match // in the name of a URL's option, less - and _: its value is secret
	transient match // likewise: the option grants access, and does not say which file is meant
}{
	{"password", ending, never, never},
	{"passwd", ending, never, never},
	{"passw", never, anywhere, anywhere},
	{"passphrase", ending, never, never},
	{"pass", whole, never, never},
	{"pw", qualified, never, never},
	{"pwd", qualified, never, never},
	{"psk", qualified, never, never},
	{"secret", ending, anywhere, anywhere},
	{"token", ending, anywhere, anywhere},
	{"apikey", ending, ending, whole},
	{"credential", ending, anywhere, anywhere},
	{"credentials", ending, never, never},
	{"creds", ending, never, never},
	{"accesskey", never, anywhere, anywhere},
	{"sshkey", never, whole, whole},
	{"auth", never, whole, whole},
	{"jwt", never, whole, whole},
	{"signature", never, anywhere, anywhere},
	{"sig", never, ending, whole},

	// The other options of a signed address are no secret, but they change with the signature.
	{"expires", never, never, whole},
	{"policy", never, never, whole},
	{"keypairid", never, never, whole},
	{"se", never, never, whole},
	{"st", never, never, whole},
	{"xamz", never, never, anywhere},
	{"xgoog", never, never, anywhere},
	{"tempurl", never, never, anywhere},
}

func (m match) finds(term, word string) bool {
	switch m {
	case whole, qualified:
		return word == term
	case ending:
		return strings.HasSuffix(word, term)
	case anywhere:
		return strings.Contains(word, term)
	default:
		return false
	}
}

// IsName reports whether the name of a variable, key or file marks its value as secret.
func IsName(name string) bool { return namesSecret(wordsOf(name)) }

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
}

func namesSecret(words []string) bool {
	if len(words) == 0 {
		return false
	}
	switch words[len(words)-1] {
	case "file", "path", "dir", "url", "ttl", "id", "name", "user", "type", "length", "days", "hint":
		return false // It only tells about a secret.
	case "key":
		isPublic := func(word string) bool { return strings.HasPrefix(word, "pub") || word == "repo" }
		return !slices.ContainsFunc(words, isPublic)
	}
	for _, word := range words {
		if word == "nopasswd" { // as in a sudo rule
			continue
		}
		for _, term := range terms {
			if term.setting.finds(term.text, word) && (term.setting != qualified || len(words) > 1) {
				return true
			}
		}
	}
	return false
}

// isSecretSetting is IsName, less the values that are plainly no secret.
func isSecretSetting(name, value string) bool {
	words := wordsOf(name)
	if !namesSecret(words) || value == "" || isSwitch(value) {
		return false
	}
	return words[len(words)-1] != "key" || !isPublicKey(value) && !isLocation(value)
}

func isSwitch(value string) bool {
	return slices.Contains([]string{"true", "false", "yes", "no"}, strings.ToLower(value))
}

func isSecretOption(name, value string) bool {
	option := foldOption(name)
	if option == "auth" && isSwitch(value) {
		return false
	}
	for _, term := range terms {
		if term.option.finds(term.text, option) {
			return true
		}
	}
	return isSecretSetting(name, value)
}

// IsTransient reports whether a URL's option is a token or a part of a signature.
// Such options change from run to run while the file stays the same.
func IsTransient(name string) bool {
	option := foldOption(name)
	for _, term := range terms {
		if term.transient.finds(term.text, option) {
			return true
		}
	}
	return false
}

func foldOption(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(name), "-", ""), "_", "")
}
