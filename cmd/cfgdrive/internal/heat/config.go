package heat

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"path"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/email"
	"cfgdrive/internal/python/pyyaml"
)

// config is the text of a CloudConfig, SoftwareConfig or MultipartMime.
func (r *resource) config() *node {
	return r.once(r.values, r.path, r.pos, func() *node {
		switch r.typeName {
		case "OS::Heat::SoftwareConfig":
			return pyyaml.NewString(r.property("config").StrOrEmpty())
		case "OS::Heat::MultipartMime":
			return r.multipart()
		}
		settings := r.property("cloud_config").OrNull()
		if isUnknown(settings) {
			return settings
		}
		if settings.Kind != pyyaml.Map {
			return r.fail(diag.Errorf(r.pos, "cloud_config of %s must be a map, not %s", r.name, settings.Kind))
		}
		return pyyaml.NewString(string(settings.Sorted().AppendDump([]byte("#cloud-config\n"))))
	})
}

// configText gives the text of the config whose id is text. Any other text is returned as it is.
func (p *pass) configText(text string) string {
	if config := p.configs[text]; config != nil {
		return config.config().Text
	}
	return text
}

type mimePart struct{ subtype, filename, body string }

func (r *resource) multipart() *node {
	written := r.property("parts")
	if isUnknown(written) {
		return written
	}
	if !written.IsNull() && written.Kind != pyyaml.List {
		return r.fail(diag.Errorf(r.pos, "parts of %s must be a list", r.name))
	}
	var parts []mimePart
	size := 0
	for _, item := range written.Elements() {
		checkKeys(item, "a part of "+r.name, "config filename type subtype", &r.problems)
		part := mimePart{
			item.Get("subtype").StrOrEmpty(), item.Get("filename").StrOrEmpty(), r.configText(item.Get("config").StrOrEmpty()),
		}
		if unknown := findUnknown(pyyaml.NewStrings(part.subtype, part.filename, part.body)); unknown != nil {
			return unknown
		}
		size += len(part.body)
		switch {
		case size > maxValue:
			return r.fail(diag.Errorf(r.pos, "%s: %v", r.name, errTooLarge))
		case item.Get("config") == nil:
			return r.fail(diag.Errorf(item.Pos, "a part of %s has no config", r.name))
		case strings.ContainsAny(part.subtype+part.filename, "\r\n") || strings.ContainsAny(part.subtype, " ;"):
			return r.fail(diag.Errorf(item.Pos, "the filename or subtype of a part of %s does not fit a MIME header", r.name))
		case item.Get("type").StrOrEmpty() != "multipart":
			parts = append(parts, part)
		default:
			inner, err := splitMIME(part.body)
			if err != nil {
				return r.fail(diag.Errorf(item.Pos, "a part of %s has the type multipart, and is not that", r.name).
					Fix("remove its type"))
			}
			parts = append(parts, inner...)
		}
	}
	return pyyaml.NewString(joinMIME(parts))
}

// joinMIME writes what Heat has Python's email package write, but with a boundary that is not random.
func joinMIME(parts []mimePart) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		if part.subtype == "" {
			part.subtype = cmp.Or(strings.TrimSuffix(part.filename, path.Ext(part.filename)), "plain")
		}
		charset := "us-ascii"
		encoding := "7bit"
		body := strings.ReplaceAll(part.body, "\r\n", "\n")
		if strings.ContainsFunc(body, func(r rune) bool { return r > 0x7f }) {
			charset = "utf-8"
			encoding = "base64"
			body = email.Base64([]byte(part.body))
		}
		texts[i] = fmt.Sprintf("Content-Type: text/%s; charset=%q\nMIME-Version: 1.0\nContent-Transfer-Encoding: %s\n",
			part.subtype, charset, encoding)
		if part.filename != "" {
			texts[i] += `Content-Disposition: attachment; filename="` +
				strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(part.filename) + "\"\n"
		}
		texts[i] += "\n" + body
	}
	if len(texts) == 0 {
		texts = []string{""} // Python writes one empty part.
	}
	sum := sha256.Sum256([]byte(strings.Join(texts, "")))
	boundary := fmt.Sprintf("===============%019d==", binary.BigEndian.Uint64(sum[:])>>1)
	return email.Multipart(boundary, texts)
}

func splitMIME(text string) (parts []mimePart, err error) {
	message, err := mail.ReadMessage(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	_, parameters, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		part, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped one means that the text was cut short.
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		var content io.Reader = part
		if strings.EqualFold(part.Header.Get("Content-Transfer-Encoding"), "base64") {
			content = base64.NewDecoder(base64.StdEncoding, part)
		}
		body, err := io.ReadAll(content)
		if err != nil {
			return nil, err
		}
		mediaType, _, _ := mime.ParseMediaType(part.Header.Get("Content-Type"))
		_, subtype, _ := strings.Cut(mediaType, "/")
		parts = append(parts, mimePart{cmp.Or(subtype, "plain"), part.FileName(), string(body)})
	}
}
