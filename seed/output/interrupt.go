package output

import (
	"os"
	"sync"
)

// An interrupted command may be stuck in a read, or deep in work that never looks up. It can be ended there once
// nothing is held, and its scratch folders are removed.
var unfinished struct {
	sync.Mutex
	holds   int
	scratch []string
}

// Hold marks work that must take something back, or stop something, after an interruption. It must heed its context.
func Hold() (release func()) {
	addHolds(1)
	return func() { addHolds(-1) }
}

func addHolds(count int) {
	unfinished.Lock()
	defer unfinished.Unlock()
	unfinished.holds += count
}

// Scratch makes a private folder as os.MkdirTemp does. Its maker removes it, unless Abandon comes first.
func Scratch(parent, prefix string) (string, error) {
	unfinished.Lock()
	defer unfinished.Unlock()
	folder, err := os.MkdirTemp(parent, prefix)
	if err == nil {
		unfinished.scratch = append(unfinished.scratch, folder)
	}
	return folder, err
}

// Abandon does nothing while some work is held. Otherwise it removes the scratch folders and calls exit,
// before any more work can begin.
func Abandon(exit func()) {
	unfinished.Lock()
	defer unfinished.Unlock()
	if unfinished.holds > 0 {
		return
	}
	for _, folder := range unfinished.scratch {
		os.RemoveAll(folder)
	}
	exit()
}
