package output

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// NewFolders remembers the folders that it made, outermost first, so that a failed run can take them back.
type NewFolders []string

// Make makes a folder and those above it that are missing.
func (n *NewFolders) Make(folder string, perm fs.FileMode) error {
	first := len(*n)
	for at := filepath.Clean(folder); isMissing(at); at = filepath.Dir(at) {
		*n = slices.Insert(*n, first, at)
	}
	if err := os.MkdirAll(folder, perm); err != nil {
		return Failure(folder, err)
	}
	return nil
}

// Remove takes back those of the folders that are empty.
func (n *NewFolders) Remove() {
	for _, folder := range slices.Backward(*n) {
		os.Remove(folder)
	}
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Batch makes the folders, calls write to put files in them, and syncs them.
// After a failure it removes those that are new and still empty.
func Batch(folders []string, write func() error) (err error) {
	defer Hold()()
	var made NewFolders
	defer func() {
		if err != nil {
			made.Remove()
		}
	}()
	for _, folder := range folders {
		if err := made.Make(folder, 0o755); err != nil {
			return err
		}
	}
	err = write()
	// The files that were finished before a failure are to last too.
	changed := slices.Clone(folders)
	for _, folder := range made {
		changed = append(changed, filepath.Dir(folder))
	}
	for _, folder := range changed {
		if syncErr := SyncFolder(folder); err == nil {
			err = syncErr
		}
	}
	return err
}
