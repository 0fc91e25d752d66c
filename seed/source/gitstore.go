package source

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	heads = "refs/heads/"
	tags  = "refs/tags/"
)

// resolve asks the server what the address's ref stands for now.
func (f *fetcher) resolve(ctx context.Context, r remote) (Pin, error) {
	a := f.address
	otherRef := "refs/" + strings.TrimPrefix(a.ref, "refs/") // such as Gerrit's refs/changes/...
	out, err := f.talk(ctx, r, nowhere, "ls-remote", "--symref", "--", r.url, "HEAD", heads+"*", tags+"*", otherRef)
	if err != nil {
		return Pin{}, err
	}
	l := parseListing(out)
	if len(l.ids) == 0 {
		return Pin{}, failf("the repository is empty")
	}
	var pin Pin
	if name := l.find(a.ref, a.use == Mirror); name != "" {
		pin = l.pin(name)
	} else {
		pin.Commit, err = f.findCommit(ctx, r, l)
	}
	if err != nil {
		return Pin{}, err
	}
	switch a.use {
	case Files:
		pin.Branch, pin.Refs = "", nil
	case Mirror:
		pin.Refs = l.branchesAndTags()
	}
	return pin, nil
}

// listing is the refs that a server has.
type listing struct {
	ids    map[string]string
	peeled map[string]string // the commit of each annotated tag
	head   string
}

func parseListing(text string) listing {
	l := listing{ids: map[string]string{}, peeled: map[string]string{}}
	for _, line := range splitLines(text) {
		id, name, _ := strings.Cut(line, "\t")
		if target, ok := strings.CutPrefix(id, "ref: "); ok && name == "HEAD" {
			l.head = target
		} else if tag, ok := strings.CutSuffix(name, "^{}"); ok && isObjectID(id) {
			l.peeled[tag] = id
		} else if isObjectID(id) && validRef(name) {
			l.ids[name] = id
		}
	}
	return l
}

func (l listing) branchesAndTags() map[string]string {
	refs := maps.Clone(l.ids)
	maps.DeleteFunc(refs, func(name, _ string) bool {
		return !strings.HasPrefix(name, heads) && !strings.HasPrefix(name, tags)
	})
	return refs
}

// find gives a ref's full name. As with git checkout in a clone, a tag comes before a branch.
func (l listing) find(ref string, anyBranch bool) string {
	candidates := []string{ref, "refs/" + ref, tags + ref, heads + ref, heads + strings.TrimPrefix(ref, "origin/")}
	if ref == "" || ref == "HEAD" {
		// A bare repository's HEAD often names a branch that was never pushed.
		candidates = []string{l.head, "HEAD", heads + "main", heads + "master"}
		names := slices.Sorted(maps.Keys(l.ids))
		branches := slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, heads) })
		if len(branches) == 1 || anyBranch {
			candidates = append(candidates, branches...)
		}
	}
	for _, name := range candidates {
		if l.ids[name] != "" {
			return name
		}
	}
	return ""
}

func (l listing) pin(name string) Pin {
	pin := Pin{Commit: l.ids[name]}
	if commit, ok := l.peeled[name]; ok {
		pin.Commit = commit
	}
	if branch, ok := strings.CutPrefix(name, heads); ok {
		pin.Branch = branch
	}
	if pin.Branch != "" || strings.HasPrefix(name, tags) {
		pin.Refs = map[string]string{name: l.ids[name]}
	}
	return pin
}

// findCommit reads a ref that the server does not list as a commit's id, whole or abbreviated.
func (f *fetcher) findCommit(ctx context.Context, r remote, l listing) (string, error) {
	ref := f.address.ref
	prefix := strings.ToLower(ref)
	if isObjectID(prefix) {
		return prefix, nil
	}
	if isHex(prefix) && len(l.branchesAndTags()) > 0 {
		store, err := f.obtain(ctx, r, slices.Collect(maps.Values(l.branchesAndTags())))
		if err != nil {
			return "", err
		}
		if out, err := git(ctx, store, "", "rev-parse", "--verify", prefix+"^{commit}"); err == nil {
			return strings.TrimSpace(out), nil
		}
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(l.branchesAndTags())) {
		names = append(names, strings.SplitN(name, "/", 3)[2])
	}
	problem := failf("it has no branch, tag or commit %q", ref)
	if ref == "" {
		problem = failf("it has no default branch")
	}
	examples := strings.Join(names[:min(len(names), 5)], ", ")
	return "", problem.Fix("give ?ref= one of its own, such as %s", examples).Suggest(ref, names)
}

