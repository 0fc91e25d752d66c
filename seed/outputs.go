package seed

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image"
	"cfgdrive/seed/output"
	"cfgdrive/seed/spec"
)

func (d *Drive) format() image.Format { return image.Named(d.Choice(spec.Format)) }

// placeOutputs decides where each drive goes, and refuses a place that cannot take it.
func (j *Job) placeOutputs(problems *diag.List) {
	inFolder := make([]bool, len(j.all))
	for i, d := range j.all {
		setting := d.Get(spec.Output)
		d.Output = setting.Path()
		inFolder[i] = !setting.IsSet() || d.outputIsFolder(len(j.all) > 1)
		if inFolder[i] {
			d.Output = filepath.Join(d.Output, d.defaultName())
		}
		j.inputs.outputs = append(j.inputs.outputs, output.Resolve(d.Output))
	}
	owners := map[string]*Drive{}
	for i, d := range j.all {
		if !slices.Contains(j.Drives, d) {
			continue
		}
		at := cmp.Or(d.Get(spec.Output).Pos, d.Pos)
		if other := claim(owners, j.inputs.outputs[i], d); other != nil {
			problems.Errorf(d.Pos, "the output %s is also that of the drive on line %d", d.Output, other.Pos.Line).
				Fix("name a folder as the output, or give each drive its own")
		}
		if _, err := os.Stat(filepath.Dir(d.Output)); err != nil && !inFolder[i] && len(j.all) == 1 {
			problems.Errorf(at, "cannot write %s: its folder does not exist", d.Output).Fix("make the folder first")
		}
		j.checkFormat(d, problems)
	}
	if j.Checksums {
		list := output.Resolve(j.checksumsPath())
		if d := owners[list]; d != nil {
			problems.Errorf(d.Get(spec.Output).Pos, "the output %s is also the list of checksums", d.Output).Fix("name another output")
		}
		j.inputs.outputs = append(j.inputs.outputs, list)
	}
}

func (d *Drive) defaultName() string {
	name := "config" + d.format().Extension
	if d.format().Installs { // It erases disks, so it must not pass for a drive.
		name = "installer" + d.format().Extension
	}
	if d.Has(spec.Hostname) {
		return d.Get(spec.Hostname).Text + "-" + name
	}
	return name
}

// outputIsFolder reports whether the output setting names a folder to put the drive in, not the drive itself.
func (d *Drive) outputIsFolder(fleet bool) bool {
	setting := d.Get(spec.Output)
	info, err := os.Stat(setting.Path())
	switch {
	case d.format().IsFolder():
		return fleet && !d.OwnOutput
	case strings.HasSuffix(setting.Text, "/"):
		return true
	case err == nil:
		return info.IsDir()
	}
	return fleet && !d.OwnOutput && !image.HasExtension(setting.Text)
}

func (j *Job) checkFormat(d *Drive, problems *diag.List) {
	format, at := d.format(), d.Get(spec.Format).Pos
	problems.Add(at, format.CheckOutput(d.Output))
	if d.Get(spec.Output).Text == "-" {
		problems.Errorf(d.Get(spec.Output).Pos, "a drive cannot be written to standard output").Fix("name a file")
	}
	if format.IsFolder() && j.Checksums {
		problems.Errorf(at, "--checksums lists image files, and the format %s makes a folder", format.Name).
			Fix("`cfgdrive verify` checks such a folder")
	}
	problems.Add(at, format.CheckLabel(d.layout().Label()))
	d.checkInstallerKeys(problems)
	switch {
	case d.Has(spec.Boot) && format.Installs:
		problems.Errorf(d.Get(spec.Boot).Pos, "boot adds the drive to another ISO, and an installer is an ISO of its own").
			Fix("remove boot, or format")
	case d.Has(spec.Boot) && !format.TakesBase:
		problems.Errorf(d.Get(spec.Boot).Pos, "boot makes an ISO, so the format cannot be %s", format.Name)
	}
	if d.Has(spec.KernelArg) && !d.Has(spec.Boot) && !format.Installs {
		problems.Errorf(d.Get(spec.KernelArg).Pos, "kernel-arg needs boot, the ISO whose kernel it is for").
			Fix("set boot, or `format: installer`")
	}
}
