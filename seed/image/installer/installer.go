// Package installer makes an ISO that writes a disk image and a drive to a machine's disk, and reads one back.
// It knows nothing of cloud-init. What it agrees on with the program that does the writing is in package payload.
//
// NewImage checks the image. NewKit gathers what starts the install: a kernel, its drivers and the loaders. Both serve
// any number of drives. An Installer joins them with one drive's settings, and is laid out as
//
//	MBR, folders, GRUB for BIOS, the EFI partition, menus, kernel, initramfs
//	the image, packed
//	the drive
//
// The last two are written first, straight to their places, since the rest holds their sums.
package installer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"cfgdrive/internal/ondrive/align"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/seed/image/boot"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/tree"
)

const (
	kernelPath    = "boot/vmlinuz"
	initramfsPath = "boot/initrd.img"

	alignment = 4 << 10 // of the image and the drive
)

// Installer is all of one but its drive.
type Installer struct {
	Image      *Image
	Kit        *Kit
	Disk       string // the rule
	Wipe       bool
	KernelArgs []string // from boot.ParseKernelArgs

	// InstanceID gives that of the drive, once its late files are filled.
	InstanceID func() string
}

// Output is where an installer goes.
type Output struct {
	io.WriterAt
	File *os.File // to read back what was written; nil if nothing is kept
}

// Write writes the installer, with root as its drive, to an empty output and returns its size.
func (n *Installer) Write(ctx context.Context, out Output, root *tree.Entry, drive iso.Options) (size int64, err error) {
	job, imageAt := payload.Job{Disk: n.Disk, Wipe: n.Wipe}, n.Kit.room()
	job.Image, err = n.Image.write(ctx, out, imageAt)
	if err != nil {
		return 0, err
	}
	driveAt := align.Up(imageAt+job.Image.Size, alignment)
	drive.UUID = sync.OnceValue(func() iso.UUID { return installedUUID(job.Image, root) })
	job.Drive.Size, err = iso.Write(ctx, io.NewOffsetWriter(out, driveAt), root, drive)
	if err != nil {
		return 0, err
	}
	job.InstanceID = n.InstanceID()
	job.Drive.SHA256, err = out.sum(driveAt, job.Drive.Size)
	if err != nil {
		return 0, err
	}

	n.Kit.inUse.Lock()
	defer n.Kit.inUse.Unlock()
	own := iso.NewUUID(string(job.Encode()))
	files, medium, err := n.bootFiles(ctx, job, menu{medium: own, installed: drive.UUID()}, drive.Epoch)
	if err != nil {
		return 0, err
	}
	files[payload.DrivePath] = &tree.Entry{Mode: 0o400, Size: job.Drive.Size}
	files[payload.ImagePath] = &tree.Entry{Mode: 0o400, Size: job.Image.Size}
	files[contentsPath] = tree.NewLateFile(0o444)
	top, err := treeOf(files)
	if err != nil {
		return 0, err
	}
	options := iso.Options{
		Label: payload.Label, Epoch: drive.Epoch, UUID: func() iso.UUID { return own },
		Written: map[*tree.Entry]int64{top.Lookup(payload.DrivePath): driveAt, top.Lookup(payload.ImagePath): imageAt},
	}
	return medium.Write(ctx, out, top, options, func(whole *tree.Entry, mbr []byte) {
		whole.Lookup(contentsPath).SetData(n.listContents(whole, mbr))
	})
}

// installedUUID is the drive's, by which GRUB knows a disk that has this very drive and image. The instance id would
// not do: it may be fixed, and says nothing of the image or of what is sealed.
func installedUUID(image payload.Image, drive *tree.Entry) iso.UUID {
	sum := sha256.New()
	for at, entry := range drive.All() {
		fmt.Fprintf(sum, "%q %x\n", at, entry.Sum)
	}
	return iso.NewUUID(image.SHA256 + string(sum.Sum(nil)))
}

func (o Output) sum(offset, size int64) (string, error) {
	sum := sha256.New()
	if o.File != nil {
		if _, err := io.Copy(sum, io.NewSectionReader(o.File, offset, size)); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// bootFiles gives, by their paths, the files that firmware and GRUB read.
func (n *Installer) bootFiles(
	ctx context.Context, job payload.Job, m menu, epoch time.Time,
) (files map[string]*tree.Entry, medium boot.Medium, err error) {
	kit := n.Kit
	m.machine = kit.machine
	m.args = n.KernelArgs
	m.efiPartition = n.Image.efiPartition
	files = map[string]*tree.Entry{
		payload.JobPath: readOnly(job.Encode()),
		kernelPath:      readOnly(kit.kernel),
		initramfsPath:   readOnly(slices.Concat(kit.initramfs, lastOfInitramfs(job))),
	}
	if kit.bios != nil {
		medium.BIOS = kit.bios.BIOSLoader
		files[path.Join(boot.GRUBFolder, "grub.cfg")] = readOnly(m.forBIOS())
		for name, data := range kit.bios.Modules {
			files[path.Join(boot.GRUBFolder, "i386-pc", name)] = readOnly(data)
		}
	}
	if kit.efi != nil {
		// From a disc GRUB looks for its menu in the ISO, and from a stick in the partition.
		menus := kit.efi.menuFiles(m.forUEFI())
		maps.Copy(files, menus)
		medium.EFI, err = kit.efi.partition(ctx, menus, epoch)
	}
	return files, medium, err
}

// readOnly makes a file that is hashed while it is written.
func readOnly(data []byte) *tree.Entry {
	return tree.NewFileFrom(0o444, bytes.NewReader(data), int64(len(data)))
}

func treeOf(files map[string]*tree.Entry) (root *tree.Entry, err error) {
	root = tree.NewDir(0o755)
	for at, file := range files {
		root, err = root.With(at, file)
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}
