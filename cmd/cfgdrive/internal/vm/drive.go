package vm

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"filippo.io/age"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/image/installer"
	"cfgdrive/seed/spec"
)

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

// gather makes a machine for each drive.
func (l *lab) gather(ctx context.Context) error {
	l.inputs = slices.Clone(l.Identities)
	if l.Drive == "" {
		if err := l.build(ctx); err != nil {
			return err
		}
	} else {
		l.Request.Progress.Stop()
		var problems diag.List
		m := l.newMachine(l.Drive, l.Request.Flags, &problems)
		m.image = l.Request.Flags.Get(spec.Image).Text
		if problems.Failed() {
			return problems
		}
	}
	identities, err := sealed.ReadIdentities(l.Identities) // once, since a file may be a pipe
	if err != nil {
		return err
	}
	for _, m := range l.machines {
		if err := m.readDrive(ctx, identities); err != nil {
			return m.named(err)
		}
	}
	return nil
}

func (l *lab) newMachine(drive string, settings spec.Settings, problems *diag.List) *machine {
	m := &machine{
		lab: l, drive: drive, settings: settings, Hardware: node.ReadHardware(settings, problems),
		folder: filepath.Join(l.scratch, strconv.Itoa(len(l.machines))), arch: settings.Get(spec.Arch).Text,
	}
	l.machines = append(l.machines, m)
	return m
}

// build writes the drives in scratch, unless a flag names the output: a trial must not replace a spec's release image.
func (l *lab) build(ctx context.Context) error {
	request := l.Request
	defer request.Progress.Stop()
	if !request.Flags.Has(spec.Output) {
		request.Flags = maps.Clone(request.Flags)
		request.Flags.SetFlag(spec.Output, []string{l.scratch + "/"}, new(diag.List))
	}
	job, problems := seed.Prepare(ctx, request)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if job != nil {
		l.takeDrives(job.Drives, &problems)
	}
	if err := l.Report(problems); err != nil {
		return err
	}
	_, err := job.Build(ctx)
	return err
}

func (l *lab) takeDrives(drives []*seed.Drive, problems *diag.List) {
	if len(drives) > mostGuests {
		problems.Errorf(diag.Pos{File: l.Request.Spec}, "this spec has %d drives, and run boots at most %d", len(drives), mostGuests).
			Fix("choose some with --drives, or use `cfgdrive deploy`")
		return
	}
	l.inputs = append(l.inputs, l.Request.Spec)
	for _, d := range drives {
		m := l.newMachine(d.Output, d.Settings, problems)
		m.image = d.ImagePath()
		m.imageWasFetched = d.ImageWasFetched()
		if g := d.Guest; m.arch == "" && g != nil && g.Image != nil && g.Image.Arch == "arm64" {
			m.arch = g.Image.Arch // A drive without a plan need not name it.
		}
		for _, values := range d.Settings {
			for _, value := range values {
				l.inputs = append(l.inputs, value.Path())
			}
		}
		if m.image == "" {
			problems.Errorf(d.Pos, "run needs --image, the cloud image to boot").Fix("give that flag, or `image` in the spec")
		} else if sameFile(d.Output, m.image) {
			problems.Errorf(diag.Pos{File: "--output"}, "%s is also an input, the image to boot", d.Output).Fix("name another file")
		}
		if slices.ContainsFunc(l.Identities, func(path string) bool { return sameFile(d.Output, path) }) {
			problems.Errorf(diag.Pos{File: "--output"}, "%s is also an input, the identity", d.Output).Fix("name another file")
		}
	}
}

// readDrive learns the drive's facts, and makes the media that QEMU can attach.
func (m *machine) readDrive(ctx context.Context, identities []age.Identity) error {
	if info, err := os.Stat(m.drive); err == nil && info.IsDir() {
		return diag.Errorf(diag.Pos{File: m.drive}, "a folder cannot be attached to a machine").
			Fix("run an image, or a spec with --format iso")
	}
	if err := os.Mkdir(m.folder, 0o700); err != nil {
		return err
	}
	d, err := drive.Open(m.drive)
	if err != nil {
		return err
	}
	defer d.Close()
	if m.lab.Drive != "" {
		if verdict := d.Verify(ctx); !verdict.OK {
			return verdict.Problems
		}
	}
	m.Facts = node.Read(d)
	m.medium, m.bareDrive = m.drive, m.drive
	switch d.Format {
	case drive.Ironic: // The image inside is compressed and encoded.
		m.medium, err = m.unpack(d.Raw())
		m.bareDrive = m.medium
	case drive.Installer:
		err = m.readInstaller(d.Installer)
	}
	if err != nil || identities == nil || !m.Sealed {
		return err
	}
	m.keyMedium = filepath.Join(m.folder, "keys.iso")
	return node.WriteKeyMedium(ctx, m.keyMedium, d, identities)
}

func (m *machine) readInstaller(info *installer.Info) (err error) {
	if m.lab.Drive != "" && m.image != "" {
		return diag.Errorf(diag.Pos{File: "--image"}, "%s is an installer, and holds its image", m.drive).Fix("leave the flag out")
	}
	m.installer = info
	m.arch = cmp.Or(m.arch, info.Arch)
	if m.lab.Again {
		m.bareDrive, err = m.unpack(info.Drive())
	}
	return err
}

func (m *machine) unpack(image io.Reader) (string, error) {
	file, err := createPrivate(filepath.Join(m.folder, "unpacked.img"))
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, image)
	return file.Name(), errors.Join(err, file.Close())
}
