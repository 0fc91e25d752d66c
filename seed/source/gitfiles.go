package source

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cfgdrive/internal/secret"
)

// HoldsCredentials reports whether a file, named by its slash-separated path in
// a tree, may be one in which git keeps addresses or credentials. A bare
// repository can have any name, so this errs towards yes; StripCredentials
// leaves alone what is not git's.
func HoldsCredentials(name string) bool {
	switch path.Base(name) {
	case "config", "config.worktree", ".gitconfig", ".gitmodules", ".lfsconfig", ".git-credentials", "FETCH_HEAD":
		return true
	}
	// Every packed file comes here, so the cheap test goes first.
	return strings.Contains(name, "logs/") &&
		(strings.HasSuffix("/"+name, "/logs/HEAD") || strings.Contains("/"+name, "/logs/refs/"))
}

// StripCredentials returns such a file's content without credentials.
func StripCredentials(name string, data []byte) []byte {
	switch base := path.Base(name); {
	case base == ".git-credentials":
		return nil
	case base == ".gitmodules":
		// The file is tracked, so a mere user name stays, and the checkout stays clean.
		if slices.ContainsFunc(secret.FindURLs(string(data)), secret.HoldsPassword) {
			return []byte(stripConfig(string(data)))
		}
	case !strings.HasSuffix(base, "config") && base != "config.worktree" || strings.Contains("/"+name, "/logs/refs/"):
		if reflogOrFetchHead().Match(data) {
			return []byte(secret.StripURLs(string(data)))
		}
	case base != "config" || strings.Contains("/"+name, ".git/") || repositoryConfig().Match(data):
		return []byte(stripConfig(string(data)))
	}
	return data
}

var (
	reflogOrFetchHead = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{40,64}\s`) })
	repositoryConfig  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)^\s*(repositoryformatversion\s*=|\[remote\s+")`)
	})
	sectionHeader = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\s\x{feff}]*\[\s*([\w-]+)(?:[^\]"]|"(?:[^"\\]|\\.)*")*\]`)
	})
	// git's own keys that hold a secret, or a command line that often does.
	secretKey = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^[\s#;]*(extraheader|cookiefile|askpass|sshcommand|helper` +
			`|[\w-]*(pass|password|token|secret|apikey))\s*=`)
	})
	proxyUser = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^([\s#;]*proxy\s*=\s*"?)[^\s/]*@`)
	})
)

// stripConfig edits git's configuration syntax line by line, so that all else stays as it was.
func stripConfig(text string) string {
	var out strings.Builder
	var inSecretSection bool
	for _, line := range logicalLines(text) {
		header := ""
		if match := sectionHeader().FindStringSubmatch(line); match != nil {
			header, line = match[0], line[len(match[0]):]
			section := strings.ToLower(match[1])
			// A rewriting rule that adds credentials has no purpose without them.
			inSecretSection = section == "credential" || section == "url" && secret.StripURLs(header) != header
		}
		switch joined := strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(line); {
		case inSecretSection:
		case secretKey().MatchString(joined):
			if header != "" {
				out.WriteString(secret.StripURLs(header) + "\n")
			}
		default:
			if clean := proxyUser().ReplaceAllString(secret.StripURLs(joined), "$1"); clean != joined {
				line = clean
			}
			out.WriteString(secret.StripURLs(header) + line)
		}
	}
	return out.String()
}

// logicalLines splits text at the newlines that no backslash continues.
func logicalLines(text string) []string {
	var lines []string
	continued := false
	for line := range strings.Lines(text) {
		if continued {
			lines[len(lines)-1] += line
		} else {
			lines = append(lines, line)
		}
		content := strings.TrimRight(line, "\r\n")
		comment := !continued && strings.IndexAny(strings.TrimSpace(content), "#;") == 0
		backslashes := len(content) - len(strings.TrimRight(content, `\`))
		continued = !comment && backslashes%2 == 1
	}
	return lines
}
