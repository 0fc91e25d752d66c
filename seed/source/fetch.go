package source

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-getter/v2"

	"cfgdrive/internal/diag"
)

// fetcher does one job.
type fetcher struct {
	*job
	cache     cache
	offline   bool
	timeout   time.Duration
	report    func(status string, transient bool)
	connected bool
}

func (f *fetcher) run(ctx context.Context) error {
	if !f.locked {
		f.pin = f.address.ownPin()
	}
	// An address with a checksum always gives the same file, so its last pin still holds.
	if !f.pin.complete() && (f.offline || f.address.hasFixedChecksum()) {
		f.pin = f.cache.lastPin(f.address)
	}
	fetch := f.fetchGit
	switch f.address.kind {
	case singleFile:
		fetch = f.fetchDownload
	case aptRepository:
		fetch = f.fetchPackages
	}
	tree, err := fetch(ctx)
	if err != nil {
		return err
	}
	f.path, err = descend(tree, f.address.subdir)
	if err != nil {
		return err
	}
	f.pin.Address, f.pin.Use = f.address.public, f.address.use
	if f.connected || !f.pinIsUnproven() {
		f.cache.rememberPin(f.address, f.pin)
	}
	if f.connected {
		f.report("at "+f.pin.short(), false)
	}
	return nil
}

// descend finds what follows // in an address.
func descend(tree, subdir string) (string, error) {
	if subdir == "" {
		return tree, nil
	}
	tree, err := filepath.EvalSymlinks(tree)
	if err != nil {
		return "", err
	}
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(tree)
	path, err := getter.SubdirGlob(literal, subdir)
	if err != nil {
		return "", failf("%v", err).Fix("what follows // must name one folder or file of the source")
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil || !strings.HasPrefix(path+"/", tree+"/") {
		return "", failf("%s is a link that leads out of the source", subdir)
	}
	return path, nil
}

func failf(format string, args ...any) *diag.Problem { return diag.Errorf(diag.Pos{}, format, args...) }

// explain words a job's failure.
func explain(a address, c cache, err error) error {
	problem, ok := errors.AsType[*diag.Problem](err)
	switch {
	case errors.Is(err, syscall.ENOSPC) || strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error()):
		problem = failf("no space left on the disk that holds %s", c).
			Fix("free some, or name another folder with --cache")
	case errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOTDIR):
		problem = failf("%v", err).Fix("--cache must name a folder that you can write to")
	case !ok:
		problem = failf("%v", err)
	}
	return failf("cannot fetch %s: %s", a.public, withoutSecretDigests(a.secrets.hide(problem.Message))).Fix("%s", problem.Hint)
}
