package installer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/seed/image/disk"
	"cfgdrive/seed/image/volume"
)

// Image is a disk image that can be installed. It is packed once, however many installers hold it.
type Image struct {
	disk         *disk.Disk
	root         *disk.Root
	rootErr      error // why root is nil
	hasBootCode  bool
	efiPartition int // its number; 0 if there is none

	packing sync.Once
	packed  payload.Image
	first   *io.SectionReader // in the installer that it was packed into; nil if that was not kept
	err     error
}

// NewImage gives nil if it finds an error that cannot be allowed. Its problems have no place.
func NewImage(opened *disk.Disk, arch string, problems *diag.List) *Image {
	m := &Image{disk: opened}
	if problems.Add(diag.Pos{}, m.check(problems)) {
		return nil
	}
	m.checkFirmware(machines[arch], problems)
	return m
}

func cannotInstall(err error) *diag.Problem {
	return diag.Errorf(diag.Pos{}, "the image cannot be installed: %v", err)
}

// System gives the image's files, or says why they cannot be read.
func (m *Image) System() (System, error) { return System{"the image", m.root}, m.rootErr }

func (m *Image) check(problems *diag.List) error {
	const anyDrive, bootCodeSize = 1, 440
	size := m.disk.Size()
	head := make([]byte, payload.HeadSize)
	if err := volume.ReadFull(m.disk, head[:min(size, payload.HeadSize)], 0); err != nil {
		return cannotInstall(err)
	}
	if _, err := payload.Plan(head, size, anyDrive, payload.SmallestDisk(size, anyDrive)); err != nil {
		return cannotInstall(err).Fix("use the image of a whole disk, whose partition table has an entry to spare")
	}
	volumes, err := m.disk.Volumes()
	if err != nil {
		return cannotInstall(err)
	}
	m.hasBootCode = !payload.IsZeros(head[:bootCodeSize])
	last := volumes[0]
	for _, v := range volumes {
		if v.IsEFI() && m.efiPartition == 0 {
			m.efiPartition = v.Number
		}
		if v.Offset > last.Offset {
			last = v
		}
	}
	m.root, m.rootErr = m.disk.Root()
	m.checkGrowth(last, string(head[payload.SectorSize:][:8]) == "EFI PART", problems)
	return nil
}

func (m *Image) checkFirmware(of machine, problems *diag.List) {
	const note = "the image has no %s, so the server must be set to boot by %s"
	switch hasBootCode := m.hasBootCode && of.hasBIOS; {
	case !hasBootCode && m.efiPartition == 0:
		problems.Errorf(diag.Pos{}, "the image has neither boot code nor an EFI partition, so the installed disk would not boot").
			Under("installer-image-unbootable").Fix("use an image that boots by itself, not one that is given its kernel")
	case m.efiPartition == 0:
		problems.Notef(diag.Pos{}, note, "EFI partition", "BIOS").Under("installer-image-firmware")
	case !hasBootCode && of.hasBIOS:
		problems.Notef(diag.Pos{}, note, "boot code in its MBR", "UEFI").Under("installer-image-firmware")
	}
}

func (m *Image) checkGrowth(last disk.Volume, isGPT bool, problems *diag.List) {
	const primaries = 4
	obstacle := ""
	switch {
	case m.root != nil && m.root.Partition != last.Number, last.Kind == disk.Swap, last.Kind == disk.FAT:
		obstacle = fmt.Sprintf("partition %d lies after it", last.Number)
	case !isGPT && last.Number > primaries:
		obstacle = "it is in a logical partition"
	}
	if obstacle != "" {
		problems.Errorf(diag.Pos{}, "the image's root filesystem could not grow to fill the disk: %s", obstacle).
			Under("installer-root-fixed").Fix("use an image whose root is its last partition, as cloud images have it")
		return
	}
	if m.root == nil {
		return
	}
	repart, _ := fs.Glob(m.root, "etc/repart.d/*.conf") // The pattern is sound.
	if firstFile(m.root, "usr/bin/growpart", "usr/local/bin/growpart", "bin/growpart") == "" && len(repart) == 0 {
		problems.Warnf(diag.Pos{}, "the image has no growpart, so its root filesystem will keep its size").
			Under("installer-no-growpart").Fix("add cloud-guest-utils to the image, or on Rocky cloud-utils-growpart")
	}
}

// write packs the image into the first installer that asks for it, and copies it from there into the others.
func (m *Image) write(ctx context.Context, out Output, offset int64) (payload.Image, error) {
	isFirst := false
	m.packing.Do(func() {
		isFirst = true
		m.err = m.pack(ctx, out, offset)
	})
	if isFirst || m.err != nil || m.first == nil {
		return m.packed, m.err
	}
	buffer := make([]byte, 1<<20)
	for done := int64(0); done < m.packed.Size && ctx.Err() == nil; done += int64(len(buffer)) {
		chunk := buffer[:min(int64(len(buffer)), m.packed.Size-done)]
		if err := volume.ReadFull(m.first, chunk, done); err != nil {
			return m.packed, err
		}
		if _, err := out.WriteAt(chunk, offset+done); err != nil {
			return m.packed, err
		}
	}
	return m.packed, ctx.Err()
}

// oneAtATime bounds the memory of a fleet with many images. Each uses every core.
var oneAtATime sync.Mutex

func (m *Image) pack(ctx context.Context, out Output, offset int64) error {
	oneAtATime.Lock()
	defer oneAtATime.Unlock()
	extents, err := m.disk.Data()
	if err != nil {
		return cannotInstall(err)
	}
	stored := make([]payload.Extent, len(extents))
	for i, extent := range extents {
		stored[i] = payload.Extent(extent)
	}
	m.packed, err = payload.Pack(ctx, io.NewOffsetWriter(out, offset), m.disk.SectionReader, stored)
	if _, isOfOutput := errors.AsType[*diag.Problem](err); err != nil && !isOfOutput && ctx.Err() == nil {
		return diag.Errorf(diag.Pos{File: m.disk.Files[0]}, "cannot read it: %v", err)
	}
	if err != nil || out.File == nil {
		return err
	}
	// The output is closed as soon as it is whole.
	kept, err := unix.FcntlInt(out.File.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	m.first = io.NewSectionReader(os.NewFile(uintptr(kept), out.File.Name()), offset, m.packed.Size)
	return nil
}
