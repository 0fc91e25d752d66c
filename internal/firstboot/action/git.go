package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Git clones a repository, or brings an existing clone up to date.
type Git struct {
	URL    string `plan:"url,required"`
	Path   string `plan:"path,required,absolute"`
	Mirror bool   `plan:"mirror"`
	Ref    string `plan:"ref"`
	Owner  string `plan:"owner"`
}

// Check implements Checker.
func (g *Git) Check() error {
	switch {
	case g.Mirror && g.Ref != "":
		return errors.New("a mirror holds every ref: remove `ref` or `mirror`")
	case strings.HasPrefix(g.Ref, "-"):
		return BadField("ref", "must not start with a dash")
	}
	return nil
}

// Run implements Action.
func (g *Git) Run(ctx context.Context, h *Host) error {
	to, err := lookUpOwner(g.Owner)
	if err != nil {
		return err
	}
	path := filepath.Clean(g.Path)
	if entries, _ := os.ReadDir(path); len(entries) > 0 { // Clone reports why it cannot be read.
		return cmp.Or(g.update(ctx, h, path), to.giveTree(path))
	}
	// A clone takes its place only when it is whole.
	temp := beside(path)
	if err := errors.Join(os.RemoveAll(temp), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	if err := g.clone(ctx, h, temp); err != nil {
		return err
	}
	if err := to.giveTree(temp); err != nil {
		return err
	}
	os.Remove(path) // It may be there, empty.
	return os.Rename(temp, path)
}

func (g *Git) clone(ctx context.Context, h *Host, path string) error {
	args := []string{"clone", "--quiet"}
	if g.Mirror {
		args = append(args, "--mirror")
	}
	if err := git(ctx, h, "", append(args, "--", g.URL, path)...); err != nil {
		return fmt.Errorf("%s: %w", publicURL(g.URL), err)
	}
	// Others can read the clone's config.
	if parsed, err := url.Parse(g.URL); err == nil && parsed.User != nil && strings.HasPrefix(parsed.Scheme, "http") {
		if err := git(ctx, h, path, g.gitDir(), "config", "remote.origin.url", publicURL(g.URL)); err != nil {
			return err
		}
	}
	if g.Ref == "" {
		return nil
	}
	return Permanent(git(ctx, h, path, g.gitDir(), "checkout", "--quiet", g.Ref, "--"))
}

func (g *Git) update(ctx context.Context, h *Host, path string) error {
	if !exists(filepath.Join(path, strings.TrimPrefix(g.gitDir(), "--git-dir="), "HEAD")) {
		return Permanent(fmt.Errorf("%s holds files, but no such clone", path))
	}
	if g.Mirror {
		return git(ctx, h, path, g.gitDir(), "fetch", "--quiet", "--prune", "--", g.URL, "+refs/*:refs/*")
	}
	if err := git(ctx, h, path, g.gitDir(), "fetch", "--quiet", "--", g.URL, cmp.Or(g.Ref, "HEAD")); err != nil {
		return err
	}
	return Permanent(git(ctx, h, path, g.gitDir(), "reset", "--quiet", "--keep", "FETCH_HEAD"))
}

// gitDir names the repository outright: git does not look for one that another user owns.
func (g *Git) gitDir() string {
	if g.Mirror {
		return "--git-dir=."
	}
	return "--git-dir=.git"
}

func git(ctx context.Context, h *Host, dir string, args ...string) error {
	_, err := h.Run(ctx, Command{Argv: append([]string{"git"}, args...), Dir: dir, Env: []string{
		"GIT_TERMINAL_PROMPT=0", "GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=300",
	}})
	return err
}
