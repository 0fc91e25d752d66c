package source

import (
	"context"
	"errors"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/download"
)

const attempts = 4

// firstPause doubles with each attempt. Tests shorten it.
var firstPause = 200 * time.Millisecond

// passing is a failure that another attempt may not meet.
type passing struct{ *diag.Problem }

func (p passing) Unwrap() error { return p.Problem }

// busy is a passing failure after which the server may have asked for a pause.
type busy struct {
	passing
	pause time.Duration
}

func (b busy) Unwrap() error { return b.passing }

// longestPause is the most that a server may ask a build to wait.
const longestPause = 2 * time.Minute

const unreachableHint = "check the address and the server; --offline builds from the cache"

// online runs an exchange with a server under [download.Watch], and again if it fails in passing.
func (f *fetcher) online(ctx context.Context, exchange func(ctx context.Context, alive func()) error) error {
	if f.offline {
		return failf("it is not in the cache %s", f.cache).Fix("run once without --offline, or restore the cache")
	}
	if !f.connected {
		f.connected = true
		f.report("fetching", false)
	}
	for attempt := 1; ; attempt++ {
		err := download.Watch(ctx, f.timeout, exchange)
		limit := attempts
		if silence, ok := errors.AsType[download.SilenceError](err); ok {
			const hint = "check the server, or raise --fetch-timeout; --offline builds from the cache"
			err = passing{failf("%v", silence).Fix(hint)}
			limit = 2 // Each attempt takes the whole timeout.
		}
		if _, again := errors.AsType[passing](err); !again || attempt >= limit || ctx.Err() != nil {
			return err
		}
		server, _ := errors.AsType[busy](err)
		if server.pause > longestPause {
			return server.Fix("it asks for a pause of %s: build again then, or from the cache with --offline", server.pause)
		}
		pause := max(firstPause<<(attempt-1), server.pause)
		f.report("trying again in "+pause.String(), pause < time.Second)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
