package source

import (
	"context"
	"errors"
	"time"

	"cfgdrive/internal/diag"
)

const (
	attempts   = 4
	firstPause = 200 * time.Millisecond
)

// passing is a failure that another attempt may not meet.
type passing struct{ *diag.Problem }

func (p passing) Unwrap() error { return p.Problem }

const unreachableHint = "check the address and the server; --offline builds from the cache"

var errSilent = errors.New("the server is silent")

// online runs an exchange with a server, again if it fails in passing. The
// exchange calls alive whenever it hears from the server, and is stopped when it
// has not done so for the timeout: a large source may take as long as it needs.
func (f *fetcher) online(ctx context.Context, exchange func(ctx context.Context, alive func()) error) error {
	if f.offline {
		return failf("it is not in the cache %s", f.cache).Fix("run once without --offline, or restore the cache")
	}
	if !f.connected {
		f.connected = true
		f.report("fetching", false)
	}
	for attempt := 1; ; attempt++ {
		watched, cancel := context.WithCancelCause(ctx)
		timer := time.AfterFunc(f.timeout, func() { cancel(errSilent) })
		err := exchange(watched, func() { timer.Reset(f.timeout) })
		timer.Stop()
		cancel(nil)
		limit := attempts
		if err != nil && errors.Is(context.Cause(watched), errSilent) {
			// Waiting is the costly way to fail, so it is tried only twice.
			err, limit = passing{failf("the server sent nothing for %v", f.timeout).
				Fix("check the server, or raise --fetch-timeout; --offline builds from the cache")}, 2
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
