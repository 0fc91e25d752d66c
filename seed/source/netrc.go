package source

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"cfgdrive/internal/textfile"
)

// A netrcEntry is a login for one machine, or for any if that is empty.
type netrcEntry struct{ machine, login, password string }

// netrcLogin looks a server up as curl does. If user is given, only that user's entries count.
func netrcLogin(server *url.URL, user string) (entry netrcEntry, found bool, err error) {
	home, _ := os.UserHomeDir() // Without a home there is no file to find.
	text, err := textfile.Read(cmp.Or(os.Getenv("NETRC"), filepath.Join(cmp.Or(home, nowhere), ".netrc")))
	if errors.Is(err, fs.ErrPermission) {
		return entry, false, err
	}
	entries := parseNetrc(string(text))
	for _, machine := range []string{server.Host, server.Hostname(), ""} {
		for _, entry := range entries {
			if strings.EqualFold(entry.machine, machine) && (user == "" || user == entry.login) {
				return entry, true, nil
			}
		}
	}
	return entry, false, nil
}

// parseNetrc passes over words that it does not know, since many programs share the file.
func parseNetrc(text string) (entries []netrcEntry) {
	words := netrcWords{text}
	for {
		word, more := words.next()
		switch keyword := strings.ToLower(word); {
		case !more:
			return entries
		case strings.HasPrefix(word, "#"):
			words.skipPast("\n")
		case keyword == "macdef":
			words.skipPast("\n\n")
		case keyword == "default":
			entries = append(entries, netrcEntry{})
		case keyword == "machine":
			name, _ := words.next()
			entries = append(entries, netrcEntry{machine: cmp.Or(name, "?")})
		case len(entries) == 0:
		case keyword == "login":
			entries[len(entries)-1].login, _ = words.next()
		case keyword == "password":
			entries[len(entries)-1].password, _ = words.next()
		case keyword == "account":
			words.next()
		}
	}
}

type netrcWords struct{ rest string }

func (w *netrcWords) skipPast(end string) { _, w.rest, _ = strings.Cut(w.rest, end) }

// next takes a word, which may stand in double quotes.
func (w *netrcWords) next() (word string, more bool) {
	const spaces = " \t\r\n"
	text := strings.TrimLeft(w.rest, spaces)
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexAny(text, spaces)
		if end < 0 {
			end = len(text)
		}
		w.rest = text[end:]
		return text[:end], text != ""
	}
	end := 1
	for end < len(text) && text[end] != '"' && text[end] != '\n' {
		if text[end] == '\\' && end+1 < len(text) {
			end++
		}
		end++
	}
	w.rest = strings.TrimPrefix(text[end:], `"`)
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t").Replace(text[1:end]), true
}
