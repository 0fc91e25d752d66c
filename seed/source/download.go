package source

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-getter/v2"

	"cfgdrive/internal/download"
	"cfgdrive/internal/textfile"
)

// fetchDownload returns the file, or what it unpacks to.
func (f *fetcher) fetchDownload(ctx context.Context) (string, error) {
	a := f.address
	var fresh string // the file, if it had to be downloaded to learn its checksum
	if !f.pin.complete() || f.pinIsUnproven() && !f.offline {
		dir, release, err := f.cache.scratch(ctx, f.cache.path("trees", a.public))
		if err != nil {
			return "", err
		}
		defer release()
		fresh = filepath.Join(dir, "download")
		sum, err := f.download(ctx, fresh)
		if err != nil {
			return "", err
		}
		if f.pin.complete() && sum != f.pin.SHA256 {
			return "", f.notAsPinned(sum)
		}
		f.pin.SHA256 = sum
	}
	file := func() (tree, error) {
		return f.cache.tree(ctx, a.name, []string{f.pin.SHA256}, func(t *tree) error {
			t.sha256 = f.pin.SHA256
			if fresh != "" {
				return os.Rename(fresh, t.path)
			}
			sum, err := f.download(ctx, t.path)
			if err == nil && sum != f.pin.SHA256 {
				return f.notAsPinned(sum)
			}
			return err
		})
	}
	if a.archive == "" {
		t, err := file()
		return t.path, err
	}
	name := cmp.Or(fileName(strings.TrimSuffix(a.name, "."+a.archive)), "archive")
	t, err := f.cache.tree(ctx, name, []string{f.pin.SHA256, a.archive}, func(t *tree) error {
		packed, err := file()
		if err != nil {
			return err
		}
		return unpack(ctx, packed.path, a.archive, t.path)
	})
	return t.path, err
}

// pinIsUnproven reports whether the lock's pin may be for another file. A lock has no trace of an option that is
// named like a secret, yet key=v2 may name another file than key=v1 did. The cache knows what each value last gave.
func (f *fetcher) pinIsUnproven() bool {
	a := f.address
	hidesAnOption := a.kind == singleFile && a.public != a.digested
	return f.locked && hidesAnOption && f.cache.lastPin(a).SHA256 != f.pin.SHA256
}

func (f *fetcher) notAsPinned(sum string) error {
	return failf("its checksum is now sha256:%s, and sha256:%s is pinned", sum, f.pin.SHA256).
		Fix("restore the file or the cache; to accept the new file, %s", relockHint)
}

// download writes the file to path, holds it to the address's checksum and returns its SHA-256.
func (f *fetcher) download(ctx context.Context, path string) (string, error) {
	a := f.address
	var checksum *getter.FileChecksum
	err := f.online(ctx, func(ctx context.Context, alive func()) (err error) {
		web := newTransport(f, alive)
		defer web.base.CloseIdleConnections()
		client := &getter.Client{
			Decompressors: map[string]getter.Decompressor{}, // The cache keeps the file as it came.
			Getters: []getter.Getter{
				&getter.HttpGetter{DoNotCheckHeadFirst: true, Client: &http.Client{Transport: web}},
				new(getter.FileGetter),
			},
		}
		if !f.pin.complete() || a.hasFixedChecksum() {
			checksum, err = a.expectedSum(ctx, client, path+".list")
			if err != nil {
				return web.blame(err)
			}
		}
		if filepath.IsAbs(a.url) {
			return copyLocal(ctx, a.url, path, alive)
		}
		os.Remove(path) // go-getter would write over an earlier attempt without truncating it.
		_, err = client.Get(ctx, &getter.Request{Src: a.url, Dst: path, GetMode: getter.ModeFile})
		return web.blame(err)
	})
	if err != nil {
		return "", err
	}
	return verify(ctx, path, checksum)
}

// expectedSum is nil if the address gives no checksum. A list is downloaded to scratch.
func (a address) expectedSum(ctx context.Context, client *getter.Client, scratch string) (*getter.FileChecksum, error) {
	sum := a.checksum
	if list, listed := strings.CutPrefix(sum, "file:"); listed {
		defer os.Remove(scratch)
		if _, err := client.Get(ctx, &getter.Request{Src: list, Dst: scratch, GetMode: getter.ModeFile}); err != nil {
			return nil, fmt.Errorf("cannot get its checksum list: %w", err)
		}
		text, err := textfile.Read(scratch)
		if err != nil {
			return nil, err
		}
		sum, err = findChecksum(string(text), pathOf(list), pathOf(a.url))
		if err != nil {
			return nil, err
		}
	}
	checksum, err := client.GetChecksum(ctx, &getter.Request{Src: "?checksum=" + url.QueryEscape(sum)})
	if err != nil {
		return nil, fmt.Errorf("cannot use its checksum: %w", err)
	}
	return checksum, nil
}

// pathOf is the path in a URL. A local path stays as it is.
func pathOf(location string) string {
	if parsed, err := url.Parse(location); err == nil && parsed.Scheme != "" {
		return parsed.Path
	}
	return location
}

func verify(ctx context.Context, path string, checksum *getter.FileChecksum) (sum string, err error) {
	if checksum == nil {
		return hashFile(ctx, path)
	}
	var actual string
	if checksum.Type == "sha256" {
		sum, err = hashFile(ctx, path)
		actual = sum
	} else {
		sum, err = hashFile(ctx, path, checksum.Hash)
		actual = hex.EncodeToString(checksum.Hash.Sum(nil))
	}
	if err == nil && actual != hex.EncodeToString(checksum.Value) {
		return "", failf("its checksum is %s:%s, not %s", checksum.Type, actual, checksum).
			Fix("the file is damaged or has changed; if it is the right one, correct the checksum")
	}
	return sum, err
}

func copyLocal(ctx context.Context, from, to string, alive func()) error {
	file, err := os.Open(from)
	if err != nil {
		return failf("%v", err)
	}
	defer file.Close()
	return writeFile(ctx, to, download.Observe(file, func(int, error) { alive() }))
}
