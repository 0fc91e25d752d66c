package action

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Source is something to fetch. Proxies come from the environment.
type Source struct {
	URL         string `plan:"url"` // or a path on the node
	SHA256      string `plan:"sha256"`
	WgetOptions string `plan:"wget-options"` // if set, the node's wget does the fetching
}

// Check implements Checker.
func (s *Source) Check() error {
	if sum, err := hex.DecodeString(s.SHA256); err != nil || len(sum) != 0 && len(sum) != sha256.Size {
		return BadField("sha256", "must be 64 hexadecimal digits")
	}
	if _, err := url.Parse(withScheme(s.URL)); err != nil && !filepath.IsAbs(s.URL) {
		return BadField("url", "is not a URL; in a password, write special characters as %%XX")
	}
	return nil
}

// stallLimit is how long a server may stay silent.
const stallLimit = 2 * time.Minute

// Fetch writes the content to a new file of mode 0600, which a failure removes.
func (s *Source) Fetch(ctx context.Context, h *Host, path string) error {
	os.Remove(path)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	switch local := strings.TrimPrefix(s.URL, "file://"); {
	case filepath.IsAbs(local):
		err = Permanent(copyFrom(local, file))
	case s.WgetOptions != "" || strings.HasPrefix(s.URL, "ftp://"):
		err = h.Exec(ctx, append(append([]string{"wget"}, strings.Fields(s.WgetOptions)...), "-O", path, withScheme(s.URL))...)
	default:
		err = get(ctx, withScheme(s.URL), file, max(h.capped(stallLimit), shortestProbe))
	}
	if err == nil && s.SHA256 != "" {
		err = s.verify(path)
	}
	if err != nil {
		os.Remove(path)
		return fmt.Errorf("%s: %w", publicURL(s.URL), err)
	}
	return nil
}

func (s *Source) verify(path string) error {
	got, err := copyAndHash(path, io.Discard)
	if err == nil && !strings.EqualFold(got, s.SHA256) {
		return fmt.Errorf("wrong checksum: its SHA-256 is %s, not %s", got, s.SHA256)
	}
	return err
}

func copyFrom(path string, w io.Writer) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

func get(ctx context.Context, address string, w io.Writer, silence time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silence, func() { cancel(fmt.Errorf("silent for %s: %w", silence, context.DeadlineExceeded)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return Permanent(withoutURL(err))
	}
	request.Header.Set("Accept-Encoding", "identity") // A .gz must arrive as it is.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	for err == nil {
		watchdog.Reset(silence)
		_, err = io.CopyN(w, response.Body, 32<<10)
	}
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a cut connection.
		return nil
	}
	return err
}

func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "http://" + address
}

// publicURL drops the parts of a URL that can hold credentials.
func publicURL(address string) string {
	if !strings.Contains(address, "://") {
		return address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return "the URL"
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// Download fetches a file.
type Download struct {
	Source
	Path  string `plan:"path,required,absolute"`
	Mode  Mode   `plan:"mode"`
	Owner string `plan:"owner"`
}

// Check implements Checker.
func (d *Download) Check() error {
	if d.URL == "" {
		return errors.New("needs `url`")
	}
	return d.Source.Check()
}

// Run implements Action.
func (d *Download) Run(ctx context.Context, h *Host) error {
	to, err := lookUpOwner(d.Owner)
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(d.Path), 0o755)); err != nil {
		return err
	}
	temp := beside(d.Path)
	if err := d.Fetch(ctx, h, temp); err != nil {
		return err
	}
	defer os.Remove(temp)
	if err := errors.Join(to.give(temp), os.Chmod(temp, d.Mode.Or(0o644))); err != nil {
		return err
	}
	return os.Rename(temp, d.Path)
}
