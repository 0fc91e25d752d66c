package fat

import (
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
	"unicode/utf16"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/tree"
)

const maxNameUnits = 255

// Check names every entry that FAT cannot keep as it is. The error is a diag.List.
func Check(root *tree.Entry) error {
	var problems diag.List
	checkFolder(root, "", &problems)
	for _, problem := range problems {
		problem.Fix("rename or leave it out, or use --format iso, which keeps it")
	}
	return problems.Err()
}

func checkFolder(dir *tree.Entry, at string, problems *diag.List) {
	if slots := countSlots(dir); slots > maxSlots {
		problems.Errorf(diag.Pos{}, "FAT cannot keep the folder /%s: its names need %d slots, and a folder has %d", at,
			slots, maxSlots)
	}
	folded := make(map[string]string, len(dir.Children))
	for _, child := range dir.Children {
		if child.IsLink() {
			continue
		}
		fault, key := entryFault(child), strings.ToUpper(child.Name)
		if twin, clash := folded[key]; clash {
			fault = fmt.Sprintf("its name differs from %q only in letter case", path.Join(at, twin))
		}
		folded[key] = child.Name
		if fault != "" {
			problems.Errorf(diag.Pos{}, "FAT cannot keep %q: %s", path.Join(at, child.Name), fault)
		}
		if child.IsDir() {
			checkFolder(child, path.Join(at, child.Name), problems)
		}
	}
}

func entryFault(entry *tree.Entry) string {
	name := entry.Name
	switch i := strings.IndexFunc(name, isForbidden); {
	case i >= 0:
		return fmt.Sprintf("its name holds %q", name[i])
	case strings.HasSuffix(name, ".") || strings.HasSuffix(name, " "):
		return "its name ends in a dot or a space"
	case countUnits(name) > maxNameUnits:
		return fmt.Sprintf("its name is longer than %d characters", maxNameUnits)
	case entry.Size > math.MaxUint32:
		return "it holds 4 GiB or more"
	}
	return ""
}

func isForbidden(r rune) bool {
	switch r {
	case '"', '*', ':', '<', '>', '?', '\\', '|':
		return true
	}
	return r < ' '
}

func countUnits(name string) (units int) {
	for _, r := range name {
		units += utf16.RuneLen(r)
	}
	return units
}

// countSlots allows two for the dot entries, or the root's label.
func countSlots(dir *tree.Entry) int64 {
	slots := 2
	for _, child := range dir.Children {
		if !child.IsLink() {
			slots += 1 + (countUnits(child.Name)+unitsPerSlot-1)/unitsPerSlot
		}
	}
	return int64(slots)
}

// shortNamer gives the entries of one folder their 8.3 names. A lookup matches
// short and long names alike, so no short name may be another entry's long one.
type shortNamer struct {
	long    map[string]bool
	counter int
}

func newShortNamer(dir *tree.Entry) *shortNamer {
	n := &shortNamer{long: map[string]bool{}}
	for _, child := range dir.Children {
		if strings.Contains(child.Name, "~") {
			n.long[strings.ToUpper(child.Name)] = true
		}
	}
	return n
}

// name returns the padded field.
func (n *shortNamer) name(long string) string {
	base, extension := long, ""
	if dot := strings.LastIndexByte(long, '.'); dot > 0 {
		base, extension = long[:dot], long[dot+1:]
	}
	base, extension = shortText(base, 8), shortText(extension, 3)
	join := func(base string) string { return strings.TrimSuffix(base+"."+extension, ".") }
	if join(base) != strings.ToUpper(long) {
		// One counter for the whole folder keeps the names apart without a search.
		for stem, taken := base, true; taken; taken = n.long[join(base)] {
			n.counter++
			tail := "~" + strconv.Itoa(n.counter)
			base = stem[:min(len(stem), 8-len(tail))] + tail
		}
	}
	const padding = "        "
	return base + padding[len(base):] + extension + padding[:3-len(extension)]
}

func shortText(text string, most int) string {
	short := []byte(text[:min(len(text), most)])
	for i, c := range short {
		switch {
		case 'a' <= c && c <= 'z':
			short[i] -= 'a' - 'A'
		case ('A' > c || c > 'Z') && ('0' > c || c > '9') && c != '-' && c != '~':
			short[i] = '_'
		}
	}
	return string(short)
}
