package seed

import (
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// findAgent gives the path of a static agent for the drive's architecture, or "".
func (j *Job) findAgent(d *Drive, problems *diag.List) string {
	arch, given := d.Choice(spec.Arch), d.Get(spec.Agent)
	user := "the plan"
	if d.format().Installs {
		user = "the installer"
	}
	return j.inputs.agents.get(user+arch+given.Path(), problems, func(problems *diag.List) string {
		var err error
		path := given.Path()
		if given.IsSet() {
			err = checkAgent(path, arch)
		} else {
			path, err = installedAgent(arch, user)
		}
		if problems.Add(given.Pos, err) {
			return ""
		}
		return path
	})
}

func installedAgent(arch, user string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = tree.RealPath(self)
	}
	if err != nil {
		return "", err
	}
	failure := fmt.Errorf("no cfgdrive-agent is installed beside %s", self)
	for _, folder := range []string{".", "../lib/cfgdrive"} {
		for _, name := range []string{"cfgdrive-agent-linux-" + arch, "cfgdrive-agent"} {
			path := filepath.Join(filepath.Dir(self), folder, name)
			err := checkAgent(path, arch)
			if err == nil {
				return path, nil
			}
			if !errors.Is(err, fs.ErrNotExist) {
				failure = err
			}
		}
	}
	return "", diag.Errorf(diag.Pos{}, "%s needs an agent for linux/%s: %v", user, arch, failure).
		Fix("`make install` installs one for each architecture; or name one with --agent")
}

// checkAgent refuses a binary that the node could not start.
func checkAgent(path, arch string) error {
	binary, err := elf.Open(path)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return err
	}
	if err != nil {
		return fmt.Errorf("%s is not a Linux program", path)
	}
	defer binary.Close()
	if binary.Machine != map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch] {
		return fmt.Errorf("%s is built for another architecture than %s", path, arch)
	}
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return fmt.Errorf("%s is linked dynamically, and an old node may lack its libraries; build it with CGO_ENABLED=0", path)
	}
	return nil
}

// agentSums gives the SHA-256 of the agent for each architecture in use, for the lock file.
func (j *Job) agentSums() (map[string]string, error) {
	sums := map[string]string{}
	for _, d := range j.Drives {
		var problems diag.List
		arch, path := d.Choice(spec.Arch), j.findAgent(d, &problems)
		if path == "" && (d.Has(spec.Plan) || d.format().Installs) {
			return nil, problems
		}
		if path != "" && sums[arch] == "" {
			binary, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			sums[arch] = fmt.Sprintf("%x", sha256.Sum256(binary))
		}
	}
	return sums, nil
}
