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
func (l *Link) Run(context.Context, *Host) error {
	path := filepath.Clean(l.Path)
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder, and will not be replaced by a link", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return placeLink(l.Target, path)
}

// LinkEach links every entry of one folder into another. What is there already stays, unless it is a broken link.
type LinkEach struct {
	From   string            `plan:"from,required,absolute"`
	Into   string            `plan:"into,required,absolute"`
	Rename map[string]string `plan:"rename"` // text to replace in a link's name
}

// Run implements Action.
func (l *LinkEach) Run(context.Context, *Host) error {
	entries, err := os.ReadDir(l.From)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.Into, 0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		for _, old := range slices.Sorted(maps.Keys(l.Rename)) {
			name = strings.ReplaceAll(name, old, l.Rename[old])
		}
		if strings.HasPrefix(name, ".") || name != entry.Name() && exists(filepath.Join(l.From, name)) {
			continue // Hidden, or another entry has the better claim to the name.
		}
		if _, err := os.Stat(filepath.Join(l.Into, name)); err == nil {
			continue
		}
		if err := placeLink(filepath.Join(l.From, entry.Name()), filepath.Join(l.Into, name)); err != nil {
			return err
		}
	}
	return nil
}
