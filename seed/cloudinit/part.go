package cloudinit

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/jsonpatch"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/guest"
)

// partKind is a part's MIME type.
type partKind string

const (
	unknown     partKind = "text/x-not-multipart"
	cloudConfig partKind = "text/cloud-config"
	archive     partKind = "text/cloud-config-archive"
	configPatch partKind = "text/cloud-config-jsonp"
	boothook    partKind = "text/cloud-boothook"
	script      partKind = "text/x-shellscript"
	perBoot     partKind = "text/x-shellscript-per-boot"
	perInstance partKind = "text/x-shellscript-per-instance"
	perOnce     partKind = "text/x-shellscript-per-once"
	include     partKind = "text/x-include-url"
	includeOnce partKind = "text/x-include-once-url"
	handler     partKind = "text/part-handler"
	template    partKind = "text/jinja2"
)

const templateHeader = "## template: jinja"

// starts are the ways that a part can begin. The first match wins, so longer ones come before their prefixes.
var starts = [...]struct {
	text string
	kind partKind
}{
	{"#cloud-config-archive", archive}, {"#cloud-config-jsonp", configPatch}, {"#cloud-config", cloudConfig},
	{"#cloud-boothook", boothook}, {"#!", script}, {"#include-once", includeOnce}, {"#include", include},
	{"#part-handler", handler}, {templateHeader, template},
}

// detect tells a part's kind from how it starts, as cloud-init does.
func detect(body []byte) partKind {
	text := bytes.TrimSpace(body)
	for _, start := range starts {
		if len(text) >= len(start.text) && bytes.EqualFold(text[:len(start.text)], []byte(start.text)) {
			return start.kind
		}
	}
	return unknown
}

// A part is one piece of user-data that cloud-init hands to one handler.
type part struct {
	kind      partKind
	pos       diag.Pos // of its first line
	body      []byte
	labelled  bool // it came in MIME or an archive
	filename  string
	mergeType string
	headers   []header

	guest    *guest.Guest // never nil in a user's part
	windows  bool         // it is judged for cloudbase-init
	rendered bool         // it is a template's output
	lines    []string     // of the body, once sourceLine has split it

	root       *pyyaml.Node // of a cloud-config, as parsed
	unreadable diag.List    // what the parser found
	jinja      *jinjaPart
	config     *pyyaml.Node // of a cloud-config; of a template, an outline if it has no logic
	empty      bool         // a cloud-config of nothing but comments
	rule       mergeRule    // its own way to merge, if it names one
	patch      jsonpatch.Patch
	renders    partKind // what a template becomes
	foreign    string   // the reader that it is meant for, if not cloud-init
}

// at is the place of a byte of the body.
func (p *part) at(offset int) diag.Pos {
	pos := pyyaml.PosAt(p.pos.File, p.body, offset)
	pos.Line += p.pos.Line - 1
	return pos
}

// inPlace puts empty lines before text, so that a parser's line numbers match the file's.
func (p *part) inPlace(text []byte) []byte {
	if p.pos.Line == 1 {
		return text
	}
	return append(bytes.Repeat([]byte("\n"), p.pos.Line-1), text...)
}

func (p *part) parseYAML(problems *diag.List) *pyyaml.Node {
	doc, err := pyyaml.Parse(p.pos.File, p.inPlace(p.body))
	if problems.Add(p.pos, err) {
		return nil
	}
	doc.Repeats = slices.DeleteFunc(doc.Repeats, func(repeat pyyaml.Repeat) bool {
		if !p.saysTheSame(repeat) {
			return false
		}
		problems.Warnf(repeat.Again.Pos, "this line repeats line %d", repeat.First.Pos.Line).Under("repeated-key").
			Fix("remove one of the two")
		return true
	})
	checkSyntax(doc, problems)
	return doc.Root
}

// checkSyntax reports what our parser reads, and cloud-init's reads otherwise or not at all.
func checkSyntax(doc *pyyaml.Document, problems *diag.List) {
	var repeats, lax diag.List
	doc.RefuseRepeats(&repeats)
	doc.RefuseLaxSyntax(&lax)
	addAs("repeated-key", repeats, problems)
	addAs("yaml-syntax", lax, problems)
}

// addAs adds the findings of another package, under rule where they have none of their own.
func addAs(rule string, found diag.List, problems *diag.List) {
	for _, problem := range found {
		*problems = append(*problems, problem.Under(cmp.Or(problem.Rule, rule)))
	}
}

// guestName is the name under which cloud-init stores the part.
func (p *part) guestName() string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '/':
			return '_'
		case r != '+' && isBase64Digit(r) || strings.ContainsRune("_-.()", r):
			return r
		}
		return -1
	}, p.filename)
}

// read parses a cloud-config. It comes before check, since one part may show what system the whole file is for.
func (p *part) read() {
	if p.kind == cloudConfig {
		p.root = p.parseYAML(&p.unreadable)
	}
}

