package source

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/source/apt"
	"cfgdrive/test/aptrepo"
	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

var offered = []aptrepo.Package{
	{Name: "salt-formula-a", Version: "1:1.0+git~x", Fields: "Depends: salt-master, helper (>= 2)"},
	{Name: "helper", Version: "1"},
	{Name: "helper", Version: "2"},
	{Name: "unwanted", Version: "1"},
}

func askFor(t *testing.T, address string, signer aptrepo.Signer, formulas string) Request {
	t.Helper()
	key, err := apt.ParseKey([]byte(signer.Key(t)))
	testkit.Must(t, err)
	return Request{Address: address, Use: Packages, Key: key, Wanted: Wanted{Words: strings.Fields(formulas), Arch: "amd64"}}
}

func holdsOffered(t *testing.T, result Result) {
	t.Helper()
	sameFiles(t, filesOf(t, result.Path), files{
		"salt-formula-a_1_1.0+git~x_all.deb": offered[0].Deb(t), "helper_2_all.deb": offered[2].Deb(t),
	})
}

func refusedPackages(t *testing.T, options Options, request Request, want string) {
	t.Helper()
	var problems diag.List
	results := Fetch(t.Context(), []Request{request}, options, &problems)
	if !problems.Failed() || !strings.Contains(problems.Error(), want) || results[0].Path != "" {
		t.Errorf("want an error with %q, got %q and the path %q", want, problems.Error(), results[0].Path)
	}
	if strings.Contains(problems.Error(), upstream.Password) {
		t.Errorf("the message shows the password: %s", problems)
	}
}

func TestEachFormOfRepository(t *testing.T) {
	signer := aptrepo.NewSigner(t)
	for _, repository := range []aptrepo.Repository{
		{}, {Ending: ".gz", Detached: true}, {Ending: ".xz"}, {Flat: true, Ending: ".gz"}, {Flat: true, Detached: true},
		{Fields: "Valid-Until: Fri, 1 Jan 2100 00:00:00 UTC\n"},
	} {
		s := serve(t)
		repository.Packages = offered
		testkit.WriteFiles(t, s.Dir, signer.Files(t, repository))
		suite := " xenial  main"
		if repository.Flat {
			suite = " ./"
		}
		for _, location := range []string{s.URL, s.Private() + "/", s.Dir, "file:" + s.Dir, "file://" + s.Dir} {
			options := newCache(t)
			result := fetchAll(t, options, askFor(t, "apt::"+location+suite, signer, "salt-formula-*"))[0]
			holdsOffered(t, result)
			holdsNone(t, options.Cache, upstream.Password)
			if on := result.Source.Address; strings.Contains(on, upstream.Password) || strings.Contains(on, s.Dir) {
				t.Errorf("the drive would hold %s", on)
			}
		}
	}
}

func TestARepositoryThatCannotBeTrusted(t *testing.T) {
	const inRelease, release = "dists/xenial/InRelease", "dists/xenial/Release"
	const index, deb = "dists/xenial/main/binary-amd64/Packages", "pool/helper_2_all.deb"
	signer := aptrepo.NewSigner(t)
	good := signer.Files(t, aptrepo.Repository{Packages: offered})
	detached := signer.Files(t, aptrepo.Repository{Packages: offered, Detached: true})
	evil := aptrepo.NewSigner(t).Files(t, aptrepo.Repository{Packages: offered[:2], Detached: true})
	with := func(base files, name, text string) files {
		changed := maps.Clone(base)
		changed[name] = text
		maps.DeleteFunc(changed, func(_, text string) bool { return text == "" })
		return changed
	}
	for name, c := range map[string]struct {
		served files
		want   string
	}{
		"wrong key":          {aptrepo.NewSigner(t).Files(t, aptrepo.Repository{Packages: offered}), "not signed by the key"},
		"wrong key, apart":   {evil, "not signed by the key"},
		"changed InRelease":  {with(good, inRelease, strings.Replace(good[inRelease], "xenial", "bionic", 1)), "does not hold"},
		"changed Release":    {with(detached, release, evil[release]), "does not hold"},
		"bare InRelease":     {with(good, inRelease, detached[release]), "is not signed"},
		"no signature":       {with(detached, release+".gpg", ""), "is not signed"},
		"unsigned additions": {with(evil, inRelease, evil[release]+"\n"+good[inRelease]+"\n"+evil[release]), "Packages has the checksum"},
		"changed index":      {with(good, index, evil[index]), "Packages has the checksum"},
		"changed package":    {with(good, deb, offered[1].Deb(t)), "helper_2_all.deb has the checksum"},
		"lost package":       {with(good, deb, ""), "helper_2_all.deb: the server answered 404"},
		"nothing there":      {files{"a": "a"}, "xenial/Release: the server answered 404"},
		"out of date": {
			signer.Files(t, aptrepo.Repository{Packages: offered, Fields: "Valid-Until: Sat, 01 Jan 2000 00:00:00 UTC\n"}),
			"valid only until",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t)
			testkit.WriteFiles(t, s.Dir, c.served)
			options, request := newCache(t), askFor(t, "apt::"+s.Private()+" xenial main", signer, "salt-formula-a")
			refusedPackages(t, options, request, c.want)
			options.Offline = true
			refusedPackages(t, options, request, "not in the cache")
		})
	}
}

