package fat

import (
	"cmp"
	"errors"
	"fmt"

	"cfgdrive/internal/ondrive/align"
)

const (
	fixedDisk = 0xf8

	// mtools wants whole tracks.
	trackSectors = 32
	heads        = 2
	cylinderSize = trackSectors * heads * sectorSize

	// margin keeps the count of clusters away from the limits, about which drivers
	// differ by a few, even once the size is rounded up to a cylinder.
	margin = 16 + cylinderSize/sectorSize
)

// fit finds the smallest clusters and the narrowest table that hold a root of rootBytes and the other nodes.
func fit(rootBytes int64, nodes []*node) (g geometry, size int64, err error) {
	const (
		usualRoot, largestRoot = 512 * slotSize, 16384 * slotSize
		maxClusters32          = 1<<28 - 16
	)
	g = geometry{reserved: sectorSize, tables: 2, rootSize: align.Up(rootBytes, usualRoot), bits: 32}
	for _, g.clusterSize = range []int64{512, 1024, 2048, 4096} {
		g.clusters = 1
		for _, n := range nodes {
			g.clusters += align.Up(n.bytes, g.clusterSize) / g.clusterSize
		}
		if g.clusters <= maxClusters16-margin {
			g.bits = 16
			break
		}
	}
	switch {
	case g.bits == 32 || rootBytes > largestRoot:
		g.bits, g.reserved, g.rootSize = 32, 32*sectorSize, 0
		g.clusters = max(g.clusters+rootBytes/g.clusterSize, maxClusters16+margin)
	case g.clusters <= maxClusters12-margin:
		g.bits = 12
	default:
		g.clusters = max(g.clusters, maxClusters12+margin)
	}
	if g.clusters > maxClusters32-margin {
		return g, 0, errors.New("the content exceeds the limit of 1 TiB for a FAT drive")
	}
	g.tableSize = align.Up((g.clusters+margin)*g.bits/8, sectorSize)
	size = align.Up(g.offset(firstCluster+g.clusters), cylinderSize)
	g.clusters = (size - g.offset(firstCluster)) / g.clusterSize
	return g, size, nil
}

// putHeader writes the boot sector and, on FAT32, the summary and the copy of both.
func (g *geometry) putHeader(head []byte, size, free int64, label string, serial uint32) {
	extended := 36
	if g.bits == 32 {
		extended = 64
	}
	code := extended + 26
	copy(head, []byte{0xeb, byte(code - 2), 0x90})
	copy(head[3:], "MSWIN4.1") // The name that drivers are least surprised by.
	le.PutUint16(head[11:], sectorSize)
	head[13] = byte(g.clusterSize / sectorSize)
	le.PutUint16(head[14:], uint16(g.reserved/sectorSize))
	head[16] = byte(g.tables)
	le.PutUint16(head[17:], uint16(g.rootSize/slotSize))
	if sectors := size / sectorSize; sectors < 1<<16 {
		le.PutUint16(head[19:], uint16(sectors))
	} else {
		le.PutUint32(head[32:], uint32(sectors))
	}
	head[21] = fixedDisk
	le.PutUint16(head[24:], trackSectors)
	le.PutUint16(head[26:], heads)
	head[extended], head[extended+2] = 0x80, 0x29
	le.PutUint32(head[extended+3:], serial)
	copy(head[extended+7:], fmt.Sprintf("%-11sFAT%-5d", cmp.Or(label, "NO NAME"), g.bits))
	copy(head[code:], "\xcd\x18\xeb\xfe") // int 18h: a BIOS that starts this disk goes on to the next
	copy(head[510:], "\x55\xaa")
	if g.bits != 32 {
		le.PutUint16(head[22:], uint16(g.tableSize/sectorSize))
		return
	}

	const summarySector, copySector = 1, 6
	le.PutUint32(head[36:], uint32(g.tableSize/sectorSize))
	le.PutUint32(head[44:], firstCluster)
	le.PutUint16(head[48:], summarySector)
	le.PutUint16(head[50:], copySector)
	summary := head[summarySector*sectorSize:]
	copy(summary, "RRaA")
	copy(summary[484:], "rrAa")
	le.PutUint32(summary[488:], uint32(firstCluster+g.clusters-free))
	le.PutUint32(summary[492:], 0xffffffff) // no hint where to allocate
	copy(summary[510:], "\x55\xaa")
	copy(head[copySector*sectorSize:], head[:2*sectorSize])
}
