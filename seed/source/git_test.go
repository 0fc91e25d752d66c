package source

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

func TestRefs(t *testing.T) {
	t.Parallel()
	s, options := serve(t), newCache(t)
	repo := s.Repo("model.git")
	first := repo.Commit(files{"v": "1"})
	repo.Git("tag", "-a", "-m", "one", "v1")
	repo.Git("checkout", "-q", "-b", "release/2019.2")
	release := repo.Commit(files{"v": "release"})
	repo.Git("checkout", "-q", "--detach")
	change := repo.Commit(files{"v": "change"})
	repo.Git("update-ref", "refs/changes/01/1/1", change)
	repo.Git("checkout", "-q", "main")
	main := repo.Commit(files{"v": "2"})

	for query, want := range map[string][3]string{
		"":                         {main, "2", "main"},
		"?ref=release/2019.2":      {release, "release", "release/2019.2"},
		"?ref=v1":                  {first, "1", ""},
		"?ref=" + first:            {first, "1", ""},
		"?ref=" + release[:8]:      {release, "release", ""},
		"?ref=refs/changes/01/1/1": {change, "change", ""},
	} {
		got := fetch(t, options, Checkout, s.URL+"/model.git"+query)
		branch := upstream.Git(t, got.Path, "branch", "--show-current")
		equal(t, [3]string{got.Source.Commit, testkit.ReadFile(t, got.Path, "v"), branch}, want)
	}
	equal(t, upstream.Git(t, fetch(t, options, Checkout, s.URL+"/model.git?ref=v1").Path, "describe"), "v1")
	refused(t, options, Checkout, s.URL+"/model.git?ref=mian", "main")
	refused(t, options, Checkout, s.URL+"/model.git?ref="+strings.Repeat("1", 40), "no commit 111111111111")
	refused(t, options, Checkout, s.URL+"/model.git?ref="+repo.Git("rev-parse", "v1"), "is a tag, not a commit")
	refused(t, options, Checkout, s.URL+"/other.git", "not found")
	s.Repo("empty.git")
	refused(t, options, Mirror, s.URL+"/empty.git", "empty")

	repo.Git("symbolic-ref", "HEAD", "refs/heads/never-pushed")
	equal(t, fetch(t, options, Files, s.URL+"/model.git").Source.Commit, main)
}

// model has a submodule, which has one of its own.
func model(t *testing.T, s *upstream.Server) (repo upstream.Repo, systemCommit string) {
	t.Helper()
	inner := s.Repo("inner.git").Commit(files{"deep.yml": "deep"})
	system := s.Repo("system.git")
	system.Commit(files{"linux.yml": "linux"})
	systemCommit = system.Submodule("inner", s.URL+"/private/inner.git", inner)
	system.Commit(files{"linux.yml": "moved on"})
	repo = s.Repo("model.git")
	testkit.Must(t, os.Symlink("run.sh", filepath.Join(repo.Dir, "link")))
	repo.Commit(files{"nodes/cfg01.yml": "node\n", "run.sh": "#!/bin/sh"})
	repo.Submodule("classes/system", "../system.git", systemCommit)
	return repo, systemCommit
}

func TestCheckoutWorksOnTheNodeAndTellsNothingOfTheBuilder(t *testing.T) {
	t.Parallel()
	s, options := serve(t), newCache(t)
	repo, systemCommit := model(t, s)
	var events strings.Builder
	options.Progress = func(e Event) { events.WriteString(e.Address + " " + e.Status + "\n") }
	got := fetch(t, options, Checkout, "git::"+s.Private()+"/model.git")

	equal(t, got.Source.Address, "git::"+s.URL+"/private/model.git")
	equal(t, got.Source.Submodules["classes/system"], systemCommit)
	equal(t, len(got.Source.Submodules), 2)
	equal(t, strings.Contains(events.String(), "model.git at "+got.Source.Commit[:12]), true)
	equal(t, strings.Contains(events.String(), upstream.Password), false)
	holdsNone(t, options.Cache, upstream.Password, upstream.User, options.Cache, "logs/HEAD", "FETCH_HEAD")
	equal(t, strings.Count(upstream.Git(t, got.Path, "ls-files", "--debug", "run.sh"), "time: 0:0"), 2)

	node := filepath.Join(t.TempDir(), "reclass")
	testkit.Run(t, "", "cp", "-RP", got.Path, node)
	testkit.Must(t, os.RemoveAll(options.Cache))
	tree := snapshot(t, node)
	equal(t, [4]string{tree["classes/system/linux.yml"], tree["classes/system/inner/deep.yml"], tree["link"], tree["run.sh"]},
		[4]string{"linux", "deep", "-> run.sh", "#!/bin/sh (executable)"})
	equal(t, upstream.Git(t, node, "status", "--porcelain"), "")
	for _, dir := range []string{"", "classes/system", "classes/system/inner"} {
		equal(t, upstream.Git(t, filepath.Join(node, dir), "fsck", "--strict"), "")
	}
	newest := upstream.Git(t, filepath.Join(s.Dir, "system.git"), "rev-parse", "HEAD")
	next := repo.Submodule("classes/system", "../system.git", newest)
	upstream.Git(t, node, "-c", "url."+s.Private()+".insteadOf="+s.URL+"/private", "pull", "-q", "--recurse-submodules")
	equal(t, upstream.Git(t, node, "rev-parse", "HEAD"), next)
	equal(t, testkit.ReadFile(t, node, "classes/system/linux.yml"), "moved on")
}

