package disk

import (
	"encoding/binary"
	"io"

	"cfgdrive/seed/image/volume"
)

// A qcow2 file maps the disk's clusters through two levels of tables. This reader is our own because
// go-qcow2reader allocates whatever a damaged header asks for, follows loops of backing files, and unpacks a
// compressed cluster again for each read.

const qcowMagic = "QFI\xfb"

// The features that a reader must know.
const (
	featureDirty = 1 << iota // only the reference counts are stale
	featureCorrupt
	featureDataFile
	featureCompression
	featureSubclusters
	featureFirstUnknown
)

// The parts of a table's entry.
const (
	entryZero       = 1
	entryCompressed = 1 << 62
	entryOffset     = 0x00ff_ffff_ffff_fe00
)

const (
	subclusters   = 32
	maxTableBytes = 256 << 20 // enough for 2 TiB of data in the usual clusters
)

type qcowHeader struct {
	Magic, Version           uint32
	BackingOffset            uint64
	BackingSize, ClusterBits uint32
	Size                     int64
	Encryption, TableCount   uint32
	TablesOffset             int64
	_                        [24]byte // reference counts and snapshots

	// Version 3 goes on.
	Features    uint64
	_           [20]byte
	Length      uint32
	Compression uint8
}

type qcow2 struct {
	file        *io.SectionReader
	header      qcowHeader
	clusterSize int64
	entrySize   int64
	tables      [][]byte // of the second level; nil for one that maps nothing
	unpacker    *unpacker

	backingName, backingFormat string
	backing                    layer
}

func openQcow2(file *io.SectionReader, options Options) (*qcow2, error) {
	q := &qcow2{file: file, entrySize: 8}
	if err := binary.Read(io.NewSectionReader(file, 0, file.Size()), binary.BigEndian, &q.header); err != nil {
		return nil, volume.Damagedf("its qcow2 header is cut off")
	}
	const version2Length, version3Length = 72, 104
	h := &q.header
	if h.Version < 3 {
		h.Features = 0
		h.Length = version2Length
	}
	if h.Length <= version3Length {
		h.Compression = 0
	}
	if options.Alone && (h.BackingOffset != 0 || h.Features&featureDataFile != 0) {
		return nil, ErrNotAlone
	}
	if err := h.check(); err != nil {
		return nil, err
	}
	q.clusterSize = 1 << h.ClusterBits
	if h.Features&featureSubclusters != 0 {
		q.entrySize = 16
	}
	q.unpacker = newUnpacker(file, q.clusterSize, h.Compression == 1)
	if err := q.readBackingName(); err != nil {
		return nil, err
	}
	return q, q.readTables()
}

func (h *qcowHeader) check() error {
	const longestName = 1023
	switch {
	case h.Version != 2 && h.Version != 3:
		return volume.Unsupportedf("it is qcow version %d", h.Version)
	case h.Encryption != 0:
		return volume.Unsupportedf("it is encrypted")
	case h.Features&featureDataFile != 0:
		return volume.Unsupportedf("it keeps its data in an external file")
	case h.Features >= featureFirstUnknown || h.Compression > 1:
		return volume.Unsupportedf("it has an unknown qcow2 feature")
	case h.Features&featureCorrupt != 0:
		return volume.Damagedf("QEMU has marked it as corrupt")
	case h.ClusterBits < 9 || h.ClusterBits > 21 || h.Size < 0 || h.Size > 1<<60 || h.TablesOffset < 0,
		h.BackingOffset != 0 && (h.BackingOffset > 1<<h.ClusterBits || h.BackingSize > longestName):
		return volume.Damagedf("its qcow2 header has impossible sizes")
	}
	return nil
}

// readBackingName also finds that file's format, among the extensions between the header and the name.
func (q *qcow2) readBackingName() error {
	const formatExtension = 0xe2792aca
	h := &q.header
	if h.BackingOffset == 0 {
		return nil
	}
	start := make([]byte, h.BackingOffset+uint64(h.BackingSize))
	if err := volume.ReadFull(q.file, start, 0); err != nil {
		return err
	}
	q.backingName = string(start[h.BackingOffset:])
	for at := uint64(h.Length); at+8 <= h.BackingOffset; {
		kind, size := binary.BigEndian.Uint32(start[at:]), uint64(binary.BigEndian.Uint32(start[at+4:]))
		at += 8
		if kind == 0 || at+size > h.BackingOffset {
			break
		}
		if kind == formatExtension {
			q.backingFormat = string(start[at : at+size])
		}
		at += (size + 7) &^ 7
	}
	return nil
}

// tableSpan is how much of the disk one table of the second level maps.
func (q *qcow2) tableSpan() int64 { return q.clusterSize / q.entrySize * q.clusterSize }

