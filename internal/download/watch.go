package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// SilenceError says that a server sent nothing for too long. It counts as a context.DeadlineExceeded.
type SilenceError struct{ Limit time.Duration }

func (e SilenceError) Error() string { return fmt.Sprintf("the server sent nothing for %v", e.Limit) }

func (SilenceError) Unwrap() error { return context.DeadlineExceeded }

// Watch runs an exchange with a server. The exchange calls alive whenever it hears from the server.
// Once it has not done so for as long as limit, its context ends and the error is a [SilenceError].
func Watch(ctx context.Context, limit time.Duration, exchange func(ctx context.Context, alive func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := SilenceError{limit}
	timer := time.AfterFunc(limit, func() { cancel(silence) })
	defer timer.Stop()
	err := exchange(ctx, func() { timer.Reset(limit) })
	if err != nil && errors.Is(context.Cause(ctx), silence) {
		return silence
	}
	return err
}

// Observe returns a reader that tells afterRead the result of each read from r.
func Observe(r io.Reader, afterRead func(n int, err error)) io.Reader { return observed{r, afterRead} }

type observed struct {
	reader    io.Reader
	afterRead func(n int, err error)
}

func (o observed) Read(p []byte) (int, error) {
	n, err := o.reader.Read(p)
	o.afterRead(n, err)
	return n, err
}
