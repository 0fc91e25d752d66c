package drive

import (
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"time"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/model"
	"cfgdrive/seed/image/volume"
)

// Model says how to open the drive's reclass model where it lies, if it has one. No drive holds service classes.
func (d *Drive) Model() (options model.Options, found bool) {
	files := &modelFiles{Drive: d, top: filepath.Clean(d.Path) + "/", children: map[string][]fs.DirEntry{}}
	for i := range d.volume.Entries {
		if entry := &d.volume.Entries[i]; strings.HasPrefix(entry.Path, manifest.ModelPath+"/") {
			parent := path.Dir(entry.Path)
			files.children[parent] = append(files.children[parent], fs.FileInfoToDirEntry(entryInfo{entry}))
		}
	}
	return model.Options{Dir: files.top + manifest.ModelPath, Files: files, SkipServices: true}, len(files.children) > 0
}

// compareModels gives nil unless both drives have a model that opens. The changed files are shown in any case.
func compareModels(before, after *Drive, showSecrets bool) *model.Difference {
	var models []*model.Model
	for _, d := range []*Drive{before, after} {
		options, _ := d.Model()
		opened, err := model.Open(options)
		if err != nil {
			return nil
		}
		models = append(models, opened)
	}
	difference, _ := model.Diff(models[0], models[1], showSecrets)
	return difference
}

// modelFiles shows a drive as a folder at its own path.
type modelFiles struct {
	*Drive
	top      string
	children map[string][]fs.DirEntry
}

// find follows links, but none that leads off the drive.
func (f *modelFiles) find(name string) (*volume.Entry, error) {
	const mostLinks = 40
	var entry *volume.Entry
	at, rest := ".", strings.Split(strings.TrimPrefix(name, f.top), "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		entry, rest = f.volume.Find(next), rest[1:]
		switch {
		case entry == nil || path.IsAbs(entry.Target) || links > mostLinks:
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		case entry.Mode.Type() == fs.ModeSymlink:
			rest = append(strings.Split(entry.Target, "/"), rest...)
			links++
		default:
			at = next
		}
	}
	return entry, nil
}

func (f *modelFiles) Stat(name string) (fs.FileInfo, error) {
	entry, err := f.find(name)
	if err != nil {
		return nil, err
	}
	return entryInfo{entry}, nil
}

func (f *modelFiles) ReadDir(name string) ([]fs.DirEntry, error) {
	entry, err := f.find(name)
	if err != nil {
		return nil, err
	}
	return f.children[entry.Path], nil
}

func (f *modelFiles) ReadFile(name string) ([]byte, error) {
	entry, err := f.find(name)
	if err != nil {
		return nil, err
	}
	return f.Drive.ReadFile(entry.Path)
}

type entryInfo struct{ entry *volume.Entry }

func (i entryInfo) Name() string       { return path.Base(i.entry.Path) }
func (i entryInfo) Size() int64        { return i.entry.Size }
func (i entryInfo) Mode() fs.FileMode  { return i.entry.Mode }
func (i entryInfo) ModTime() time.Time { return i.entry.ModTime }
func (i entryInfo) IsDir() bool        { return i.entry.Mode.IsDir() }
func (i entryInfo) Sys() any           { return i.entry }