// readTables reads the whole map, which is small, and so finds a download that was cut off.
func (q *qcow2) readTables() error {
	const mostTables = 4 << 20 // as in QEMU
	count := (q.Size() + q.tableSpan() - 1) / q.tableSpan()
	if count > int64(q.header.TableCount) || count > mostTables || 8*count > q.file.Size() {
		return volume.Damagedf("its qcow2 tables do not cover its size")
	}
	top := make([]byte, 8*count)
	if err := volume.ReadFull(q.file, top, q.header.TablesOffset); err != nil {
		return err
	}
	q.tables = make([][]byte, count)
	var total int64
	for i := range q.tables {
		offset := int64(binary.BigEndian.Uint64(top[8*i:]) & entryOffset)
		if offset == 0 {
			continue
		}
		total += q.clusterSize
		switch {
		case total > q.file.Size():
			return volume.Truncated(q.file.Size(), total)
		case total > maxTableBytes:
			return volume.Unsupportedf("it is past the limit of %d MiB of qcow2 tables", maxTableBytes>>20)
		}
		q.tables[i] = make([]byte, q.clusterSize)
		if err := volume.ReadFull(q.file, q.tables[i], offset); err != nil {
			return err
		}
		if err := q.checkTable(q.tables[i]); err != nil {
			return err
		}
	}
	return nil
}

func (q *qcow2) checkTable(table []byte) error {
	for at := int64(0); at < q.clusterSize; at += q.entrySize {
		entry := binary.BigEndian.Uint64(table[at:])
		offset := int64(entry & entryOffset)
		switch {
		case entry&entryCompressed != 0:
			offset = q.packedAt(entry).Offset
		case entry&entryZero != 0:
			continue
		case offset%q.clusterSize != 0:
			return volume.Damagedf("a qcow2 cluster is out of place")
		}
		if offset >= q.file.Size() {
			return volume.Truncated(q.file.Size(), offset+q.clusterSize)
		}
	}
	return nil
}

// packedAt gives the place of a compressed cluster. Its size is rounded up to the end of a sector.
func (q *qcow2) packedAt(entry uint64) volume.Extent {
	offsetBits := 62 - (q.header.ClusterBits - 8)
	offset := int64(entry & (1<<offsetBits - 1))
	sectors := int64(entry&(entryCompressed-1))>>offsetBits + 1
	return volume.Extent{Offset: offset, Size: sectors*512 - offset%512}
}

func (q *qcow2) Size() int64 { return q.header.Size }

type storage int

const (
	inBacking storage = iota
	asZeros
	asPlain
	asPacked
)

// A stretch is bytes of the disk that are stored in one way.
type stretch struct {
	storage
	length int64
	inFile volume.Extent // for asPlain, only the offset
}

// locate gives the stretch that starts at offset.
func (q *qcow2) locate(offset int64) stretch {
	table := q.tables[offset/q.tableSpan()]
	if table == nil {
		return q.unmapped(offset, q.tableSpan()-offset%q.tableSpan())
	}
	raw := table[offset%q.tableSpan()/q.clusterSize*q.entrySize:]
	entry, within := binary.BigEndian.Uint64(raw), offset%q.clusterSize
	length := q.clusterSize - within
	if entry&entryCompressed != 0 {
		return stretch{asPacked, length, q.packedAt(entry)}
	}
	isZero, isPlain := entry&entryZero != 0, entry&entryOffset != 0
	if q.header.Features&featureSubclusters != 0 {
		size := q.clusterSize / subclusters
		bitmaps := binary.BigEndian.Uint64(raw[8:]) >> (within / size)
		isZero = bitmaps>>subclusters&1 != 0
		isPlain = bitmaps&1 != 0
		length = size - within%size
	}
	switch {
	case isZero:
		return stretch{storage: asZeros, length: length}
	case isPlain:
		return stretch{asPlain, length, volume.Extent{Offset: int64(entry&entryOffset) + within}}
	}
	return q.unmapped(offset, length)
}

func (q *qcow2) unmapped(offset, length int64) stretch {
	if q.backing == nil || offset >= q.backing.Size() {
		return stretch{storage: asZeros, length: length}
	}
	return stretch{storage: inBacking, length: min(length, q.backing.Size()-offset)}
}

// ReadAt must be given a range inside the disk.
func (q *qcow2) ReadAt(p []byte, offset int64) (done int, err error) {
	for done < len(p) {
		s := q.locate(offset)
		part := p[done:][:min(s.length, int64(len(p)-done))]
		switch s.storage {
		case inBacking:
			err = volume.ReadFull(q.backing, part, offset)
		case asZeros:
			clear(part)
		case asPlain:
			err = volume.ReadFull(q.file, part, s.inFile.Offset)
		case asPacked:
			err = q.unpacker.read(part, offset, s.inFile)
		}
		if err != nil {
			return done, err
		}
		done += len(part)
		offset += int64(len(part))
	}
	return done, nil
}

func (q *qcow2) next(offset int64) (length int64, isData bool, err error) {
	s := q.locate(offset)
	if s.storage != inBacking {
		return s.length, s.storage != asZeros, nil
	}
	length, isData, err = q.backing.next(offset)
	return min(length, s.length), isData, err
}
