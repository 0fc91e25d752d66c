// Package image lists the formats that a drive can be written in. A format is
// one row of the table here; the packages below this one encode them. None of
// them knows anything of cloud-init.
package image

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/boot"
	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/image/installer"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/output"
	"cfgdrive/seed/tree"
)

// Format is one way to store a drive. It has either Write or WriteFolder.
type Format struct {
	Name      string // as `format` takes it
	Extension string // of an output that the user did not name
	TakesBase bool   // the drive can be added to a bootable ISO
	Installs  bool   // it holds a disk image too, and writes both to a disk
	Measures  bool   // it takes files whose sizes are not known yet

	// PacksEarly allows writing while the checks still run. The format changes no entry but for its sum,
	// and does most of its work before it calls FillLate, which waits for them.
	PacksEarly bool

	// CheckLabel refuses a volume label that the format's readers do not take.
	CheckLabel func(label string) error
	// CheckTree reports what the format, or the node's reader of it, cannot keep.
	CheckTree func(root *tree.Entry, options CheckOptions, problems *diag.List)

	// Write fills an empty image and returns its size.
	Write func(ctx context.Context, image io.WriterAt, content Content) (int64, error)
	// WriteFolder replaces the folder at path.
	WriteFolder func(ctx context.Context, path string, content Content) error
}

// formats has the default first.
var formats = []Format{
	{
		Name: "iso", Extension: ".iso", TakesBase: true, PacksEarly: true, Measures: true,
		CheckLabel: anyLabel, CheckTree: checkISO, Write: writeISO,
	},
	{Name: "vfat", Extension: ".img", CheckLabel: anyLabel, CheckTree: checkFAT, Write: writeFAT},
	{Name: "dir", CheckLabel: anyLabel, CheckTree: anyTree, WriteFolder: writeFolder},
	{Name: "ironic", Extension: ".iso.gz.b64", CheckLabel: checkIronicLabel, CheckTree: checkIronic, Write: writeIronic},
	{Name: "installer", Extension: ".iso", Installs: true, CheckLabel: anyLabel, CheckTree: checkISO, Write: writeInstaller},
}

// Names lists the formats, the default first.
func Names() (names []string) {
	for _, format := range formats {
		names = append(names, format.Name)
	}
	return names
}

// Named returns a format. The name must be one of Names.
func Named(name string) Format {
	return formats[slices.IndexFunc(formats, func(format Format) bool { return format.Name == name })]
}

// HasExtension reports whether path ends as the name of an image file usually does.
func HasExtension(path string) bool {
	known := []string{".raw", ".vfat", ".gz"}
	for _, format := range formats {
		if !format.IsFolder() {
			known = append(known, filepath.Ext(format.Extension))
		}
	}
	return slices.Contains(known, strings.ToLower(filepath.Ext(path)))
}

// IsFolder reports whether the format makes a folder instead of a file.
func (f Format) IsFolder() bool { return f.WriteFolder != nil }

// CheckOutput refuses a path that the format could not replace without loss.
func (f Format) CheckOutput(path string) error {
	if f.IsFolder() {
		return output.CheckDir(path)
	}
	return output.CheckFile(path)
}

// CheckOptions says how CheckTree reports.
type CheckOptions struct {
	Pos diag.Pos // where the format was chosen
}

// Content is what goes into an image.
type Content struct {
	Root  *tree.Entry
	Label string
	Epoch time.Time  // the newest time of any entry
	Base  *boot.Base // the bootable ISO whose files Root includes, or nil

	Installer *installer.Installer // for a format that installs
	File      *os.File             // under the image, for a format that reads back; nil if nothing is kept

	// FillLate gives the late files their data, once all others have their sums. It is nil if there are none.
	// Called before that, it gives them data of the right sizes.
	FillLate func() error
}

// Nowhere is an image that keeps nothing.
type Nowhere struct{}

// WriteAt takes every write.
func (Nowhere) WriteAt(data []byte, _ int64) (int, error) { return len(data), nil }

func anyLabel(string) error { return nil }

func anyTree(*tree.Entry, CheckOptions, *diag.List) {}

func checkISO(root *tree.Entry, _ CheckOptions, problems *diag.List) {
	for _, at := range iso.CutByLinux(root) {
		problems.Errorf(diag.Pos{File: at}, "Linux cuts a name of more than %d bytes short when it mounts an ISO",
			iso.LinuxNameBytes).
			Fix("shorten it").Under("name-too-long")
	}
}

func writeISO(ctx context.Context, image io.WriterAt, content Content) (int64, error) {
	options := iso.Options{Label: content.Label, Epoch: content.Epoch, FillLate: content.FillLate}
	if content.Base != nil {
		return content.Base.Write(ctx, image, content.Root, options)
	}
	return iso.Write(ctx, image, content.Root, options)
}

func writeInstaller(ctx context.Context, image io.WriterAt, content Content) (int64, error) {
	options := iso.Options{Label: content.Label, Epoch: content.Epoch, FillLate: content.FillLate}
	return content.Installer.Write(ctx, installer.Output{WriterAt: image, File: content.File}, content.Root, options)
}

func checkFAT(root *tree.Entry, options CheckOptions, problems *diag.List) {
	problems.Add(options.Pos, fat.Check(root))
}

func writeFAT(ctx context.Context, image io.WriterAt, content Content) (int64, error) {
	return fat.Write(ctx, image, content.Root, fat.Options{Label: content.Label, Epoch: content.Epoch, FillLate: content.FillLate})
}

func writeFolder(ctx context.Context, path string, content Content) error {
	return output.Dir(ctx, path, content.Root, content.Epoch, content.FillLate)
}
