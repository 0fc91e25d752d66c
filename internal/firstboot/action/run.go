package action

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

// Run runs a program, or a shell script. The script is not a template, so that a
// value can never become code: it reads variables from its environment.
type Run struct {
	Command []string          `plan:"command"`
	Shell   string            `plan:"shell,raw"`
	Dir     string            `plan:"dir,absolute"`
	Env     map[string]string `plan:"env"`
	Creates string            `plan:"creates,absolute"`
	OKIf    string            `plan:"ok-if"`
	MayFail bool              `plan:"may-fail"`
	Save    string            `plan:"save,raw"`
}

// Check implements Checker.
func (r *Run) Check() error {
	if count(len(r.Command) > 0, r.Shell != "") != 1 {
		return errors.New("needs either `command` or `shell`")
	}
	// Look for {{ NAME }}. The Go templates that docker and kubectl take have a dot or a keyword there instead.
	match := regexp.MustCompile(`\{\{\s*([A-Za-z_]\w*)\s*(?:\}\}|\|)`).FindStringSubmatch(r.Shell)
	if match != nil && match[1] != "end" && match[1] != "else" {
		return BadField("shell", `is not a template: write "$%[1]s", and add env: {%[1]s: "{{ %[1]s }}"} to the action`,
			match[1])
	}
	return checkProgram(r.Command)
}

func checkProgram(argv []string) error {
	if len(argv) > 0 && (argv[0] == "" || len(argv) == 1 && strings.ContainsAny(argv[0], " \n|>;")) {
		return BadField("command", "must be a list of words, such as [ls, -l]; for a script write `run: {shell: ...}`")
	}
	return nil
}

// Defines implements Definer.
func (r *Run) Defines() []Name {
	if r.Save == "" {
		return nil
	}
	return []Name{{Name: r.Save}}
}

// Run implements Action.
func (r *Run) Run(ctx context.Context, h *Host) error {
	var stdout string
	if r.Creates == "" || !exists(h.Path(r.Creates)) {
		var err error
		stdout, err = h.Run(ctx, r.command(h))
		if err != nil && !r.tolerates(err) {
			return err
		}
	}
	if r.Save != "" {
		h.Define(r.Save, pyyaml.NewString(strings.TrimSpace(stdout)))
	}
	return nil
}

// tolerates reports whether the plan allows a failure. A program that is missing, or out of time, always fails.
func (r *Run) tolerates(err error) bool {
	failure, ok := errors.AsType[*CommandError](err)
	_, exited := errors.AsType[*exec.ExitError](err)
	if !ok || !exited {
		return false
	}
	return r.MayFail || r.OKIf != "" && strings.Contains(failure.Output, r.OKIf)
}

func (r *Run) command(h *Host) Command {
	c := Command{Argv: r.Command, Capture: r.Save != ""}
	if r.Dir != "" {
		c.Dir = h.Path(r.Dir)
	}
	if r.Shell != "" {
		c.Argv = []string{"sh", "-ec", r.Shell}
	}
	for name, value := range r.Env {
		c.Env = append(c.Env, name+"="+value)
	}
	return c
}
