package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"syscall"
	"time"
)

// cache is a folder that concurrent builds share. Nothing in it names the
// folder itself, so it can be moved.
//
//	git/KEY/     the objects fetched from one repository; none is ever dropped
//	trees/KEY/   a finished tree or download, or what some packages hold, with its seal
//	pins/KEY     what an address last resolved to, for --offline without a lock
type cache string

// layout is part of each tree's key. Raise it when a pin is made into other bytes.
const layout = "1"

func openCache(dir string) (cache, error) {
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", failf("no folder for the cache: %v", err).Fix("name one with --cache")
		}
		dir = filepath.Join(base, "cfgdrive")
	}
	dir, err := filepath.Abs(dir)
	return cache(dir), err
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:])
}

func (c cache) path(area string, key ...string) string {
	return filepath.Join(string(c), area, digest(key...)[:32])
}

// prepare makes the folder that holds path. Sources may be private, so only its owner can read a new cache.
func (c cache) prepare(path string) error {
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return err
	}
	return os.MkdirAll(filepath.Dir(path), 0o777)
}

// lock waits until no other build works on path.
func (c cache) lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := c.prepare(path); err != nil {
		return nil, err
	}
	path += ".lock"
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		// The last holder removes the file, perhaps after we opened it.
		held, _ := file.Stat()
		if named, _ := os.Stat(path); err == nil && os.SameFile(held, named) {
			return func() {
				os.Remove(path)
				file.Close()
			}, nil
		}
		file.Close()
		if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("cannot lock %s: %w", path, err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// scratch locks path and gives an empty folder beside it. What a killed build left there is removed.
func (c cache) scratch(ctx context.Context, path string) (dir string, release func(), err error) {
	unlock, err := c.lock(ctx, path)
	if err != nil {
		return "", nil, err
	}
	dir = path + ".tmp"
	release = func() {
		os.RemoveAll(dir)
		unlock()
	}
	err = os.RemoveAll(dir)
	if err == nil {
		err = os.Mkdir(dir, 0o777)
	}
	if err != nil {
		release()
		return "", nil, err
	}
	return dir, release, nil
}

// tree is a file or folder in the cache.
type tree struct {
	path       string
	submodules map[string]string
	sha256     string // of a file, if it is known already
}

// tree returns the cached tree of this name and key. If it is missing or damaged, fill makes it anew.
func (c cache) tree(ctx context.Context, name string, key []string, fill func(*tree) error) (tree, error) {
	entry := c.path("trees", append(key, name, layout)...)
	if found, ok := unseal(ctx, entry, name); ok {
		return found, nil
	}
	dir, release, err := c.scratch(ctx, entry)
	if err != nil {
		return tree{}, err
	}
	defer release()
	if found, ok := unseal(ctx, entry, name); ok {
		return found, nil
	}
	made := tree{path: filepath.Join(dir, contentDir, name)}
	if err := os.Mkdir(filepath.Dir(made.path), 0o777); err != nil {
		return tree{}, err
	}
	if err := fill(&made); err != nil {
		return tree{}, err
	}
	if err := writeSeal(ctx, dir, made); err != nil {
		return tree{}, err
	}
	if err := os.RemoveAll(entry); err != nil {
		return tree{}, err
	}
	made.path = filepath.Join(entry, contentDir, name)
	return made, os.Rename(dir, entry)
}

func (c cache) pinPath(a address) string {
	if a.kind == singleFile {
		return c.path("pins", a.url, Redact("http://host?"+a.secrets.query), Redact(a.checksum))
	}
	if query := a.apt; a.kind == aptRepository {
		return c.path("pins", a.url, a.public, query.formulas, query.arch, string(query.key.File))
	}
	return c.path("pins", a.url, a.ref, string(a.use))
}

// lastPin is incomplete if the address was never fetched.
func (c cache) lastPin(a address) Pin {
	var pin Pin
	if text, err := os.ReadFile(c.pinPath(a)); err != nil || json.Unmarshal(text, &pin) != nil {
		return Pin{}
	}
	return pin
}

// rememberPin ignores failures, so that a read-only cache can be used.
func (c cache) rememberPin(a address, pin Pin) {
	pin.Address, pin.Submodules = "", nil
	if path := c.pinPath(a); !reflect.DeepEqual(c.lastPin(a), pin) && c.prepare(path) == nil {
		_ = writeJSON(path, pin)
	}
}
