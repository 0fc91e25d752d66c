package action

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// File makes a file or folder, empties or removes one, or sets its mode and owner.
type File struct {
	Path       string  `plan:"path,required,absolute"`
	State      string  `plan:"state,oneof=file|directory|empty|absent"`
	Content    *string `plan:"content"`
	From       string  `plan:"from,absolute"`
	Substitute bool    `plan:"substitute"`
	Mode       Mode    `plan:"mode"`
	Owner      string  `plan:"owner"`
}

// Check implements Checker.
func (f *File) Check() error {
	switch sources := count(f.Content != nil, f.From != ""); {
	case sources > 1:
		return errors.New("takes `content` or `from`, not both")
	case sources > 0 && f.State != "" && f.State != "file":
		return BadField("state", "only a file can have content")
	case (f.State == "empty" || f.State == "absent") && filepath.Dir(filepath.Clean(f.Path)) == "/":
		// This is what /srv/{{ NAME }} comes to when NAME is empty.
		return BadField("path", "will not remove %s, which is at the top of the file system", f.Path)
	}
	return nil
}

// Run implements Action.
func (f *File) Run(_ context.Context, h *Host) error {
	if f.State == "absent" {
		return os.RemoveAll(f.Path)
	}
	to, err := lookUpOwner(f.Owner)
	if err != nil {
		return err
	}
	if f.State == "directory" || f.State == "empty" {
		return f.folder(to)
	}
	var content string
	mode := f.Mode
	switch {
	case f.Content != nil:
		content = *f.Content
	case f.From != "":
		data, err := os.ReadFile(f.From)
		if err != nil {
			return err
		}
		content = string(data)
		if source, err := os.Stat(f.From); err == nil && !exists(f.Path) { // A copy of a secret is one too.
			mode = Mode{mode.Or(source.Mode().Perm() | 0o200), true}
		}
	case exists(f.Path):
		return f.setAttributes(to)
	}
	if f.Substitute {
		content = substitute(content, h)
	}
	return writeFile(f.Path, strings.NewReader(content), mode, to)
}

func (f *File) folder(to owner) error {
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(f.Path)), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(f.Path, f.Mode.Or(0o755)); err != nil {
		return err
	}
	if f.State == "empty" {
		entries, err := os.ReadDir(f.Path)
		for _, entry := range entries {
			err = errors.Join(err, os.RemoveAll(filepath.Join(f.Path, entry.Name())))
		}
		if err != nil {
			return err
		}
	}
	return f.setAttributes(to)
}

func (f *File) setAttributes(to owner) error {
	info, err := os.Stat(f.Path)
	if err != nil {
		return err
	}
	return errors.Join(os.Chown(f.Path, to.uid, to.gid), os.Chmod(f.Path, f.Mode.Or(info.Mode()&^fs.ModeType)))
}

// substitute does what envsubst does, but leaves an unknown variable standing and says so.
func substitute(text string, h *Host) string {
	return regexp.MustCompile(`\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\}`).ReplaceAllStringFunc(text, func(reference string) string {
		value, ok := os.LookupEnv(strings.Trim(reference, "${}"))
		if !ok {
			h.Warn(reference + " is not set, and stays as it is")
			return reference
		}
		return value
	})
}
