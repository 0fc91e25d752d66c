package iso

import (
	"slices"
	"strings"
)

const (
	maxRecord   = 254 // even, as a record's length must be
	maxEntry    = 255
	pointerSize = 28 // a CE entry

	unixType = 0o170000
	unixFile = 0o100000
	unixDir  = 0o040000
	unixLink = 0o120000

	// Flags of NM and SL entries, and of a link's components.
	continues       = 0x01
	componentSelf   = 0x02
	componentParent = 0x04
	componentRoot   = 0x08
)

// rockRidge encodes the system use entries of one folder's records. What does
// not fit a record goes to an overflow area that a CE entry points to.
type rockRidge struct {
	scratch  []byte
	spilled  [][]byte // the entries of each record that overflowed
	pointers []int    // where those records' CE entries are in the hierarchy's data
}

func appendEntry(entries []byte, signature string, size int) (grown, body []byte) {
	start := len(entries)
	entries = append(append(entries, signature[0], signature[1], byte(4+size), 1), make([]byte, size)...)
	return entries, entries[start+4:]
}

// modeToStamp is how far a record's time lies after its mode: PX's body, then TF's head and flags.
const modeToStamp = 32 + 5

func (b blank) mode() int64 {
	switch {
	case b.folder != nil:
		return unixDir | int64(b.folder.Mode.Perm())
	case b.file.IsLink():
		return unixLink | int64(b.file.Mode.Perm())
	}
	return unixFile | int64(b.file.Mode.Perm())
}

// appendEntries adds b's entries to its record. It returns the offsets of the
// time and, if something overflowed, of the CE entry.
func (r *rockRidge) appendEntries(record []byte, id string, b blank) (_ []byte, stamp, pointer int) {
	n, links := b.file, int64(1)
	if b.folder != nil {
		n, links = b.folder.node, b.folder.links
	}
	isRoot := id == selfID && b.folder.number == 1
	if isRoot {
		record = append(record, 'S', 'P', 7, 1, 0xbe, 0xef, 0)
	}
	record, attributes := appendEntry(record, "PX", 32) // Owner and group stay 0.
	putBoth32(attributes[8:], links)
	record, times := appendEntry(record, "TF", 8)
	times[0] = 0x02 // only the time of modification
	stamp = len(record) - 7

	rest := r.scratch[:0]
	switch {
	case isRoot:
		rest = appendExtensionReference(rest)
	case id != selfID && id != parentID:
		rest = appendName(rest, n.Name)
	}
	if n.IsLink() {
		rest = appendTarget(rest, n.Target)
	}
	r.scratch = rest
	if len(record)+len(rest) <= maxRecord {
		return append(record, rest...), stamp, 0
	}
	r.spilled = append(r.spilled, slices.Clone(rest))
	pointer = len(record)
	record, _ = appendEntry(record, "CE", pointerSize-4)
	return record, stamp, pointer
}

// appendExtensionReference names the extension, in the words that its standard prescribes.
func appendExtensionReference(entries []byte) []byte {
	const (
		id         = "RRIP_1991A"
		descriptor = "THE ROCK RIDGE INTERCHANGE PROTOCOL PROVIDES SUPPORT FOR POSIX FILE SYSTEM SEMANTICS"
		source     = "PLEASE CONTACT DISC PUBLISHER FOR SPECIFICATION SOURCE.  SEE PUBLISHER IDENTIFIER IN PRIMARY VOLUME DESCRIPTOR FOR CONTACT INFORMATION."
	)
	entries, body := appendEntry(entries, "ER", 4+len(id+descriptor+source))
	copy(body, append([]byte{byte(len(id)), byte(len(descriptor)), byte(len(source)), 1}, id+descriptor+source...))
	return entries
}

func appendName(entries []byte, name string) []byte {
	for name != "" {
		var body []byte
		entries, body = appendEntry(entries, "NM", 1+min(len(name), maxEntry-5))
		copied := copy(body[1:], name)
		name = name[copied:]
		if name != "" {
			body[0] = continues
		}
	}
	return entries
}

// appendTarget writes SL entries. Readers disagree on whether a slash stands
// between two of them, so every cut falls inside a component, where none can.
func appendTarget(entries []byte, target string) []byte {
	start := len(entries)
	entries, _ = appendEntry(entries, "SL", 1)
	add := func(flags byte, text string) {
		entries = append(append(entries, flags, byte(len(text))), text...)
		entries[start+2] = byte(len(entries) - start)
	}
	if rest, absolute := strings.CutPrefix(target, "/"); absolute {
		add(componentRoot, "")
		target = rest
		if target == "" {
			return entries
		}
	}
	for component := range strings.SplitSeq(target, "/") {
		flags := map[string]byte{".": componentSelf, "..": componentParent}[component]
		// Each whole component leaves room to start the next.
		for room := maxEntry - (len(entries) - start) - 2; len(component)+3 > room; room = maxEntry - 5 - 2 {
			cut := min(room, max(len(component)-1, 0))
			add(continues, component[:cut])
			entries[start+4] = continues
			start = len(entries)
			entries, _ = appendEntry(entries, "SL", 1)
			component, flags = component[cut:], 0
		}
		if flags != 0 {
			component = ""
		}
		add(flags, component)
	}
	return entries
}

// appendOverflow appends the spilled entries to data, which ends at the start
// of sector, and points each record at its own. An area may not cross a sector,
// so a long one is a chain.
func (r *rockRidge) appendOverflow(data []byte, sector int64) []byte {
	begin := len(data)
	for i, entries := range r.spilled {
		for pointer := r.pointers[i]; len(entries) > 0; {
			size, chained := len(entries), len(entries) > SectorSize
			if chained {
				for size = 0; size+int(entries[size+2])+pointerSize <= SectorSize; {
					size += int(entries[size+2])
				}
			}
			if chained || len(data)%SectorSize+size > SectorSize {
				data = padToSector(data)
			}
			at := len(data)
			data, entries = append(data, entries[:size]...), entries[size:]
			if chained {
				data, _ = appendEntry(data, "CE", pointerSize-4)
			}
			putBoth32(data[pointer+4:], sector+int64(at-begin)/SectorSize)
			putBoth32(data[pointer+12:], int64(at%SectorSize))
			putBoth32(data[pointer+20:], int64(len(data)-at))
			pointer = len(data) - pointerSize
		}
	}
	return data
}
