package seed

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/output"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// The formats.
const (
	formatISO    = "iso"
	formatFAT    = "vfat"
	formatDir    = "dir"
	formatIronic = "ironic"
)

const checksumsName = "SHA256SUMS"

func (d *Drive) format() string { return d.Choice(spec.Format) }

// placeOutputs decides where each drive goes, and refuses a place that cannot take it.
func (j *Job) placeOutputs(problems *diag.List) {
	var inFolder []bool
	for _, d := range j.all {
		setting := d.Get(spec.Output)
		d.Output = setting.Path()
		inFolder = append(inFolder, !setting.IsSet() || d.outputIsFolder(len(j.all) > 1))
		if inFolder[len(inFolder)-1] {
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
			problems.Add(at, diag.Errorf(at, "cannot write %s: its folder does not exist", d.Output).Fix("make the folder first"))
		}
		j.checkFormat(d, problems)
	}
	if j.Checksums {
		j.inputs.outputs = append(j.inputs.outputs, output.Resolve(j.checksumsPath()))
	}
}

func (d *Drive) defaultName() string {
	name := "config" + map[string]string{formatISO: ".iso", formatFAT: ".img", formatIronic: ".iso.gz.b64"}[d.format()]
	if d.Has(spec.Hostname) {
		return d.Get(spec.Hostname).Text + "-" + name
	}
	return name
}

// outputIsFolder tells the folder to put a drive in from the drive's own name.
func (d *Drive) outputIsFolder(fleet bool) bool {
	setting := d.Get(spec.Output)
	info, err := os.Stat(setting.Path())
	switch {
	case d.format() == formatDir:
		return fleet && !d.OwnOutput
	case strings.HasSuffix(setting.Text, "/"):
		return true
	case err == nil:
		return info.IsDir()
	}
	looksLikeImage := slices.Contains([]string{".iso", ".img", ".raw", ".vfat", ".gz", ".b64"}, strings.ToLower(filepath.Ext(setting.Text)))
	return fleet && !d.OwnOutput && !looksLikeImage
}

func (j *Job) checkFormat(d *Drive, problems *diag.List) {
	format := d.Get(spec.Format)
	if d.format() == formatDir {
		problems.Add(format.Pos, output.CheckDir(d.Output))
	} else {
		problems.Add(format.Pos, output.CheckFile(d.Output))
	}
	if d.Get(spec.Output).Text == "-" {
		problems.Errorf(d.Get(spec.Output).Pos, "a drive cannot be written to standard output").Fix("name a file")
	}
	if d.format() == formatDir && j.Checksums {
		problems.Errorf(format.Pos, "--checksums lists image files, and the format dir makes a folder").Fix("`cfgdrive verify` checks such a folder")
	}
	if d.format() == formatIronic && d.layout() != layout.ConfigDrive {
		problems.Errorf(format.Pos, "Ironic takes only the config-2 layout").Fix("remove layout")
	}
	if d.Has(spec.Boot) && d.format() != formatISO {
		problems.Errorf(d.Get(spec.Boot).Pos, "boot makes an ISO, so the format cannot be %s", d.format())
	}
	if d.Has(spec.KernelArg) && !d.Has(spec.Boot) {
		problems.Errorf(d.Get(spec.KernelArg).Pos, "kernel-arg needs boot, the ISO whose kernel it is for")
	}
}

// checksumsPath is in the nearest folder that holds all the outputs.
func (j *Job) checksumsPath() string {
	var folder string
	for _, d := range j.Drives {
		own := output.Resolve(filepath.Dir(d.Output))
		for folder = cmp.Or(folder, own); !tree.Holds(folder, own); {
			folder = filepath.Dir(folder)
		}
	}
	return filepath.Join(folder, checksumsName)
}

// refuseOverwrites keeps an output from replacing an input. Inside a packed tree only an earlier drive may be replaced.
func (j *Job) refuseOverwrites(problems *diag.List) {
	var read []string
	for _, d := range j.Drives {
		if _, err := os.Stat(d.Output); err != nil {
			continue
		}
		for _, input := range j.inputs.read[len(read):] {
			read = append(read, output.Resolve(input.Path()))
		}
		target := output.Resolve(d.Output)
		for i, input := range read {
			if tree.Holds(target, input) || tree.Holds(input, target) && !isDrive(target) {
				problems.Errorf(j.inputs.read[i].Pos, "the output %s would replace this input, or a part of it", d.Output).Fix("name another output")
				break
			}
		}
	}
}

func isDrive(path string) bool {
	image, err := drive.Open(path)
	if err == nil {
		image.Close()
	}
	info, _ := os.Stat(path)
	return err == nil || info != nil && info.Size() == 0
}