func TestFilesAndSubdirectories(t *testing.T) {
	t.Parallel()
	s, options := serve(t), newCache(t)
	model(t, s)
	// The submodule that needs a password lies outside the folder, so it is not fetched.
	sameFiles(t, filesOf(t, fetch(t, options, Checkout, s.URL+"/model.git//nodes?ref=main").Path), files{"cfg01.yml": "node\n"})
	equal(t, testkit.ReadFile(t, fetch(t, options, Files, s.URL+"/model.git//classes/system/linux.yml").Path), "linux")
	holdsNone(t, fetch(t, options, Files, s.Private()+"/model.git").Path, ".git/", "gitdir")
	refused(t, options, Files, s.URL+"/model.git//missing", "not found")
	refused(t, newCache(t), Checkout, s.URL+"/model.git", "submodule classes/system/inner")
}

func TestRepositoryOnThisMachine(t *testing.T) {
	t.Parallel()
	s, options := serve(t), newCache(t)
	system := s.Repo("system.git", "--object-format=sha256").Commit(files{"a": "a"})
	repo := s.Repo("my model.git", "--object-format=sha256")
	repo.Submodule("system", "../system.git", system)
	for _, address := range []string{"git::file://" + repo.Dir, "file://" + repo.Dir, "git::" + repo.Dir, "git::./my model.git"} {
		got := fetchAll(t, options, Request{Address: address, Dir: s.Dir, Use: Checkout})[0]
		holdsNone(t, got.Path, s.Dir)
		equal(t, strings.Contains(got.Source.Address, s.Dir), false)
		equal(t, testkit.ReadFile(t, got.Path, "system/a"), "a")
	}
	repo.Commit(nil)
	upstream.Git(t, s.Dir, "clone", "-q", "--depth=1", "file://"+repo.Dir, "shallow")
	refused(t, options, Checkout, "git::"+s.Dir+"/shallow", "--unshallow")
}

func TestDepth(t *testing.T) {
	t.Parallel()
	s := serve(t)
	repo := s.Repo("model.git")
	for n := range 3 {
		repo.Commit(files{"a": revision(n)})
	}
	got := fetch(t, newCache(t), Checkout, s.URL+"/model.git?depth=2")
	equal(t, upstream.Git(t, got.Path, "rev-list", "--count", "HEAD"), "2")
	equal(t, upstream.Git(t, got.Path, "fsck", "--unreachable"), "")
}

func TestMirror(t *testing.T) {
	t.Parallel()
	s := serve(t)
	repo := s.Repo("pipelines.git")
	repo.Commit(files{"a.groovy": "1"})
	repo.Git("tag", "-a", "-m", "one", "2019.2.0")
	repo.Git("branch", "release/2019.2.0")
	main := repo.Commit(files{"a.groovy": "2"})
	repo.Git("tag", "light")
	want := repo.Git("for-each-ref")
	repo.Git("update-ref", "refs/pull/1/head", repo.Git("commit-tree", "-m", "unmerged", "HEAD^{tree}"))

	got := fetch(t, newCache(t), Mirror, s.Private()+"/pipelines.git")
	equal(t, upstream.Git(t, got.Path, "for-each-ref"), want)
	equal(t, upstream.Git(t, got.Path, "fsck", "--strict", "--unreachable"), "")
	equal(t, len(got.Source.Refs), 4)
	holdsNone(t, got.Path, upstream.Password, "alternates")
	clone := t.TempDir()
	upstream.Git(t, clone, "clone", "-q", got.Path, ".")
	equal(t, upstream.Git(t, clone, "rev-parse", "main"), main)
}

func TestRepositoriesThatWouldGoWrong(t *testing.T) {
	t.Parallel()
	s, options := serve(t), newCache(t)
	system := s.Repo("system.git")
	commit := system.Commit(files{"a": "a"})
	for name, test := range map[string]struct{ address, want string }{
		"local.git":    {system.Dir, "folder of this machine"},
		"helper.git":   {"ext::true", "not one that cfgdrive can fetch"},
		"password.git": {s.Private() + "/system.git", "credentials in .gitmodules"},
		"none.git":     {"", "no address"},
	} {
		s.Repo(name).Submodule("system", test.address, commit)
		refused(t, options, Checkout, s.URL+"/"+name, test.want)
	}
	s.Repo("lfs.git").Commit(files{".gitattributes": "*.img filter=lfs\n", "disk.img": "version 1\n"})
	refused(t, options, Files, s.URL+"/lfs.git", "disk.img is kept in Git LFS")
	links := s.Repo("links.git")
	testkit.Must(t, os.Symlink(s.Dir, filepath.Join(links.Dir, "out")))
	links.Commit(nil)
	refused(t, options, Files, s.URL+"/links.git//out", "leads out")
}

