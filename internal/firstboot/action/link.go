package action

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Link makes a symbolic link, in place of any file or link.
type Link struct {
	Path   string `plan:"path,required,absolute"`
	Target string `plan:"target,required"`
}

// Run implements Action.
func (l *Link) Run(_ context.Context, h *Host) error {
	path := filepath.Clean(h.Path(l.Path))
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder, and will not be replaced by a link", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	target := l.Target
	if filepath.IsAbs(target) {
		target = h.Path(target)
	}
	return placeLink(target, path)
}

// LinkEach links every entry of one folder into another. What is there already stays, unless it is a broken link.
type LinkEach struct {
	From   string            `plan:"from,required,absolute"`
	Into   string            `plan:"into,required,absolute"`
	Rename map[string]string `plan:"rename"` // text to replace in a link's name
}

// Run implements Action.
func (l *LinkEach) Run(_ context.Context, h *Host) error {
	from := h.Path(l.From)
	into := h.Path(l.Into)
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(into, 0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		for _, old := range slices.Sorted(maps.Keys(l.Rename)) {
			name = strings.ReplaceAll(name, old, l.Rename[old])
		}
		if strings.HasPrefix(name, ".") {
			continue
		}
		if name != entry.Name() && exists(filepath.Join(from, name)) {
			continue // The entry that really has this name gets the link.
		}
		if _, err := os.Stat(filepath.Join(into, name)); err == nil {
			continue
		}
		if err := placeLink(filepath.Join(from, entry.Name()), filepath.Join(into, name)); err != nil {
			return err
		}
	}
	return nil
}
