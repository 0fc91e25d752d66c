package secret

import (
	"cmp"
	"strings"
)

// places are where commands and formats take a secret that has no name. Each pattern's one group is the secret.
var places = []look{
	{[]string{"mysql", "mariadb", "sshpass", "mongo", "7z"}, lazily(`(?:mysql|mariadb|sshpass|mongo|7z).*\s-p(\S.*)`)},
	{
		[]string{"login", "ipmitool", "redis-cli", "ldap", "sshpass", "mongo", "htpasswd", "useradd", "usermod", "zip"},
		lazily(`(?:(?:login|sshpass|mongo|useradd|usermod).*\s-p|(?:ipmitool|zip).*\s-P|redis-cli.*\s-a|ldap.*\s-w|` +
			`htpasswd.*\s-\w*b\w*)\s+(.+)`),
	},
	{[]string{"-u", "-U"}, lazily(`\s(?:-[uU]|--user|--proxy-user)[ =]*["']?[\w.@\\-]+[:%](.+)`)},
	{[]string{"IDENTIFIED", "identified"}, lazily(`(?i)identified (?:with \S+ )?by\s+(.+)`)},
	{[]string{"add_user", "change_password"}, lazily(`(?:add_user|change_password)\s+\S+\s+(.+)`)},
	{[]string{"attach"}, lazily(`\b(?:pro|ua|ubuntu-advantage) attach\s+(.+)`)},
	{[]string{"<<<"}, lazily(`(?i)(?:passw|secret|token|key|crypt).*<<<\s*(.+)`)},
	{
		[]string{"echo", "printf"},
		lazily(`(?i)\b(?:echo|printf)\s+(.+?)\s*(?:\|[^|;&]*|>+\s*\S*)(?:pass|secret|token|cred|key\b|luks|netrc|debconf)`),
	},
	{[]string{"://"}, lazily(`://[^\s/:@]*:([^\s$]*[^\d\s/$][^\s/$]*/[^\s$]*)@[\w.-]+`)}, // a password with a slash
	{[]string{"@tcp("}, lazily(`\w:(\S+)@tcp\(`)},
}

var heredoc = lazily(`<<-?\s*["']?(\w+)`)

// inline hides what may be secret within a line.
func (r *reading) inline(line string) string {
	if strings.Contains(line, "<<") {
		before, after, _ := strings.Cut(line, "<<")
		if marker := heredoc().FindStringSubmatch(line); marker != nil && tellsOfSecrets(before+" "+after) {
			r.until = marker[1]
		}
	}
	for _, place := range places {
		if place.mayBeIn(line) {
			line = new(Scanner).hideMatches(place.pattern(), line)
		}
	}
	return hideRandom(r.hideNamed(line))
}

func tellsOfSecrets(command string) bool {
	for word := range strings.FieldsSeq(command) {
		word = strings.Trim(word, `<>"'`)
		if isSecretPath(word) || holdsOneSecret(word) {
			return true
		}
	}
	return false
}

// hideNamed hides what follows a secret's name: NAME=value, "NAME": value, --NAME value, NAME value, <NAME>value.
func (r *reading) hideNamed(line string) string {
	for at := 0; at < len(line); {
		if length := referenceLength(line[at:]); length > 0 {
			at += length
			continue
		}
		rest := strings.TrimLeftFunc(line[at:], isNameRune)
		before, name := line[:at], line[at:len(line)-len(rest)]
		at += max(len(name), 1)
		own := r.rank(name)
		if own == none {
			continue
		}
		value := strings.TrimLeft(rest, "\"'=:>,(] \t")
		gap := rest[:len(rest)-len(value)]
		isOption := name[0] == '-'
		if isOption && strings.Trim(value, `\`) == "" {
			r.next = own
			break
		}
		isAssigned := strings.ContainsAny(gap, "=:>") && !strings.HasPrefix(value, "//")
		standsAlone := !strings.HasSuffix(before, "/") && !strings.HasSuffix(before, ".") && gap != ""
		if !isAssigned && (!standsAlone || own != sure && !isOption) {
			continue
		}
		if !own.hides(bare(firstValue(value, gap))) {
			continue
		}
		// Where a value ends differs from format to format, so the rest of the line goes too.
		gap = strings.TrimRight(gap, `"'`)
		r.until = cmp.Or(r.until, openQuote(rest[len(gap):]))
		return before + name + gap + Hidden
	}
	return line
}

// firstValue is the value that text starts with, as far as that is certain.
func firstValue(text, gap string) string {
	end := len(text)
	if quote := gap[len(gap)-1]; quote == '"' || quote == '\'' {
		end = strings.IndexByte(text, quote)
	} else if !isPublicKey(text) && !strings.HasPrefix(text, "{{") && !strings.HasPrefix(text, "$(") {
		end = strings.IndexAny(text, " \t")
	}
	if end <= 0 {
		return text
	}
	return text[:end]
}

// hideRandom hides each word that looks generated, but for public keys and what is marked as a digest.
func hideRandom(line string) string {
	var out strings.Builder
	isWordRune := func(r rune) bool { return isNameRune(r) || strings.ContainsRune("+/.!@#%^&*~", r) }
	done := 0
	for at := 0; at < len(line); {
		word := line[at : len(line)-len(strings.TrimLeftFunc(line[at:], isWordRune))]
		label := trailingName(strings.TrimRight(line[max(at-longestName, 0):at], "\"'=: \t"))
		isKey := strings.HasPrefix(word, "AAAA") && (strings.Contains(label, "ssh-") || strings.HasPrefix(label, "ecdsa-"))
		if looksRandom(word) && !isKey && !isDigest(label, word) {
			out.WriteString(line[done:at] + Hidden)
			done = at + len(word)
		}
		at += max(len(word), 1)
	}
	return out.String() + line[done:]
}

func isNameRune(r rune) bool { return isAlphanumeric(r) || r == '_' || r == '-' }

// HidesArgument judges the last word of a command by the first, and by the few before it.
func (s *Screen) HidesArgument(words []string) bool {
	const lookBack = 3
	last := len(words) - 1
	if last == 0 || strings.ContainsAny(words[0], " \n") || len(words[0]) > longestName || len(words[last-1]) > longestName {
		return false
	}
	line := strings.Join(append(words[:1:1], words[max(last-lookBack, 1):last]...), " ")
	// Two ordinary words, as in a list of packages, are no name and value.
	isCommand := strings.Contains(line, " -") || strings.Contains(line, "_") || strings.HasSuffix(line, " attach")
	if !isCommand || strings.HasSuffix(s.Text(line+" "+words[last]), words[last]) {
		return false
	}
	return !strings.HasSuffix(s.Text(line), Hidden) || strings.HasPrefix(words[last-1], "-") || strings.HasPrefix(words[last], "-")
}
