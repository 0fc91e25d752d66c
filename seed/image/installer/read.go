package installer

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/internal/progress"
	"cfgdrive/seed/image/boot"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/volume"
)

// Info is what a finished installer does.
type Info struct {
	Disk         string `json:"disk"` // the rule
	Wipe         bool   `json:"wipe"`
	InstanceID   string `json:"-"`
	ImageSize    int64  `json:"image_size"`
	PackedSize   int64  `json:"packed_size"`
	PackedSHA256 string `json:"packed_sha256"`
	SmallestDisk int64  `json:"smallest_disk"` // that takes the image and the drive
	Boot

	image    *io.SectionReader
	volume   *volume.Volume
	job      payload.Job
	contents contents
}

// Is reports whether an ISO is an installer.
func Is(listed *volume.Volume) bool { return listed.Label == payload.Label }

// Read describes the installer in image, whose files are listed.
func Read(image *io.SectionReader, listed *volume.Volume) (*Info, error) {
	n := &Info{image: image, volume: listed}
	text, err := n.readSmall(payload.JobPath)
	if err != nil {
		return nil, err
	}
	n.job, err = payload.ParseJob(text)
	if err != nil {
		return nil, err
	}
	list, err := n.readSmall(contentsPath)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(list, &n.contents) != nil || !bytes.Equal(list, n.contents.sealed()) {
		return nil, volume.Damagedf("%s does not match its own checksum", contentsPath)
	}
	if hexSum(text) != n.contents.Files[payload.JobPath] {
		return nil, volume.Damagedf("%s is not as it was built", payload.JobPath)
	}
	for at, size := range map[string]int64{payload.DrivePath: n.job.Drive.Size, payload.ImagePath: n.job.Image.Size} {
		if entry := listed.Find(at); entry == nil || entry.Size != size {
			return nil, volume.Damagedf("%s is missing, or has the wrong size", at)
		}
	}
	n.Disk = n.job.Disk
	n.Wipe = n.job.Wipe
	n.InstanceID = n.job.InstanceID
	n.ImageSize = n.job.Image.DiskSize
	n.PackedSize = n.job.Image.Size
	n.PackedSHA256 = n.job.Image.SHA256
	n.SmallestDisk = payload.SmallestDisk(n.ImageSize, n.job.Drive.Size)
	n.Boot = n.contents.Boot
	return n, nil
}

func (n *Info) readSmall(at string) ([]byte, error) {
	const largest = 1 << 20
	entry := n.volume.Find(at)
	if entry == nil || entry.Size > largest {
		return nil, volume.Damagedf("it is labelled as an installer, but has no %s", at)
	}
	return io.ReadAll(entry.Open(n.image))
}

// Drive is the ISO that becomes a partition.
func (n *Info) Drive() *io.SectionReader { return n.open(payload.DrivePath) }

func (n *Info) open(at string) *io.SectionReader { return n.volume.Find(at).Open(n.image) }

// Verify reads all of the installer, and unpacks its image as the node will. Its problems have no place.
func (n *Info) Verify(ctx context.Context, meter *progress.Meter) (problems diag.List) {
	damaged := func(format string, args ...any) {
		problems.Errorf(diag.Pos{}, "the installer is damaged: "+format, args...).Fix("copy or build it again")
	}
	header, err := iso.ReadHeader(n.image, n.image.Size())
	catalog := n.volume.Find(boot.CatalogPath)
	if err != nil || catalog == nil || len(catalog.Extents) == 0 || header.BootCatalog != catalog.Extents[0].Offset {
		damaged("its El Torito boot record does not lead to %s", boot.CatalogPath)
	}
	if (payload.File{SHA256: n.contents.MBR}).Check("", io.NewSectionReader(n.image, 0, payload.SectorSize)) != nil {
		damaged("its MBR is not as it was built")
	}
	for _, entry := range n.volume.Entries {
		if !entry.Mode.IsDir() && n.contents.Files[entry.Path] == "" && !isListedElsewhere(entry.Path) {
			damaged("%s was added", entry.Path)
		}
	}
	sums := maps.Clone(n.contents.Files)
	sums[payload.DrivePath] = n.job.Drive.SHA256
	for _, at := range slices.Sorted(maps.Keys(sums)) {
		switch {
		case n.volume.Find(at) == nil:
			damaged("%s is missing", at)
		case payload.File{SHA256: sums[at]}.Check(at, n.open(at)) != nil:
			damaged("%s is not as it was built", at)
		}
	}
	meter.Stage("verifying the image", n.ImageSize)
	problems.Add(diag.Pos{}, payload.Unpack(ctx, n.open(payload.ImagePath), n.job.Image, func(cell payload.Extent, _ []byte) error {
		meter.Add(cell.Size)
		return nil
	}))
	return problems
}

// Facts are what two installers are compared by, beside their drives.
func (n *Info) Facts() map[string]string {
	return map[string]string{
		"disk":             n.Disk,
		"wipe":             strconv.FormatBool(n.Wipe),
		"image":            fmt.Sprintf("%d bytes, packed sha256 %s", n.ImageSize, n.PackedSHA256),
		"installer kernel": fmt.Sprintf("%s, sha256 %s", n.Kernel, n.contents.Files[kernelPath]),
		"kernel-arg":       strings.Join(n.KernelArgs, " "),
		"loaders":          strings.Join(n.Loaders(), "; "),
	}
}

// Loaders has a line for each firmware that the installer boots by.
func (b Boot) Loaders() (lines []string) {
	if b.BIOS != "" {
		lines = append(lines, "BIOS: GRUB of "+b.BIOS)
	}
	switch {
	case b.Shim:
		lines = append(lines, "UEFI: signed shim and GRUB of "+b.UEFI)
	case b.UEFI != "":
		lines = append(lines, "UEFI: GRUB of "+b.UEFI+", without Secure Boot")
	}
	return lines
}

// ImageFirmware names what can boot the installed disk.
func (b Boot) ImageFirmware() string {
	switch {
	case b.ImageBIOS && b.ImageUEFI:
		return "BIOS or UEFI"
	case b.ImageBIOS:
		return "BIOS only"
	case b.ImageUEFI:
		return "UEFI only"
	}
	return "neither BIOS nor UEFI"
}
