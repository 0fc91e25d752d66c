package action

import (
	"context"
	"errors"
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
	sources := count(f.Content != nil, f.From != "")
	switch {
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
	path := h.Path(f.Path)
	if f.State == "absent" {
		return os.RemoveAll(path)
	}
	to, err := h.lookUpOwner(f.Owner)
	if err != nil {
		return err
	}
	switch f.State {
	case "directory":
		return makeFolder(path, f.Mode, to)
	case "empty":
		if err := makeFolder(path, f.Mode, to); err != nil {
			return err
		}
		return emptyFolder(path)
	}
	var content string
	mode := f.Mode
	switch {
	case f.Content != nil:
		content = *f.Content
	case f.From != "":
		from := h.Path(f.From)
		data, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		content = string(data)
		// A new file takes its source's mode, so that a copy of a secret stays private.
		if source, err := os.Stat(from); err == nil && !exists(path) {
			mode = Mode{mode.Or(modeOfCopy(from, source)), true}
		}
	case exists(path):
		return setAttributes(path, mode, to)
	}
	if f.Substitute {
		content = substitute(content, h)
	}
	return writeFile(path, strings.NewReader(content), mode, to)
}

// emptyFolder removes all that it can, and reports what it cannot.
func emptyFolder(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	var failures []error
	for _, entry := range entries {
		failures = append(failures, os.RemoveAll(filepath.Join(path, entry.Name())))
	}
	return errors.Join(failures...)
}

// substitute does what envsubst does, but leaves an unknown variable standing and says so.
func substitute(text string, h *Host) string {
	references := regexp.MustCompile(`\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\}`)
	return references.ReplaceAllStringFunc(text, func(reference string) string {
		value, ok := os.LookupEnv(strings.Trim(reference, "${}"))
		if !ok {
			h.Warn(reference + " is not set, and stays as it is")
			return reference
		}
		return value
	})
}
