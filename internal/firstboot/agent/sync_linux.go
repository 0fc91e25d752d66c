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
		if field := strings.Fields(line); len(field) > 3 && field[1] != "/" && strings.HasPrefix(field[3], "rw") && (strings.HasPrefix(field[0], "/dev/") || field[2] == "zfs") {
			points = append(points, strings.ReplaceAll(field[1], `\040`, " "))
		}
	}
	for _, point := range points {
		dir, err := os.Open(point)
		if err != nil {
			continue // It has been unmounted, or is hidden by another.
		}
		err = unix.Syncfs(int(dir.Fd()))
		if dir.Close(); err != nil {
			return &os.PathError{Op: "sync", Path: point, Err: err}
		}
	}
	return nil
}
