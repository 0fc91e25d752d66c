package manifest

import (
	"bytes"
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
	const typicalLine = 176
	sources, _ := json.Marshal(append([]Source{}, m.Sources...)) // Strings cannot fail.
	var out bytes.Buffer
	out.Grow(typicalLine * len(m.Entries))
	fmt.Fprintf(&out, `{"format":%d,"id":`, max(m.Format, Version))
	writeQuoted(&out, m.ID)
	if m.Plan != "" {
		out.WriteString(`,"plan":`)
		writeQuoted(&out, m.Plan)
	}
	if m.Builder != "" {
		out.WriteString(`,"builder":`)
		writeQuoted(&out, m.Builder)
	}
	fmt.Fprintf(&out, ",\n\"sources\":%s,\n\"entries\":[", sources)
	for i, entry := range m.Entries {
		if i > 0 {
			out.WriteByte(',')
		}
		entry.writeLine(&out)
	}
	out.WriteString("\n],\n")
	fmt.Fprintf(&out, lastLine, sha256.Sum256(out.Bytes()))
	return out.Bytes()
}

func (e Entry) writeLine(out *bytes.Buffer) {
	out.WriteString("\n" + `{"path":`)
	writeQuoted(out, e.Path)
	out.WriteString(`,"type":"` + string(e.Type) + `","mode":"` + e.Mode.octal() + `"`)
	switch e.Type {
	case File:
		out.WriteString(`,"size":` + strconv.FormatInt(e.Size, 10) + `,"sha256":`)
		writeQuoted(out, e.SHA256)
	case Link:
		out.WriteString(`,"target":`)
		writeQuoted(out, e.Target)
	}
	out.WriteByte('}')
}

// writeQuoted leaves text as it is unless JSON demands an escape. json.Marshal alone would also rewrite &, < and >.
func writeQuoted(out *bytes.Buffer, text string) {
	for _, c := range []byte(text) {
		if c < ' ' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // Strings cannot fail.
			out.Write(quoted)
			return
		}
	}
	out.WriteByte('"')
	out.WriteString(text)
	out.WriteByte('"')
}
