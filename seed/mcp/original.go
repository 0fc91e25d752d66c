package mcp

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/secret"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/spec"
)

// CheckOriginalScript guards the use of Mirantis' master_config.yaml, or the older master_config.sh, as user-data.
func CheckOriginalScript(d Drive, userData []cloudinit.Text, problems *diag.List) {
	for _, text := range userData {
		s := script{checker{d, problems}, text}
		if s.isOriginal() {
			s.check()
		}
	}
}

type script struct {
	checker
	cloudinit.Text
}

func (s script) holds(text string) bool { return bytes.Contains(s.Body, []byte(text)) }

func (s script) isOriginal() bool {
	readsModel := s.holds("/mnt/"+manifest.ModelPath) || s.holds("/mnt/model/")
	return s.holds("salt-call") &&
		(readsModel || s.holds("master_environment") && (s.holds("process_formulas") || s.holds("printenv")))
}

func (s script) check() {
	at := s.At(max(bytes.Index(s.Body, []byte("master_environment")), 0))
	if s.Has(spec.Plan) {
		s.problems.Errorf(at, "this is the original bootstrap script, and the plan (%s) would run beside it",
			s.Get(spec.Plan).Pos).
			Fix("remove one of them: the plan cfg01 does all that the script does").Under("script-beside-plan")
		return
	}
	for _, variable := range s.Env.Vars() {
		if secret.Holds(variable.Name, variable.Value) && s.holds("master_environment") {
			s.problems.Errorf(variable.Pos,
				"%s holds credentials, which the bootstrap script (%s) would print to the console and the log",
				variable.Name, at).
				Fix("use `plan: cfg01` in place of that script")
		}
	}
	if s.Root != nil && s.variable("CFG_BOOTSTRAP_DRIVE_URL") == "" {
		s.checkDrive()
	}
}

// variable gives the value that the script will see: the env's, or else the one written in it.
func (s script) variable(name string) string {
	if given, _ := s.Env.Lookup(name); given.Value != "" && s.holds("master_environment_override") {
		return given.Value
	}
	assignment := regexp.MustCompile(`(?m)^\s*(?:export )?` + name + `=["']?(?:\$\{` + name + `:?-)?["']?([^"'}\s]*)`)
	if found := assignment.FindSubmatch(s.Body); found != nil {
		return string(found[1])
	}
	return ""
}

// reads finds the first line, other than a comment, that names one of some paths below the script's mount point.
func (s script) reads(pattern string) (name string, at diag.Pos) {
	found := regexp.MustCompile(`(?m)^[^#\n]*?/mnt/(` + pattern + `)`).FindSubmatchIndex(s.Body)
	if found == nil {
		return "", at
	}
	return string(s.Body[found[2]:found[3]]), s.At(found[2])
}

func (s script) lacks(name string) bool {
	_, err := fs.Stat(s.Root.FS(), path.Clean(name))
	return err != nil
}

func (s script) checkDrive() {
	model, at := s.reads(manifest.ModelPath + `|model/[\w.-]*`)
	if model == "" {
		return
	}
	if s.Choice(spec.Format) == "vfat" && (s.holds("TYPE=iso9660") || s.holds("/dev/cdrom")) {
		s.problems.Errorf(s.posOf(spec.Format), "the bootstrap script (%s) mounts a CD, and will not find a FAT drive", at).
			Fix("use the format iso, or `plan: cfg01` in place of that script").Under("script-format")
	}
	if s.lacks(model) {
		s.reportMissingModel(model, at)
		return
	}
	for _, key := range []spec.Key{spec.MkPipelines, spec.PipelineLibrary} {
		name, at := s.reads(`(?:mcp/)?` + string(key))
		fromDrive := s.variable("PIPELINES_FROM_ISO")
		if name != "" && s.lacks(name) && (fromDrive == "" || fromDrive == "true") {
			s.problems.Warnf(at, "the bootstrap script copies %s, which is not on the drive", name).
				Fix("give %s, or set PIPELINES_FROM_ISO=false", key).Under("script-pipelines")
		}
	}
}

func (s script) reportMissingModel(model string, at diag.Pos) {
	wantsShellLayout := strings.HasPrefix(model, "model/")
	problem := s.problems.Errorf(at, "the bootstrap script reads the model from %s, which is not on the drive", model)
	switch {
	case wantsShellLayout && !s.lacks(manifest.ModelPath):
		problem.Fix("it is made for another layout, which `cfgdrive create-config-drive` writes").Under("script-layout")
	case wantsShellLayout && !s.lacks("model"):
		problem.Fix("name the model's folder %s", path.Base(model)).Under("script-layout")
	case !s.lacks("model"):
		problem.Fix("it is made for another layout, which `cfgdrive build` writes").Under("script-layout")
	default:
		problem.Fix("give --model").Under("script-model")
	}
}
