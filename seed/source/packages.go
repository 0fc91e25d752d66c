package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/parallel"
	"cfgdrive/internal/secret"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/source/apt"
)

// aptQuery is what an apt:: address asks of its repository.
type aptQuery struct {
	suite      string // one that ends in a slash is the folder of a flat repository
	components string // separated by spaces, as are the formulas
	formulas   string
	arch       string
	key        *apt.Key
}

// PinnedPackage is a package, and where its repository keeps it.
type PinnedPackage struct {
	manifest.Package
	File string `json:"file"`
}

func (p PinnedPackage) deb() apt.Package { return apt.Package{Package: p.Package} }

// IsApt reports whether an address names an apt repository.
func IsApt(address string) bool {
	forced, _ := cutForced(strings.TrimSpace(address))
	return forced == "apt"
}

// parseApt reads apt::URL SUITE COMPONENT...
func parseApt(request Request) (address, error) {
	const form = "write apt::URL SUITE COMPONENT, or for a flat repository apt::URL ./"
	_, rest := cutForced(strings.TrimSpace(request.Address))
	words := strings.Fields(rest)
	if len(words) < 2 || words[0] == "deb" || words[0][0] == '[' || slices.ContainsFunc(words[1:], IsRemote) {
		return address{}, failf("this is not the address of an apt repository").Fix(form)
	}
	a := address{kind: aptRepository, use: Packages, name: "packages"}
	a.setPublic("apt::" + Redact(words[0]) + " " + strings.Join(words[1:], " "))
	a.apt = aptQuery{
		suite: words[1], components: strings.Join(words[2:], " "),
		formulas: strings.Join(request.Wanted.Words, " "), arch: request.Wanted.Arch, key: request.Key,
	}
	location, query, _ := strings.Cut(words[0], "?")
	a.secrets.query = query
	if secret.Scheme(location) == "" {
		location = strings.TrimPrefix(location, "file:") // as apt has it
	}
	protocol, _, err := a.locate(location, request.Dir)
	switch {
	case err != nil:
		return a, err
	case !slices.Contains([]string{"http", "https", "file"}, protocol):
		return a, failf("%s: an apt repository is read over https or http, or from a folder", a.public)
	case strings.HasSuffix(a.apt.suite, "/") != (a.apt.components == ""):
		return a, failf("%s: a suite needs a component, and a folder takes none", a.public).Fix(form)
	case request.Key == nil:
		return a, failf("%s needs the key that signs it", a.public).Fix("name the key's file with formula-key")
	}
	return a, nil
}

// fetchPackages returns a folder of the wanted packages.
func (f *fetcher) fetchPackages(ctx context.Context) (string, error) {
	if !f.pin.complete() {
		if err := f.resolvePackages(ctx); err != nil {
			return "", err
		}
	}
	pinned := f.pin.Packages
	var key []string
	for _, p := range pinned {
		key = append(key, p.deb().FileName(), p.SHA256)
	}
	folder, err := f.cache.tree(ctx, f.address.name, key, func(t *tree) error {
		if err := os.Mkdir(t.path, 0o777); err != nil {
			return err
		}
		connected := make([]bool, len(pinned))
		err := parallel.Try(ctx, parallelism, len(pinned), func(ctx context.Context, _, i int) error {
			name := pinned[i].deb().FileName()
			file, err := f.cache.tree(ctx, name, []string{pinned[i].SHA256}, func(t *tree) error {
				connected[i] = true
				t.sha256 = pinned[i].SHA256
				return f.getFile(ctx, pinned[i].File, t.sha256, t.path)
			})
			if err != nil {
				return err
			}
			return copyLocal(ctx, file.path, filepath.Join(t.path, name), func() {})
		})
		f.connected = f.connected || slices.Contains(connected, true)
		return err
	})
	return folder.path, err
}

// resolvePackages asks the repository which packages the formulas stand for now.
func (f *fetcher) resolvePackages(ctx context.Context) error {
	if f.offline {
		return f.online(ctx, nil) // It says that the cache lacks them.
	}
	f.connected = true
	f.report("fetching", false)
	query := f.address.apt
	dir, release, err := f.cache.scratch(ctx, f.cache.path("trees", f.address.public))
	if err != nil {
		return err
	}
	defer release()
	offered, err := f.readIndexes(ctx, filepath.Join(dir, "download"))
	if err != nil {
		return err
	}
	choice := apt.Choose(offered, strings.Fields(query.formulas), query.arch)
	if len(choice.Unmatched) > 0 || len(choice.Packages) == 0 {
		var names []string
		for _, p := range offered {
			names = append(names, p.Name)
		}
		missing := cmp.Or(strings.Join(choice.Unmatched, " "), query.formulas)
		return failf("FORMULAS names %s, and it has no such package for %s", missing, query.arch).
			Fix("correct FORMULAS, whose names are separated by spaces").Suggest(missing, names)
	}
	f.pin = Pin{Formulas: query.formulas, Arch: query.arch}
	for _, p := range choice.Packages {
		f.pin.Packages = append(f.pin.Packages, PinnedPackage{p.Package, p.File})
	}
	return nil
}

