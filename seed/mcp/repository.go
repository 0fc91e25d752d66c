package mcp

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// repository is git's own folder, in a tree that is copied to the node by itself.
type repository struct {
	tree fs.FS
	dir  string
}

// openRepository finds the repository of a tree as git will on the node, and says why git could not use it.
func openRepository(top *tree.Entry, git guest.Version) (repository, error) {
	r := repository{top.FS(), "."}
	if top.Lookup(".git") != nil {
		r.dir = ".git"
	}
	if target, isPointer := strings.CutPrefix(r.read("."), "gitdir: "); isPointer {
		r.dir = path.Clean(target)
		if !r.has("HEAD") {
			return r, errors.New("its .git only points to a git repository that is not on the drive")
		}
	}
	if !r.has("HEAD") || !r.has("objects") || !r.has("refs") {
		return r, errors.New("it is not a git repository")
	}
	for line := range strings.Lines(r.read("objects/info/alternates")) {
		store := strings.TrimSpace(line)
		if store != "" && store[0] != '#' && (path.IsAbs(store) || !r.has("objects/"+store)) {
			return r, errors.New("it borrows its objects from a repository that is not on the drive (objects/info/alternates)")
		}
	}
	return r, r.checkFormat(git)
}

func (r repository) has(name string) bool {
	_, err := fs.Stat(r.tree, path.Join(r.dir, name))
	return err == nil
}

// read gives "" for a file that is missing. One that cannot be read fails the build when it is packed.
func (r repository) read(name string) string {
	data, _ := fs.ReadFile(r.tree, path.Join(r.dir, name))
	return strings.TrimSpace(string(data))
}

// checkFormat reads the settings that git writes for a partial clone and for its newer formats.
func (r repository) checkFormat(git guest.Version) error {
	since := map[string]guest.Version{"objectformat=sha256": "2.29", "refstorage=reftable": "2.45"}
	for line := range strings.Lines(strings.ToLower(r.read("config"))) {
		setting := strings.Join(strings.Fields(line), "")
		switch {
		case setting == "promisor=true" || strings.HasPrefix(setting, "partialclone="):
			return errors.New("it is a partial clone, whose repository lacks objects")
		case since[setting] != "" && git.Before(since[setting]):
			return fmt.Errorf("the repository has %s, which the node's git %s cannot read", setting, git)
		}
	}
	return nil
}

// head gives the branch that is checked out, if any, and its commit.
func (r repository) head() (branch, commit string) {
	head := r.read("HEAD")
	ref, onBranch := strings.CutPrefix(head, "ref: ")
	if !onBranch {
		return "", head
	}
	return strings.TrimPrefix(ref, "refs/heads/"), r.ref(ref)
}

// ref gives what a ref points to, or "" if there is no such ref.
func (r repository) ref(name string) string {
	if id := r.read(name); id != "" {
		return id
	}
	for line := range strings.Lines(r.read("packed-refs")) {
		if id, found := strings.CutSuffix(strings.TrimSpace(line), " "+name); found {
			return id
		}
	}
	return ""
}

// checkPipelines looks at the repositories that Jenkins will clone.
func (c checker) checkPipelines() {
	for _, pipeline := range []struct {
		key spec.Key
		at  string
	}{{spec.MkPipelines, manifest.MkPipelinesPath}, {spec.PipelineLibrary, manifest.PipelineLibraryPath}} {
		top := c.Root.Lookup(pipeline.at)
		if top == nil || c.copiedTo(pipeline.at) == "" {
			continue
		}
		if _, err := openRepository(top, c.Guest.Git); err != nil {
			c.problems.Errorf(c.posOf(pipeline.key), "git cannot clone %s on the node: %v", pipeline.key, err).
				Fix("give the repository's address, or a copy made by `git clone --mirror --no-local`").
				Under("pipeline-not-clonable")
		}
	}
}
