package seed

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/seed/source"
	"cfgdrive/seed/spec"
)

const lockName = "drive.lock"

// A part is a file or tree that a drive takes from a source.
type part struct {
	key spec.Key
	source.Request
	source.Result
}

// part returns the part for a key that takes one source; the zero part if it is unset.
func (d *Drive) part(key spec.Key) part {
	for _, p := range d.parts {
		if p.key == key {
			return p
		}
	}
	return part{}
}

// Lock pins every remote source of the request in its lock file.
func Lock(ctx context.Context, request Request) (source.Relock, diag.List) {
	var problems diag.List
	job := &Job{Request: request}
	job.readSpec(&problems)
	for _, d := range job.Drives {
		if source.IsApt(d.Get(spec.FormulaPackages).Text) { // The plan's variables may take their defaults from these.
			job.readNetwork(d)
			job.readIdentity(d)
		}
	}
	requests := job.listSources(&problems)
	if problems.Failed() {
		return source.Relock{}, problems
	}
	options := job.sourceOptions()
	options.LockFile = job.LockFile()
	pins := source.Lock(ctx, requests, options, &problems)
	return pins, problems
}

// LockFile is the one that was named, or else the one beside the spec.
func (r Request) LockFile() string {
	return cmp.Or(r.Sources.LockFile, filepath.Join(filepath.Dir(r.Spec), lockName))
}

func (j *Job) sourceOptions() source.Options {
	options := j.Sources
	options.Partial = len(j.Drives) < len(j.all)
	options.Agents = j.agentSums
	if j.Spec != "" || options.Locked { // Without a spec, a lock file counts only when asked for.
		options.LockFile = j.LockFile()
	}
	return options
}

func (j *Job) fetch(ctx context.Context, problems *diag.List) {
	results := source.Fetch(ctx, j.listSources(problems), j.sourceOptions(), problems)
	j.inputs.uses = map[string]int{}
	for _, d := range j.Drives {
		for i := range d.parts {
			d.parts[i].Result, results = results[0], results[1:]
			j.inputs.uses[d.parts[i].Path]++
		}
	}
}

func (j *Job) listSources(problems *diag.List) (requests []source.Request) {
	for _, d := range j.Drives {
		for _, kind := range []struct {
			key  spec.Key
			use  source.Use
			dest string
		}{
			{spec.Model, source.Checkout, manifest.ModelPath},
			{spec.Formulas, source.Files, ""},
			{spec.FormulaPackages, source.Files, manifest.FormulasPath},
			{spec.Image, source.Files, ""},
			{spec.InstallerKernel, source.Files, ""},
			{spec.MkPipelines, source.Mirror, manifest.MkPipelinesPath},
			{spec.PipelineLibrary, source.Mirror, manifest.PipelineLibraryPath},
			{spec.Add, source.Files, ""},
		} {
			for _, setting := range d.Settings[kind.key] {
				if kind.key == spec.Add {
					setting.Text, kind.dest = source.SplitAdd(setting.Text)
					if !checkAdd(setting, &kind.dest, problems) {
						continue
					}
				}
				request := source.Request{
					Address: setting.Text, Pos: setting.Pos, Dir: setting.Dir, Use: kind.use, Dest: kind.dest,
				}
				if !source.IsRemote(setting.Text) && strings.HasPrefix(setting.Text, "~/") {
					request.Address = setting.Path()
				}
				if kind.key == spec.FormulaPackages && !j.askForPackages(d, &request, problems) {
					continue
				}
				d.parts = append(d.parts, part{key: kind.key, Request: request})
				requests = append(requests, request)
			}
		}
	}
	return requests
}

// checkAdd cleans dest, keeping a final slash, which means "into this folder".
func checkAdd(setting spec.Value, dest *string, problems *diag.List) bool {
	cleaned := path.Clean("./" + *dest)
	badName := func(name string) bool { return len(name) > 255 || strings.Contains(name, "\x00") }
	switch {
	case setting.Text == "":
		problems.Errorf(setting.Pos, "add names no source").Fix("write SOURCE:DEST")
	case !fs.ValidPath(cleaned):
		problems.Errorf(setting.Pos, "the destination %q is not a path inside the drive", *dest).
			Fix("write it without `..`, in UTF-8")
	case slices.ContainsFunc(strings.Split(cleaned, "/"), badName):
		problems.Errorf(setting.Pos, "a name in the destination is over 255 bytes long, or holds a NUL")
	case *dest == "":
		return true
	case strings.HasSuffix(*dest, "/") || cleaned == ".":
		*dest = cleaned + "/"
		return true
	default:
		*dest = cleaned
		return true
	}
	return false
}
