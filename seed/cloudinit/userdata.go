package cloudinit

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/guest"
)

// Limits on user-data. Unnamed scripts run in the order of a three-digit number.
const (
	MaxParts    = 900
	maxNesting  = 10
	maxProblems = 10_000 // ends the check of a file that is wrong all through
	maxShown    = 200
)

// UserData is one checked user-data file.
type UserData struct {
	name   string
	packed []byte // its bytes on a drive where it stands alone
	parts  []*part
	digest [sha256.Size]byte
	unread bool // errors hide what it means

	scan   sync.Once
	secret bool
}

// Part describes one part of user-data.
type Part struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Size int    `json:"size"`
}

// LoadUserData checks a user's file for an unknown guest.
func LoadUserData(name string, raw []byte, problems *diag.List) *UserData {
	return LoadUserDataFor(nil, name, raw, problems)
}

// LoadUserDataFor checks a user's file for g, which may be nil.
func LoadUserDataFor(g *guest.Guest, name string, raw []byte, problems *diag.List) *UserData {
	return (&loader{mend: true, guest: g}).load(name, raw, problems)
}

// ReadUserData checks the user-data of a finished drive.
func ReadUserData(name string, raw []byte, problems *diag.List) *UserData {
	return (&loader{}).load(name, raw, problems)
}

// Parts lists the parts as cloud-init finds them, with MIME, archives and gzip opened.
func (u *UserData) Parts() []Part {
	parts := make([]Part, len(u.parts))
	for i, p := range u.parts {
		parts[i] = Part{p.filename, string(p.kind), len(p.body)}
		if p.filename == "" {
			parts[i].Name = fmt.Sprintf("part-%03d", i+1)
		}
	}
	return parts
}

// A loader takes one file apart.
type loader struct {
	mend     bool
	guest    *guest.Guest // nil if unknown
	problems diag.List
	parts    []*part
	unpacked int  // bytes that gzip has given
	repack   bool // the file must be written anew as base64 MIME
	stopped  bool // a limit was passed
}

func (l *loader) load(name string, raw []byte, problems *diag.List) *UserData {
	u := &UserData{name: name, packed: raw}
	whole := diag.Pos{File: name}
	text, ok := raw, true
	if isGzip(raw) {
		text, ok = l.gunzip(whole, raw)
	}
	if ok {
		clean := l.clean(whole, text)
		if isMIME(clean) {
			l.message(&part{pos: diag.Pos{File: name, Line: 1}, body: clean}, 0)
			l.checkRawText(name, clean)
		} else {
			if l.mend && detect(clean) == cloudConfig && !bytes.HasSuffix(clean, []byte("\n")) {
				clean = append(slices.Clip(clean), '\n')
			}
			l.add(&part{kind: detect(clean), pos: diag.Pos{File: name, Line: 1}, body: clean})
		}
		if l.mend && !bytes.Equal(clean, text) {
			u.packed = clean
		}
	}
	l.checkParts()
	l.shorten(whole)
	if l.repack {
		u.packed = writeMIME(l.parts)
	}
	u.parts, u.digest = l.parts, sha256.Sum256(u.packed)
	u.unread = l.problems.Blocked() &&
		(l.stopped || !slices.ContainsFunc(l.parts, func(p *part) bool { return p.config != nil }))
	*problems = append(*problems, l.problems...)
	return u
}

func (l *loader) checkParts() {
	g := orUnknown(l.guest)
	for _, p := range l.parts {
		p.guest = g
		p.read()
	}
	windows := g.Windows || l.guest == nil && slices.ContainsFunc(l.parts, (*part).looksWindows)
	for _, p := range l.parts {
		p.windows = windows
		p.check(l.parts, &l.problems)
	}
}

// shorten keeps the list of problems to a length that can be read, errors first.
func (l *loader) shorten(whole diag.Pos) {
	found := len(l.problems)
	if found <= maxShown {
		return
	}
	slices.SortStableFunc(l.problems, func(a, b *diag.Problem) int {
		return strings.Compare(string(a.Severity), string(b.Severity))
	})
	l.problems = l.problems[:maxShown]
	if found > maxProblems {
		l.problems.Errorf(whole, "the check stopped at the limit of %d problems", maxProblems)
	} else {
		l.problems.Notef(whole, "more problems are not shown")
	}
}

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte("\x1f\x8b")) }

func (l *loader) gunzip(pos diag.Pos, data []byte) (text []byte, ok bool) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		text, err = textfile.ReadAll(pos.File, reader)
		l.unpacked += len(text)
	}
	switch _, tooLarge := err.(*diag.Problem); { //nolint:errorlint // ReadAll does not wrap it.
	case tooLarge || l.unpacked > 2*textfile.MaxSize:
		l.stopped = true
		l.problems.Errorf(pos, "gzip unpacks past the limit of %d MiB", textfile.MaxSize>>20).
			Fix("put bulk data on the drive with `add`")
	case err != nil:
		l.problems.Errorf(pos, "the gzip data is damaged: %v", err).Fix("compress it again, or give the plain file")
	default:
		return text, true
	}
	return nil, false
}