func TestCredentialsGoToTheirOwnServerOnly(t *testing.T) {
	t.Parallel()
	s, other := serve(t), serve(t)
	commit := other.Repo("system.git").Commit(files{"a": "a"})
	s.Repo("model.git").Submodule("system", other.URL+"/private/system.git", commit)
	refused(t, newCache(t), Checkout, s.Private()+"/model.git", "wants credentials")
	refused(t, newCache(t), Checkout, strings.Replace(s.Private(), "@", "x@", 1)+"/model.git", "refused those given")
}

func TestUsersGitSettingsReachTheServerButNotTheTree(t *testing.T) {
	s := serve(t)
	model(t, s)
	want := snapshot(t, fetch(t, newCache(t), Checkout, s.Private()+"/model.git").Path)
	home := t.TempDir()
	testkit.WriteFiles(t, home, files{
		".gitconfig":             "[core]\nautocrlf=true\nsymlinks=false\ncompression=1\n[index]\nversion=4\n[credential]\nhelper=store\n",
		".config/git/attributes": "* text eol=crlf\n",
		".git-credentials":       strings.TrimSuffix(s.Private(), "/private") + "\n",
	})
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, ".gitconfig"))
	t.Setenv("GIT_OBJECT_DIRECTORY", filepath.Join(home, "of-a-hook"))
	for _, user := range []string{"", upstream.User + "@"} {
		address := strings.Replace(s.URL, "://", "://"+user, 1) + "/private/model.git"
		sameFiles(t, snapshot(t, fetch(t, newCache(t), Checkout, address).Path), want)
	}
}

func TestConcurrentBuildsShareOneFetch(t *testing.T) {
	t.Parallel()
	s, options := serve(t), newCache(t)
	s.Repo("a.git").Commit(files{"a": "a"})
	request := Request{Address: s.URL + "/a.git", Use: Mirror}
	fetchAll(t, newCache(t), request)
	alone := s.Requests.Swap(0)
	fetchAll(t, newCache(t), request, request, request)
	equal(t, s.Requests.Load(), alone)

	var builds sync.WaitGroup
	results := make([][]Result, 4)
	for i := range results {
		builds.Go(func() {
			var problems diag.List
			results[i] = Fetch(t.Context(), []Request{request, {Address: request.Address, Use: Checkout}}, options, &problems)
			equal(t, problems.Error(), "")
		})
	}
	builds.Wait()
	for _, result := range results {
		equal(t, result[0].Path, results[0][0].Path)
	}
	packs, _ := filepath.Glob(filepath.Join(filepath.Dir(options.Cache), "*/git/*/objects/pack/*.pack"))
	equal(t, len(packs), 1)
}

func TestServersThatFail(t *testing.T) {
	t.Parallel()
	for use, name := range map[Use]string{Checkout: "a.git", Files: "a.txt"} {
		start := func(t *testing.T) (*upstream.Server, Options, string) {
			t.Parallel()
			s := serve(t)
			s.Repo("a.git").Commit(files{"a": "a"})
			testkit.WriteFiles(t, s.Dir, files{"a.txt": "a"})
			return s, newCache(t), s.Private() + "/" + name
		}
		t.Run(name+" in passing", func(t *testing.T) {
			s, options, address := start(t)
			var failures atomic.Int64
			intercept(s, func(w http.ResponseWriter, _ *http.Request) bool {
				switch failures.Add(1) {
				case 1:
					w.WriteHeader(http.StatusServiceUnavailable)
					return true
				case 2:
					panic(http.ErrAbortHandler)
				}
				return false
			})
			equal(t, fetch(t, options, use, address).Fetched, true)
		})
		t.Run(name+" dead", func(t *testing.T) {
			s, options, address := start(t)
			intercept(s, func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
			refused(t, options, use, address, "--offline")
			equal(t, s.Requests.Load(), attempts)
			sameFiles(t, filesOf(t, options.Cache), nil)
		})
		t.Run(name+" silent", func(t *testing.T) {
			s, options, address := start(t)
			options.Timeout = 100 * time.Millisecond
			intercept(s, func(_ http.ResponseWriter, r *http.Request) bool {
				<-r.Context().Done()
				return true
			})
			refused(t, options, use, address, "sent nothing for 100ms")
			sameFiles(t, filesOf(t, options.Cache), nil)
		})
		t.Run(name+" interrupted", func(t *testing.T) {
			s, options, address := start(t)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			intercept(s, func(_ http.ResponseWriter, r *http.Request) bool {
				if _, err := os.Stat(options.Cache); err == nil { // Work in the cache has begun.
					interrupt()
					<-r.Context().Done()
				}
				return false
			})
			var problems diag.List
			Fetch(ctx, []Request{{Address: address, Use: use}}, options, &problems)
			equal(t, problems.Error(), "error: context canceled")
			sameFiles(t, filesOf(t, options.Cache), nil)
		})
	}
}
