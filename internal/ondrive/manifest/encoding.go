package manifest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
)

// The last line holds the SHA-256 of all lines before it, so that damage to the manifest shows too.
const lastLine = `"checksum":"%x"}` + "\n"

// Marshal writes m as JSON in the current format, one entry to a line. The
// entries are written by hand because reflection would take a fifth of a large build.
func (m *Manifest) Marshal() []byte {
	const typicalLine = 176
	sources, _ := json.Marshal(append([]Source{}, m.Sources...)) // Strings cannot fail.
	text := make([]byte, 0, 256+len(sources)+typicalLine*len(m.Entries))
	text = appendString(fmt.Appendf(text, `{"format":%d,"id":`, Version), m.ID)
	if m.Plan != "" {
		text = appendString(append(text, `,"plan":`...), m.Plan)
	}
	text = fmt.Appendf(text, ",\n\"sources\":%s,\n\"entries\":[", sources)
	for i := range m.Entries {
		if i > 0 {
			text = append(text, ',')
		}
		text = m.Entries[i].appendLine(text)
	}
	text = append(text, "\n],\n"...)
	return fmt.Appendf(text, lastLine, sha256.Sum256(text))
}

func (e *Entry) appendLine(text []byte) []byte {
	text = appendString(append(text, "\n{\"path\":"...), e.Path)
	text = appendString(append(text, `,"type":`...), string(e.Type))
	text = append(e.Mode.appendOctal(append(text, `,"mode":"`...)), '"')
	if e.Type == File {
		text = strconv.AppendInt(append(text, `,"size":`...), e.Size, 10)
		text = append(append(append(text, `,"sha256":"`...), e.SHA256...), '"')
	}
	if e.Type == Link {
		text = appendString(append(text, `,"target":`...), e.Target)
	}
	return append(text, '}')
}

func appendString(text []byte, s string) []byte {
	for i := range len(s) {
		if s[i] < ' ' || s[i] == '"' || s[i] == '\\' {
			quoted, _ := json.Marshal(s)
			return append(text, quoted...)
		}
	}
	return append(append(append(text, '"'), s...), '"')
}
