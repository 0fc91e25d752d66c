package source

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/download/archive"
	"cfgdrive/internal/secret"
)

const maxNesting = 16

// worktree is a repository or one of its submodules.
type worktree struct {
	remote  remote
	pin     Pin
	path    string // in the tree
	gitDir  string
	nesting int
}

// checkOut writes w's files and submodules into t.
func (f *fetcher) checkOut(ctx context.Context, t *tree, w worktree) error {
	dir := filepath.Join(t.path, w.path)
	giveBack, err := f.borrow(ctx, w.remote, w.pin, w.gitDir, "\tbare = false\n")
	if err != nil {
		return err
	}
	inTree := func(args ...string) (string, error) {
		return git(ctx, w.gitDir, "", append([]string{"-C", dir, "--work-tree=" + dir}, args...)...)
	}
	// Unlike git checkout, these two leave inode numbers and times out of the index.
	if _, err := inTree("read-tree", w.pin.Commit); err != nil {
		return err
	}
	if _, err := inTree("checkout-index", "--all"); err != nil {
		return err
	}
	index, err := inTree("ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	if strings.Contains(index, ".gitattributes\x00") {
		large, err := inTree("ls-files", "-z", ":(attr:filter=lfs)")
		if err != nil {
			return err
		}
		if err := f.refuseLFS(w, large); err != nil {
			return err
		}
	}
	submodules, err := f.submodules(ctx, w, index)
	if err != nil {
		return err
	}
	for _, s := range submodules {
		if err := f.checkOutSubmodule(ctx, t, s); err != nil {
			return err
		}
	}
	if f.address.use == Files {
		return os.RemoveAll(w.gitDir)
	}
	if err := f.finishCheckout(ctx, dir, w, submodules); err != nil {
		return err
	}
	return giveBack()
}

func (f *fetcher) refuseLFS(w worktree, files string) error {
	for name := range strings.SplitSeq(files, "\x00") {
		if name != "" && f.address.wants(path.Join(w.path, name)) {
			return failf("%s is kept in Git LFS, so the repository holds only a pointer to it", path.Join(w.path, name)).
				Fix("clone it with git-lfs installed, and name that folder")
		}
	}
	return nil
}

// wants reports whether a path of the repository leads to the address's subdirectory, or lies in it.
func (a address) wants(name string) bool {
	wanted, parts := strings.Split(a.subdir, "/"), strings.Split(name, "/")
	for i := range min(len(wanted), len(parts)) {
		if matches, _ := path.Match(wanted[i], parts[i]); !matches && a.subdir != "" {
			return false
		}
	}
	return true
}

// finishCheckout writes what git needs on the node: history, refs, the origin and the submodules' addresses.
func (f *fetcher) finishCheckout(ctx context.Context, dir string, w worktree, submodules []submodule) error {
	config := "\tbare = false\n"
	refs := maps.Clone(w.pin.Refs)
	if w.path != "" {
		toTree, _ := filepath.Rel(w.gitDir, dir)
		toGitDir, _ := filepath.Rel(dir, w.gitDir)
		config += setting("worktree", toTree)
		if err := os.WriteFile(filepath.Join(dir, ".git"), []byte("gitdir: "+toGitDir+"\n"), 0o666); err != nil {
			return err
		}
	}
	if w.remote.onDrive() != "" {
		config += section("remote", "origin", "url", w.remote.url, "fetch", "+"+heads+"*:refs/remotes/origin/*")
		if branch := w.pin.Branch; branch != "" {
			config += section("branch", branch, "remote", "origin", "merge", heads+branch)
			refs["refs/remotes/origin/"+branch] = w.pin.Commit
		}
	}
	for _, s := range submodules {
		address := cmp.Or(s.remote.onDrive(), "./"+strings.TrimPrefix(s.path, w.path+"/"))
		config += section("submodule", s.name, "active", "true", "url", address)
	}
	if err := initRepository(w.gitDir, w.pin.head(), w.pin.Commit, config); err != nil {
		return err
	}
	return f.pack(ctx, w.gitDir, w.pin, refs)
}

type submodule struct {
	worktree
	name string
}

