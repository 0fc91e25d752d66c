package cloudinit

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/email"
)

// Messages are split here, not by mime/multipart, because problems need the line
// that a part starts on, and because Python takes much that Go's reader refuses.

type header struct{ name, value string } // the name is in lower case

func isMIME(text []byte) bool {
	return bytes.Contains(bytes.ToLower(text[:min(len(text), 4096)]), []byte("mime-version:"))
}

// cutHeaders moves p past its headers. They end at the first line that is not one.
func (p *part) cutHeaders() (headers []header) {
	for len(p.body) > 0 {
		line, rest, _ := bytes.Cut(p.body, []byte("\n"))
		text := strings.TrimSuffix(string(line), "\r")
		name, value, isHeader := strings.Cut(text, ":")
		switch {
		case text == "":
		case text[0] == ' ' || text[0] == '\t':
			if last := len(headers) - 1; last >= 0 && len(headers[last].value) < 4096 {
				headers[last].value = strings.TrimSpace(headers[last].value + text)
			}
		case strings.HasPrefix(text, "From "):
		case isHeader && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }):
			headers = append(headers, header{strings.ToLower(name), strings.TrimSpace(value)})
		default:
			return headers
		}
		p.body = rest
		p.pos.Line++
		if text == "" {
			break
		}
	}
	return headers
}

func headerValue(headers []header, name string) string {
	if at := slices.IndexFunc(headers, func(h header) bool { return h.name == name }); at >= 0 {
		return headers[at].value
	}
	return ""
}

func parameter(value, name string) string {
	if _, parameters, err := mime.ParseMediaType(value); err == nil {
		return parameters[name]
	}
	for field := range strings.SplitSeq(value, ";") { // As in boundary=//, which wants quotes.
		if key, text, _ := strings.Cut(field, "="); strings.EqualFold(strings.TrimSpace(key), name) {
			return strings.Trim(text, `" `)
		}
	}
	return ""
}

// message adds the parts of a MIME message, whose body still has its headers.
func (l *loader) message(p *part, depth int) {
	start := p.pos
	headers := p.cutHeaders()
	contentType := headerValue(headers, "content-type")
	label, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	label = strings.TrimSpace(label)
	if strings.Count(label, "/") != 1 {
		label = "text/plain"
	}
	if strings.HasPrefix(label, "multipart/") {
		l.multipart(p, start, parameter(contentType, "boundary"), depth)
		return
	}
	p.filename = parameter(headerValue(headers, "content-disposition"), "filename")
	if p.filename == "" {
		p.filename = parameter(contentType, "name")
	}
	for _, h := range headers {
		p.keepHeader(h)
	}
	if !l.decode(p, start, strings.ToLower(headerValue(headers, "content-transfer-encoding")), label) {
		return
	}
	p.kind = partKind(label)
	p.labelled = depth > 0 || label != "text/plain"
	found := detect(p.body)
	if isGzipLabel(label) || label == "text/plain" || label == string(unknown) || p.kind == script && found != unknown {
		p.kind = found
	}
	l.add(p)
}

func isGzipLabel(label string) bool {
	name, ok := strings.CutPrefix(label, "application/")
	gzipNames := []string{
		"gzip", "gzip-compressed", "gzipped", "x-compress", "x-compressed", "x-gunzip", "x-gzip", "x-gzip-compressed",
	}
	return ok && slices.Contains(gzipNames, name)
}

// decode undoes the transfer encoding and gzip.
func (l *loader) decode(p *part, start diag.Pos, encoding, label string) bool {
	var err error
	switch encoding {
	case "base64":
		p.body, err = decodeBase64(string(p.body))
	case "quoted-printable":
		p.body, err = io.ReadAll(quotedprintable.NewReader(bytes.NewReader(p.body)))
	default:
		if !isGzipLabel(label) && p.pos.Line < 100_000 { // Further down, inPlace would be slow.
			return true
		}
	}
	if err != nil {
		l.problems.Errorf(start, "this part is marked %s, but is not valid %s", encoding, encoding).
			Fix("encode it again, or remove Content-Transfer-Encoding")
		return false
	}
	ok := true
	if isGzipLabel(label) {
		p.body, ok = l.gunzip(start, p.body)
	}
	p.pos = diag.Pos{File: fmt.Sprintf("%s (part %d)", start.File, len(l.parts)+1), Line: 1}
	if strings.HasPrefix(label, "text/") && byteOrderMark(p.body) != "" {
		p.body = l.clean(p.pos, p.body)
	}
	return ok
}

// decodeBase64 skips other characters, and stops at the padding, as Python does.
func decodeBase64(text string) ([]byte, error) {
	digits, _, padded := strings.Cut(strings.Map(func(r rune) rune {
		if r == '=' || isBase64Digit(r) {
			return r
		}
		return -1
	}, text), "=")
	if padded {
		return base64.RawStdEncoding.DecodeString(digits)
	}
	return base64.StdEncoding.DecodeString(digits)
}

func isBase64Digit(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '/' && r <= '9' || r == '+'
}

func (l *loader) multipart(whole *part, start diag.Pos, boundary string, depth int) {
	if depth == maxNesting {
		l.problems.Errorf(start, "MIME is nested deeper than the limit of %d levels", maxNesting)
		return
	}
	var open *part
	var from, offset int
	pos, found := whole.pos, false
	for line := range bytes.Lines(whole.body) {
		pos.Line++
		offset += len(line)
		tail, isCut := bytes.CutPrefix(bytes.TrimRight(line, " \t\r\n"), []byte("--"+boundary))
		if !isCut || boundary == "" || len(tail) > 0 && string(tail) != "--" {
			continue
		}
		if open != nil {
			open.body = trimLastNewline(whole.body[from : offset-len(line)])
			l.message(open, depth+1)
		}
		open = nil
		if len(tail) > 0 || l.stopped {
			break
		}
		open = &part{pos: pos}
		from = offset
		found = true
	}
	if open != nil {
		open.body = trimLastNewline(whole.body[from:])
		if len(bytes.TrimSpace(open.body)) > 0 {
			l.message(open, depth+1)
		}
	}
	if !found {
		l.problems.Errorf(start, "the MIME boundary %q starts no part, so cloud-init finds nothing", boundary).
			Fix("put a line of -- and the boundary from Content-Type before each part")
	}
}

func trimLastNewline(text []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
}

// keepHeader records a header that says more than how the part was wrapped.
func (p *part) keepHeader(h header) {
	switch {
	case h.name == "merge-type" || h.name == "x-merge-type":
		p.mergeType = h.value
	case strings.HasPrefix(h.name, "content") || h.name == "mime-version" || h.name == "number-attachments":
	default:
		p.headers = append(p.headers, h)
	}
}

// writeMIME packs parts as base64, so no text of theirs can be taken for the boundary or be corrupted.
func writeMIME(parts []*part) []byte {
	texts := make([]string, len(parts))
	for i, p := range parts {
		headers := []header{{"Content-Type", string(p.kind) + `; charset="utf-8"`}, {"Content-Transfer-Encoding", "base64"}}
		if p.filename != "" {
			headers = append(headers, header{"Content-Disposition", `attachment; filename="` + p.guestName() + `"`})
		}
		if p.mergeType != "" {
			headers = append(headers, header{"Merge-Type", p.mergeType})
		}
		for _, h := range append(headers, p.headers...) {
			texts[i] += strings.Join(strings.Fields(h.name+": "+h.value), " ") + "\n"
		}
		texts[i] += "\n" + email.Base64(p.body)
	}
	return []byte(email.Multipart("=_cfgdrive", texts))
}