func (p *part) check(siblings []*part, problems *diag.List) {
	if p.windows {
		p.checkForWindows(problems)
		return
	}
	p.checkKindAge(problems)
	if p.kind != unknown && strings.HasPrefix(string(p.kind), "text/") && p.kind != cloudConfig && !utf8.Valid(p.body) {
		problems.Errorf(p.at(bytes.IndexRune(p.body, utf8.RuneError)),
			"this is not UTF-8 text, so cloud-init would drop the whole part").Under("not-utf8").
			Fix("save the file as UTF-8, and put binary data on the drive with `add`")
		return
	}
	switch p.kind {
	case cloudConfig:
		p.checkConfig(problems)
	case configPatch:
		p.checkPatch(problems)
	case script, perBoot, perInstance, perOnce:
		p.checkShebang(0, problems)
	case boothook:
		text := bytes.TrimLeft(bytes.TrimPrefix(p.body, []byte("#cloud-boothook")), " \t\r\n")
		p.checkShebang(len(p.body)-len(text), problems)
	case include, includeOnce:
		p.checkInclude(problems)
	case template:
		p.checkTemplate(problems)
	case handler:
		if !bytes.Contains(p.body, []byte("list_types")) || !bytes.Contains(p.body, []byte("handle_part")) {
			problems.Errorf(p.pos, "a part handler must define list_types and handle_part").Under("part-handler")
		}
	default:
		p.checkUnknown(siblings, problems)
	}
}

// checkShebang checks the script that starts at offset.
func (p *part) checkShebang(offset int, problems *diag.List) {
	text := p.body[offset:]
	line, rest, _ := bytes.Cut(text, []byte("\n"))
	meant := "#" + strings.ToLower(strings.Trim(string(line), "#!/ \t\r"))
	switch {
	case p.noteForeign(problems), len(text) == 0:
	case bytes.HasPrefix(text, []byte("#!")) && detect([]byte(meant)) != unknown:
		problems.Errorf(p.pos, "with the !, cloud-init takes this for a script, which cannot be started").Under("header").
			Fix("write line 1 exactly as %s", meant)
	case bytes.HasPrefix(text, []byte("#!")) && detect(rest) == cloudConfig && hasConfigKey(rest):
		problems.Warnf(p.pos, "the #! line makes cloud-init run this cloud-config as a script").Under("header").
			Fix("remove it, so that #cloud-config is line 1")
	case !bytes.HasPrefix(text, []byte("#!")):
		problems.Errorf(p.pos, "the script cannot be started, because its first characters are not #!").Under("shebang").
			Fix("begin it with a line such as #!/bin/sh, with no space or empty line before")
	case !bytes.HasPrefix(bytes.TrimSpace(line[2:]), []byte("/")) && !bytes.Contains(line, []byte("bin/")):
		problems.Errorf(p.pos, "the #! line does not give an interpreter's whole path").
			Under("shebang").Fix("write it as in #!/bin/sh")
	case bytes.Contains(bytes.TrimSuffix(line, []byte("\r")), []byte("\r")):
		problems.Errorf(p.pos, "the script's lines end in CR alone").
			Under("shebang").Fix("save it with LF or CRLF line endings")
	default:
		p.checkScript(offset, problems)
	}
}

func (p *part) checkInclude(problems *diag.List) {
	offset, urls, before := 0, 0, len(*problems)
	for line := range strings.Lines(string(p.body)) {
		url := line
		for _, start := range []string{"#include-once", "#include"} {
			if strings.HasPrefix(strings.ToLower(url), start) {
				url = url[len(start):]
			}
		}
		url = strings.TrimSpace(url)
		if url != "" && (url[0] != '#' || line[0] == ' ') && len(*problems)-before < 10 {
			urls++
			scheme, _, _ := strings.Cut(strings.ToLower(url), "://")
			if url[0] == '#' || strings.ContainsAny(url, " \t") || url[0] != '/' &&
				!slices.Contains([]string{"http", "https", "ftp", "ftps", "file"}, scheme) && !looksLikeHost(url) {
				problems.Errorf(p.at(offset),
					"this line of the #include is not a URL, and cloud-init stops at one that it cannot fetch").Under("include-url").
					Fix("give one http(s) URL a line; to pack a local file, give it as user-data of its own")
			}
		}
		offset += len(line)
	}
	if urls == 0 {
		problems.Warnf(p.pos, "the #include lists no URL").Under("include-url")
	}
}

// looksLikeHost reports whether cloud-init, which assumes http://, could fetch url.
func looksLikeHost(url string) bool {
	host, _, hasPath := strings.Cut(url, "/")
	return hasPath && strings.ContainsAny(host, ".:") && host[0] != '.' && !strings.Contains(url, "://")
}

