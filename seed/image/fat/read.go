package fat

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding/charmap"

	"cfgdrive/internal/ondrive/align"
	"cfgdrive/seed/image/volume"
)

// Detect reports whether image starts with the boot sector of a FAT filesystem.
func Detect(image io.ReaderAt) bool { return Size(image) > 0 }

// Size is how many bytes the filesystem at the start of image claims, or 0 if there is none.
func Size(image io.ReaderAt) int64 {
	boot := make([]byte, sectorSize)
	if volume.ReadFull(image, boot, 0) != nil {
		return 0
	}
	sector, media := le.Uint16(boot[11:]), boot[21]
	if bits.OnesCount16(sector) != 1 || sector < 512 || sector > 4096 || bits.OnesCount8(boot[13]) != 1 ||
		le.Uint16(boot[14:]) == 0 || boot[16] == 0 || media != 0xf0 && media < 0xf8 {
		return 0
	}
	if sectors := le.Uint16(boot[19:]); sectors != 0 {
		return int64(sectors) * int64(sector)
	}
	return int64(le.Uint32(boot[32:])) * int64(sector)
}

type reader struct {
	geometry
	image  io.ReaderAt
	table  []byte
	taken  []bool // by cluster
	volume *volume.Volume
}

type folder struct {
	path    string
	extents []volume.Extent
}

// Read lists an image of size bytes. Its label is the root folder's, or else the boot sector's.
func Read(image io.ReaderAt, size int64) (*volume.Volume, error) {
	r := &reader{image: image, volume: &volume.Volume{Names: volume.VFAT}}
	root, err := r.readHeader(size)
	if err != nil {
		return nil, err
	}
	for queue := []folder{{"", root}}; len(queue) > 0; queue = queue[1:] {
		children, err := r.list(queue[0])
		if err != nil {
			return nil, err
		}
		queue = append(queue, children...)
	}
	if r.volume.Label == "NO NAME" {
		r.volume.Label = ""
	}
	return r.volume, nil
}

func (r *reader) readHeader(size int64) (root []volume.Extent, err error) {
	claimed, boot := Size(r.image), make([]byte, sectorSize)
	if claimed == 0 || volume.ReadFull(r.image, boot, 0) != nil {
		return nil, volume.Damagedf("it has no FAT boot sector")
	}
	if claimed > size {
		return nil, volume.Truncated(size, claimed)
	}
	sector, extended := int64(le.Uint16(boot[11:])), boot[36:]
	r.geometry = geometry{
		reserved:    int64(le.Uint16(boot[14:])) * sector,
		tables:      int64(boot[16]),
		tableSize:   int64(le.Uint16(boot[22:])) * sector,
		rootSize:    align.Up(int64(le.Uint16(boot[17:]))*slotSize, sector),
		clusterSize: int64(boot[13]) * sector,
		bits:        16,
	}
	// Like Linux, know FAT32 by its header, since tools make it with too few clusters.
	if r.tableSize == 0 {
		r.bits = 32
		r.tableSize = int64(le.Uint32(boot[36:])) * sector
		extended = boot[64:]
	}
	r.clusters = (claimed - r.offset(firstCluster)) / r.clusterSize
	if r.bits == 16 && r.clusters <= maxClusters12 {
		r.bits = 12
	}
	r.clusters = min(r.clusters, r.tableSize*8/r.bits-firstCluster)
	if r.clusters < 1 {
		return nil, volume.Damagedf("its boot sector leaves no room for data")
	}
	if extended[2] == 0x29 {
		r.volume.Label = trimName(extended[7:18])
	}
	const onlyOneTableInUse = 0x80
	if err := r.readTable(r.bits != 32 || boot[40]&onlyOneTableInUse == 0); err != nil {
		return nil, err
	}
	if r.bits != 32 {
		return []volume.Extent{{Offset: r.rootOffset(), Size: r.rootSize}}, nil
	}
	root, _, err = r.chain(int64(le.Uint32(boot[44:])))
	if err != nil {
		return nil, volume.Damagedf("the root folder %v", err)
	}
	return root, nil
}

func (r *reader) readTable(mirrored bool) error {
	r.taken = make([]bool, firstCluster+r.clusters)
	r.table = make([]byte, ((firstCluster+r.clusters)*r.bits+7)/8)
	if err := volume.ReadFull(r.image, r.table, r.reserved); err != nil || r.tables == 1 || !mirrored {
		return err
	}
	mirror := make([]byte, len(r.table))
	if err := volume.ReadFull(r.image, mirror, r.reserved+r.tableSize); err != nil {
		return err
	}
	// The first two entries hold flags, which drivers do not always mirror.
	if flags := firstCluster * r.bits / 8; !bytes.Equal(r.table[flags:], mirror[flags:]) {
		return volume.Damagedf("its two allocation tables differ")
	}
	return nil
}

