package output

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// MakeFolders makes the folders for a batch of outputs. The function that it
// returns ends the batch: it syncs them, or after a failure removes those that are new and empty.
func MakeFolders(folders map[string]bool) (finish func(error) error, err error) {
	var made []string
	finish = func(err error) error {
		for folder := range folders {
			err = cmp.Or(err, SyncFolder(folder))
		}
		for _, folder := range slices.Backward(made) {
			if err != nil {
				os.Remove(folder)
			} else {
				err = SyncFolder(filepath.Dir(folder))
			}
		}
		return err
	}
	for folder := range folders {
		at := len(made)
		for missing := folder; !exists(missing); missing = filepath.Dir(missing) {
			made = slices.Insert(made, at, missing)
		}
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return nil, finish(Failure(folder, err))
		}
	}
	return finish, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !os.IsNotExist(err)
}
