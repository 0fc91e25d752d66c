// Package fat writes and reads FAT12, FAT16 and FAT32 filesystems with long names.
//
// Write sizes a filesystem to fit a tree, lays it out whole, and then fills it
// straight from the sources, so its time grows with the tree and no faster. FAT
// has no links and no modes: Write leaves them out, and Check names what FAT
// cannot hold at all. Read lists any FAT image and refuses a damaged one.
package fat

import (
	"encoding/binary"
	"time"
)

const (
	sectorSize   = 512
	slotSize     = 32 // of one directory entry
	firstCluster = 2
	maxSlots     = 65536 // in one folder

	// The number of clusters alone decides how wide the table's entries are.
	maxClusters12 = 4084
	maxClusters16 = 65524

	attrLabel    = 0x08
	attrDir      = 0x10
	attrArchive  = 0x20
	attrLongName = 0x0f

	lastLongSlot = 0x40
	deleted      = 0xe5
	unitsPerSlot = 13
)

// unitOffsets says where in its slot each UTF-16 unit of a long name lies.
var unitOffsets = [unitsPerSlot]int{1, 3, 5, 7, 9, 14, 16, 18, 20, 22, 24, 28, 30}

var le = binary.LittleEndian

// geometry is where the parts of a filesystem lie. Sizes are in bytes.
type geometry struct {
	reserved    int64 // before the first table
	tables      int64
	tableSize   int64
	rootSize    int64 // 0 on FAT32, whose root is a chain like any folder
	clusterSize int64
	clusters    int64
	bits        int64
}

func (g *geometry) rootOffset() int64 { return g.reserved + g.tables*g.tableSize }

func (g *geometry) offset(cluster int64) int64 {
	return g.rootOffset() + g.rootSize + (cluster-firstCluster)*g.clusterSize
}

// endOfChain is the highest value of a table entry. The seven below it mean the same.
func (g *geometry) endOfChain() int64 { return 1<<min(g.bits, 28) - 1 }

// next reads a cluster's entry in the table.
func (g *geometry) next(table []byte, cluster int64) int64 {
	bit := cluster * g.bits
	if g.bits == 32 {
		return int64(le.Uint32(table[bit/8:])) & g.endOfChain()
	}
	return int64(le.Uint16(table[bit/8:])) >> (bit % 8) & g.endOfChain()
}

// link sets a cluster's entry in the table, which must have been zero.
func (g *geometry) link(table []byte, cluster, next int64) {
	bit := cluster * g.bits
	if g.bits == 32 {
		le.PutUint32(table[bit/8:], uint32(next))
		return
	}
	le.PutUint16(table[bit/8:], le.Uint16(table[bit/8:])|uint16(next<<(bit%8)))
}

// checksum ties the slots of a long name to their short one.
func checksum(shortName []byte) (sum byte) {
	for _, c := range shortName[:11] {
		sum = sum>>1 + sum<<7 + c
	}
	return sum
}

// FAT keeps local time with no zone. Linux takes it as UTC unless told otherwise.
func decodeTime(field []byte) time.Time {
	clock, date := int(le.Uint16(field)), int(le.Uint16(field[2:]))
	return time.Date(1980+date>>9, time.Month(date>>5&15), date&31, clock>>11, clock>>5&63, clock&31*2, 0, time.UTC)
}
