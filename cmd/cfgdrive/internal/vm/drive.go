package vm

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/spec"
)

// driveFacts is what a machine must know of its drive.
type driveFacts struct {
	node.Facts
	path      string // of an image that can be attached
	keyMedium string // the image that unseals it, if any
}

// IsDrive tells an image, even a damaged one, from a spec.
func IsDrive(path string) bool {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return err == nil
	}
	d, err := drive.Open(path)
	if err == nil {
		d.Close()
	}
	return !errors.Is(err, drive.ErrNotADrive)
}

// build writes the drive in scratch, unless a flag names its output: a trial must not replace a spec's release image.
func (m *machine) build(ctx context.Context) error {
	request := *m.Request
	defer request.Progress.Stop()
	if !request.Flags.Has(spec.Output) {
		request.Flags.SetFlag(spec.Output, []string{m.scratch + "/"}, new(diag.List))
	}
	job, problems := seed.Prepare(ctx, request)
	switch {
	case job == nil:
	case len(job.Drives) > 1:
		problems.Errorf(diag.Pos{File: request.Spec}, "this spec has %d drives, and a guest takes one", len(job.Drives)).
			Fix("choose it with --drive HOSTNAME")
	case cmp.Or(job.Drives[0].ImagePath(), m.Image) == "":
		problems.Errorf(diag.Pos{File: request.Spec}, "run needs --image, the cloud image to boot").
			Fix("give that flag, or `image` in the spec")
	case sameFile(job.Drives[0].Output, m.Image):
		problems.Errorf(diag.Pos{File: "--output"}, "%s is also an input, the image to boot", job.Drives[0].Output).
			Fix("name another file")
	}
	if job != nil && slices.ContainsFunc(m.Identities, func(path string) bool { return sameFile(job.Drives[0].Output, path) }) {
		problems.Errorf(diag.Pos{File: "--output"}, "%s is also an input, the identity", job.Drives[0].Output).
			Fix("name another file")
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := m.Report(problems); err != nil {
		return err
	}
	m.Drive = job.Drives[0].Output
	m.Image = cmp.Or(job.Drives[0].ImagePath(), m.Image)
	m.imageWasFetched = job.Drives[0].ImageWasFetched()
	m.inputs = []string{request.Spec}
	if g := job.Drives[0].Guest; g != nil && g.Image != nil && g.Image.Arch == "arm64" {
		m.Arch = g.Image.Arch // A drive without a plan need not name it.
	}
	if job.Drives[0].Has(spec.Arch) {
		m.Arch = job.Drives[0].Choice(spec.Arch)
	}
	for _, values := range job.Drives[0].Settings {
		for _, value := range values {
			m.inputs = append(m.inputs, value.Path())
		}
	}
	_, err := job.Build(ctx)
	return err
}

func (m *machine) readDrive(ctx context.Context) (facts *driveFacts, err error) {
	facts = &driveFacts{path: m.Drive}
	if info, err := os.Stat(facts.path); err == nil && info.IsDir() {
		return nil, diag.Errorf(diag.Pos{File: facts.path}, "a folder cannot be attached to a machine").
			Fix("run an image, or a spec with --format iso")
	}
	d, err := drive.Open(facts.path)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	if m.Request == nil {
		if verdict := d.Verify(ctx); !verdict.OK {
			return nil, verdict.Problems
		}
	}
	if d.Format == drive.Ironic {
		facts.path, err = unpack(d, m.scratch)
		if err != nil {
			return nil, err
		}
	}
	identities, err := sealed.ReadIdentities(m.Identities)
	if identities != nil && d.IsSealed() {
		facts.keyMedium = filepath.Join(m.scratch, "keys.iso")
		err = node.WriteKeyMedium(ctx, facts.keyMedium, d, identities)
	}
	if err != nil {
		return nil, err
	}
	facts.Facts = node.Read(d)
	return facts, nil
}

// unpack writes out the image inside an Ironic drive, which is compressed and encoded.
func unpack(d *drive.Drive, folder string) (string, error) {
	path := filepath.Join(folder, "unpacked.img")
	image, err := io.ReadAll(d.Raw())
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, image, 0o600)
}
