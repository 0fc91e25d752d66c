package iso

import "cfgdrive/seed/tree"

// LinuxNameBytes is the longest name that Linux shows whole. It cuts a longer one
// short on any writer's image, though the image holds it exactly.
const LinuxNameBytes = 253

// CutByLinux lists the paths below root whose names are longer than LinuxNameBytes.
func CutByLinux(root *tree.Entry) (paths []string) {
	for _, child := range root.Children {
		if len(child.Name) > LinuxNameBytes {
			paths = append(paths, child.Name)
		}
		for _, below := range CutByLinux(child) {
			paths = append(paths, child.Name+"/"+below)
		}
	}
	return paths
}
