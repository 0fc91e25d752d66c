// Package download is how the builder and the agent fetch a file over HTTP.
//
// [Get] does a whole download. A caller that makes its own requests uses the two parts of it:
//
//   - [Guard] is a transport that keeps redirects from leaking a secret or changing a file.
//   - [Watch] stops an exchange when the server goes silent, however long it has run.
//
// Trying again, and checking what arrived, are left to the caller.
package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// Get writes the file at address to w, and gives up if the server sends nothing for as long as silence.
// Its errors do not quote the address, which may hold credentials.
func Get(ctx context.Context, guard Guard, address string, w io.Writer, silence time.Duration) error {
	return Watch(ctx, silence, func(ctx context.Context, alive func()) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return WithoutURL(err)
		}
		response, err := (&http.Client{Transport: guard}).Do(request)
		if err != nil {
			return WithoutURL(err)
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("HTTP %d", response.StatusCode)
		}
		alive()
		_, err = io.Copy(w, Observe(response.Body, func(int, error) { alive() }))
		return err
	})
}

// WithoutURL takes off the address that net/http and net/url put before an error.
func WithoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
