package seed

import (
	"context"
	"fmt"
	"os"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/seed/image/boot"
	"cfgdrive/seed/image/installer"
	"cfgdrive/seed/spec"
)

// checkInstallerKeys holds the keys of an installer against the format.
func (d *Drive) checkInstallerKeys(problems *diag.List) {
	format := d.format()
	if _, named := d.Settings[spec.Format]; named && !d.Has(spec.Format) && problems.Failed() {
		return // The format is misspelt.
	}
	if !format.Installs {
		for _, key := range []spec.Key{spec.Disk, spec.Wipe, spec.InstallerKernel} {
			if d.Has(key) {
				problems.Errorf(d.Get(key).Pos, "%s is for an installer, and the format is %s", key, format.Name).
					Fix("set `format: installer`, or remove %s", key)
			}
		}
		return
	}
	at := d.Get(spec.Format).Pos
	if !d.Has(spec.Image) {
		problems.Errorf(at, "an installer needs image, the system that it installs").Fix("name a qcow2 or raw cloud image")
	}
	rule := d.Get(spec.Disk)
	if !rule.IsSet() {
		problems.Errorf(at, "an installer needs disk, the rule that picks the disk to write").
			Fix("such as `disk: serial=S3Z9NB0K`, or `disk: only` for a machine with one disk")
		return
	}
	_, err := payload.ParseRule(rule.Text)
	problems.Add(rule.Pos, err)
}

// readInstaller gathers what an installer holds beside its drive.
func (j *Job) readInstaller(ctx context.Context, d *Drive) {
	image, arch := d.part(spec.Image), d.Choice(spec.Arch)
	args := boot.ParseKernelArgs(d.Texts(spec.KernelArg), &d.problems)
	if image.Path == "" || j.Preview {
		return
	}
	var unplaced diag.List // Drives may name one image in many places.
	opened := j.inputs.images.get(arch+image.Path, &unplaced, func(problems *diag.List) *installer.Image {
		opened, err := j.openImage(image)
		switch {
		case err == nil:
			return installer.NewImage(opened, arch, problems)
		case isUnopenable(err):
			problems.Add(diag.Pos{}, err) // as judgeByImage has, so it shows once
		default:
			problems.Errorf(diag.Pos{}, "the image cannot be installed: %v", err).
				Fix("give a whole qcow2 or raw image; `qemu-img convert` makes one of other formats")
		}
		return nil
	})
	d.problems.Add(image.Pos, unplaced)
	agent, kernel := j.findAgent(d, &d.problems), d.part(spec.InstallerKernel)
	if !d.Has(spec.InstallerKernel) {
		kernel.Pos = image.Pos
	}
	if opened == nil || agent == "" || d.Has(spec.InstallerKernel) && kernel.Path == "" {
		return
	}
	var ofKit diag.List
	key := fmt.Sprintf("%q", []string{image.Path, kernel.Path, agent, arch})
	kit := j.inputs.kits.get(key, &ofKit, func(problems *diag.List) *installer.Kit {
		options := installer.KitOptions{Arch: arch}
		j.inputs.note(spec.Value{Text: agent, Pos: d.Get(spec.Agent).Pos})
		var err error
		options.Init, err = os.ReadFile(agent)
		if problems.Add(diag.Pos{}, err) {
			return nil
		}
		return j.makeKit(ctx, opened, kernel, options, problems)
	})
	d.problems.Add(kernel.Pos, ofKit)
	d.installer = &installer.Installer{
		Image: opened, Kit: kit, Disk: d.Get(spec.Disk).Text, Wipe: d.Has(spec.Wipe), KernelArgs: args,
		InstanceID: d.instanceID,
	}
}

// makeKit looks for loaders first where the kernel is, since Secure Boot wants both from one distribution.
func (j *Job) makeKit(
	ctx context.Context, image *installer.Image, kernel part, options installer.KitOptions, problems *diag.List,
) *installer.Kit {
	if kernel.Path != "" {
		other, release, err := j.openKernel(ctx, kernel)
		if problems.Add(diag.Pos{}, err) {
			return nil
		}
		defer release()
		options.Loaders = append(options.Loaders, other)
	}
	switch own, err := image.System(); {
	case err == nil:
		options.Loaders = append(options.Loaders, own)
		if kernel.Path != "" {
			installer.CheckOwnKernel(own, problems)
		}
	case kernel.Path == "":
		problems.Errorf(diag.Pos{}, "cannot take the installer's kernel from the image: %v", err).Fix(installer.OtherKernel)
		return nil
	}
	options.Kernel = options.Loaders[0]
	options.Loaders = append(options.Loaders, installer.System{Name: "the building machine", Files: os.DirFS("/")})
	return installer.NewKit(image, options, problems)
}
