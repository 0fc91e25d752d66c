package tree

import (
	"bytes"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func generating(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		for piece := range slices.Chunk(data, 70_001) {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestLargeFilesAreHashedWhole(t *testing.T) {
	data := make([]byte, worthARelay+12_345)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	size := int64(len(data))
	for kind, file := range map[string]*Entry{
		"read":      NewFileFrom(0o644, bytes.NewReader(data), size),
		"generated": NewGeneratedFile(0o644, size, generating(data)),
	} {
		image := make(buffer, size)
		testkit.Must(t, Copy(t.Context(), image, []Placement{{File: file}}))
		if !bytes.Equal(image, data) || file.Sum != sha256.Sum256(data) {
			t.Errorf("the %s file has other bytes, or another sum", kind)
		}
	}
}

func TestAGeneratedFileHasItsPlannedSizeAndIsMadeOnce(t *testing.T) {
	made := NewGeneratedFile(0o644, 4, generating([]byte("text")))
	_, err := made.WriteTo(io.Discard)
	testkit.Must(t, err)
	for want, file := range map[string]*Entry{
		"shorter":   NewGeneratedFile(0o644, 5, generating([]byte("text"))),
		"longer":    NewGeneratedFile(0o644, 3, generating([]byte("text"))),
		"only once": made,
	} {
		if _, err := file.WriteTo(io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
