package iso

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"cfgdrive/seed/image/volume"
)

// walker lists one of an image's directory trees.
type walker struct {
	image  io.ReaderAt
	size   int64
	volume *volume.Volume

	visited  map[int64]bool // folders, by offset
	budget   int64          // bytes of folders and continuation areas that the image can still hold
	suspSkip int            // bytes before the Rock Ridge fields of each record

	window   []byte // the last read
	windowAt int64
}

func newWalker(image io.ReaderAt, h *Header) *walker {
	return &walker{
		image: image, size: h.Size, budget: 2 * h.Size, visited: map[int64]bool{},
		volume: &volume.Volume{Label: h.Label, Names: volume.Plain},
	}
}

// storedRecord is a directory record as it lies in the image.
type storedRecord []byte

func (r storedRecord) flags() byte  { return r[recordFlags] }
func (r storedRecord) name() []byte { return r[recordName:][:r[recordNameLen]] }
func (r storedRecord) isDot() bool  { return r[recordNameLen] == 1 && r[recordName] <= 1 }

func (r storedRecord) systemUse(skip int) []byte {
	return r[min(len(r), recordName+int(r[recordNameLen]|1)+skip):]
}

type storedFolder struct {
	path string
	volume.Extent
}

func (w *walker) walk(descriptor []byte) error {
	root, err := w.extent(storedRecord(descriptor[156:190]))
	if err != nil {
		return volume.Damagedf("the root folder %v", err)
	}
	for queue := []storedFolder{{"", root}}; len(queue) > 0; queue = queue[1:] {
		records, err := w.records(queue[0])
		if err != nil {
			return err
		}
		if w.visited[queue[0].Offset] {
			return volume.Damagedf("its folders form a loop at /%s", queue[0].path)
		}
		w.visited[queue[0].Offset] = true
		for len(records) > 0 {
			// The records of a file in several extents follow each other.
			count := 1 + slices.IndexFunc(records, func(r storedRecord) bool { return r.flags()&flagMoreExtents == 0 })
			if count == 0 {
				return volume.Damagedf("the last file of /%s lacks its end", queue[0].path)
			}
			queue, err = w.list(queue, records[:count])
			if err != nil {
				return err
			}
			records = records[count:]
		}
	}
	return nil
}

// list adds one entry of the folder queue[0], and queues it if it is a folder itself.
func (w *walker) list(queue []storedFolder, parts []storedRecord) ([]storedFolder, error) {
	first, dir := parts[0], queue[0].path
	if first.isDot() || first.flags()&flagAssociated != 0 {
		return queue, nil
	}
	rock, err := w.rockRidge(first)
	if err != nil {
		return nil, fmt.Errorf("%w, in /%s", err, dir)
	}
	if rock.relocated {
		return queue, nil
	}
	name := rock.name
	if name == "" {
		name = w.storedName(first)
	}
	entry, err := w.entry(parts, &rock)
	if err != nil {
		return nil, volume.Damagedf("%s %v", strings.TrimPrefix(dir+"/"+name, "/"), err)
	}
	if !entry.Mode.IsDir() {
		_, err = w.volume.Add(dir, name, entry)
		return queue, err
	}
	child := storedFolder{name, entry.Extents[0]}
	if dir == "" && w.holdsOnlyRelocated(child) {
		return queue, nil
	}
	entry.Size, entry.Extents = 0, nil
	child.path, err = w.volume.Add(dir, name, entry)
	return append(queue, child), err
}

func (w *walker) entry(parts []storedRecord, rock *rockFields) (entry volume.Entry, err error) {
	first := parts[0]
	if rock.child != 0 {
		first, err = w.dot(rock.child)
		if err != nil {
			return entry, fmt.Errorf("was moved to no folder: %w", err)
		}
		parts = []storedRecord{first}
	}
	entry = volume.Entry{Mode: 0o644, ModTime: decodeTime(first[recordTime:])}
	if first.flags()&flagDirectory != 0 {
		entry.Mode = fs.ModeDir | 0o755
	}
	if err := rock.describe(&entry); err != nil {
		return entry, err
	}
	if !entry.Mode.IsDir() && !entry.Mode.IsRegular() {
		return entry, nil
	}
	for _, part := range parts {
		extent, err := w.extent(part)
		if err != nil {
			return entry, err
		}
		if string(part.name()) != string(first.name()) {
			return entry, errors.New("continues under another name")
		}
		entry.Extents = append(entry.Extents, extent)
		entry.Size += extent.Size
	}
	if entry.Size > w.size {
		return entry, errors.New("is larger than the image")
	}
	return entry, nil
}

