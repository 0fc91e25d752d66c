package seed

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/image/disk"
	"cfgdrive/seed/spec"
)

// ImagePath is where the drive's `image` lies on this machine, or "".
func (d *Drive) ImagePath() string { return d.part(spec.Image).Path }

// ImageWasFetched reports whether the drive's `image` came from elsewhere, and so must name no file of this machine.
func (d *Drive) ImageWasFetched() bool { return d.part(spec.Image).Fetched }

// judgeByImage puts the facts of the drive's image in place of the table's.
func (j *Job) judgeByImage(d *Drive) {
	image, named := d.part(spec.Image), d.Get(spec.Guest)
	var unplaced diag.List // Drives may name one image in many places.
	read := j.guests.get(fmt.Sprint(named.IsSet(), image.Path), &unplaced, func(problems *diag.List) *guest.Guest {
		read, err := j.readImage(image)
		reportImage(err, named.IsSet(), problems)
		return read
	})
	d.problems.Add(image.Pos, unplaced)
	if read == nil {
		return
	}
	if named.IsSet() && d.Guest != nil && d.Guest.Name != read.Name {
		d.problems.Warnf(named.Pos, "guest is %s, but the image holds %s", d.Guest.Name, read.Name).
			Under("guest-differs").Fix("remove guest, or give the other image")
	}
	if d.Guest != nil && d.Guest.Windows { // That decides what is packed, and an image must not.
		return
	}
	d.Guest = read
	d.checkCloudInit(read.Image, image.Pos)
	d.checkMachine(read.Image, image.Pos)
}

type openedImage struct {
	disk *disk.Disk
	err  error
}

// openImage leaves the image open, since the plan's forecast looks into it and an installer packs it.
func (j *Job) openImage(image part) (*disk.Disk, error) {
	opened := j.inputs.disks.get(image.Path, new(diag.List), func(*diag.List) (opened openedImage) {
		opened.disk, opened.err = disk.Open(image.Path, disk.Options{Alone: image.Fetched})
		return opened
	})
	return opened.disk, opened.err
}

// isUnopenable tells trouble with an image's file from trouble with its content.
func isUnopenable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, disk.ErrNotAFile)
}

func (j *Job) readImage(image part) (*guest.Guest, error) {
	j.inputs.note(spec.Value{Text: image.Path, Pos: image.Pos})
	opened, err := j.openImage(image)
	if err != nil {
		return nil, err
	}
	for _, backing := range opened.Files[1:] {
		j.inputs.note(spec.Value{Text: backing, Pos: image.Pos})
	}
	root, err := opened.Root()
	if err != nil {
		return nil, err
	}
	read, err := guest.Read(root)
	if err != nil {
		return nil, err
	}
	return read, nil
}

func reportImage(err error, hasGuest bool, problems *diag.List) {
	var pos diag.Pos
	switch {
	case err == nil:
	case errors.Is(err, disk.ErrNotAlone):
		problems.Errorf(pos, "the image was fetched, and %v, which could be any on this machine", err).
			Fix("publish it as one file, made by `qemu-img convert`")
	case errors.Is(err, errors.ErrUnsupported) && hasGuest:
		problems.Notef(pos, "cannot look into the image, so guest alone decides: %v", err).Under("image-unread")
	case errors.Is(err, errors.ErrUnsupported):
		problems.Warnf(pos, "cannot look into the image, so the drive is not checked against it: %v", err).
			Under("image-unread").Fix("name its system with guest, such as rocky-9 or windows")
	case isUnopenable(err):
		problems.Add(pos, err)
	default:
		problems.Errorf(pos, "cannot read the image: %v", err).Under("image-damaged").
			Fix("fetch or make it again; `qemu-img check` and `e2fsck -n` tell more")
	}
}

func (d *Drive) checkCloudInit(image *guest.Image, pos diag.Pos) {
	switch {
	case !image.HasCloudInit:
		d.problems.Errorf(pos, "the image has no cloud-init, so nothing would read the drive").
			Under("image-no-cloud-init").Fix("use a cloud image; Debian's `nocloud` images are without cloud-init")
		return
	case image.DisabledBy != "":
		d.problems.Errorf(pos, "cloud-init is disabled in the image: %s", image.DisabledBy).
			Under("image-cloud-init-disabled").Fix("undo that in the image, or use a cloud image")
	}
	own, other := d.layout(), layout.NoCloud
	if own == other {
		other = layout.ConfigDrive
	}
	if !readsLayout(image, own) {
		problem := d.problems.Errorf(pos, "cloud-init would pass over a %s drive: the datasource_list in the image's %s has only %q",
			own, image.DatasourcesFile, image.Datasources).
			Under("image-datasource").Fix("add %s to that list", datasource(own))
		if readsLayout(image, other) {
			problem.Fix("use `layout: %s`", other)
		}
	}
	if image.NetworkFile != "" && d.network != nil {
		d.problems.Warnf(pos, "cloud-init will not apply the drive's network: `network` in the image's %s outranks it",
			image.NetworkFile).
			Under("image-network").Fix("remove it from the image")
	}
}

func datasource(of layout.Layout) string {
	if of == layout.NoCloud {
		return "NoCloud"
	}
	return "ConfigDrive"
}

func readsLayout(image *guest.Image, wanted layout.Layout) bool {
	isWanted := func(name string) bool { return strings.EqualFold(name, datasource(wanted)) }
	return image.Datasources == nil || slices.ContainsFunc(image.Datasources, isWanted)
}

// checkMachine looks for what the agent needs. A drive without a plan suits any architecture and any init.
func (d *Drive) checkMachine(image *guest.Image, pos diag.Pos) {
	if d.Plan != nil && !image.HasSystemd {
		d.problems.Errorf(pos, "the image has no systemd, which starts the plan's agent").
			Under("image-no-systemd").Fix("use an image with systemd, or leave out the plan")
	}
	matters := d.Plan != nil || d.Has(spec.Arch) || d.format().Installs
	if arch := d.Choice(spec.Arch); image.Arch != "" && image.Arch != arch && matters {
		problem := d.problems.Errorf(pos, "the image is for %s, and the drive for %s", image.Arch, arch).
			Under("image-arch").Fix("use an image for %s", arch)
		if definition, _ := spec.Define(spec.Arch); slices.Contains(definition.Choices, image.Arch) {
			problem.Fix("set `arch: %s`, or use an image for %s", image.Arch, arch)
		}
	}
}
