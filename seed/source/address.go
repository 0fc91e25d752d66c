package source

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/go-getter/v2"

	"cfgdrive/internal/download/archive"
	"cfgdrive/internal/secret"
)

type kind int

const (
	local kind = iota
	repository
	singleFile // downloaded, or copied if it is on this machine; it may be an archive
	aptRepository
)

// address is a parsed Request.Address.
type address struct {
	kind     kind
	use      Use
	public   string // as written, less credentials: for the lock file and messages
	digested string // public, with a digest for secret options too: only to be compared
	url      string // where to connect, less credentials and query; or an absolute path
	subdir   string
	ref      string
	depth    int
	checksum string
	archive  string // the format to unpack, if any
	name     string // of the file or folder that results
	apt      aptQuery
	secrets  secrets
}

// optionDigest matches an option whose value Redact has replaced.
var optionDigest = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[?&][^?&=\s]+=~[0-9a-f]{8}`) })

// withoutSecretDigests drops the digest of each option that is named like a secret, since a weak one can be guessed from it.
func withoutSecretDigests(text string) string {
	if !strings.Contains(text, "=~") {
		return text
	}
	return optionDigest().ReplaceAllStringFunc(text, func(option string) string {
		if name, _, _ := strings.Cut(option, "="); secret.IsName(name) {
			return name + "=~"
		}
		return option
	})
}

func (a *address) setPublic(redacted string) {
	a.digested = redacted
	a.public = withoutSecretDigests(redacted)
}

// isWritten reports whether a lock file's text stands for the address. Any digest may be missing
// from it, so a lock stays good whichever names the release that wrote it took for secret.
func (a address) isWritten(text string) bool {
	rest := a.digested
	for {
		before, after, found := strings.Cut(rest, "=~")
		if !found {
			return text == rest
		}
		text, found = strings.CutPrefix(text, before+"=~")
		if !found {
			return false
		}
		sum := after[:min(len(after), 8)]
		text = strings.TrimPrefix(text, sum)
		rest = after[len(sum):]
	}
}

// IsRemote tells an address from a local path. A path that starts with ./ is always local.
func IsRemote(address string) bool {
	forced, rest := cutForced(address)
	_, shorthand := detector(rest)
	host, _, _ := strings.Cut(rest, ":")
	return forced != "" || secret.Scheme(rest) != "" || shorthand || isSCP(rest) && strings.Contains(host, "@")
}

// cutForced splits git::REST.
func cutForced(address string) (forced, rest string) {
	if forced, rest, ok := strings.Cut(address, "::"); ok && isWord(forced) {
		return strings.ToLower(forced), rest
	}
	return "", address
}

func isMalformedURL(address string) bool {
	_, ok := secret.ParseURL(address)
	return !ok && secret.Scheme(address) != ""
}

func isWord(text string) bool {
	return text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

// isSCP applies git's rule for [user@]host:path: a colon before any slash.
func isSCP(address string) bool {
	host, _, ok := strings.Cut(address, ":")
	return ok && host != "" && secret.Scheme(address) == "" && !strings.ContainsAny(host, "/?")
}

func detector(address string) (getter.Detector, bool) {
	switch {
	case strings.HasPrefix(address, "github.com/"):
		return new(getter.GitHubDetector), true
	case strings.HasPrefix(address, "gitlab.com/"):
		return new(getter.GitLabDetector), true
	}
	return nil, false
}

func parse(request Request) (address, error) {
	if request.Use == Packages {
		return parseApt(request)
	}
	if !IsRemote(request.Address) {
		return address{url: from(request.Dir, request.Address)}, nil
	}
	written := strings.TrimSpace(request.Address)
	a := address{use: request.Use}
	a.setPublic(Redact(written))
	forced, rest := cutForced(written)
	if isMalformedURL(rest) {
		return a, a.malformed()
	}
	rest, a.secrets.query, _ = strings.Cut(rest, "?")
	if detector, ok := detector(rest); ok {
		expanded, _, err := detector.Detect(rest, "")
		if err != nil {
			return a, failf("%s: %v", a.public, err)
		}
		forced, rest = cutForced(expanded)
	}
	rest, subdir := getter.SourceDirSubdir(rest)
	protocol, location, err := a.locate(rest, request.Dir)
	if err != nil {
		return a, err
	}
	a.subdir = strings.TrimPrefix(path.Clean("/"+subdir), "/")
	if slices.Contains(strings.Split(subdir, "/"), "..") {
		return a, failf("%s: the folder after // must be inside the source", a.public)
	}
	options, err := url.ParseQuery(strings.ReplaceAll(a.secrets.query, "+", "%2B"))
	if err != nil {
		return a, failf("%s: what follows ? is not NAME=VALUE&NAME=VALUE", a.public).Fix("write %% as %%25 and ; as %%3B")
	}
	a.name = path.Base(location)
	web := protocol == "http" || protocol == "https"
	plainFile := protocol == "file" && !options.Has("ref") || web && request.Use == Files && !options.Has("ref")
	packed := archive.FormatOf(a.name) != "" || options.Has("archive") || options.Has("checksum")
	switch {
	case !slices.Contains([]string{"", "git", "http", "https", "file"}, forced),
		!slices.Contains([]string{"git", "ssh", "http", "https", "file"}, protocol):
		return a, failf("%s: cfgdrive cannot fetch this kind of address", a.public).
			Fix("use git (https, ssh, git or file), an http or https download, or a local path")
	case forced == "git", protocol == "ssh", protocol == "git",
		forced == "" && (strings.HasSuffix(a.name, ".git") || !packed && !plainFile):
		return a, a.asRepository(options)
	case protocol == "file" && !packed:
		return address{url: filepath.Join(a.url, a.subdir)}, nil
	}
	return a, a.asDownload(options, request.Dest)
}

func from(dir, path string) string {
	if filepath.IsAbs(path) || dir == "" {
		return path
	}
	return filepath.Join(dir, path)
}

// locate sets url and takes the credentials out of it. It returns the protocol and the path on the server.
func (a *address) locate(text, dir string) (protocol, location string, err error) {
	protocol = secret.Scheme(text)
	switch {
	case text == "" || text[0] == '-' || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' }):
		return "", "", failf("%q is not an address", a.public)
	case isSCP(text):
		// Not go-getter's ssh:// form, which would make a path in the home folder absolute.
		a.url = text
		return "ssh", text[strings.Index(text, ":")+1:], nil
	case protocol == "":
		a.url, err = filepath.Abs(from(dir, text))
		return "file", a.url, err
	}
	u, ok := secret.ParseURL(text)
	if !ok {
		return "", "", a.malformed()
	}
	if protocol == "file" {
		a.url, err = filepath.Abs(from(dir, strings.TrimPrefix(u.Host, "localhost")+u.Path))
		return protocol, a.url, err
	}
	a.secrets.takeFrom(u)
	a.url = u.String()
	return strings.TrimPrefix(protocol, "git+"), u.Path, nil
}

func (a *address) malformed() error {
	return failf("%s is not a valid address", a.public).
		Fix("a port is a number, and / ? # %% in a password are written %%2F %%3F %%23 %%25")
}

func (a *address) asRepository(options url.Values) error {
	a.kind = repository
	a.ref = options.Get("ref")
	a.secrets.query = ""
	a.secrets.sshKey = options.Get("sshkey")
	a.url = strings.TrimSuffix(a.url, "/")
	a.name = cmp.Or(fileName(strings.TrimSuffix(a.name, ".git")), "repository")
	known := []string{"ref", "depth", "sshkey"}
	for name := range options {
		if !slices.Contains(known, name) {
			return failf("%s: a git address has no option %q", a.public, name).
				Fix("the options are ref (a branch, tag or commit), depth and sshkey").Suggest(name, known)
		}
	}
	depth, err := strconv.ParseUint(cmp.Or(options.Get("depth"), "0"), 10, 31)
	switch {
	case err != nil:
		return failf("%s: depth must be a number of commits", a.public)
	case strings.Contains(a.url, "#") && !filepath.IsAbs(a.url):
		return failf("%s: a git address has no #", a.public).Fix("name a branch, tag or commit with ?ref=NAME")
	case options.Has("ref") && !validRef(a.ref):
		return failf("%s: ref must name a branch, a tag or a commit", a.public)
	case a.subdir != "" && a.use == Mirror:
		return failf("%s: a mirror is a whole repository", a.public).Fix("remove //%s", a.subdir)
	case a.subdir != "":
		a.use = Files // A part of a repository cannot be a checkout.
	case a.use == Checkout:
		a.depth = int(depth)
	}
	return nil
}

func (a *address) asDownload(options url.Values, dest string) error {
	if !filepath.IsAbs(a.url) {
		a.url, _, _ = strings.Cut(a.url, "#")
	}
	a.name = cmp.Or(fileName(options.Get("filename")), fileName(a.name))
	a.checksum = options.Get("checksum")
	a.archive = archive.FormatOf(a.name)
	wanted := strings.ToLower(options.Get("archive"))
	switch unpack, err := strconv.ParseBool(wanted); {
	case wanted == "":
		if a.subdir == "" && archive.FormatOf(dest) == a.archive {
			a.archive = "" // It is to lie on the drive under an archive's name.
		}
	case err == nil:
		if !unpack {
			a.archive = ""
		}
	case archive.FormatOf("."+wanted) == wanted:
		a.archive = wanted
	default:
		return failf("%s: unknown archive format %q", a.public, wanted).Fix("use false, or one of %s", archive.Formats)
	}
	namesFolder := strings.HasSuffix(a.url, "/") && !options.Has("filename")
	switch {
	case a.archive == "" && (a.name == "" || namesFolder):
		return failf("%s names no file", a.public).Fix("name a file or an archive; for a repository, start with git::")
	case !archive.HoldsTree(a.archive) && (a.use != Files || a.subdir != ""):
		return failf("%s is one file, and a folder is needed", a.public).
			Fix("for an archive add ?archive=FORMAT; for a repository, start with git::")
	}
	// The rest of the query goes to the server untouched, since it may be signed.
	a.secrets.query = strings.Join(slices.DeleteFunc(strings.Split(a.secrets.query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "archive" || name == "checksum" || name == "filename"
	}), "&")
	a.kind = singleFile
	a.use = Files
	a.name = cmp.Or(a.name, "download")
	return nil
}

// fileName is name if that can be one entry of a folder.
func fileName(name string) string {
	if name == "." || name == ".." || strings.Contains(name, "/") {
		return ""
	}
	return name
}

// validRef refuses a name that git would read as an option, a pattern or a revision.
func validRef(name string) bool {
	return name != "" && name[0] != '-' && !strings.Contains(name, "..") && !strings.Contains(name, "@{") &&
		!strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || strings.ContainsRune("~^:?*[\\\x7f", r) })
}

func isHex(text string) bool { return text != "" && strings.Trim(text, "0123456789abcdef") == "" }

func isObjectID(text string) bool { return isHex(text) && (len(text) == 40 || len(text) == 64) }

// ownPin is what the address itself pins.
func (a address) ownPin() Pin {
	if commit := strings.ToLower(a.ref); isObjectID(commit) && a.use != Mirror {
		return Pin{Commit: commit}
	}
	if sum := strings.TrimPrefix(strings.ToLower(a.checksum), "sha256:"); isHex(sum) && len(sum) == 64 {
		return Pin{SHA256: sum}
	}
	return Pin{}
}

func (a address) hasFixedChecksum() bool {
	return a.checksum != "" && !strings.HasPrefix(a.checksum, "file:")
}

// onDrive is the address for the manifest, which must not depend on the builder's folders.
func (a address) onDrive() string {
	if a.kind == aptRepository && filepath.IsAbs(a.url) {
		_, suite, _ := strings.Cut(a.public, " ")
		return "apt::file://.../" + path.Base(a.url) + " " + suite
	}
	_, rest := cutForced(a.public)
	if secret.Scheme(rest) != "file" && !filepath.IsAbs(rest) {
		return a.public
	}
	location, _, _ := strings.Cut(rest, "?")
	location, _ = getter.SourceDirSubdir(location)
	return strings.Replace(a.public, location, "file://.../"+path.Base(location), 1)
}
