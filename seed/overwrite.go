package seed

import (
	"os"
	"path/filepath"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/output"
	"cfgdrive/seed/source"
	"cfgdrive/seed/spec"
)

// pathKeys are the keys that may name a local file or folder.
var pathKeys = []spec.Key{
	spec.Image, spec.UserData, spec.MetaData, spec.VendorData, spec.SSHKeys, spec.CloudUserPassFile,
	spec.NetworkConfig, spec.NetworkData, spec.Plan, spec.EnvFile, spec.Agent, spec.Model, spec.Formulas,
	spec.FormulaPackages, spec.FormulaKey, spec.ReclassConfig, spec.MkPipelines, spec.PipelineLibrary, spec.GPGKey,
	spec.Add, spec.Boot, spec.InstallerKernel,
}

// refuseOverwrites keeps an output from replacing an input. Inside a folder, only an earlier output may be replaced.
func (j *Job) refuseOverwrites(problems *diag.List) {
	var inputs *output.Inputs
	refuse := func(path string, isEarlier func(path string) bool) {
		if _, err := os.Stat(path); err != nil {
			return
		}
		if inputs == nil {
			inputs = j.listInputs()
		}
		problems.Add(diag.Pos{}, inputs.Check(path, isEarlier))
	}
	for _, d := range j.Drives {
		refuse(d.Output, isDrive)
	}
	if j.Checksums {
		refuse(j.checksumsPath(), listsOnlyDrives)
	}
}

// listInputs has all that was read, and all that the spec names, for the drives that were not picked too.
func (j *Job) listInputs() *output.Inputs {
	inputs := new(output.Inputs)
	for _, value := range j.inputs.read {
		inputs.Add(value.Path(), value.Pos)
	}
	for _, d := range j.all {
		for _, key := range pathKeys {
			for _, value := range d.Settings[key] {
				if key == spec.Plan && plan.Builtin(strings.ToLower(value.Text)) != nil {
					continue
				}
				inputs.Add(localPath(key, value), value.Pos)
			}
		}
	}
	if lock := j.sourceOptions().LockFile; lock != "" {
		inputs.Add(lock, diag.Pos{File: lock})
	}
	cache := j.Sources.Cache
	if base, err := os.UserCacheDir(); cache == "" && err == nil {
		cache = filepath.Join(base, "cfgdrive")
	}
	inputs.Add(cache, diag.Pos{File: "--cache"})
	return inputs
}

// localPath is what a setting names on this machine, be it through an address such as git::file:///srv/model?ref=v1.
func localPath(key spec.Key, value spec.Value) string {
	if key == spec.Add {
		value.Text, _ = source.SplitAdd(value.Text)
	}
	if source.IsRemote(value.Text) {
		address, _, _ := strings.Cut(value.Text, "?")
		if _, rest, forced := strings.Cut(address, "::"); forced {
			address = rest
		}
		value.Text, _, _ = strings.Cut(strings.TrimPrefix(address, "file://"), "//")
	}
	return value.Path()
}

// isDrive takes an empty file for one too, since replacing that loses nothing. The ISO of a distribution is none.
func isDrive(path string) bool {
	if opened, err := drive.Open(path); err == nil {
		opened.Close()
		return opened.Layout != "" || opened.Format == drive.Dir // output.CheckDir judges a folder.
	}
	info, err := os.Stat(path)
	return err == nil && info.Size() == 0
}
