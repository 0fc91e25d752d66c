package manifest

import (
	"reflect"
	"strings"
	"testing"
)

func sample() *Manifest {
	return &Manifest{Format: Version, ID: "id", Plan: "cfg01", Sources: []Source{{Path: ModelPath, Commit: "c0ffee"}}, Entries: []Entry{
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
		`{"format":2,"entries":7}`: "use a newer cfgdrive",
		"":                         "damaged",
	} {
		if _, err := Parse([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", data, err, want)
		}
	}
}
