package manifest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
)

// The last line holds the SHA-256 of all lines before it, so that damage to the manifest shows too.
const lastLine = `"checksum":"%x"}` + "\n"

// Marshal writes m as JSON, one entry to a line. The same input
// must give the same drive, so the layout is spelled out and not left to an encoder.
func (m *Manifest) Marshal() []byte {
	sources, _ := json.Marshal(append([]Source{}, m.Sources...)) // Strings cannot fail.
	out := make([]byte, 0, len(sources)+m.room())
	out = fmt.Appendf(out, `{"format":%d`, max(m.Format, Version))
	out = appendField(out, `,"id":`, m.ID)
	if m.Plan != "" {
		out = appendField(out, `,"plan":`, m.Plan)
	}
	if m.Builder != "" {
		out = appendField(out, `,"builder":`, m.Builder)
	}
	out = fmt.Appendf(out, ",\n\"sources\":%s,\n\"entries\":[", sources)
	for i := range m.Entries {
		if i > 0 {
			out = append(out, ',')
		}
		out = m.Entries[i].appendLine(out)
	}
	out = append(out, "\n],\n"...)
	return fmt.Appendf(out, lastLine, sha256.Sum256(out))
}

// room is about what the entries take.
func (m *Manifest) room() int {
	const aroundAll, aroundEach = 512, 72
	room := aroundAll
	for _, entry := range m.Entries {
		room += aroundEach + len(entry.Path) + len(entry.SHA256) + len(entry.Target)
	}
	return room
}

func (e *Entry) appendLine(out []byte) []byte {
	out = appendField(out, "\n"+`{"path":`, e.Path)
	out = appendField(out, `,"type":`, string(e.Type))
	out = appendField(out, `,"mode":`, e.Mode.octal())
	switch e.Type {
	case File:
		out = strconv.AppendInt(append(out, `,"size":`...), e.Size, 10)
		out = append(append(out, `,"sha256":"`...), e.SHA256...)
		out = append(out, '"')
	case Link:
		out = appendField(out, `,"target":`, e.Target)
	}
	return append(out, '}')
}

// appendField leaves text as it is unless JSON demands an escape. json.Marshal alone would also rewrite &, < and >.
func appendField(out []byte, key, text string) []byte {
	out = append(out, key...)
	for _, c := range []byte(text) {
		if c < ' ' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // Strings cannot fail.
			return append(out, quoted...)
		}
	}
	out = append(append(out, '"'), text...)
	return append(out, '"')
}