// chain follows clusters to their end. No cluster can be reached twice, so no loop can be followed.
func (r *reader) chain(cluster int64) (extents []volume.Extent, size int64, err error) {
	for ; cluster < r.endOfChain()-7 || size == 0; cluster = r.next(r.table, cluster) {
		if cluster < firstCluster || cluster >= firstCluster+r.clusters {
			return nil, 0, fmt.Errorf("leads to cluster %d, which holds no data", cluster)
		}
		if r.taken[cluster] {
			return nil, 0, fmt.Errorf("loops, or shares cluster %d with another entry", cluster)
		}
		r.taken[cluster] = true
		size += r.clusterSize
		if last := len(extents) - 1; last >= 0 && extents[last].Offset+extents[last].Size == r.offset(cluster) {
			extents[last].Size += r.clusterSize
		} else {
			extents = append(extents, volume.Extent{Offset: r.offset(cluster), Size: r.clusterSize})
		}
	}
	return extents, size, nil
}

// list adds a folder's entries and returns those that are folders.
func (r *reader) list(dir folder) (children []folder, err error) {
	content := volume.Join(r.image, dir.extents)
	data := make([]byte, min(content.Size(), (maxSlots+1)*slotSize))
	if err := volume.ReadFull(content, data, 0); err != nil {
		return nil, err
	}
	var long [][]byte
	for slot := range slices.Chunk(data, slotSize) {
		switch attributes := slot[11]; {
		case slot[0] == 0 && len(long) == 0:
			return children, nil
		case slot[0] == deleted || slot[0] == '.':
		case attributes&0x3f == attrLongName:
			long = append(long, slot)
			continue
		case attributes&attrLabel != 0:
			if dir.path == "" {
				r.volume.Label = trimName(slot[:11])
			}
		default:
			children, err = r.add(dir.path, long, slot, children)
			if err != nil {
				return nil, err
			}
		}
		long = long[:0]
	}
	if len(data) > maxSlots*slotSize {
		return nil, volume.Damagedf("the folder /%s has no end", dir.path)
	}
	return children, nil
}

func (r *reader) add(dir string, long [][]byte, slot []byte, children []folder) ([]folder, error) {
	name, sound := decodeName(long, slot)
	if !sound {
		return nil, volume.Damagedf("the folder /%s holds a broken long name", dir)
	}
	entry, err := r.entry(slot)
	if err != nil {
		return nil, volume.Damagedf("%s %v", strings.TrimPrefix(dir+"/"+name, "/"), err)
	}
	if !entry.Mode.IsDir() {
		_, err = r.volume.Add(dir, name, entry)
		return children, err
	}
	child := folder{extents: entry.Extents}
	entry.Extents = nil
	child.path, err = r.volume.Add(dir, name, entry)
	return append(children, child), err
}

func (r *reader) entry(slot []byte) (entry volume.Entry, err error) {
	entry = volume.Entry{Mode: 0o644, Size: int64(le.Uint32(slot[28:])), ModTime: decodeTime(slot[22:])}
	cluster := int64(le.Uint16(slot[26:]))
	if r.bits == 32 {
		cluster |= int64(le.Uint16(slot[20:])) << 16
	}
	if slot[11]&attrDir != 0 {
		entry.Mode, entry.Size = fs.ModeDir|0o755, 0
	} else if entry.Size == 0 {
		return entry, nil
	}
	var room int64
	entry.Extents, room, err = r.chain(cluster)
	if err != nil || entry.Mode.IsDir() {
		return entry, err
	}
	if room < entry.Size || room-entry.Size >= r.clusterSize {
		return entry, fmt.Errorf("has %d bytes in clusters that hold %d", entry.Size, room)
	}
	entry.Extents[len(entry.Extents)-1].Size -= room - entry.Size
	return entry, nil
}

// decodeName gives the name of slot. Long holds the slots before it, which store a long name, last part first.
func decodeName(long [][]byte, slot []byte) (name string, sound bool) {
	if len(long) == 0 {
		return shortName(slot), true
	}
	var units []uint16
	for i, part := range slices.Backward(long) {
		if int(part[0]&^lastLongSlot) != len(long)-i || part[13] != checksum(slot) {
			return "", false
		}
		for _, offset := range unitOffsets {
			units = append(units, le.Uint16(part[offset:]))
		}
	}
	if end := slices.Index(units, 0); end >= 0 {
		units = units[:end]
	}
	return string(utf16.Decode(units)), long[0][0]&lastLongSlot != 0
}

func shortName(slot []byte) string {
	const lowerBase, lowerExtension = 0x08, 0x10
	base, extension := trimName(slot[:8]), trimName(slot[8:11])
	if slot[12]&lowerBase != 0 {
		base = strings.ToLower(base)
	}
	if slot[12]&lowerExtension != 0 {
		extension = strings.ToLower(extension)
	}
	return strings.TrimSuffix(base+"."+extension, ".")
}

// trimName decodes a padded field. The image does not name its code page; 850 is that of mtools and dosfstools.
func trimName(field []byte) string {
	// Every byte has a character in this code page, so there is no error.
	text, _ := charmap.CodePage850.NewDecoder().Bytes(bytes.TrimRight(field, " \x00"))
	return string(text)
}
