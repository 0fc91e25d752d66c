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
	for bit, flag := range map[uint64]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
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

// lookUpOwner reads USER, USER:GROUP or :GROUP. It reads the files itself because os/user would make the agent dynamic.
func lookUpOwner(text string) (owner, error) {
	user, group, _ := strings.Cut(text, ":")
	uid, userErr := lookUpID("/etc/passwd", user)
	gid, groupErr := lookUpID("/etc/group", group)
	return owner{uid, gid}, Permanent(errors.Join(userErr, groupErr))
}

func lookUpID(file, name string) (int, error) {
	if name == "" {
		return -1, nil
	} else if id, err := strconv.Atoi(name); err == nil {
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

func (o owner) give(path string) error { return os.Lchown(path, o.uid, o.gid) }

func (o owner) giveTree(root string) error {
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return o.give(path)
	})
}

// beside names the place where path is prepared. The name is fixed, so a repeated step clears what a crash left.
func beside(path string) string { return filepath.Join(filepath.Dir(path), ".cfgdrive-new") }

// WriteFile replaces a file atomically and makes missing folders. It writes through
// a link, and a file that was there keeps its owner.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	return writeFile(path, bytes.NewReader(data), Mode{mode, true}, sameOwner)
}

// writeFile is WriteFile for which the mode of a file that was there, or else 0644, is the default.
func writeFile(path string, content io.Reader, mode Mode, to owner) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	bits, before := fs.FileMode(0o644), sameOwner
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return Permanent(fmt.Errorf("%s is there, and is not a plain file", path))
	} else if err == nil {
		bits, before = info.Mode(), ownerOf(info)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return place(path, content, func(file *os.File) error {
		return errors.Join(file.Chown(before.uid, before.gid), file.Chown(to.uid, to.gid), file.Chmod(mode.Or(bits)), file.Sync())
	})
}

// place writes content beside path, lets finish work on the file and renames it.
func place(path string, content io.Reader, finish func(*os.File) error) error {
	temp := beside(path)
	os.Remove(temp)
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, content); err == nil {
		err = finish(file)
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		os.Remove(temp)
	}
	return err
}

// placeLink makes path a link, in place of any file or link.
func placeLink(target, path string) error {
	temp := beside(path)
	os.Remove(temp)
	if err := os.Symlink(target, temp); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
