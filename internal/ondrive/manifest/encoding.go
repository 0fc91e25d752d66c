package manifest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// The last line holds the SHA-256 of all lines before it, so that damage to the manifest shows too.
const lastLine = `"checksum":"%x"}` + "\n"

// Marshal writes m as JSON in the current format, one entry to a line. The same input
// must give the same drive, so the layout is spelled out and not left to an encoder.
func (m *Manifest) Marshal() []byte {
	const typicalLine = 176
	sources, _ := json.Marshal(append([]Source{}, m.Sources...)) // Strings cannot fail.
	text := make([]byte, 0, typicalLine*len(m.Entries))
	text = fmt.Appendf(text, `{"format":%d,"id":%s`, Version, quote(m.ID))
	if m.Plan != "" {
		text = fmt.Appendf(text, `,"plan":%s`, quote(m.Plan))
	}
	text = fmt.Appendf(text, ",\n\"sources\":%s,\n\"entries\":[", sources)
	for i, entry := range m.Entries {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, '\n')
		text = append(text, entry.line()...)
	}
	text = append(text, "\n],\n"...)
	return fmt.Appendf(text, lastLine, sha256.Sum256(text))
}

func (e Entry) line() string {
	var details string
	switch e.Type {
	case File:
		details = `,"size":` + strconv.FormatInt(e.Size, 10) + `,"sha256":"` + e.SHA256 + `"`
	case Link:
		details = `,"target":` + quote(e.Target)
	}
	return `{"path":` + quote(e.Path) + `,"type":"` + string(e.Type) + `","mode":"` + e.Mode.octal() + `"` + details + "}"
}

// quote leaves text as it is unless JSON demands an escape. json.Marshal alone would also rewrite &, < and >.
func quote(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		return `"` + text + `"`
	}
	quoted, _ := json.Marshal(text) // Strings cannot fail.
	return string(quoted)
}
