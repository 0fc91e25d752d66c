package manifest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// Parse reads a manifest. It refuses one that is damaged, or lists a path that could leave a drive.
func Parse(data []byte) (*Manifest, error) {
	m, err := decode(data)
	lastBreak := bytes.LastIndexByte(bytes.TrimSuffix(data, []byte("\n")), '\n')
	body := data[:lastBreak+1]
	switch {
	case m.Format > SealedVersion:
		return nil, fmt.Errorf("%s has format %d, and this release reads up to %d: use a newer cfgdrive",
			Path, m.Format, SealedVersion)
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
	return m, nil
}

// decode takes the entries a line at a time. With json.Unmarshal for all,
// `verify` of many small files takes 33% more CPU time.
func decode(data []byte) (*Manifest, error) {
	m := new(Manifest)
	head, rest, _ := strings.Cut(string(data), "\n\"entries\":[\n")
	end := strings.LastIndex(rest, "\n],\n")
	if end < 0 {
		return m, json.Unmarshal(data, m)
	}
	if err := json.Unmarshal([]byte(head+`"entries":[`+rest[end:]), m); err != nil {
		return m, err
	}
	m.Entries = make([]Entry, 0, strings.Count(rest, "\n{\"path\":"))
	for line := range strings.SplitSeq(rest[:end], ",\n") {
		entry, plain := plainEntry(line)
		if !plain {
			var escaped Entry
			if err := json.Unmarshal([]byte(line), &escaped); err != nil {
				return m, err
			}
			entry = escaped
		}
		m.Entries = append(m.Entries, entry)
	}
	return m, nil
}

// plainEntry reads what appendLine writes, if that has no escapes.
func plainEntry(line string) (e Entry, plain bool) {
	plain = !strings.Contains(line, `\`)
	field := func(start, end string) (value string) {
		rest, started := strings.CutPrefix(line, start)
		value, line, _ = strings.Cut(rest, end)
		plain = plain && started
		return value
	}
	e.Path = field(`{"path":"`, `"`)
	e.Type = Type(field(`,"type":"`, `"`))
	err := e.Mode.UnmarshalText([]byte(field(`,"mode":"`, `"`)))
	if e.Type == File && err == nil {
		e.Size, err = strconv.ParseInt(field(`,"size":`, `,`), 10, 64)
		e.SHA256 = field(`"sha256":"`, `"`)
	}
	if e.Type == Link {
		e.Target = field(`,"target":"`, `"`)
	}
	return e, plain && err == nil && line == "}"
}
