package model

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// inParallel calls work for 0 to n-1, on all cores.
func inParallel(n int, work func(i int)) {
	var next atomic.Int64
	take := func() {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			work(int(i))
		}
	}
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(take)
	}
	take()
	workers.Wait()
}

// remember makes a thing once for each key, however many nodes ask at the same time.
func remember[Key comparable, Thing any](cache *sync.Map, key Key, build func() Thing) Thing {
	once, known := cache.Load(key)
	if !known {
		once, _ = cache.LoadOrStore(key, sync.OnceValue(build))
	}
	return once.(func() Thing)()
}
