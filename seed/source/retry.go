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
		f.report("trying again", true)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(firstPause << (attempt - 1)):
		}
	}
}
