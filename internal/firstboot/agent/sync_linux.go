package agent

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// syncDisks makes a step's changes durable before the journal calls it finished.
// It passes over network file systems, on which sync(2) can hang.
func syncDisks() error {
	points := []string{"/"}
	mounts, _ := os.ReadFile("/proc/self/mounts") // Without it, the root has to do.
	for line := range strings.Lines(string(mounts)) {
		field := strings.Fields(line)
		if len(field) < 4 {
			continue
		}
		device, point, kind, options := field[0], field[1], field[2], field[3]
		isLocal := strings.HasPrefix(device, "/dev/") || kind == "zfs"
		if isLocal && point != "/" && strings.HasPrefix(options, "rw") {
			points = append(points, strings.ReplaceAll(point, `\040`, " "))
		}
	}
	for _, point := range points {
		dir, err := os.Open(point)
		if err != nil {
			continue // It has been unmounted, or is hidden by another.
		}
		err = unix.Syncfs(int(dir.Fd()))
		dir.Close()
		if err != nil {
			return &os.PathError{Op: "sync", Path: point, Err: err}
		}
	}
	return nil
}
