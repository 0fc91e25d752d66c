package action

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/download"
	"cfgdrive/internal/secret"
)

// Source is something to fetch. Proxies come from the environment.
type Source struct {
	URL         string `plan:"url"` // or a path on the node
	SHA256      string `plan:"sha256"`
	WgetOptions string `plan:"wget-options"` // if set, the node's wget does the fetching

	httpsOnly bool // not even wget may follow a redirect away from HTTPS
}

// Check implements Checker.
func (s *Source) Check() error {
	sum, err := hex.DecodeString(s.SHA256)
	if err != nil || len(sum) != 0 && len(sum) != sha256.Size {
		return BadField("sha256", "must be 64 hexadecimal digits")
	}
	if _, err := url.Parse(s.address()); err != nil && !filepath.IsAbs(s.URL) {
		return BadField("url", "is not a URL; in a password, write special characters as %%XX")
	}
	return nil
}

// stallLimit is how long a server may stay silent.
const stallLimit = 2 * time.Minute

// Fetch writes the content to a new file of mode 0600, which a failure removes.
// path is for this process: it has been through [Host.Path].
func (s *Source) Fetch(ctx context.Context, h *Host, path string) error {
	os.Remove(path)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	err = s.fill(ctx, h, file)
	if err == nil && s.SHA256 != "" {
		err = s.verify(path)
	}
	if err != nil {
		os.Remove(path)
		return fmt.Errorf("%s: %w", secret.PublicURL(s.address()), err)
	}
	return nil
}

// address is a path on the node, or a URL with its scheme.
func (s *Source) address() string {
	if filepath.IsAbs(s.URL) || strings.Contains(s.URL, "://") {
		return s.URL
	}
	return "http://" + s.URL
}

func (s *Source) localPath() string { return strings.TrimPrefix(s.URL, "file://") }

func (s *Source) isLocal() bool { return filepath.IsAbs(s.localPath()) }

func (s *Source) usesWget() bool { return s.WgetOptions != "" || strings.HasPrefix(s.URL, "ftp://") }

func (s *Source) fill(ctx context.Context, h *Host, file *os.File) error {
	switch {
	case s.isLocal():
		return Permanent(copyFrom(h.Path(s.localPath()), file))
	case s.WgetOptions != "" && s.httpsOnly:
		return s.wgetOverHTTPS(ctx, h, file.Name())
	case s.usesWget():
		return s.wget(ctx, h, "-O", file.Name(), s.address())
	}
	silence := max(h.capped(stallLimit), shortestProbe)
	err := download.Get(ctx, download.Guard{HasChecksum: s.SHA256 != ""}, s.address(), file, silence)
	if errors.Is(err, download.ErrDowngrade) {
		return Permanent(fmt.Errorf("%w; give its `sha256`, so that the file can be trusted", err))
	}
	return err
}

func (s *Source) wget(ctx context.Context, h *Host, args ...string) error {
	return h.Exec(ctx, slices.Concat([]string{"wget"}, strings.Fields(s.WgetOptions), args)...)
}

// wgetOverHTTPS follows redirects itself, as wget has no option that keeps them to HTTPS.
func (s *Source) wgetOverHTTPS(ctx context.Context, h *Host, path string) error {
	const maxRedirects = 10
	address, err := url.Parse(s.address())
	for range maxRedirects {
		if err != nil {
			return download.WithoutURL(err)
		}
		if address.Scheme != "https" {
			return download.ErrDowngrade
		}
		logged := sizeOf(h.Log)
		err = s.wget(ctx, h, "--max-redirect=0", "--server-response", "-O", path, address.String())
		location := regexp.MustCompile(`(?im)^ +Location: *(\S+)`).FindStringSubmatch(tail(h.Log, logged))
		if err == nil || location == nil {
			return err
		}
		address, err = address.Parse(location[1])
	}
	return errors.New("too many redirects")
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
	to, err := h.lookUpOwner(d.Owner)
	if err != nil {
		return err
	}
	path := h.Path(d.Path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temp := beside(path)
	if err := d.Fetch(ctx, h, temp); err != nil {
		return err
	}
	defer os.Remove(temp)
	if err := to.give(temp); err != nil {
		return err
	}
	if err := inheritAttributes(temp, path); err != nil {
		return err
	}
	if err := os.Chmod(temp, d.Mode.Or(0o644)); err != nil {
		return err
	}
	return os.Rename(temp, path)
}
