// Package local asks git about a folder of this machine that lies in a checkout:
// its commit, the files that git ignores, and those that are not committed.
package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Checkout is a folder in a git work tree.
type Checkout struct {
	dir, top string
}

// Find returns the checkout that holds the folder at a real, absolute path. A bare repository is in none.
func Find(dir string) (_ Checkout, found bool) {
	if exists(dir, "HEAD") && exists(dir, "objects") {
		return Checkout{}, false
	}
	for top := dir; ; top = filepath.Dir(top) {
		if exists(top, ".git") {
			return Checkout{dir, top}, true
		}
		if top == filepath.Dir(top) {
			return Checkout{}, false
		}
	}
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// IsTop reports whether the folder is the whole checkout.
func (c Checkout) IsTop() bool { return c.dir == c.top }

// Commit gives the commit that is checked out, or "" if there is none yet.
func (c Checkout) Commit(ctx context.Context) string {
	out, _ := c.read(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	return strings.TrimSpace(out)
}

// Tracked has the files below the folder that git tracks. It is empty if git cannot tell.
func (c Checkout) Tracked(ctx context.Context) map[string]bool {
	out, _ := c.read(ctx, "ls-files", "-z")
	names := fields(out)
	tracked := make(map[string]bool, len(names))
	for _, name := range names {
		tracked[name] = true
	}
	return tracked
}

// Ignored lists the files below the folder that git ignores, but none of a submodule's.
// A nested repository that is ignored as a whole is listed as one path.
func (c Checkout) Ignored(ctx context.Context) (paths []string, err error) {
	out, err := c.read(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
	for _, name := range fields(out) {
		paths = append(paths, strings.TrimSuffix(name, "/"))
	}
	return paths, err
}

// Uncommitted lists what is new or changed below the folder, by paths from the top of the checkout.
func (c Checkout) Uncommitted(ctx context.Context) (paths []string, err error) {
	// Status may run the repository's filters, so git is left to judge whether it trusts the owner.
	out, err := c.git(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all",
		"--ignore-submodules=none", ".")
	for _, line := range fields(out) {
		paths = append(paths, line[len("XY "):])
	}
	return paths, err
}

func fields(out string) []string { return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }) }

// read runs a command that starts no program of the repository's choice, and so may read another user's.
func (c Checkout) read(ctx context.Context, args ...string) (string, error) {
	where := []string{"--git-dir=" + filepath.Join(c.top, ".git"), "--work-tree=" + c.top, "-c", "core.fsmonitor="}
	return c.git(ctx, append(where, args...)...)
}

// git keeps the user's settings, which name more files to ignore. It leaves the index alone, which may be being packed.
func (c Checkout) git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "-C", c.dir}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { // A calling hook names its own repository.
		return strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "GIT_CONFIG")
	})
	out, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		complaint, _, _ := strings.Cut(string(failure.Stderr), "\n")
		return "", fmt.Errorf("git: %s", complaint)
	}
	return string(out), err
}
