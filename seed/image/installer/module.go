package installer

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/ondrive/payload"

	"pault.ag/go/debian/deb"
)

const maxModule = 64 << 20

// A module is a driver, with what it says of itself. Names have _ for -, as in the kernel.
type module struct {
	data          []byte // unpacked, with its signature
	aliases       []string
	needs         []string
	before, after []string // soft dependencies
}

func underscored(name string) string { return strings.ReplaceAll(name, "-", "_") }

// moduleName gives "" for the path of another kind of file.
func moduleName(at string) string {
	name, packing, found := strings.Cut(path.Base(at), ".ko")
	if !found || !slices.Contains([]string{"", ".gz", ".xz", ".zst"}, packing) {
		return ""
	}
	return underscored(name)
}

func readModule(files fs.FS, at string) (*module, error) {
	data, err := fs.ReadFile(files, at)
	if err != nil {
		return nil, err
	}
	if packing := path.Ext(at); packing != ".ko" {
		data, err = unpack(data, packing)
	}
	m := &module{data: data}
	if err == nil {
		err = m.readInfo()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", at, err)
	}
	return m, nil
}

func unpack(packed []byte, extension string) ([]byte, error) {
	stream, err := deb.DecompressorFor(extension)(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	data, err := io.ReadAll(io.LimitReader(stream, maxModule+1))
	if len(data) > maxModule {
		return nil, fmt.Errorf("it unpacks to more than the limit of %d MiB", maxModule>>20)
	}
	return data, err
}

func (m *module) readInfo() error {
	object, err := elf.NewFile(bytes.NewReader(m.data))
	if err != nil || object.Section(".modinfo") == nil {
		return errors.New("it is not a kernel module")
	}
	info, err := object.Section(".modinfo").Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "alias":
			if len(strings.Fields(value)) == 1 { // A list has one to a word.
				m.aliases = append(m.aliases, value)
			}
		case "depends":
			m.needs = strings.Fields(underscored(strings.ReplaceAll(value, ",", " ")))
		case "softdep":
			before, after := payload.SoftDependencies(strings.Fields(underscored(value)))
			m.before = append(m.before, before...)
			m.after = append(m.after, after...)
		}
	}
	return err
}
