package agent

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/secret"
)

// say prints a line whose detail has been through explain or redact.
func (r *run) say(line console.Line) {
	if line.IsVerdict() && line.State == console.Failed {
		r.print(r.Stderr, line.String())
	} else {
		r.print(r.Stdout, line.String())
	}
}

func (r *run) note(text string) { r.print(r.Stderr, console.Prefix+text) }

func (r *run) print(w io.Writer, text string) {
	fmt.Fprintln(w, text)
	if r.host.Log != nil {
		r.host.Logf("%s %s", time.Now().UTC().Format(time.RFC3339), text)
	}
	r.writeToConsoles(text, w)
}

// writeToConsoles serves each of the kernel's consoles, as /dev/console is only the last of them.
// It opens them for each line, because a getty that starts hangs up on those who have them open.
func (n Node) writeToConsoles(text string, served io.Writer) {
	active, _ := os.ReadFile(n.path("/sys/class/tty/console/active")) // A container has none.
	for _, name := range strings.Fields(string(active)) {
		path := n.path("/dev/" + name)
		if isOpenOn(served, path) {
			continue
		}
		device, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		// A console that nobody reads must not stop the boot.
		_ = device.SetWriteDeadline(time.Now().Add(5 * time.Second))
		fmt.Fprintf(device, "\r%s\r\n", text)
		device.Close()
	}
}

// isOpenOn reports whether w writes to the file at path, as for someone who is logged in on that console.
func isOpenOn(w io.Writer, path string) bool {
	file, isFile := w.(*os.File)
	if !isFile {
		return false
	}
	open, openErr := file.Stat()
	named, err := os.Stat(path)
	return openErr == nil && err == nil && os.SameFile(open, named)
}

// explain makes what a step has to say fit to be shown.
func (r *run) explain(step *plan.Step, text string) string {
	if step.Secret {
		return "its output is secret"
	}
	const most = 500
	letters := []rune(console.OneLine(strings.ReplaceAll(r.redact(text), "\n", "; ")))
	if len(letters) > most {
		return string(letters[:most]) + "..."
	}
	return string(letters)
}

// redact hides the settings' secrets, those that steps have read, and credentials in any URL.
func (r *run) redact(text string) string {
	secrets := slices.Concat(r.secrets, secret.Credentials("", text))
	if r.journal != nil && r.plan != nil {
		for name := range r.journal.Facts {
			value, err := r.journal.fact(name)
			if err != nil {
				continue
			}
			secrets = append(secrets, secret.Credentials(name, value.Text)...)
			if r.isSecret(name) {
				secrets = append(secrets, value.Text)
			}
		}
	}
	return secret.Redactor(secrets).Replace(text)
}

// command is what resumes this run.
func (r *run) command() string {
	j := r.journal
	journalNamesAnother := j != nil && j.Launched == r.host.Launched && j.PlanPath != r.Plan
	if r.Plan == launchedPlanPath && !journalNamesAnother {
		return "cfgdrive-agent run"
	}
	return "cfgdrive-agent run --plan " + shellWord(r.Plan)
}

// shellWord quotes text if a shell needs that.
func shellWord(text string) string {
	if strings.ContainsAny(text, " \t'\"\\$`;&|<>()*?[]#~!{}") {
		return envfile.Quote(text)
	}
	return text
}
