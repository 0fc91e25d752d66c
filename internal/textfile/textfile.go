// Package textfile reads users' text files as editors and PowerShell save them.
package textfile

import (
	"bytes"
	"encoding/json"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cfgdrive/internal/diag"
)

// MaxSize is the most that one input file may hold.
const MaxSize = 16 << 20

// Read returns the file's text, cleaned.
func Read(path string) ([]byte, error) {
	data, err := ReadBytes(path)
	return Clean(data), err
}

// ReadBytes returns the file as it is, for inputs that may be binary.
func ReadBytes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(path, file)
}

// ReadAll reads r, which messages call name, up to MaxSize.
func ReadAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, diag.Errorf(diag.Pos{File: name}, "larger than the limit of %d MiB for one input file", MaxSize>>20).
			Fix("put bulk data on the drive with `add`")
	}
	return data, err
}

// WriteJSON writes value as indented JSON, with <, > and & as they are.
func WriteJSON[Value any](w io.Writer, value Value) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Clean decodes data by its byte order mark, if any, and turns CRLF into LF.
func Clean(data []byte) []byte {
	// The decoders replace what they cannot read, so there is no error to report.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
}
