package source

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// fetchGit returns the repository as a mirror, a checkout or files.
func (f *fetcher) fetchGit(ctx context.Context) (_ string, err error) {
	a := f.address
	r := remote{a.url, a.secrets}
	if !f.pin.complete() {
		f.pin, err = f.resolve(ctx, r)
		if err != nil {
			return "", err
		}
	}
	key := []string{
		string(a.use), r.onDrive(), a.subdir, strconv.Itoa(a.depth),
		f.pin.Commit, f.pin.Branch, packedRefs(f.pin.Refs),
	}
	t, err := f.cache.tree(ctx, a.name, key, func(t *tree) error {
		if a.use == Mirror {
			return f.mirror(ctx, r, t.path)
		}
		t.submodules = map[string]string{}
		return f.checkOut(ctx, t, worktree{remote: r, pin: f.pin, gitDir: filepath.Join(t.path, ".git")})
	})
	f.pin.Submodules = nil
	if len(t.submodules) > 0 {
		f.pin.Submodules = t.submodules
	}
	return t.path, err
}

// onDrive is the address that a repository on the drive keeps as its origin. A
// path of the builder would mean nothing there.
func (r remote) onDrive() string {
	if filepath.IsAbs(r.url) {
		return ""
	}
	return r.url
}

func (p Pin) objects() []string {
	ids := append(slices.Collect(maps.Values(p.Refs)), p.Commit)
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (p Pin) head() string {
	if p.Branch != "" {
		return "ref: " + heads + p.Branch
	}
	return p.Commit
}

func (f *fetcher) mirror(ctx context.Context, r remote, dir string) error {
	config := "\tbare = true\n"
	if r.onDrive() != "" {
		config += section("remote", "origin", "url", r.url,
			"fetch", "+"+heads+"*:"+heads+"*", "fetch", "+"+tags+"*:"+tags+"*")
	}
	giveBack, err := f.borrow(ctx, r, f.pin, dir, config)
	if err != nil {
		return err
	}
	if err := f.pack(ctx, dir, f.pin, f.pin.Refs); err != nil {
		return err
	}
	return giveBack()
}

// borrow makes a repository that reads its objects from the cache's store until giveBack is called.
func (f *fetcher) borrow(ctx context.Context, r remote, pin Pin, gitDir, config string) (giveBack func() error, err error) {
	store, err := f.obtain(ctx, r, pin.objects())
	if err != nil {
		return nil, err
	}
	kind, err := git(ctx, store, "", "cat-file", "-t", pin.Commit)
	if err != nil {
		return nil, err
	}
	if kind != "commit\n" {
		return nil, failf("%.12s is a %s, not a commit", pin.Commit, strings.TrimSpace(kind)).
			Fix("give ?ref= a commit, or a tag's name")
	}
	if err := initRepository(gitDir, pin.head(), pin.Commit, config); err != nil {
		return nil, err
	}
	alternates := filepath.Join(gitDir, "objects", "info", "alternates")
	giveBack = func() error { return os.Remove(alternates) }
	return giveBack, os.WriteFile(alternates, []byte(filepath.Join(store, "objects")+"\n"), 0o666)
}

// initRepository stands in for git init, whose result depends on templates and
// on the builder's file system. The length of anyID gives the hash function.
func initRepository(gitDir, head, anyID, config string) error {
	for _, dir := range []string{"objects/info", "objects/pack", heads, tags} {
		if err := os.MkdirAll(filepath.Join(gitDir, dir), 0o777); err != nil {
			return err
		}
	}
	format := "[core]\n\trepositoryformatversion = 0\n"
	if len(anyID) == 64 {
		format = "[extensions]\n\tobjectformat = sha256\n[core]\n\trepositoryformatversion = 1\n"
	}
	for name, text := range map[string]string{"HEAD": head + "\n", "config": format + "\tfilemode = true\n" + config} {
		// Another build may be reading a store that is whole already.
		path := filepath.Join(gitDir, name)
		if old, _ := os.ReadFile(path); string(old) != text {
			if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
				return err
			}
		}
	}
	return nil
}

// section writes a part of a git configuration from keys and values in turn.
func section(name, subsection string, pairs ...string) string {
	text := "[" + name + ` "` + escapeConfig(subsection) + "\"]\n"
	for pair := range slices.Chunk(pairs, 2) {
		text += setting(pair[0], pair[1])
	}
	return text
}

func setting(key, value string) string {
	value = escapeConfig(value)
	if strings.ContainsAny(value, "#; \t") {
		value = `"` + value + `"`
	}
	return "\t" + key + " = " + value + "\n"
}

func escapeConfig(text string) string {
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text)
}

// packedRefs keeps refs in one file, where names that differ only in case cannot clash.
func packedRefs(refs map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		fmt.Fprintf(&text, "%s %s\n", refs[name], name)
	}
	return text.String()
}

// pack gives a repository its own copy of the pin's history, as one pack whose
// bytes depend on the objects alone. So it reuses no delta or compressed data
// of the server's, searches for deltas on one thread, and runs in the new
// repository: the store's tags would change the order of objects.
func (f *fetcher) pack(ctx context.Context, gitDir string, pin Pin, refs map[string]string) error {
	f.report("packing", true)
	f.packed = true
	if f.address.depth > 0 {
		if err := cutHistory(ctx, gitDir, pin.Commit, f.address.depth); err != nil {
			return err
		}
	}
	_, err := git(ctx, gitDir, strings.Join(pin.objects(), "\n")+"\n",
		"-c", "core.commitGraph=false", "-c", "pack.writeReverseIndex=false",
		"pack-objects", "--revs", "--quiet", "--no-reuse-object", "--no-reuse-delta", "--no-use-bitmap-index",
		"--threads=1", "--window=10", "--depth=50", "--delta-base-offset", filepath.Join(gitDir, "objects", "pack", "pack"))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(gitDir, "packed-refs"), []byte(packedRefs(refs)), 0o666)
}

// cutHistory makes the repository shallow, as git clone --depth would.
func cutHistory(ctx context.Context, gitDir, commit string, depth int) error {
	out, err := git(ctx, gitDir, "", "rev-list", "--parents", commit)
	if err != nil {
		return err
	}
	parents := map[string][]string{}
	for _, line := range splitLines(out) {
		ids := strings.Fields(line)
		parents[ids[0]] = ids[1:]
	}
	level := []string{commit}
	seen := map[string]bool{}
	for ; depth > 1 && len(level) > 0; depth-- {
		var next []string
		for _, id := range level {
			for _, parent := range parents[id] {
				if !seen[parent] {
					seen[parent] = true
					next = append(next, parent)
				}
			}
		}
		level = next
	}
	level = slices.DeleteFunc(level, func(id string) bool { return len(parents[id]) == 0 })
	if len(level) == 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(gitDir, "shallow"), []byte(strings.Join(level, "\n")+"\n"), 0o666)
}
