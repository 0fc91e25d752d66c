// Package heap tunes Go's memory for a command that is over in moments.
package heap

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// Tune puts off collecting from a heap of 4 MiB to one of size bytes, which most runs never fill. After that the collector works as usual.
// Without this, rendering all nodes of the real model takes 45% more CPU time.
func Tune(size int) {
	const shortRun = 4 * time.Millisecond // It is over before large pages would pay.
	const mostLarge = 128 << 20           // Their block counts against a template's limit for a moment.
	usual := debug.SetGCPercent(-1)
	enlarge = sync.OnceFunc(func() {
		askForLargePages(min(size, mostLarge))
		collectAt(uint64(size), usual)
	})
	time.AfterFunc(shortRun, enlarge)
}

var enlarge = func() {}

// ExpectWork does at once what Tune has put off, which takes far longer once every core is busy.
func ExpectWork() { enlarge() }

// collectAt sets the size of the heap at the next collection only.
func collectAt(size uint64, usual int) {
	const smallestHeap = 4 << 20 // The runtime scales this by the percentage too.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	debug.SetGCPercent(max(usual, int(100*size/max(stats.HeapAlloc, smallestHeap))))
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