func (f *fetcher) readIndexes(ctx context.Context, scratch string) (offered []apt.Package, err error) {
	query := f.address.apt
	top := query.suite
	if query.components != "" {
		top = "dists/" + query.suite
	}
	release, err := f.readRelease(ctx, top, scratch)
	if err != nil {
		return nil, err
	}
	folders := []string{"."}
	if query.components != "" {
		folders = nil
	}
	for component := range strings.FieldsSeq(query.components) {
		own, shared := component+"/binary-"+query.arch, component+"/binary-all"
		if release.Indexes(own) != nil || release.Indexes(shared) == nil {
			folders = append(folders, own)
		}
		if release.Indexes(shared) != nil {
			folders = append(folders, shared)
		}
	}
	for _, folder := range folders {
		more, err := f.readIndex(ctx, release, top, folder, scratch)
		if err != nil {
			return nil, err
		}
		offered = append(offered, more...)
	}
	return offered, nil
}

func (f *fetcher) readRelease(ctx context.Context, top, scratch string) (apt.Release, error) {
	read := func(name string) ([]byte, error) {
		if err := f.getFile(ctx, path.Join(top, name), "", scratch); err != nil {
			return nil, err
		}
		return textfile.ReadBytes(scratch)
	}
	signed, err := read("InRelease")
	if err == nil {
		return f.address.apt.key.VerifyInline(signed)
	}
	if !isAbsent(err) {
		return nil, err
	}
	text, err := read("Release")
	if err != nil {
		return nil, err
	}
	signature, err := read("Release.gpg")
	if isAbsent(err) {
		return nil, failf("it is not signed: there is neither InRelease nor Release.gpg").
			Fix("if you trust its packages, download them and name their folder")
	}
	if err != nil {
		return nil, err
	}
	return f.address.apt.key.VerifyDetached(text, signature)
}

// readIndex tries each form, since a Release file lists those too that a server does not keep.
func (f *fetcher) readIndex(ctx context.Context, release apt.Release, top, folder, scratch string) ([]apt.Package, error) {
	var err error = failf("its Release file lists no %s", path.Join(folder, "Packages")).
		Fix("check the component, and that the repository serves %s", f.address.apt.arch)
	for _, name := range release.Indexes(folder) {
		err = f.getFile(ctx, path.Join(top, name), release[name], scratch)
		if err == nil {
			return readIndexFile(name, scratch)
		}
		if !isAbsent(err) {
			break
		}
	}
	return nil, err
}

func readIndexFile(name, path string) ([]apt.Package, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	packages, err := apt.ReadIndex(name, file)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", name, err)
	}
	return packages, nil
}

// absent marks a file that a server refused for good. Object stores answer 403 for one that they lack.
type absent struct{ error }

func (a absent) Unwrap() error { return a.error }

func isAbsent(err error) bool {
	_, is := errors.AsType[absent](err)
	return is
}

// getFile downloads one file of the repository, and holds it to sum unless that is empty.
func (f *fetcher) getFile(ctx context.Context, name, sum, to string) (err error) {
	a := address{kind: singleFile, url: filepath.Join(f.address.url, name), secrets: f.address.secrets}
	if !filepath.IsAbs(f.address.url) {
		base, _ := url.Parse(f.address.url) // It was written from a parsed one.
		base.Path = path.Join("/", base.Path, name)
		a.url = base.String()
	}
	one := fetcher{
		job: &job{address: a, pin: Pin{SHA256: sum}}, cache: f.cache, offline: f.offline, timeout: f.timeout,
		connected: true, report: func(status string, _ bool) { f.report(path.Base(name)+": "+status, true) },
	}
	got, err := one.download(ctx, to)
	problem, explained := errors.AsType[*diag.Problem](err)
	_, mayPass := errors.AsType[passing](err)
	switch {
	case explained && mayPass:
		return failf("%s: %s", name, problem.Message).Fix("%s", problem.Hint)
	case explained && f.locked && !f.offline:
		return failf("%s: %s", name, problem.Message).
			Fix("if the repository has dropped this pinned package, restore the cache or %s", relockHint)
	case explained:
		return absent{failf("%s: %s", name, problem.Message).Fix("%s", problem.Hint)}
	case err == nil && sum != "" && got != sum && f.locked:
		return failf("%s now has the checksum sha256:%s, and sha256:%s is pinned", name, got, sum).
			Fix("restore the file or the cache; to accept what the repository signs now, %s", relockHint)
	case err == nil && sum != "" && got != sum:
		return failf("%s has the checksum sha256:%s, and the repository signed sha256:%s", name, got, sum).
			Fix("the repository is being updated, or the file is damaged or was changed on the way")
	}
	return err
}
