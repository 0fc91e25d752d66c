package action

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/secret"
)

// Reviewer is an action with checks that only the builder makes. Unlike a Checker's, they keep no plan
// from loading, so users can allow their findings. drive is nil if its files are not known.
// A finding about a field that only the node can render is ignored.
type Reviewer interface {
	Review(drive fs.FS) []Finding
}

// Finding is a reason why a step will fail, or must not run.
type Finding struct {
	Field   string // with a dot between nested ones
	Message string // never quotes the field, which may be a secret
	Hint    string
	Rule    string // see diag.Problem.Under; empty for a guard
	Likely  bool   // the step may still work
	File    string // the finding holds only while no earlier step has changed this
}

// fieldFault is the finding for what one of the Fault functions says, if that is anything.
func fieldFault(field, rule, fault string) []Finding {
	if fault == "" {
		return nil
	}
	return []Finding{{Field: field, Rule: rule, Message: "`" + field + "` " + fault}}
}

// URLFault says why an address cannot be downloaded, or is empty.
func URLFault(address string) string {
	source := Source{URL: address}
	if address == "" || source.isLocal() {
		return ""
	}
	parsed, ok := secret.ParseURL(source.address())
	isLoneWord := !strings.ContainsAny(address, "./:")
	if !ok || isLoneWord || !slices.Contains([]string{"http", "https", "ftp", "ftps"}, parsed.Scheme) {
		return "must be an absolute path, or a URL that starts with https://, http:// or ftp://"
	}
	return ""
}

// GitFault says why git cannot clone an address, or is empty.
func GitFault(address string) string {
	schemes := []string{"http", "https", "ssh", "git", "file", "ftp", "ftps", "git+ssh", "ssh+git"}
	host, _, hasColon := strings.Cut(address, ":")
	_, parses := secret.ParseURL(address)
	switch {
	case address == "", path.IsAbs(address), strings.Contains(address, "::"): // The last names a remote helper.
	case slices.Contains(schemes, secret.Scheme(address)) && parses:
	case !strings.Contains(address, "://") && hasColon && !strings.ContainsAny(host, "/ \t"):
	default:
		return "must be an address that git clones: https://HOST/PATH, USER@HOST:PATH or an absolute path"
	}
	return ""
}

// ProxyFault says why an address is not that of a proxy, or is empty.
func ProxyFault(address string) string {
	if address == "" {
		return ""
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, ok := secret.ParseURL(address)
	schemes := []string{"http", "https", "socks4", "socks4a", "socks5", "socks5h"}
	if !ok || !slices.Contains(schemes, parsed.Scheme) || strings.ContainsAny(parsed.Host, ",;") {
		return "must be a proxy's address, such as http://proxy.example:3128"
	}
	return ""
}

// PackagesFault says why apt will not find the packages in a list, or is empty.
func PackagesFault(list string) string {
	for _, name := range strings.Fields(list) {
		isPatternOrFile := strings.ContainsAny(name[:1], "?~!^/.")
		if !isPatternOrFile && strings.ContainsAny(name, `,;"'`) {
			return "must be package names with spaces between them, and no commas or quotes"
		}
	}
	return ""
}

// Review implements Reviewer, for Download and Drive.
func (s *Source) Review(fs.FS) []Finding { return fieldFault("url", "bad-url", URLFault(s.URL)) }

// Review implements Reviewer.
func (g *Git) Review(fs.FS) []Finding { return fieldFault("url", "bad-url", GitFault(g.URL)) }

// Review implements Reviewer.
func (p *Packages) Review(fs.FS) []Finding {
	return fieldFault("names", "bad-package-list", PackagesFault(strings.Join(p.Names, " ")))
}

// Review implements Reviewer.
func (r *Repository) Review(fs.FS) []Finding {
	findings := fieldFault("key.url", "bad-url", URLFault(r.Key.URL))
	if fault := r.forgeableKey(); fault != "" {
		findings = append(findings, Finding{Field: "key.url", Message: fault, Hint: howToTrustKey})
	}
	for _, line := range r.sources() {
		if part := sourceLine(line); part != nil {
			findings = append(findings, fieldFault("lines", "bad-apt-source", suiteFault(part[4]))...)
		}
	}
	return findings
}

// suiteFault judges what follows the URL in a source line.
func suiteFault(rest string) string {
	rest, _, _ = strings.Cut(rest, "#")
	words := strings.Fields(rest)
	switch {
	case len(words) > 1 && strings.HasPrefix(words[0], "/"):
		return "has a space inside its URL"
	case len(words) == 0 || strings.HasSuffix(words[0], "/") != (len(words) == 1):
		return "must end in a suite and its components, or in a folder such as ./"
	}
	return ""
}
