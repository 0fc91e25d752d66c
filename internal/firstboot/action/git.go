package action

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"cfgdrive/internal/secret"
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
	to, err := h.lookUpOwner(g.Owner)
	if err != nil {
		return err
	}
	path := filepath.Clean(h.Path(g.Path))
	entries, _ := os.ReadDir(path) // If it cannot be read, cloning says why.
	if len(entries) == 0 {
		return g.create(ctx, h, path, to)
	}
	if !exists(filepath.Join(path, g.gitDir(), "HEAD")) {
		return Permanent(fmt.Errorf("%s holds files, but no such clone", g.Path))
	}
	// Even an update that fails may have written files, which the owner must get.
	updateErr := g.update(ctx, h, path)
	return errors.Join(updateErr, to.giveTree(path))
}

// create clones beside path, so that only a whole clone takes its place.
func (g *Git) create(ctx context.Context, h *Host, path string, to owner) error {
	temp := beside(path)
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	if err := g.clone(ctx, h, temp); err != nil {
		return err
	}
	if err := to.giveTree(temp); err != nil {
		return err
	}
	if err := inheritAttributes(temp, path); err != nil {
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
	args = append(args, "--", g.source(h), path)
	if _, err := h.Run(ctx, gitCommand(args...)); err != nil {
		return fmt.Errorf("%s: %w", secret.PublicURL(g.URL), err)
	}
	// Others can read the clone's config, so a password must not stay in it.
	parsed, err := url.Parse(g.URL)
	if err == nil && parsed.User != nil && strings.HasPrefix(parsed.Scheme, "http") {
		if _, err := g.git(ctx, h, path, "config", "remote.origin.url", secret.PublicURL(g.URL)); err != nil {
			return err
		}
	}
	if g.Ref == "" {
		return nil
	}
	_, err = g.git(ctx, h, path, "checkout", "--quiet", g.Ref, "--")
	return Permanent(err)
}

func (g *Git) update(ctx context.Context, h *Host, path string) error {
	if g.Mirror {
		_, err := g.git(ctx, h, path, "fetch", "--quiet", "--prune", "--", g.source(h), "+refs/*:refs/*")
		return err
	}
	commit, err := g.fetch(ctx, h, path)
	if err != nil {
		return err
	}
	// Without this, reset takes a file whose owner or time has changed for an edited one.
	if _, err := g.git(ctx, h, path, "update-index", "-q", "--refresh"); err != nil {
		return err
	}
	_, err = g.git(ctx, h, path, "reset", "--quiet", "--keep", commit)
	return Permanent(err)
}

// fetch brings what a new clone would have, and names the commit that it would check out.
func (g *Git) fetch(ctx context.Context, h *Host, path string) (commit string, err error) {
	fetchOne := func(ref string) (string, error) {
		_, err := g.git(ctx, h, path, "fetch", "--quiet", "--", g.source(h), ref)
		return "FETCH_HEAD", err
	}
	if g.Ref == "" || g.Ref == "HEAD" {
		return fetchOne("HEAD")
	}
	const branches = "+refs/heads/*:refs/remotes/origin/*"
	_, err = g.git(ctx, h, path, "fetch", "--quiet", "--force", "--prune", "--tags", "--", g.source(h), branches)
	if err != nil {
		return "", err
	}
	resolve := func(name string) string {
		out, _ := g.git(ctx, h, path, "rev-parse", "--quiet", "--verify", name+"^{commit}") // It fails if there is none.
		return strings.TrimSpace(out)
	}
	// A tag, or a branch as origin has it.
	branch := strings.TrimPrefix(g.Ref, "refs/heads/")
	for _, name := range []string{"refs/tags/" + g.Ref, "refs/remotes/origin/" + branch} {
		if commit := resolve(name); commit != "" {
			return commit, nil
		}
	}
	// A commit, or a name such as origin/dev. The clone's own branch does not count, as origin has dropped it.
	if commit := resolve(g.Ref); commit != "" && resolve("refs/heads/"+branch) == "" {
		return commit, nil
	}
	// Origin may have it outside its branches and tags, as Gerrit has refs/changes.
	return fetchOne(g.Ref)
}

// source is the URL for git, which may be a path on the node.
func (g *Git) source(h *Host) string {
	if filepath.IsAbs(g.URL) {
		return h.Path(g.URL)
	}
	return g.URL
}

func (g *Git) gitDir() string {
	if g.Mirror {
		return "."
	}
	return ".git"
}

// git runs git in the clone at path. It passes --git-dir, since git does not look for a clone that another user owns.
func (g *Git) git(ctx context.Context, h *Host, path string, args ...string) (string, error) {
	command := gitCommand(append([]string{"--git-dir=" + g.gitDir()}, args...)...)
	command.Dir = path
	return h.Run(ctx, command)
}

func gitCommand(args ...string) Command {
	return Command{
		Argv:    append([]string{"git"}, args...),
		Env:     []string{"GIT_TERMINAL_PROMPT=0", "GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=300"},
		Capture: true,
	}
}
