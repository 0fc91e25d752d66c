package textfile

import (
	"bytes"
	"strings"
	"testing"
)

func TestClean(t *testing.T) {
	for _, saved := range []string{"é\n", "é\r\n", "\xef\xbb\xbfé\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if got := string(Clean([]byte(saved))); got != "é\n" {
			t.Errorf("Clean(%q) = %q", saved, got)
		}
	}
}

func TestOversizedInputIsRefused(t *testing.T) {
	_, err := ReadAll("big.yaml", bytes.NewReader(make([]byte, MaxSize+1)))
	if err == nil || !strings.Contains(err.Error(), "big.yaml: error: larger than the limit of 16 MiB") {
		t.Errorf("got %v", err)
	}
}
