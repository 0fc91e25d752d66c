package iso

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// The identifiers of "." and "..".
const (
	selfID   = "\x00"
	parentID = "\x01"
)

const (
	plainLimit  = 30  // characters, at interchange level 2 and above
	jolietLimit = 103 // UTF-16 units: past the standard's 64, as with -joliet-long, which Windows reads
)

// identified is a node with its name in one hierarchy.
type identified struct {
	*node
	id string
}

// identify gives each child a unique identifier and sorts by it. Rock Ridge
// carries the exact names; these serve readers without it. Joliet has no links.
func identify(children []node, joliet bool) []identified {
	spell := plainID
	if joliet {
		spell = jolietID
	}
	named := make([]identified, 0, len(children))
	for i := range children {
		if child := &children[i]; !joliet || !child.IsLink() {
			named = append(named, identified{child, spell(child, "")})
		}
	}
	byID := func(a, b identified) int { return strings.Compare(a.id, b.id) }
	slices.SortStableFunc(named, byID)
	if numberClashes(named, spell) {
		slices.SortFunc(named, byID)
	}
	for i := range named {
		switch {
		case joliet || named[i].IsDir():
		case strings.Contains(named[i].id, "."):
			named[i].id += ";1"
		default:
			named[i].id += ".;1"
		}
	}
	return named
}

// numberClashes renames all but the first of each run of equal identifiers, and reports whether there was one.
func numberClashes(sorted []identified, spell func(*node, string) string) bool {
	var taken map[string]bool
	var last string
	var number int64
	for i, child := range sorted {
		if child.id != last {
			last = child.id
			continue
		}
		if taken == nil {
			taken = make(map[string]bool, len(sorted))
			for _, other := range sorted {
				taken[other.id] = true
			}
		}
		for taken[sorted[i].id] {
			number++
			sorted[i].id = spell(child.node, "_"+strconv.FormatInt(number, 10))
		}
		taken[sorted[i].id] = true
	}
	return taken != nil
}

// splitExtension keeps a short extension apart, so that it survives when a name is cut.
func splitExtension(n *node) (stem, extension string) {
	if dot := strings.LastIndexByte(n.Name, '.'); !n.IsDir() && dot > 0 && dot < len(n.Name)-1 && len(n.Name)-dot <= 9 {
		return n.Name[:dot], n.Name[dot:]
	}
	return n.Name, ""
}

func plainID(n *node, suffix string) string {
	stem, extension := splitExtension(n)
	var buffer [plainLimit]byte
	id := appendPlain(buffer[:0], stem[:min(len(stem), plainLimit-len(suffix)-len(extension))])
	id = append(id, suffix...)
	if extension != "" {
		id = appendPlain(append(id, '.'), extension[1:])
	}
	return string(id)
}

func appendPlain(id []byte, text string) []byte {
	for _, c := range []byte(text) {
		switch {
		case 'a' <= c && c <= 'z':
			c -= 'a' - 'A'
		case ('A' > c || c > 'Z') && ('0' > c || c > '9'):
			c = '_'
		}
		id = append(id, c)
	}
	return id
}

func jolietID(n *node, suffix string) string {
	stem, extension := splitExtension(n)
	var buffer, tailBuffer [2 * jolietLimit]byte
	tail := appendJoliet(appendJoliet(tailBuffer[:0], suffix, jolietLimit), extension, jolietLimit)
	id := append(appendJoliet(buffer[:0], stem, jolietLimit-len(tail)/2), tail...)
	// Readers drop a last dot or space, which could make two names one.
	if last := id[len(id)-2:]; last[0] == 0 && (last[1] == '.' || last[1] == ' ') {
		last[1] = '_'
	}
	return string(id)
}

// appendJoliet appends text as UTF-16BE while id stays within limit units.
func appendJoliet(id []byte, text string, limit int) []byte {
	for _, r := range text {
		switch r {
		case '*', ':', ';', '?', '\\':
			r = '_'
		}
		if r < ' ' {
			r = '_'
		}
		if len(id)/2+utf16.RuneLen(r) > limit {
			break
		}
		if r > 0xffff {
			high, low := utf16.EncodeRune(r)
			id, r = append(id, byte(high>>8), byte(high)), low
		}
		id = append(id, byte(r>>8), byte(r))
	}
	return id
}