// obtain returns the cache's store for r, once that holds the objects and all their history.
func (f *fetcher) obtain(ctx context.Context, r remote, ids []string) (string, error) {
	store := f.cache.path("git", r.url)
	if holds(ctx, store, ids) {
		return store, nil
	}
	unlock, err := f.cache.lock(ctx, store)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(store); err != nil {
		defer func() {
			if packFiles(store) == 0 {
				os.RemoveAll(store)
			}
		}()
	}
	// This also mends a store whose empty folders an archiver dropped.
	if err := initRepository(store, "ref: "+heads+"master", ids[0], storeConfig); err != nil {
		return "", err
	}
	sweep(store)
	defer sweep(store)
	// Not every server gives out an object by its name, so that comes last.
	refspecs := [][]string{{"+" + heads + "*:" + heads + "*", "+" + tags + "*:" + tags + "*"}, nil}
	for _, wanted := range refspecs {
		if holds(ctx, store, ids) {
			return store, nil
		}
		if wanted == nil {
			wanted = byName(ctx, store, ids)
		}
		fetch := []string{"fetch", "--progress", "--prune", "--no-tags", "--no-recurse-submodules", "--", r.url}
		_, err := f.talk(ctx, r, store, slices.Concat(fetch, wanted)...)
		if err != nil && !errors.Is(err, errGone) {
			return "", err
		}
		if err := tidyPacks(ctx, store); err != nil {
			return "", err
		}
	}
	if missing := byName(ctx, store, ids); len(missing) > 0 {
		problem := failf("the server has no commit %.12s", missing[0])
		if f.locked {
			return "", problem.Fix("its history was rewritten: restore a cache that has the commit, or %s", relockHint)
		}
		return "", problem.Fix("check the commit, and that it was pushed")
	}
	return store, nil
}

// storeConfig makes a fetch keep its pack whole, so that a stopped one adds nothing. It turns
// pruning off, since a lock may name a commit that the server has dropped.
const storeConfig = `	bare = true
	hooksPath = /dev/null
[fetch]
	unpackLimit = 1
[gc]
	auto = 0
[maintenance]
	auto = false
`

// maxPackFiles bounds a store's packs and their indexes: each fetch adds some, and each slows git.
const maxPackFiles = 150

// tidyPacks leaves all of a store's objects in a few packs. A static web server hands out loose ones.
func tidyPacks(ctx context.Context, store string) error {
	folders, _ := os.ReadDir(filepath.Join(store, "objects"))
	hasLoose := slices.ContainsFunc(folders, func(folder fs.DirEntry) bool { return isHex(folder.Name()) })
	if !hasLoose && packFiles(store) <= maxPackFiles {
		return nil
	}
	_, err := git(ctx, store, "", "repack", "-a", "-d", "-n", "--keep-unreachable")
	return err
}

// watchPacks calls alive whenever a store's packs grow, until ctx ends. Git says nothing while it
// takes a pack from a static web server.
func watchPacks(ctx context.Context, store string, every time.Duration, alive func()) {
	var before int64
	for tick := time.Tick(every); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		var size int64
		files, _ := os.ReadDir(filepath.Join(store, "objects", "pack"))
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				size += info.Size()
			}
		}
		if size != before {
			alive()
		}
		before = size
	}
}

func packFiles(store string) int {
	files, _ := os.ReadDir(filepath.Join(store, "objects", "pack"))
	return len(files)
}

func holds(ctx context.Context, store string, ids []string) bool {
	if packFiles(store) == 0 {
		return false
	}
	_, err := git(ctx, store, strings.Join(ids, "\n")+"\n", "rev-list", "--objects", "--quiet", "--stdin", "--not", "--all")
	return err == nil
}

// byName gives a refspec for each object that the store lacks.
func byName(ctx context.Context, store string, ids []string) (refspecs []string) {
	if holds(ctx, store, ids) {
		return nil
	}
	half := len(ids) / 2
	if half == 0 {
		return []string{ids[0] + ":refs/pinned/" + ids[0]}
	}
	return append(byName(ctx, store, ids[:half]), byName(ctx, store, ids[half:])...)
}

// sweep removes what a stopped git leaves in a store. The caller holds the store's lock.
func sweep(store string) {
	_ = filepath.WalkDir(store, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		name := entry.Name()
		inObjects := strings.HasPrefix(path, filepath.Join(store, "objects"))
		ending := filepath.Ext(name)
		unfinished := inObjects && (strings.HasPrefix(name, "tmp_") || ending == ".keep" || ending == ".temp")
		if strings.HasSuffix(name, ".lock") || name == "FETCH_HEAD" || unfinished {
			os.Remove(path)
		}
		return nil
	})
}