func (w *walker) extent(r storedRecord) (volume.Extent, error) {
	block, blockSound := readBothEndian(r[recordSector:])
	size, sizeSound := readBothEndian(r[recordSize:])
	extent := volume.Extent{Offset: (block + int64(r[1])) * SectorSize, Size: size}
	switch {
	case !blockSound || !sizeSound:
		return extent, errors.New("has two addresses or sizes")
	case size == 0: // Writers give empty files any address.
		return volume.Extent{}, nil
	case extent.Offset+size > w.size:
		return extent, errors.New("lies past the image's end")
	case r[26] != 0 || r[27] != 0:
		return extent, errors.New("is interleaved")
	}
	return extent, nil
}

// read returns bytes that last until the next read.
// Folders mostly lie one after another, so it reads ahead while the reads come in order.
func (w *walker) read(extent volume.Extent) ([]byte, error) {
	const ahead = 64 << 10
	start := extent.Offset - w.windowAt
	if start < 0 || start+extent.Size > int64(len(w.window)) {
		size := extent.Size
		if start >= 0 && start <= int64(len(w.window))+SectorSize {
			size = max(size, min(ahead, w.size-extent.Offset))
		}
		w.window = slices.Grow(w.window[:0], int(size))[:size]
		w.windowAt = extent.Offset
		start = 0
		if err := volume.ReadFull(w.image, w.window, extent.Offset); err != nil {
			w.window = nil
			return nil, err
		}
	}
	return w.window[start:][:extent.Size], nil
}

// records reads a folder. Its first record is the folder's own.
func (w *walker) records(dir storedFolder) ([]storedRecord, error) {
	w.budget -= dir.Size
	if w.budget < 0 {
		return nil, volume.Damagedf("its folders overlap at /%s", dir.path)
	}
	data, err := w.read(dir.Extent)
	if err != nil {
		return nil, err
	}
	records := make([]storedRecord, 0, 8)
	for block := range slices.Chunk(data, SectorSize) {
		for len(block) > 0 && block[0] != 0 {
			length := int(block[0])
			if length <= recordName || length > len(block) ||
				block[recordNameLen] == 0 || recordName+int(block[recordNameLen]) > length {
				return nil, volume.Damagedf("the folder /%s holds a broken record", dir.path)
			}
			records = append(records, slices.Clone(block[:length]))
			block = block[length:]
		}
		// Linux would show the folder without the records that follow a zeroed length.
		if slices.ContainsFunc(block[:min(len(block), recordName)], func(b byte) bool { return b != 0 }) {
			return nil, volume.Damagedf("the folder /%s holds a broken record", dir.path)
		}
	}
	if len(records) == 0 || !records[0].isDot() || records[0].flags()&flagDirectory == 0 {
		return nil, volume.Damagedf("there is no folder where /%s should be", dir.path)
	}
	return records, nil
}

// dot reads the first record of the folder at offset.
func (w *walker) dot(offset int64) (storedRecord, error) {
	if offset+SectorSize > w.size {
		return nil, volume.Damagedf("a folder lies past its end")
	}
	w.budget += SectorSize // The folder is charged when it is listed.
	records, err := w.records(storedFolder{Extent: volume.Extent{Offset: offset, Size: SectorSize}})
	if err != nil {
		return nil, err
	}
	return records[0], nil
}

// storedName is a record's own name without its version, as Linux shows it.
func (w *walker) storedName(r storedRecord) string {
	if w.volume.Names == volume.Joliet {
		return strings.TrimSuffix(decodeUCS2(r.name()), ";1")
	}
	name := slices.Clone(r.name())
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			name[i] += 'a' - 'A'
		}
	}
	return strings.TrimSuffix(strings.TrimSuffix(string(name), ";1"), ".")
}

func decodeUCS2(data []byte) string {
	units := make([]uint16, 0, maxRecord/2)
	for ; len(data) >= 2; data = data[2:] {
		units = append(units, binary.BigEndian.Uint16(data))
	}
	return string(utf16.Decode(units))
}

// decodeTime reads the seven-byte form, whose zone is in quarters of an hour.
func decodeTime(t []byte) time.Time {
	minute := int(t[4]) - 15*int(int8(t[6]))
	return time.Date(1900+int(t[0]), time.Month(t[1]), int(t[2]), int(t[3]), minute, int(t[5]), 0, time.UTC)
}