func (p *part) checkPatch(problems *diag.List) {
	text := bytes.Replace(p.body, []byte("#cloud-config-jsonp"), nil, 1)
	doc, err := pyyaml.ParseJSON(p.pos.File, p.inPlace(text))
	if problems.Add(p.pos, err) {
		return
	}
	if doc.Root.Kind == pyyaml.List && len(doc.Root.Items) == 0 {
		p.patch = jsonpatch.Patch{}
	} else if patch, err := jsonpatch.Parse(doc.Root); !problems.Add(p.pos, err) {
		p.patch = patch
	}
}

// noteForeign recognises user-data for the other programs that read config drives.
func (p *part) noteForeign(problems *diag.List) bool {
	text := bytes.ToLower(bytes.TrimSpace(p.body[:min(len(p.body), 256)]))
	for _, start := range [][2]string{
		{"#ps1", cloudbaseInit}, {"rem cmd", cloudbaseInit}, {"<powershell>", cloudbaseInit},
		{"<script>", cloudbaseInit},
		{"#upstart-job", "cloud-init before 22.2"}, {"#ignored", "other programs"},
	} {
		if bytes.HasPrefix(text, []byte(start[0])) {
			p.foreign = start[1]
		}
	}
	if bytes.HasPrefix(text, []byte("{")) && bytes.Contains(p.body, []byte(`"ignition"`)) {
		p.foreign = "Ignition"
	}
	if p.foreign == cloudbaseInit && p.kind == unknown { // the label that it wants in MIME
		p.kind = script
	}
	if p.foreign != "" {
		problems.Warnf(p.pos, "this is user-data for %s; it is not checked, and current cloud-init ignores it", p.foreign).
			Under("other-reader")
	}
	return p.foreign != ""
}

func (p *part) checkUnknown(siblings []*part, problems *diag.List) {
	known := []string{string(perBoot), string(perInstance), string(perOnce)}
	for _, start := range starts {
		known = append(known, string(start.kind))
	}
	switch found := detect(p.body); {
	case len(bytes.TrimSpace(p.body)) == 0, p.noteForeign(problems):
	case !p.labelled:
		p.refuseStart(problems)
	case slices.ContainsFunc(siblings, func(other *part) bool { return other.kind == handler }):
	case found != unknown:
		problems.Errorf(p.pos, "cloud-init ignores a part of type %s", p.kind).Under("part-type").Fix("label it %s", found)
	case diag.Nearest(string(p.kind), known) != "":
		problems.Errorf(p.pos, "cloud-init ignores a part of type %s", p.kind).
			Under("part-type").Suggest(string(p.kind), known)
	case p.kind == unknown && hasConfigKey(p.body):
		p.refuseStart(problems)
	default:
		problems.Warnf(p.pos, "cloud-init ignores this part, whose type it does not know").Under("part-type").
			Fix("label it, as in Content-Type: text/x-shellscript")
	}
}

// refuseStart says why cloud-init does not recognise the text.
func (p *part) refuseStart(problems *diag.List) {
	problem := problems.Errorf(p.at(0),
		"cloud-init would ignore all of this, because it does not start with #cloud-config, #! or another known header").
		Under("header")
	head := p.body[:min(len(p.body), 4096)]
	firstLine, _, _ := strings.Cut(strings.TrimSpace(string(head)), "\n")
	var headers []string
	for _, start := range starts {
		headers = append(headers, start.text)
	}
	switch {
	case bytes.IndexByte(head, 0) >= 0:
		problem.Fix("it holds NUL bytes; if it is text, save it as UTF-8")
	case !strings.ContainsAny(firstLine, " :#") && hasBase64Start(firstLine):
		problem.Fix("it is base64, which cloud-init does not decode from a drive; give the output of `base64 -d`")
	case bytes.Contains(bytes.ToLower(head), []byte("content-type: multipart")):
		problem.Fix("cloud-init takes it for MIME only with `MIME-Version: 1.0` in its first 4096 bytes; add that header")
	case diag.Nearest(firstLine, headers) != "":
		problem.Fix("write line 1 exactly as %s", diag.Nearest(firstLine, headers))
	case bytes.Contains(head, []byte("\n#cloud-config")):
		problem.Fix("move #cloud-config up to line 1")
	default:
		problem.Fix("make line 1 #cloud-config, or #!/bin/sh for a script")
	}
}

func hasBase64Start(line string) bool {
	decoded, _ := decodeBase64(line[:len(line)&^3])
	return detect(decoded) != unknown || isGzip(decoded) || isMIME(decoded) ||
		bytes.HasPrefix(decoded, []byte("Content-Type"))
}

func hasConfigKey(text []byte) bool {
	for line := range bytes.Lines(text) {
		if key, _, ok := bytes.Cut(line, []byte(":")); ok && keyTable().key(string(key)) != nil {
			return true
		}
	}
	return false
}

// scalarBytes is the value of text or of !!binary data.
func scalarBytes(n *pyyaml.Node) []byte {
	if n.Kind != pyyaml.Binary {
		return []byte(n.Text)
	}
	data, _ := decodeBase64(n.Text) // What is damaged fails the check of its use.
	return data
}
