// Package boot makes one image of a bootable ISO, the base, and a drive. It
// knows nothing of cloud-init.
//
// Open reads the base and makes every change that does not depend on the drive:
// boot entries get the new label and the kernel arguments. Merge joins the two
// trees, and Write lays the result out afresh, as
//
//	the base's boot code, with a new partition table
//	the ISO filesystem, which partition 1 exposes too
//	the EFI partition, and any other that the base carried
//
// and mends each address that moved: in the El Torito catalog, the boot info
// tables and the boot code. Kernels, initrds and EFI programs are only copied.
package boot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/partition"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/tree"
)

// Options says what is asked of a base.
type Options struct {
	Label      string   // that the image must have
	KernelArgs []string // each may hold several, with spaces between
	HasPlan    bool     // a plan needs a live system with cloud-init
}

// Base is an open, checked base image. It may serve several drives at once.
type Base struct {
	path   string
	file   *os.File
	image  *io.SectionReader
	header *iso.Header
	volume *volume.Volume

	files      *tree.Entry // its tree, mended, without the catalog and the boot images
	catalog    *catalog
	systemArea []byte
	table      *partition.Table // nil if it boots only as a disc
	carried    []carried
}

// Open reads and checks the base at path. It returns nil if it finds an error that cannot be allowed.
func Open(path string, options Options, problems *diag.List) *Base {
	b := &Base{path: path}
	var found diag.List
	args := ParseKernelArgs(options.KernelArgs, &found)
	if !found.Add(b.pos(), b.read()) {
		found.Add(b.pos(), b.prepare(options, args, &found))
	}
	*problems = append(*problems, found...)
	if found.Blocked() {
		b.Close()
		return nil
	}
	return b
}

// Close releases the base's file, which Write reads.
func (b *Base) Close() error {
	if b == nil {
		return nil
	}
	return b.file.Close()
}

func (b *Base) pos() diag.Pos { return diag.Pos{File: b.path} }

func (b *Base) read() error {
	info, err := os.Stat(b.path)
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("the base is not a regular file")
	}
	if err == nil {
		b.file, err = os.Open(b.path)
	}
	if err != nil {
		return fmt.Errorf("cannot read the base: %w", errors.Unwrap(err))
	}
	b.image = io.NewSectionReader(b.file, 0, info.Size())
	if !iso.Detect(b.image) {
		return diag.Errorf(b.pos(), "the base is not an ISO image").
			Fix("--boot takes a live or installer ISO; boot a disk image with the drive attached instead")
	}
	b.header, err = iso.ReadHeader(b.image, b.image.Size())
	if err != nil {
		return err
	}
	if b.header.BootCatalog == 0 {
		return diag.Errorf(b.pos(), "the base is not bootable: it has no El Torito boot record").
			Fix("--boot takes a live or installer ISO")
	}
	b.volume, err = iso.Read(b.image, b.image.Size())
	if err != nil {
		return err
	}
	size := min(8*iso.SectorSize, b.header.Size-iso.PartitionOffset)
	descriptors, err := b.bytes(volume.Extent{Offset: iso.PartitionOffset, Size: size})
	if b.volume.Names != volume.RockRidge && strings.Contains(string(descriptors), "\x00NSR0") {
		return diag.Errorf(b.pos(), "the base keeps its files in UDF, which would be lost").Fix(secondMedia)
	}
	return err
}

const secondMedia = "build the drive without --boot, and attach it as second virtual media beside the unchanged base"

func (b *Base) bytes(extent volume.Extent) ([]byte, error) {
	data := make([]byte, max(extent.Size, 0))
	return data, volume.ReadFull(b.image, data, extent.Offset)
}

func (b *Base) prepare(options Options, args []string, problems *diag.List) (err error) {
	b.table, err = partition.Read(b.image)
	if err != nil {
		return err
	}
	b.catalog, err = b.readCatalog()
	if err != nil {
		return err
	}
	m := newMender(b, options.Label, args, problems)
	changed, err := m.mendAll()
	if err != nil {
		return err
	}
	if options.HasPlan {
		b.checkSystem(m, problems)
	}
	if err := b.readHybrid(m, problems); err != nil {
		return err
	}
	b.files, err = treeOf(b.volume, b.image, changed)
	return err
}

// treeOf makes a tree of a listing, with the data in changed in place of the image's.
func treeOf(v *volume.Volume, image io.ReaderAt, changed map[string][]byte) (*tree.Entry, error) {
	folders := map[string]*tree.Entry{".": tree.NewDir(0o755)}
	for i := range v.Entries {
		var made *tree.Entry
		entry := &v.Entries[i]
		switch data, isChanged := changed[entry.Path]; {
		case !utf8.ValidString(entry.Path + entry.Target):
			return nil, fmt.Errorf("the name %q in the base is not UTF-8", entry.Path)
		case isChanged:
			made = tree.NewFile(entry.Mode.Perm(), data)
		case entry.Mode.IsDir():
			made = tree.NewDir(entry.Mode.Perm())
			folders[entry.Path] = made
		case entry.Mode.IsRegular():
			made = tree.NewFileFrom(entry.Mode.Perm(), entry.Open(image), entry.Size)
		case entry.Mode.Type() == fs.ModeSymlink:
			made = tree.NewLink(entry.Target)
		default:
			return nil, fmt.Errorf("%s in the base is a device, pipe or socket, which a drive cannot hold", entry.Path)
		}
		made.Name = path.Base(entry.Path)
		parent := folders[path.Dir(entry.Path)]
		parent.Children = append(parent.Children, made)
	}
	for _, folder := range folders {
		slices.SortFunc(folder.Children, func(a, b *tree.Entry) int { return strings.Compare(a.Name, b.Name) })
	}
	return folders["."], nil
}

// Merge returns root with the base's files added. Those that hold addresses are late: Write gives them their data.
func (b *Base) Merge(root *tree.Entry) (*tree.Entry, error) {
	own := clone(b.files)
	for _, file := range b.catalog.files {
		if file.path != "" {
			entry := own.Lookup(file.path)
			name := entry.Name
			*entry = *tree.NewLateFile(entry.Mode)
			entry.Name = name
		}
	}
	merged, err := root.With(".", own)
	if err != nil {
		return nil, diag.Errorf(b.pos(), "the base and the drive clash: %v", err).
			Fix("give a base that holds no drive, or add the file at another path")
	}
	merged.Mode = b.files.Mode // A live system reads its medium as other users too.
	return merged, nil
}

// clone gives each drive entries of its own, since writing one sets its sums.
func clone(entry *tree.Entry) *tree.Entry {
	copied := *entry
	copied.Children = make([]*tree.Entry, len(entry.Children))
	for i, child := range entry.Children {
		copied.Children[i] = clone(child)
	}
	return &copied
}