func TestMistakesInAnAptAddress(t *testing.T) {
	s, signer := serve(t), aptrepo.NewSigner(t)
	testkit.WriteFiles(t, s.Dir, signer.Files(t, aptrepo.Repository{Packages: offered}))
	for address, want := range map[string]string{
		s.Private():                                   "write apt::URL SUITE COMPONENT",
		"deb " + s.Private() + " xenial main":         "write apt::URL SUITE COMPONENT",
		"[a=b] " + s.Private() + " xenial main":       "write apt::URL SUITE COMPONENT",
		s.Private() + " xenial":                       "a suite needs a component",
		s.Private() + " ./ main":                      "a folder takes none",
		s.Private() + " xenial extra":                 "lists no extra/binary-amd64/Packages",
		"ftp://" + s.Listener.Addr().String() + " ./": "over https or http",
	} {
		refusedPackages(t, newCache(t), askFor(t, "apt::"+address, signer, "helper"), want)
	}
	request := askFor(t, "apt::"+s.URL+" xenial main", signer, "helper salt-formula-b")
	refusedPackages(t, newCache(t), request, `did you mean "salt-formula-a"`)
	request.Key = nil
	refusedPackages(t, newCache(t), request, "needs the key")
}

func TestLockedPackages(t *testing.T) {
	s, signer := serve(t), aptrepo.NewSigner(t)
	testkit.WriteFiles(t, s.Dir, signer.Files(t, aptrepo.Repository{Packages: offered}))
	request := askFor(t, "apt::"+s.Private()+" xenial main", signer, "salt-formula-*")
	locked := lock(t, newCache(t), request)
	text := testkit.ReadFile(t, locked.LockFile)
	if !strings.Contains(text, `"format": 2`) || strings.Contains(text, upstream.Password) || strings.Contains(text, `"git"`) {
		t.Errorf("the lock is %s", text)
	}
	newer := append(slices.Clone(offered), aptrepo.Package{Name: "helper", Version: "3"})
	testkit.WriteFiles(t, s.Dir, signer.Files(t, aptrepo.Repository{Packages: newer}))

	s.Requests.Store(0)
	holdsOffered(t, fetchAll(t, locked, request)[0])
	holdsOffered(t, fetchAll(t, Options{Cache: locked.Cache, Offline: true}, request)[0])
	equal(t, s.Requests.Load(), 0)
	cold := func() Options {
		options := locked
		options.Cache = t.TempDir()
		return options
	}
	holdsOffered(t, fetchAll(t, cold(), request)[0])

	refusedPackages(t, locked, askFor(t, request.Address, signer, "helper"), `is stale: it does not pin`)
	otherKey := askFor(t, request.Address, aptrepo.NewSigner(t), "salt-formula-*")
	refusedPackages(t, Options{Cache: locked.Cache, Offline: true}, otherKey, "not in the cache")
	testkit.WriteFiles(t, s.Dir, files{"pool/helper_2_all.deb": "other"})
	refusedPackages(t, cold(), request, "is pinned")
	testkit.Must(t, os.Remove(filepath.Join(s.Dir, "pool/helper_2_all.deb")))
	refusedPackages(t, cold(), request, "dropped this pinned package")

	s.Requests.Store(0)
	var problems diag.List
	lines := strings.Join(Lock(t.Context(), []Request{request}, locked, &problems).Lines(), "\n")
	if !strings.Contains(lines, ", was packages:") || !strings.Contains(lines, "\n  helper: 2 (sha256:") || strings.Count(lines, "\n") != 1 {
		t.Errorf("lock says %s %v", lines, problems)
	}
	equal(t, s.Requests.Load(), 5) // InRelease, three tries for the index, and the one new package

	testkit.WriteFiles(t, "/", files{locked.LockFile: strings.Replace(text, `"name": "helper"`, `"name": "../helper"`, 1)})
	refusedPackages(t, locked, request, "the lock file is damaged")
}
