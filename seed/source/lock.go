package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/textfile"
	"cfgdrive/internal/version"
)

// A lock file has the oldest format that can hold its pins.
const (
	firstFormat = 1
	lockFormat  = 2 // pins packages too
)

const relockHint = "run `cfgdrive lock`"

// lockFile is drive.lock.
type lockFile struct {
	Format   int               `json:"format"`
	Cfgdrive string            `json:"cfgdrive"`
	Git      string            `json:"git,omitempty"`    // its version, since another may pack other bytes
	Agents   map[string]string `json:"agents,omitempty"` // architecture to SHA-256
	Sources  []Pin             `json:"sources"`
}

// Pin is all that decides a remote source's bytes.
type Pin struct {
	Address    string            `json:"address"`
	Use        Use               `json:"use"`
	Commit     string            `json:"commit,omitempty"`
	Branch     string            `json:"branch,omitempty"`     // the one that HEAD is on
	Refs       map[string]string `json:"refs,omitempty"`       // branches and tags to keep
	Submodules map[string]string `json:"submodules,omitempty"` // for the reader: Commit decides them
	SHA256     string            `json:"sha256,omitempty"`
	Formulas   string            `json:"formulas,omitempty"` // with Arch, what the packages were chosen for
	Arch       string            `json:"arch,omitempty"`
	Packages   []PinnedPackage   `json:"packages,omitempty"`
}

func (p Pin) String() string { return p.Address + " at " + p.short() }

func (p Pin) short() string {
	if len(p.Packages) > 0 {
		var sums []string
		for _, pinned := range p.Packages {
			sums = append(sums, pinned.SHA256)
		}
		return fmt.Sprintf("packages:%.12s", digest(sums...))
	}
	if p.SHA256 != "" {
		return fmt.Sprintf("sha256:%.12s", p.SHA256)
	}
	return fmt.Sprintf("%.12s", p.Commit)
}

// complete reports whether the pin is filled in and well formed. That keeps what
// an edited lock file holds out of git's command lines and files.
func (p Pin) complete() bool {
	for name, id := range p.Refs {
		if !validRef(name) || !strings.HasPrefix(name, "refs/") || !isObjectID(id) {
			return false
		}
	}
	if len(p.Packages) > 0 {
		return !slices.ContainsFunc(p.Packages, func(p PinnedPackage) bool { return !p.deb().Valid() || p.File == "" })
	}
	if p.Commit == "" {
		return isHex(p.SHA256) && len(p.SHA256) == 64
	}
	return isObjectID(p.Commit) && (p.Branch == "" || p.Refs[heads+p.Branch] == p.Commit)
}

func (p Pin) source(a address, dest string) manifest.Source {
	source := manifest.Source{Path: dest, Address: a.onDrive(), Commit: p.Commit, Submodules: p.Submodules, SHA256: p.SHA256}
	if a.use == Mirror {
		source.Refs = p.Refs
	}
	return source
}

func (p Pin) isFor(a address) bool {
	return a.isWritten(p.Address) && p.Use == a.use && p.Formulas == a.apt.formulas && p.Arch == a.apt.arch
}

// kind is that of the addresses which can have this pin.
func (p Pin) kind() kind {
	switch {
	case len(p.Packages) > 0:
		return aptRepository
	case p.Commit == "":
		return singleFile
	}
	return repository
}

// Lock resolves every remote request afresh, fills the cache and writes the lock
// file. If problems holds an error by then, the old file stays.
func Lock(ctx context.Context, requests []Request, options Options, problems *diag.List) Relock {
	lock := lockFile{Format: firstFormat, Cfgdrive: version.String(), Sources: []Pin{}}
	jobs := plan(requests, make([]Result, len(requests)), problems)
	old, err := readLock(options.LockFile)
	if errors.Is(err, errNewerLock) {
		problems.Add(diag.Pos{}, err)
		return Relock{}
	}
	runAll(ctx, jobs, options, problems)
	lock.Agents, err = options.agents()
	problems.Add(diag.Pos{}, err)
	if problems.Failed() {
		return Relock{}
	}
	for _, job := range jobs {
		switch i := slices.IndexFunc(lock.Sources, func(p Pin) bool { return p.isFor(job.address) }); {
		case i < 0:
			lock.Sources = append(lock.Sources, job.pin)
		case lock.Sources[i].short() != job.pin.short():
			problems.Errorf(job.pos, "%s gave two different results", job.address.public).
				Fix("addresses that differ only in credentials must name the same thing; give two downloads a filename option each")
			return Relock{}
		}
		if job.address.kind == aptRepository {
			lock.Format = lockFormat
		} else if job.address.use != Files && lock.Git == "" {
			lock.Git = gitVersion(ctx)
		}
	}
	slices.SortFunc(lock.Sources, func(a, b Pin) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Use, b.Use),
			cmp.Compare(a.Formulas, b.Formulas), cmp.Compare(a.Arch, b.Arch))
	})
	if err := writeJSON(options.LockFile, lock); err != nil {
		problems.Errorf(diag.Pos{File: options.LockFile}, "cannot write it: %v", cmp.Or(errors.Unwrap(err), err))
		return Relock{}
	}
	return Relock{Pins: lock.Sources, Previous: old.publicPins()}
}

func (l *lockFile) publicPins() []Pin {
	if l == nil {
		return nil
	}
	pins := append([]Pin{}, l.Sources...)
	for i := range pins {
		pins[i].Address = withoutSecretDigests(pins[i].Address)
	}
	return pins
}

