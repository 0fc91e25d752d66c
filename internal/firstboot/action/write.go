package action

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Mode is permission bits that a plan may give, always in octal.
type Mode struct {
	bits  fs.FileMode
	given bool
}

// UnmarshalText reads 644, 0644, 0o644 or 2775.
func (m *Mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(strings.TrimPrefix(string(text), "0o"), 8, 12)
	if err != nil {
		return errors.New("must be an octal mode, such as 0644")
	}
	*m = Mode{fs.FileMode(bits & 0o777), true}
	special := map[uint64]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky}
	for bit, flag := range special {
		if bits&bit != 0 {
			m.bits |= flag
		}
	}
	return nil
}

// Or returns the mode, or fallback if the plan gave none.
func (m Mode) Or(fallback fs.FileMode) fs.FileMode {
	if m.given {
		return m.bits
	}
	return fallback
}

// owner is a user and a group; -1 leaves one as it is.
type owner struct{ uid, gid int }

var sameOwner = owner{-1, -1}

func ownerOf(info fs.FileInfo) owner {
	stat := info.Sys().(*syscall.Stat_t)
	return owner{int(stat.Uid), int(stat.Gid)}
}

// lookUpOwner reads USER, USER:GROUP or :GROUP.
// It parses the account files itself, because os/user would make the agent a dynamic program.
func (h *Host) lookUpOwner(text string) (owner, error) {
	user, group, _ := strings.Cut(text, ":")
	uid, userErr := lookUpID(h.Path("/etc/passwd"), user)
	gid, groupErr := lookUpID(h.Path("/etc/group"), group)
	return owner{uid, gid}, Permanent(errors.Join(userErr, groupErr))
}

func lookUpID(file, name string) (int, error) {
	if name == "" {
		return -1, nil
	}
	if id, err := strconv.Atoi(name); err == nil {
		return id, nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(data)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[0] == name {
			return strconv.Atoi(fields[2])
		}
	}
	return 0, fmt.Errorf("%s has no %q", file, name)
}

// give leaves a file alone that has this owner, as even then chown would clear its capabilities.
func (o owner) give(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	now := ownerOf(info)
	if (o.uid == -1 || o.uid == now.uid) && (o.gid == -1 || o.gid == now.gid) {
		return nil
	}
	return os.Lchown(path, o.uid, o.gid)
}

func (o owner) giveTree(root string) error {
	if o == sameOwner {
		return nil
	}
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return o.give(path)
	})
}

// beside names the place where path is prepared. A random name would stay behind when
// the agent is killed; this fixed one is cleared when the step is repeated.
func beside(path string) string { return filepath.Join(filepath.Dir(path), ".cfgdrive-new") }

// WriteFile replaces a file atomically and makes missing folders. It writes through
// a link, and a file that was there keeps its owner and extended attributes.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	return writeFile(path, bytes.NewReader(data), Mode{mode, true}, sameOwner)
}

// writeFile is WriteFile with an owner and an optional mode.
// Without a mode, a file that was there keeps its own, and a new one gets 0644.
func writeFile(path string, content io.Reader, mode Mode, to owner) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	oldMode := fs.FileMode(0o644)
	oldOwner := sameOwner
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return Permanent(fmt.Errorf("%s is there, and is not a plain file", path))
		}
		oldMode = info.Mode()
		oldOwner = ownerOf(info)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return place(path, content, func(file *os.File) error {
		// The owner comes before the mode, since a change of owner clears setuid.
		for _, o := range []owner{oldOwner, to} {
			if err := file.Chown(o.uid, o.gid); err != nil {
				return err
			}
		}
		if err := inheritAttributes(file.Name(), path); err != nil {
			return err
		}
		if err := file.Chmod(mode.Or(oldMode)); err != nil {
			return err
		}
		return file.Sync()
	})
}

// place writes content beside path, lets finish work on the file and renames it.
func place(path string, content io.Reader, finish func(*os.File) error) (err error) {
	temp := beside(path)
	os.Remove(temp)
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			file.Close()
			os.Remove(temp)
		}
	}()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if err := finish(file); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

// placeLink makes path a link, in place of any file or link.
func placeLink(target, path string) error {
	temp := beside(path)
	os.Remove(temp)
	if err := os.Symlink(target, temp); err != nil {
		return err
	}
	err := inheritAttributes(temp, path)
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		os.Remove(temp)
	}
	return err
}

// makeFolder makes a folder and its parents. The mode and owner apply to the folder alone, even if it was there.
func makeFolder(path string, mode Mode, to owner) error {
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(path)), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(path, mode.Or(0o755)); err != nil {
		return err
	}
	return setAttributes(path, mode, to)
}

func setAttributes(path string, mode Mode, to owner) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := to.give(path); err != nil {
		return err
	}
	return os.Chmod(path, mode.Or(info.Mode()&^fs.ModeType))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