// clean undoes what an editor did to the text. CRLF is changed only where the first
// line has it, as in cloud-init, so that a script can still carry some on purpose.
func (l *loader) clean(pos diag.Pos, text []byte) []byte {
	mark := byteOrderMark(text)
	switch firstLine, _, _ := bytes.Cut(text, []byte("\n")); {
	case mark == "" && !bytes.HasSuffix(firstLine, []byte("\r")):
		return text
	case mark == "":
	case l.mend:
		l.problems.Notef(pos, "saved %s, which cloud-init would ignore; it is packed as plain UTF-8", mark).
			Under("byte-order-mark")
		l.repack = l.repack || len(l.parts) > 0 || pos.Line > 0
	default:
		l.problems.Errorf(pos, "saved %s, so cloud-init ignores all of it", mark).Under("byte-order-mark").
			Fix("save it as UTF-8 without a byte order mark")
	}
	return textfile.Clean(text)
}

func byteOrderMark(text []byte) string {
	switch {
	case bytes.HasPrefix(text, []byte("\xef\xbb\xbf")):
		return "with a byte order mark"
	case bytes.HasPrefix(text, []byte("\xff\xfe")), bytes.HasPrefix(text, []byte("\xfe\xff")):
		return "as UTF-16, with a byte order mark"
	}
	return ""
}

// checkRawText deals with Python's mail parser garbling all that is not ASCII.
func (l *loader) checkRawText(name string, text []byte) {
	at := bytes.IndexFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	switch {
	case at < 0:
	case !utf8.Valid(text):
		l.problems.Errorf(pyyaml.PosAt(name, text, at), "this is not UTF-8 text, so cloud-init cannot read the MIME message").
			Under("not-utf8").Fix("save the file as UTF-8")
	case l.mend:
		l.repack = true
		l.problems.Notef(pyyaml.PosAt(name, text, at),
			"cloud-init corrupts raw non-ASCII text in MIME, so the parts are packed as base64").Under("mime-not-ascii")
	default:
		l.problems.Errorf(pyyaml.PosAt(name, text, at),
			"cloud-init corrupts raw non-ASCII text in MIME, and drops a cloud-config part that has any").
			Under("mime-not-ascii").Fix("give the part `Content-Transfer-Encoding: base64`")
	}
}

func (l *loader) add(p *part) {
	switch {
	case l.stopped:
	case len(l.parts) == MaxParts:
		l.stopped = true
		l.problems.Errorf(p.pos, "past the limit of %d parts", MaxParts)
	case p.kind == archive:
		l.explode(p)
	default:
		l.parts = append(l.parts, p)
	}
}

// explode adds the entries of a #cloud-config-archive.
func (l *loader) explode(whole *part) {
	if orUnknown(l.guest).Windows {
		l.problems.Errorf(whole.pos, "cloudbase-init ignores a #cloud-config-archive").Under("part-type").
			Fix("give each entry as a user-data file of its own")
	}
	root := whole.parseYAML(&l.problems)
	if root == nil {
		return
	}
	if root.Kind != pyyaml.List {
		l.problems.Errorf(root.Pos, "a #cloud-config-archive must be a list, not %s", root.Kind).
			Fix("start each part with `- type: ...` and give its `content:`")
	}
	for i, entry := range root.Items {
		p := &part{pos: diag.Pos{File: fmt.Sprintf("%s (entry %d)", whole.pos.File, i+1), Line: 1}, labelled: true}
		content := entry
		if entry.Kind == pyyaml.Map {
			content = entry.Get("content")
		}
		if content == nil || content.Kind != pyyaml.String && content.Kind != pyyaml.Binary {
			l.problems.Errorf(entry.Pos, "this entry of the archive has no text as its `content`").
				Fix("write `content: |` and indent the text below it")
			continue
		}
		p.body = scalarBytes(content)
		for _, pair := range entry.Pairs {
			switch key := strings.ToLower(pair.Key.Text); key {
			case "type":
				p.kind = partKind(strings.ToLower(pair.Value.Text))
			case "filename":
				p.filename = pair.Value.Text
			default:
				p.keepHeader(header{key, pair.Value.Text})
			}
		}
		if p.kind == "" {
			// cloud-init tries any other text as a cloud-config, and drops it if it is none.
			p.kind = detect(p.body)
			if p.kind == unknown && bytes.ContainsRune(p.body, ':') {
				p.kind = cloudConfig
			}
		}
		if p.kind == archive || p.kind == include || p.kind == includeOnce || !strings.Contains(string(p.kind), "/") {
			l.problems.Errorf(entry.Pos, "cloud-init cannot use a part of type %q inside an archive", p.kind).
				Fix("give it as a user-data file of its own")
			continue
		}
		l.add(p)
	}
}