func (o Options) agents() (map[string]string, error) {
	if o.Agents == nil {
		return nil, nil
	}
	return o.Agents()
}

func writeJSON[Value any](path string, value Value) error {
	var text bytes.Buffer
	if err := textfile.WriteJSON(&text, value); err != nil {
		return err
	}
	return renameio.WriteFile(path, text.Bytes(), 0o644)
}

var errNewerLock = errors.New("use a newer cfgdrive")

func readLock(path string) (*lockFile, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var lock lockFile
	err = json.Unmarshal(text, &lock)
	pos := diag.Pos{File: path}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		pos.Line = 1 + bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
	}
	switch {
	case lock.Format > lockFormat:
		return nil, fmt.Errorf("%s has format %d, and this release reads up to %d: %w",
			path, lock.Format, lockFormat, errNewerLock)
	case err != nil:
		return nil, diag.Errorf(pos, "the lock file is damaged: %v", err).Fix("restore it, or %s", relockHint)
	case lock.Format < 1:
		return nil, diag.Errorf(pos, "the lock file is damaged: it names no format").Fix("restore it, or %s", relockHint)
	}
	return &lock, nil
}

// obeyLock gives each job its pin from the lock file, and reports whether to go on.
func obeyLock(jobs []*job, options Options, problems *diag.List) (_ *lockFile, proceed bool) {
	if options.LockFile == "" {
		if options.Locked {
			problems.Errorf(diag.Pos{File: "--locked"}, "there is no lock file without a spec").
				Fix("name a spec, and %s on it", relockHint)
		}
		return nil, !options.Locked
	}
	pos := diag.Pos{File: options.LockFile}
	lock, err := readLock(options.LockFile)
	if errors.Is(err, fs.ErrNotExist) {
		if options.Locked {
			problems.Errorf(pos, "the lock file is missing, and --locked needs it").Fix(relockHint)
		}
		return nil, !options.Locked
	}
	if problems.Add(pos, err) {
		return nil, false
	}
	var found diag.List
	// What --locked refuses cannot be allowed.
	stale := func(pos diag.Pos, format string, args ...any) *diag.Problem {
		return found.Warnf(pos, format, args...).Under("lock-stale")
	}
	if options.Locked {
		stale = found.Errorf
	}
	for _, job := range jobs {
		switch i := slices.IndexFunc(lock.Sources, func(p Pin) bool { return p.isFor(job.address) }); {
		case i < 0 && job.address.kind == aptRepository:
			stale(job.pos, "%s is stale: it does not pin %s for FORMULAS=%q on %s",
				options.LockFile, job.address.public, job.address.apt.formulas, job.address.apt.arch).Fix(relockHint)
		case i < 0:
			stale(job.pos, "%s is stale: it does not pin %s", options.LockFile, job.address.public).Fix(relockHint)
		case !lock.Sources[i].complete() || lock.Sources[i].kind() != job.address.kind:
			found.Errorf(pos, "the lock file is damaged: its pin for %s is not valid", job.address.public).
				Fix("restore it, or %s", relockHint)
		case !lock.Sources[i].agreesWith(job.address.ownPin()):
			found.Errorf(pos, "the lock file is damaged: its pin contradicts %s", job.address.public).
				Fix("restore it, or %s", relockHint)
		default:
			job.pin = lock.Sources[i]
			job.locked = true
		}
	}
	for _, pin := range lock.Sources {
		used := slices.ContainsFunc(jobs, func(j *job) bool { return pin.isFor(j.address) })
		if !used && options.Locked && !options.Partial && !found.Failed() {
			stale(pos, "the lock file is stale: it pins %s, which is no longer used", withoutSecretDigests(pin.Address)).Fix(relockHint)
		}
	}
	lock.compareTools(options, stale, &found)
	*problems = append(*problems, found...)
	return lock, !found.Failed()
}

func (p Pin) agreesWith(own Pin) bool {
	return !own.complete() || own.Commit == p.Commit && own.SHA256 == p.SHA256
}

// compareTools reports a builder or agent that would not give the locked bytes.
func (l *lockFile) compareTools(options Options, stale func(diag.Pos, string, ...any) *diag.Problem, problems *diag.List) {
	pos := diag.Pos{File: options.LockFile}
	if l.Cfgdrive != version.String() {
		stale(pos, "the lock file is stale: it is for cfgdrive %s, and this is %s", l.Cfgdrive, version.String()).
			Fix("build with that release for the same bytes, or %s", relockHint)
		return
	}
	agents, err := options.agents()
	problems.Add(pos, err)
	for _, arch := range slices.Sorted(maps.Keys(agents)) {
		if l.Agents[arch] != agents[arch] {
			stale(pos, "the lock file is stale: it does not name this %s agent (sha256:%.12s)", arch, agents[arch]).
				Fix("build with the agent that it names, or %s", relockHint)
		}
	}
}

// compareGit says when history was packed by another git than the lock's. The
// commits are the same, so that is no reason to stop.
func (l *lockFile) compareGit(ctx context.Context, jobs []*job, options Options, problems *diag.List) {
	if !slices.ContainsFunc(jobs, func(j *job) bool { return j.locked && j.packed }) {
		return
	}
	if now := gitVersion(ctx); now != l.Git && ctx.Err() == nil {
		problems.Notef(diag.Pos{File: options.LockFile},
			"locked with git %s, packed with git %s: the same commits may give other bytes", l.Git, now).
			Fix("for the same bytes, use that git or the cache that it filled")
	}
}
