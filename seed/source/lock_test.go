package source

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/version"
	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

func lock(t *testing.T, options Options, requests ...Request) Options {
	t.Helper()
	options.LockFile, options.Locked = filepath.Join(t.TempDir(), "drive.lock"), true
	var problems diag.List
	Lock(t.Context(), requests, options, &problems)
	testkit.Must(t, problems.Err())
	return options
}

func TestALockGivesTheSameBytesWhateverUpstreamDoes(t *testing.T) {
	t.Parallel()
	s := serve(t)
	model(t, s)
	repo := s.Repo("pipelines.git")
	for n := range 8 {
		repo.Commit(files{"a.groovy": revision(n), "b.groovy": revision(20 - n)})
	}
	repo.Git("tag", "-a", "-m", "one", "v1", "HEAD~5")
	repo.Git("branch", "old", "HEAD~2")
	testkit.WriteFiles(t, s.Dir, files{"a.tar.gz": tarGz(t, file("a", "a"))})
	requests := []Request{
		{Address: s.Private() + "/model.git", Use: Checkout},
		{Address: s.URL + "/pipelines.git", Use: Mirror},
		{Address: s.URL + "/pipelines.git?ref=old", Use: Checkout},
		{Address: s.Private() + "/a.tar.gz?access_token=" + upstream.Password, Use: Files},
	}
	options := lock(t, newCache(t), requests...)
	holdsNone(t, options.LockFile, upstream.Password)
	var want []files
	for _, result := range fetchAll(t, options, requests...) {
		want = append(want, snapshot(t, result.Path))
	}
	same := func(options Options) {
		t.Helper()
		for i, result := range fetchAll(t, options, requests...) {
			sameFiles(t, snapshot(t, result.Path), want[i])
		}
	}

	repo.Commit(files{"a.groovy": revision(30)})
	repo.Git("tag", "new-tag-on-an-old-commit", "HEAD~4")
	repo.Git("branch", "-D", "old")
	repo.Git("-c", "pack.compression=1", "repack", "-adFq", "--window=2", "--depth=2", "--write-bitmap-index")
	upstream.Git(t, filepath.Join(s.Dir, "model.git"), "commit", "-q", "--allow-empty", "-m", "moved on")

	s.Requests.Store(0)
	same(options)
	equal(t, s.Requests.Load(), 0)
	empty := options
	empty.Cache = newCache(t).Cache
	same(empty)
	usedSince := newCache(t)
	fetchAll(t, usedSince, requests[:2]...)
	usedSince.LockFile = options.LockFile
	same(usedSince)

	// The cache is restored elsewhere, a year later, by an archiver that keeps no times, and the server is gone.
	s.Close()
	restored := options
	restored.Cache, restored.Offline = filepath.Join(t.TempDir(), "restored"), true
	testkit.Run(t, "", "cp", "-RP", options.Cache, restored.Cache)
	same(restored)
	restored.LockFile, restored.Locked = "", false
	same(restored)
}

// format1.lock was written by release 0.1.0 for these requests. Nothing is fetched.
func TestALockOfFormat1OpensWhole(t *testing.T) {
	const path = "testdata/format1.lock"
	const server = "127.0.0.1:38471"
	const query = "jwt=1&X-Amz-Date=2&key=3&x_sig=4&x_api_key=5&pass=6&flag&filename=b.txt"
	requests := []Request{
		{Address: "git::./lib.git", Use: Mirror},
		{Address: "git::./tools.git?ref=main", Use: Checkout},
		{Address: "http://" + server + "/a.txt?checksum=file:http://me:s3cret@" + server + "/SUMS", Use: Files},
		{Address: "http://me:s3cret@" + server + "/a.txt?" + query, Use: Files},
	}
	var problems diag.List
	jobs := plan(requests, make([]Result, len(requests)), &problems)
	lock, proceed := obeyLock(jobs, Options{LockFile: path}, &problems)
	if !proceed || len(jobs) != len(requests) {
		t.Fatal(problems)
	}
	for i, job := range jobs {
		equal(t, job.locked, true)
		equal(t, job.pin.String(), lock.Sources[i].String())
	}
	again := filepath.Join(t.TempDir(), "drive.lock")
	testkit.Must(t, writeJSON(again, lock))
	equal(t, testkit.ReadFile(t, again), testkit.ReadFile(t, path))
}

func TestWarmLockedSourcesRunNoGit(t *testing.T) {
	s := serve(t)
	commit := s.Repo("a.git").Commit(files{"a": "a"})
	options := lock(t, newCache(t), Request{Address: s.URL + "/a.git", Use: Mirror})
	t.Setenv("PATH", "")
	equal(t, fetch(t, options, Mirror, s.URL+"/a.git").Source.Commit, commit)
	refused(t, newCache(t), Mirror, s.URL+"/a.git", "git is not installed")
}

func TestPackingWithAnotherGitIsNoted(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.Repo("a.git").Commit(nil)
	request := Request{Address: s.URL + "/a.git", Use: Mirror}
	options := lock(t, newCache(t), request)
	edited := strings.Replace(testkit.ReadFile(t, options.LockFile), `"git": "`, `"git": "0.`, 1)
	testkit.WriteFiles(t, "", files{options.LockFile: edited})
	fetchAll(t, options, request)
	options.Cache = newCache(t).Cache
	var problems diag.List
	Fetch(t.Context(), []Request{request}, options, &problems)
	equal(t, strings.Contains(problems.Error(), "note: locked with git 0."), true)
}

