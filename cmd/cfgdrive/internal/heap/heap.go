// Package heap tunes the garbage collector for a command that is over in moments.
package heap

import (
	"runtime"
	"runtime/debug"
)

// CollectLate puts off the first collection from 4 MiB to 64, which most runs
// never reach. After that one the collector works as usual. Without this,
// rendering all nodes of the real model takes 45% more CPU time.
func CollectLate() {
	usual := debug.SetGCPercent(1600)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
