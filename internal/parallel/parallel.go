// Package parallel shares a list of jobs among workers.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Cores is the number of workers that suits jobs which never wait.
func Cores() int { return runtime.GOMAXPROCS(0) - int(waiters.Load()) }

var waiters atomic.Int32

// AllowWaiter lets one goroutine run beside the workers that mostly waits in the kernel. Otherwise it would wait
// for its turn after each call, and keep a core idle during the next.
var AllowWaiter = sync.OnceFunc(func() {
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	waiters.Add(1)
})

// Try runs jobs 0 to count-1, starting them in that order, until one fails or ctx ends.
// Workers are numbered from 0, so that each can keep a buffer of its own.
func Try(ctx context.Context, workers, count int, do func(ctx context.Context, worker, job int) error) error {
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for worker := range min(workers, count) {
		group.Go(func() error {
			for ctx.Err() == nil {
				job := int(taken.Add(1)) - 1
				if job >= count {
					return nil
				}
				if err := do(ctx, worker, job); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// Each runs jobs that cannot fail, on all cores.
func Each(count int, do func(job int)) {
	_ = Try(context.Background(), Cores(), count, func(_ context.Context, _, job int) error {
		do(job)
		return nil
	})
}
