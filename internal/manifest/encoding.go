package manifest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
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

// Parse reads a manifest. It refuses one that is damaged, or lists a path that could leave a drive.
func Parse(data []byte) (*Manifest, error) {
	var m Manifest
	err := json.Unmarshal(data, &m)
	body := data[:bytes.LastIndexByte(data[:max(len(data)-1, 0)], '\n')+1]
	switch {
	case m.Format > Version:
		return nil, fmt.Errorf("%s has format %d, and this release reads up to %d: use a newer cfgdrive", Path, m.Format, Version)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", Path, err)
	case string(data[len(body):]) != fmt.Sprintf(lastLine, sha256.Sum256(body)):
		return nil, fmt.Errorf("%s is damaged: it does not match its own checksum", Path)
	}
	for _, entry := range m.Entries {
		if !fs.ValidPath(entry.Path) || entry.Path == "." {
			return nil, fmt.Errorf("%s is damaged: it lists the path %q", Path, entry.Path)
		}
	}
	return &m, nil
}
