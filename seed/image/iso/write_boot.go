package iso

import (
	"context"
	"io"
	"slices"

	"cfgdrive/seed/tree"
)

// PartitionOffset is where the partition of a hybrid image starts, in bytes.
const PartitionOffset = firstDescriptor * SectorSize

// Boot makes an image that firmware can start. The caller writes the system area.
type Boot struct {
	// Files are the El Torito catalog and then the boot images, with their final
	// sizes. They need not be in the tree.
	Files []*tree.Entry
	// Place is told the sector of each of Files before they are read, so that it can write addresses into them.
	Place func(sectors []int64)
	// Hybrid makes the same files a filesystem at PartitionOffset too, for a partition to expose.
	Hybrid bool
	// FullSize gives the size that the caller will extend a hybrid image to.
	// The volume claims all of it, so that a copy of the volume is the whole image.
	FullSize func(size int64) int64
	// Base gives the volume its publisher and its dates, which boot loaders search for as its UUID. It may be nil.
	Base *Header
}

// views returns the image's views and the first sector after their descriptors.
func (b *Boot) views() ([]view, int64) {
	const descriptors = 3 // primary, Joliet and closing
	switch {
	case b == nil:
		return []view{{}}, firstDescriptor + descriptors
	case b.Hybrid:
		const origin = PartitionOffset / SectorSize
		return []view{{}, {origin: origin}}, origin + firstDescriptor + descriptors
	}
	return []view{{}}, firstDescriptor + descriptors + 1
}

// writeFiles writes the boot files from sector on, and returns the other files and the next free sector.
func (b *Boot) writeFiles(
	ctx context.Context, image io.WriterAt, early, late []*node, sector int64,
) (_, _ []*node, _ int64, err error) {
	if b == nil {
		return early, late, sector, nil
	}
	sectors, places := make([]int64, len(b.Files)), make([]tree.Placement, len(b.Files))
	for i, file := range b.Files {
		sectors[i], places[i] = sector, tree.Placement{File: file, Offset: sector * SectorSize}
		sector += sectorsFor(file.Size)
	}
	b.Place(sectors)
	placed := func(n *node) bool {
		i := slices.Index(b.Files, n.Entry)
		if i >= 0 {
			n.sector = sectors[i]
		}
		return i >= 0
	}
	return slices.DeleteFunc(early, placed), slices.DeleteFunc(late, placed), sector, tree.Copy(ctx, image, places)
}

func (b *Boot) keepIdentity(primary, joliet []byte) {
	const names, namesEnd, dates, datesEnd = 190, 702, 813, 881
	copy(primary[names:namesEnd], b.Base.primary[names:])
	copy(primary[dates:datesEnd], b.Base.primary[dates:])
	copy(joliet[dates:datesEnd], b.Base.primary[dates:])
}