func (f *fetcher) checkOutSubmodule(ctx context.Context, t *tree, s submodule) error {
	if s.nesting > maxNesting {
		return failf("submodules are nested deeper than the limit of %d", maxNesting)
	}
	// git has made the folder. Where letter case is ignored, a link may have taken its place.
	for dir := s.path; dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(t.path, dir)); err != nil || !info.IsDir() {
			return failf("submodule %s: %s is not a folder", s.path, dir)
		}
	}
	t.submodules[s.path] = s.pin.Commit
	err := f.checkOut(ctx, t, s.worktree)
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		return failf("submodule %s (%s): %s", s.path, s.remote.url, s.remote.secrets.hide(problem.Message)).
			Fix("%s", problem.Hint)
	}
	return err
}

// submodules joins the commits in w's index to the addresses in its .gitmodules.
func (f *fetcher) submodules(ctx context.Context, w worktree, index string) ([]submodule, error) {
	commits := map[string]string{}
	for line := range strings.SplitSeq(index, "\x00") {
		info, name, _ := strings.Cut(line, "\t")
		if strings.HasPrefix(info, "160000 ") && f.address.wants(path.Join(w.path, name)) {
			commits[name] = strings.Fields(info)[1]
		}
	}
	if len(commits) == 0 {
		return nil, nil
	}
	// Without the file, each submodule is reported below as having no address.
	out, _ := git(ctx, w.gitDir, "", "config", "--blob", w.pin.Commit+":.gitmodules", "--list", "-z")
	settings, names := map[string]string{}, map[string]string{}
	for line := range strings.SplitSeq(out, "\x00") {
		key, value, _ := strings.Cut(strings.TrimPrefix(line, "submodule."), "\n")
		settings[key] = value
		if strings.HasSuffix(key, ".path") {
			names[path.Clean(value)] = strings.TrimSuffix(key, ".path")
		}
	}
	var found []submodule
	for _, at := range slices.Sorted(maps.Keys(commits)) {
		name := names[at]
		written := settings[name+".url"]
		overlaps := slices.ContainsFunc(found, func(s submodule) bool {
			return strings.HasPrefix(name+"/", s.name+"/") || strings.HasPrefix(s.name+"/", name+"/")
		})
		switch {
		case settings[name+".update"] == "none":
			continue
		case written == "":
			return nil, failf("submodule %s has no address in .gitmodules", at).
				Fix("add it with `git submodule add`, or remove it with `git rm --cached`")
		case !archive.IsInside(name) || path.Clean(name) == "." || overlaps:
			return nil, failf("submodule %s has the name %q, which git refuses", at, name)
		case f.address.use == Checkout && secret.HoldsPassword(written):
			return nil, failf("submodule %s has credentials in .gitmodules, and the checkout's history would carry them onto the drive", at).
				Fix("revoke them, and commit an address without; a submodule on the same server gets the repository's own")
		}
		r, err := w.remote.submodule(written)
		if err != nil {
			return nil, failf("submodule %s: %s", at, err)
		}
		found = append(found, submodule{name: name, worktree: worktree{
			remote: r, pin: Pin{Commit: commits[at]}, path: path.Join(w.path, at),
			gitDir: filepath.Join(w.gitDir, "modules", name), nesting: w.nesting + 1,
		}})
	}
	return found, nil
}

// submodule locates an address from .gitmodules, which the repository's author chose and the user did not.
func (r remote) submodule(written string) (remote, error) {
	if strings.HasPrefix(written, "./") || strings.HasPrefix(written, "../") {
		return remote{r.relative(written), r.secrets}, nil
	}
	a := address{public: Redact(written), secrets: r.secrets}
	forced, _ := cutForced(written)
	protocol, _, err := a.locate(written, r.url)
	switch {
	case err != nil || forced != "" || !slices.Contains([]string{"git", "ssh", "http", "https", "file"}, protocol):
		return remote{}, errors.New("its address is not one that cfgdrive can fetch")
	case protocol == "file" && !filepath.IsAbs(r.url):
		return remote{}, errors.New("a repository on a server may not name a folder of this machine")
	}
	return remote{strings.TrimSuffix(a.url, "/"), a.secrets}, nil
}

func (r remote) relative(written string) string {
	if u, err := url.Parse(r.url); err == nil && u.Host != "" {
		u.Path, u.RawPath = path.Join("/", u.Path, written), ""
		return u.String()
	}
	if host, location, _ := strings.Cut(r.url, ":"); isSCP(r.url) {
		return host + ":" + path.Join(location, written)
	}
	return path.Join(r.url, written)
}
