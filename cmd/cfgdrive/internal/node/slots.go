package node

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// NICs take the PCI slots from FirstSlot to LastSlot, which udev names them by. Other devices come after.
const (
	FirstSlot = 3
	LastSlot  = 27
)

// Slots places some cards, given the names that the drive finds them by, or "". One that it calls ens4 goes in slot 4,
// so that the guest calls it that too. The warnings are of names that no slot gives.
func Slots(names []string, arch string) (slots []int, warnings []string) {
	prefix := "ens"
	if arch == "arm64" {
		prefix = "enp0s"
	}
	slots = make([]int, len(names))
	for i, name := range names {
		number, named := strings.CutPrefix(name, prefix)
		slot, _ := strconv.Atoi(number)
		if named && slot >= FirstSlot && slot <= LastSlot && !slices.Contains(slots, slot) {
			slots[i] = slot
		}
	}
	free := FirstSlot
	for i, name := range names {
		if slots[i] != 0 {
			continue
		}
		for slices.Contains(slots, free) {
			free++
		}
		slots[i] = free
		if name != "" {
			warnings = append(warnings, fmt.Sprintf("the drive finds a NIC by the name %s, which most images will call "+
				"%s%d here; a MAC finds it anywhere", name, prefix, free))
		}
	}
	return slots, warnings
}