func TestAFullStoreIsRepackedAndKeepsDroppedCommits(t *testing.T) {
	t.Parallel()
	s, options := serve(t), newCache(t)
	repo := s.Repo("a.git")
	dropped := repo.Commit(files{"a": "a"})
	store := cache(options.Cache).path("git", s.URL+"/a.git")
	for n := range 2 {
		fetch(t, options, Files, s.URL+"/a.git")
		repo.Git("commit", "-q", "--amend", "-m", strconv.Itoa(n))
	}
	for n := range maxPackFiles {
		testkit.WriteFiles(t, store, files{"objects/pack/filler" + strconv.Itoa(n): ""})
	}
	fetch(t, options, Files, s.URL+"/a.git")
	equal(t, strings.Contains(upstream.Git(t, store, "count-objects", "-v"), "packs: 1\n"), true)
	options.Offline = true
	equal(t, fetch(t, options, Checkout, s.URL+"/a.git?ref="+dropped).Source.Commit, dropped)
}

func TestPinsThatUpstreamHasLost(t *testing.T) {
	t.Parallel()
	s := serve(t)
	repo := s.Repo("a.git")
	repo.Commit(files{"a": "a"})
	testkit.WriteFiles(t, s.Dir, files{"a.txt": "one"})
	git, download := Request{Address: s.URL + "/a.git", Use: Files}, Request{Address: s.URL + "/a.txt", Use: Files}
	warm := lock(t, newCache(t), git, download)
	warm.Partial = true
	repo.Git("commit", "-q", "--amend", "-m", "rewritten")
	testkit.WriteFiles(t, s.Dir, files{"a.txt": "two"})

	empty := warm
	empty.Cache = newCache(t).Cache
	fetchAll(t, empty, git) // The server still has it, though no branch does.
	repo.Git("reflog", "expire", "--expire=now", "--all")
	repo.Git("gc", "-q", "--prune=now")
	empty.Cache = newCache(t).Cache
	refused(t, empty, Files, git.Address, "history was rewritten")
	refused(t, empty, Files, download.Address, "checksum is now")
	equal(t, testkit.ReadFile(t, fetchAll(t, warm, download)[0].Path), "one")
	unlocked := Options{Cache: warm.Cache, Timeout: warm.Timeout}
	equal(t, testkit.ReadFile(t, fetch(t, unlocked, Files, download.Address).Path), "two")
}

func TestADamagedCacheIsMended(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.Repo("a.git").Commit(files{"a": "a", "run": "#!"})
	options := lock(t, newCache(t), Request{Address: s.URL + "/a.git", Use: Checkout})
	options.Offline = true
	dir := fetch(t, options, Checkout, s.URL+"/a.git").Path
	want := snapshot(t, dir)
	for _, damage := range []string{
		"printf b >a; touch -t 200001010000 a", "rm a", "chmod -x run", "touch extra", "echo { >../../seal.json",
		"find ../../../.. -type d -empty -delete",
	} {
		testkit.Run(t, dir, "sh", "-c", damage)
		sameFiles(t, snapshot(t, fetch(t, options, Checkout, s.URL+"/a.git").Path), want)
	}
	testkit.WriteFiles(t, s.Dir, files{"a.txt": "good"})
	options = lock(t, newCache(t), Request{Address: s.URL + "/a.txt", Use: Files})
	cached := fetch(t, options, Files, s.URL+"/a.txt").Path
	testkit.Run(t, "", "sh", "-c", `printf evil >"$0"; touch -t 200001010000 "$0"`, cached)
	equal(t, testkit.ReadFile(t, fetch(t, options, Files, s.URL+"/a.txt").Path), "good")
	refused(t, Options{Cache: options.Cache, Offline: true}, Checkout, s.URL+"/b.git", "not in the cache")
}

func TestStaleAndDamagedLocks(t *testing.T) {
	t.Parallel()
	s, options := serve(t), newCache(t)
	testkit.WriteFiles(t, s.Dir, files{"a.txt": "a", "b.txt": "b"})
	address := s.URL + "/a.txt"
	options.Agents = func() (map[string]string, error) { return map[string]string{"amd64": "aaaa"}, nil }
	options = lock(t, options, Request{Address: address, Use: Files})
	good := testkit.ReadFile(t, options.LockFile)
	write := func(text string) { testkit.Must(t, os.WriteFile(options.LockFile, []byte(text), 0o644)) }

	refused(t, options, Files, s.URL+"/b.txt", "does not pin")
	var problems diag.List
	Fetch(t.Context(), nil, options, &problems)
	equal(t, strings.Contains(problems.Error(), "no longer used"), true)
	lenient := options
	lenient.Locked = false
	problems = nil
	got := Fetch(t.Context(), []Request{{Address: s.URL + "/b.txt", Use: Files}}, lenient, &problems)
	equal(t, len(problems) == 1 && problems[0].Severity == diag.Warning && got[0].Fetched, true)

	for _, edit := range [][3]string{
		{version.Release, "0.0.1", "is for cfgdrive 0.0.1"},
		{"aaaa", "bbbb", "amd64 agent"},
		{`"sha256": "`, `"sha256": "--`, "not valid"},
		{`  "sources"`, "<<<<<<< HEAD\n", "drive.lock:7: error: the lock file is damaged"},
		{good, "{}", "no format"},
		{`"format": 1`, `"format": 3`, "newer cfgdrive"},
	} {
		write(strings.Replace(good, edit[0], edit[1], 1))
		refused(t, options, Files, address, edit[2])
	}
	write("\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"))
	fetch(t, options, Files, address)

	write(good)
	problems = nil
	Lock(t.Context(), []Request{{Address: s.URL + "/missing.txt", Use: Files}}, options, &problems)
	equal(t, problems.Failed(), true)
	equal(t, testkit.ReadFile(t, options.LockFile), good)

	testkit.Must(t, os.Remove(options.LockFile))
	refused(t, options, Files, address, "missing")
}
