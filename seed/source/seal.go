package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

const (
	contentDir = "content"
	sealFile   = "seal.json"
)

// seal shows whether a cached tree is still as it was made. Cleaners delete old
// files, archivers lose links and modes, and people edit what they find.
type seal struct {
	Times      string            `json:"times"`   // covers names, modes, sizes and times: quick to check
	Content    string            `json:"content"` // covers bytes in place of times, which a copy changes
	Submodules map[string]string `json:"submodules,omitempty"`
}

func writeSeal(ctx context.Context, entry string, t tree) (err error) {
	s := seal{Submodules: t.submodules}
	s.Content, err = t.fingerprint(ctx, true)
	if err != nil {
		return err
	}
	s.Times, err = t.fingerprint(ctx, false)
	if err != nil {
		return err
	}
	return writeJSON(filepath.Join(entry, sealFile), s)
}

func unseal(ctx context.Context, entry, name string) (_ tree, intact bool) {
	var s seal
	if text, err := os.ReadFile(filepath.Join(entry, sealFile)); err != nil || json.Unmarshal(text, &s) != nil {
		return tree{}, false
	}
	found := tree{path: filepath.Join(entry, contentDir, name), submodules: s.Submodules}
	times, err := found.fingerprint(ctx, false)
	if err != nil || times == s.Times {
		return found, err == nil
	}
	if content, err := found.fingerprint(ctx, true); err != nil || content != s.Content {
		return tree{}, false
	}
	s.Times = times
	_ = writeJSON(filepath.Join(entry, sealFile), s) // It only saves the next build some reading.
	return found, true
}

func (t tree) fingerprint(ctx context.Context, content bool) (string, error) {
	sum := sha256.New()
	err := filepath.WalkDir(t.path, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		fmt.Fprintf(sum, "%s\x00%d\x00", path[len(t.path):], entry.Type())
		if entry.IsDir() {
			return ctx.Err()
		}
		if entry.Type() == fs.ModeSymlink {
			target, err := os.Readlink(path)
			fmt.Fprintf(sum, "%s\x00", target)
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		// Only the owner's execute bit reaches a drive; a umask may change the others.
		fmt.Fprintf(sum, "%o %d\x00", info.Mode()&0o100, info.Size())
		mark := t.sha256
		if !content {
			mark = strconv.FormatInt(info.ModTime().UnixNano(), 10)
		} else if mark == "" {
			mark, err = hashFile(ctx, path)
		}
		fmt.Fprintf(sum, "%s\x00", mark)
		return err
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}
