package boot

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/tree"
)

const maxMenuSize = 4 << 20

// mender changes a base's boot menus, wherever they lie, and reports what it cannot change.
type mender struct {
	base     *Base
	label    *relabeler
	args     []string
	problems *diag.List

	menus   []string // the text of each, as it was
	entries map[dialect]int
}

func newMender(b *Base, label string, args []string, problems *diag.List) *mender {
	return &mender{
		base: b, args: args, problems: problems, entries: map[dialect]int{},
		label: newRelabeler(label, b.header.Label, b.header.PrimaryLabel),
	}
}

// mendAll mends the catalog's images in place, and returns the new data of the tree's files that change.
func (m *mender) mendAll() (map[string][]byte, error) {
	b := m.base
	changed, err := m.mendVolume(b.volume, b.image, "")
	if err != nil {
		return nil, err
	}
	for _, file := range b.catalog.files[1:] {
		old := file.data
		if file.platform != platformEFI {
			m.checkProgram("the BIOS boot image", slices.Concat(old, unpackGRUB(old)))
			continue
		}
		file.data, err = m.mendEFIImage(old)
		if err != nil {
			return nil, err
		}
		if file.path != "" && !bytes.Equal(old, file.data) {
			changed[file.path] = file.data
		}
	}
	m.checkEntries()
	if !m.label.givenToKernel {
		m.checkInitrds()
	}
	return changed, m.mendChecksums(changed)
}

func (m *mender) mendVolume(v *volume.Volume, image io.ReaderAt, prefix string) (map[string][]byte, error) {
	changed := map[string][]byte{}
	for i := range v.Entries {
		entry := &v.Entries[i]
		extension := strings.ToLower(path.Ext(entry.Path))
		isMenu := (extension == ".cfg" || extension == ".conf") && entry.Size <= maxMenuSize
		isProgram := extension == ".efi" && entry.Size <= maxBootImage
		if !entry.Mode.IsRegular() || !isMenu && !isProgram {
			continue
		}
		data, err := readAll(entry, image)
		if err != nil {
			return nil, err
		}
		if isProgram {
			m.checkProgram(prefix+entry.Path, data)
		} else if text := m.mendMenu(prefix+entry.Path, string(data)); text != string(data) {
			changed[entry.Path] = []byte(text)
			if v.Find(entry.Path+".sig") != nil {
				m.refuse("%s is signed, and would have to change", prefix+entry.Path)
			}
		}
	}
	return changed, nil
}

func readAll(entry *volume.Entry, image io.ReaderAt) ([]byte, error) {
	data := make([]byte, entry.Size)
	return data, volume.ReadFull(entry.Open(image), data, 0)
}

func (m *mender) refuse(format string, args ...any) {
	m.problems.Errorf(m.base.pos(), format, args...).Under("base-not-mended").Fix(secondMedia)
}

// mediaCheck matches the argument that makes Fedora and its kin check the whole image's sum. A changed image would halt.
var mediaCheck = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m) rd\.live\.check(?:=1)?(\s|$)`)
})

func (m *mender) mendMenu(name, text string) string {
	m.menus = append(m.menus, text)
	text, doubt := m.label.mend(text)
	if doubt != "" {
		m.refuse("the label must become %s, and %s uses the old one in a way that cfgdrive cannot mend: %s",
			m.label.new, name, doubt)
	}
	text = mediaCheck().ReplaceAllString(text, "$1")
	if len(m.args) == 0 {
		return text
	}
	kind := dialectOf(name, text)
	text, count := kind.addArgs(text, m.args)
	m.entries[kind] += count
	return text
}

// checkProgram looks into a boot program, which may be signed and so is never changed.
func (m *mender) checkProgram(name string, data []byte) {
	if old := m.label.find(data); old != "" {
		m.refuse("the label must become %s, and %s has the old one, %q, built in", m.label.new, name, old)
	}
	if len(m.args) > 0 && hasBuiltInMenu(data) {
		m.refuse("--kernel-arg cannot be added: %s has its boot entries built in", name)
	}
}

func (m *mender) checkEntries() {
	usesIsolinux := slices.ContainsFunc(m.base.catalog.files, func(file *bootFile) bool {
		return file.platform == platformBIOS && bytes.Contains(file.data, []byte("ISOLINUX"))
	})
	total := m.entries[grub] + m.entries[syslinux] + m.entries[loaderEntry]
	if len(m.args) > 0 && (total == 0 || usesIsolinux && m.entries[syslinux] == 0) {
		m.problems.Errorf(m.base.pos(),
			"--kernel-arg cannot be added: the base's boot loader has no entry that starts Linux in a file that cfgdrive knows").
			Fix("it changes GRUB, isolinux and systemd-boot entries in files named *.cfg and *.conf")
	}
}

// mendEFIImage returns a FAT image as it is, or a new one if a menu in it changes.
func (m *mender) mendEFIImage(data []byte) ([]byte, error) {
	const name = "the EFI boot image"
	image := bytes.NewReader(data)
	if !fat.Detect(image) {
		m.checkProgram(name, data)
		return data, nil
	}
	// Some tools cut the unused end off.
	if size := fat.Size(image); size > image.Size() && size <= maxBootImage {
		image = bytes.NewReader(append(bytes.Clone(data), make([]byte, size-image.Size())...))
	}
	listing, err := fat.Read(image, image.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	changed, err := m.mendVolume(listing, image, name+"'s ")
	if err != nil || len(changed) == 0 {
		return data, err
	}
	root, err := treeOf(listing, image, changed)
	if err != nil {
		return nil, err
	}
	var rebuilt memory
	options := fat.Options{Label: listing.Label, Epoch: tree.DefaultEpoch}
	if len(options.Label) > 11 {
		options.Label = ""
	}
	_, err = fat.Write(context.Background(), &rebuilt, root, options)
	return rebuilt, err
}

// memory is an image in memory. Once it has its size, which fat.Write gives it first, it takes concurrent writes.
type memory []byte

func (m *memory) WriteAt(data []byte, offset int64) (int, error) {
	if missing := int(offset) + len(data) - len(*m); missing > 0 {
		*m = append(*m, make([]byte, missing)...)
	}
	return copy((*m)[offset:], data), nil
}

func (m *mender) mendEFIPartition(extent volume.Extent) ([]byte, error) {
	for _, file := range m.base.catalog.files {
		if file.Offset == extent.Offset {
			return file.data, nil
		}
	}
	if extent.Size > maxBootImage {
		return nil, fmt.Errorf("the EFI partition is larger than the limit of %d MiB", maxBootImage>>20)
	}
	data, err := m.base.bytes(extent)
	if err != nil {
		return nil, err
	}
	return m.mendEFIImage(data)
}
