package iso

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"cfgdrive/seed/image/volume"
)

// maxContinuations is as many areas as Linux follows for one record.
const maxContinuations = 32

// rockFields is what Rock Ridge adds to a directory record.
type rockFields struct {
	name       string
	mode       uint32 // as in stat(2); 0 if not given
	modTime    time.Time
	target     []byte
	separate   bool  // the target's next component follows a slash
	child      int64 // where a deep folder was moved to
	relocated  bool  // this record is that folder, where it was moved to
	compressed bool

	next volume.Extent // the continuation area
}

func (w *walker) detectRockRidge(primary []byte) (bool, error) {
	root, err := w.extent(storedRecord(primary[156:190]))
	if err != nil {
		return false, volume.Damagedf("the root folder %v", err)
	}
	dot, err := w.dot(root.Offset)
	if err != nil {
		return false, err
	}
	const xaSize = 14 // CD-ROM XA's own fields come first
	for _, skip := range []int{0, xaSize} {
		if fields := dot.systemUse(skip); len(fields) >= 7 && string(fields[:6]) == "SP\x07\x01\xbe\xef" {
			w.suspSkip = max(skip, int(fields[6]))
			return true, nil
		}
	}
	return false, nil
}

func (w *walker) rockRidge(r storedRecord) (rock rockFields, err error) {
	if w.volume.Names != volume.RockRidge {
		return rock, nil
	}
	fields := r.systemUse(w.suspSkip)
	for range maxContinuations {
		if !rock.parse(fields) {
			return rock, volume.Damagedf("a Rock Ridge field is broken")
		}
		if rock.compressed {
			return rock, errors.New("the image has files compressed with zisofs, which cfgdrive does not read")
		}
		if rock.next.Size == 0 {
			return rock, nil
		}
		fields, err = w.continuation(rock.next)
		if err != nil {
			return rock, err
		}
		rock.next = volume.Extent{}
	}
	return rock, volume.Damagedf("Rock Ridge continuation areas form a loop")
}

func (w *walker) continuation(area volume.Extent) ([]byte, error) {
	start := area.Offset % SectorSize
	w.budget -= area.Size
	if w.budget < 0 || start+area.Size > SectorSize || area.Offset+area.Size > w.size {
		return nil, volume.Damagedf("a Rock Ridge continuation area is out of bounds")
	}
	return w.read(area)
}

// parse takes in one area of fields and reports whether they are sound.
func (rock *rockFields) parse(fields []byte) bool {
	for len(fields) >= 4 && fields[0] != 0 && string(fields[:2]) != "ST" {
		length := int(fields[2])
		if length < 4 || length > len(fields) || !rock.take(string(fields[:2]), fields[4:length]) {
			return false
		}
		fields = fields[length:]
	}
	return true
}

func (rock *rockFields) take(signature string, body []byte) (sound bool) {
	sound = true
	number := func(i int) int64 {
		if len(body) < 8*(i+1) {
			sound = false
			return 0
		}
		value, agree := readBothEndian(body[8*i:])
		sound = sound && agree
		return value
	}
	switch signature {
	case "CE":
		rock.next = volume.Extent{Offset: number(0)*SectorSize + number(1), Size: number(2)}
	case "PX":
		rock.mode = uint32(number(0))
	case "CL":
		rock.child = number(0) * SectorSize
	case "RE":
		rock.relocated = true
	case "ZF":
		rock.compressed = true
	case "NM":
		sound = len(body) > 0
		if sound {
			rock.name += string(body[1:])
		}
	case "SL":
		return len(body) > 0 && rock.takeLink(body[1:])
	case "TF":
		rock.takeTime(body)
	}
	return sound
}

func (rock *rockFields) takeLink(components []byte) bool {
	for len(components) > 0 {
		if len(components) < 2 || 2+int(components[1]) > len(components) {
			return false
		}
		flags, text := components[0], components[2:2+int(components[1])]
		components = components[2+len(text):]
		if rock.separate {
			rock.target = append(rock.target, '/')
		}
		switch {
		case flags&componentSelf != 0:
			text = []byte(".")
		case flags&componentParent != 0:
			text = []byte("..")
		case flags&componentRoot != 0:
			text = []byte("/")
		}
		rock.target = append(rock.target, text...)
		rock.separate = flags&(continues|componentRoot) == 0
	}
	return true
}

// takeTime reads the time of modification, which follows that of creation if there is one.
func (rock *rockFields) takeTime(body []byte) {
	const created, modified, longForm = 1, 2, 0x80
	if len(body) == 0 || body[0]&(modified|longForm) != modified {
		return
	}
	if start := 1 + 7*int(body[0]&created); len(body) >= start+7 {
		rock.modTime = decodeTime(body[start:])
	}
}

// describe lays the fields over what the plain record said.
func (rock *rockFields) describe(entry *volume.Entry) error {
	if !rock.modTime.IsZero() {
		entry.ModTime = rock.modTime
	}
	kind := entry.Mode.Type()
	if rock.mode != 0 {
		entry.Mode = kind | fs.FileMode(rock.mode).Perm()
	}
	switch format := rock.mode & unixType; {
	case rock.child != 0 || format == 0 && rock.target == nil:
	case kind.IsDir() != (format == unixDir):
		return errors.New("is both a folder and a file")
	case format == unixLink || format == 0:
		entry.Mode, entry.Target = fs.ModeSymlink|0o777, string(rock.target)
		if entry.Target == "" || strings.Contains(entry.Target, "\x00") {
			return errors.New("is a link without a target")
		}
	case format != unixDir && format != unixFile:
		entry.Mode |= fs.ModeIrregular
	}
	return nil
}

// holdsOnlyRelocated recognises the folder, often rr_moved, that a writer made
// for those that lay too deep. What is wrong with any other is reported when it is listed.
func (w *walker) holdsOnlyRelocated(dir storedFolder) bool {
	if w.volume.Names != volume.RockRidge || !strings.EqualFold(strings.TrimLeft(dir.path, "._"), "rr_moved") {
		return false
	}
	records, _ := w.records(dir)
	return len(records) > 2 && !slices.ContainsFunc(records[2:], func(r storedRecord) bool {
		rock, _ := w.rockRidge(r)
		return !rock.relocated
	})
}
