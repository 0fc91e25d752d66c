package action

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/secret"
)

// Copy copies a file, or a folder's content into a folder. Links stay links, execute
// bits stay, and the owner can write to everything. A repeat removes what the last copy
// brought if the source no longer has it. Other files in the destination are left.
type Copy struct {
	From  string `plan:"from,required,absolute"`
	To    string `plan:"to,required,absolute"`
	Mode  Mode   `plan:"mode"` // of To itself
	Owner string `plan:"owner"`
}

// Run implements Action.
func (c *Copy) Run(ctx context.Context, h *Host) error {
	to, err := h.lookUpOwner(c.Owner)
	if err != nil {
		return err
	}
	from, err := filepath.EvalSymlinks(h.Path(c.From))
	if name, onDrive := OnDrive(c.From); onDrive && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the drive has no %s", name)
	}
	if err != nil {
		return err
	}
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return c.oneFile(h, from, info, to)
	}
	if err := makeFolder(h.Path(c.To), c.Mode, to); err != nil {
		return err
	}
	dest, err := filepath.EvalSymlinks(h.Path(c.To))
	if err != nil {
		return err
	}
	if strings.HasPrefix(dest+"/", from+"/") {
		return fmt.Errorf("%s is inside %s", c.To, c.From)
	}
	if err := copyTree(ctx, h, from, dest); err != nil {
		return err
	}
	return to.giveTree(dest)
}

func (c *Copy) oneFile(h *Host, from string, info fs.FileInfo, to owner) error {
	path := h.Path(c.To)
	there, err := os.Stat(path)
	isFolder := err == nil && there.IsDir()
	if isFolder || strings.HasSuffix(c.To, "/") {
		path = filepath.Join(path, filepath.Base(c.From))
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeFile(path, source, Mode{c.Mode.Or(modeOfCopy(from, info)), true}, to)
}

// modeOfCopy closes a private key to others, since a drive keeps no mode but the execute bit.
func modeOfCopy(source string, info fs.FileInfo) fs.FileMode {
	const longestKey = 64 << 10
	mode := info.Mode().Perm() | 0o200
	if !info.Mode().IsRegular() || info.Size() > longestKey {
		return mode
	}
	content, _ := os.ReadFile(source) // The copy itself reports a failure.
	if secret.IsKeyFile(string(content)) {
		return mode & 0o700
	}
	return mode
}

func copyTree(ctx context.Context, h *Host, from, dest string) error {
	var names []string
	err := filepath.WalkDir(from, func(path string, _ fs.DirEntry, err error) error {
		if path != from {
			names = append(names, strings.TrimPrefix(path, from))
		}
		return err
	})
	if err != nil {
		return err
	}
	record := filepath.Join(h.Dir, "copied", fmt.Sprintf("%x", sha256.Sum256([]byte(from+"\x00"+dest))))
	if err := removeLeftovers(record, dest, names); err != nil {
		return err
	}
	if err := WriteFile(record, []byte(strings.Join(names, "\x00")), 0o600); err != nil {
		return err
	}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := copyEntry(from+name, dest+name); err != nil {
			return err
		}
	}
	return nil
}

// removeLeftovers removes what record lists and names does not, such as a file that was taken off the drive.
func removeLeftovers(record, dest string, names []string) error {
	before, err := os.ReadFile(record)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dest)
	if err != nil {
		return err
	}
	defer root.Close()
	wanted := slices.Sorted(slices.Values(names))
	for _, name := range slices.Backward(strings.Split(string(before), "\x00")) {
		if _, found := slices.BinarySearch(wanted, name); !found && name != "" {
			_ = root.Remove("." + name) // It may be gone, or a folder that others have filled.
		}
	}
	return nil
}

func copyEntry(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	// Never write through a link that stands where the source has a folder.
	if there, err := os.Lstat(to); err == nil && there.IsDir() != info.IsDir() {
		if err := os.Remove(to); err != nil {
			return err
		}
	}
	mode := info.Mode()
	switch {
	case mode.IsDir():
		if err := os.MkdirAll(to, 0o700); err != nil {
			return err
		}
		return os.Chmod(to, mode.Perm()|0o700)
	case mode&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return placeLink(target, to)
	case !mode.IsRegular():
		return fmt.Errorf("%s is not a file, folder or link", from)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return place(to, source, func(file *os.File) error {
		if err := inheritAttributes(file.Name(), to); err != nil {
			return err
		}
		return file.Chmod(modeOfCopy(from, info))
	})
}
