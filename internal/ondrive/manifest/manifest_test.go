package manifest

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"
)

func sample() *Manifest {
	sources := []Source{{Path: ModelPath, Commit: "c0ffee"}}
	return &Manifest{Format: Version, ID: "id", Plan: "cfg01", Sources: sources, Entries: []Entry{
		{Path: "mcp", Type: Dir, Mode: 0o700},
		{Path: "mcp/\"é\\\n", Type: File, Mode: 0o644, Size: 3, SHA256: "abc"},
		{Path: "mcp/plain, é}", Type: File, Mode: 0o755, Size: 1 << 40, SHA256: "def"},
		{Path: "mcp/plain link", Type: Link, Mode: 0o777, Target: "../a"},
		{Path: "mcp/link", Type: Link, Mode: 0o777, Target: "../\t"},
	}}
}

func TestRoundTrip(t *testing.T) {
	got, err := Parse(sample().Marshal())
	if err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnyFlippedBitIsNoticed(t *testing.T) {
	data := sample().Marshal()
	for bit := range len(data) * 8 {
		data[bit/8] ^= 1 << (bit % 8)
		if _, err := Parse(data); err == nil || !strings.Contains(err.Error(), Path) {
			t.Fatalf("bit %d: got %v", bit, err)
		}
		data[bit/8] ^= 1 << (bit % 8)
	}
}

func TestRefusals(t *testing.T) {
	escaping := Manifest{Entries: []Entry{{Path: "../etc", Type: Dir}}}
	for data, want := range map[string]string{
		string(escaping.Marshal()): `lists the path "../etc"`,
		`{"format":3,"entries":7}`: "use a newer cfgdrive",
		"":                         "damaged",
	} {
		if _, err := Parse([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", data, err, want)
		}
	}
}

// The file was written by the first release, and must never be made anew.
func TestFormat1OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	m, err := Parse(stored)
	if err != nil {
		t.Fatal(err)
	}
	if m.ID != "236aad12-c569-8910-8cd5-dd1cae2f7ef4" || m.Plan != "plan" || len(m.Sources) != 1 || len(m.Entries) != 15 {
		t.Fatalf("got %+v", m)
	}
	for i := range m.Entries[5:10] {
		entry := m.Entries[5+i]
		entry.SHA256 = entry.SHA256[:min(len(entry.SHA256), 8)]
		want := []Entry{
			{Path: "data", Type: Dir, Mode: 0o700},
			{Path: "data/a&b é.txt", Type: File, Mode: 0o755, Size: 3, SHA256: "98ea6e4f"},
			{Path: "data/empty", Type: File, Mode: 0o644, SHA256: "e3b0c442"},
			{Path: "data/link", Type: Link, Mode: 0o777, Target: "empty"},
			{Path: `data/say "<hi>"`, Type: File, Mode: 0o644, Size: 2, SHA256: "73cb3858"},
		}[i]
		if entry != want {
			t.Errorf("got %+v, want %+v", entry, want)
		}
	}
	if again := m.Marshal(); !bytes.Equal(again, stored) {
		t.Errorf("written again, it is:\n%s", again)
	}
}
