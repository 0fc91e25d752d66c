package action

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

// Daemon runs a program as a systemd unit, now and at every boot, and waits until it is healthy.
type Daemon struct {
	Name     string            `plan:"name,required"`
	Command  []string          `plan:"command,required"`
	Health   Wait              `plan:"health,required"`
	Env      map[string]string `plan:"env"`
	EnvFiles []string          `plan:"env-file,absolute"`
	ArgsFrom []string          `plan:"args-from"` // variables whose words are added to the command
	User     string            `plan:"user"`
	Dir      string            `plan:"dir,absolute"`
	After    []string          `plan:"after"`
	Service  map[string]string `plan:"service"` // further settings, in systemd's own words
}

// Check implements Checker.
func (d *Daemon) Check() error {
	const unitName = `[\w:][\w:.@-]*`
	const variable = `[A-Za-z_]\w*`
	const oneLine = `(?:[^\x00-\x1f]*[^\x00-\x1f\\])?` // systemd joins a line that ends in a backslash to the next.
	for _, rule := range []struct {
		field   string
		values  []string
		pattern string
		what    string
	}{
		{"name", []string{d.Name}, `\w[\w.-]*`, "a name of letters, digits, _, - and ."},
		{"after", d.After, unitName, "names of units"},
		{"user", []string{d.User}, `[\w.-]*`, "a user's name"},
		{"env", slices.Collect(maps.Keys(d.Env)), variable, "a map whose keys are names of variables"},
		{"args-from", d.ArgsFrom, variable, "names of variables, without $"},
		{"env-file", d.EnvFiles, `[^\x00-\x1f\\*?[]*`, "paths without wildcards"},
		{"dir", []string{d.Dir}, oneLine, "one line"},
		{"service", slices.Collect(maps.Keys(d.Service)), `[A-Z]\w*`, "a map of settings such as LimitNOFILE"},
		{"service", slices.Collect(maps.Values(d.Service)), oneLine, "a map whose values are one line each"},
	} {
		valid := regexp.MustCompile(`^(?:` + rule.pattern + `)$`)
		isBad := func(value string) bool { return !valid.MatchString(value) }
		if slices.ContainsFunc(rule.values, isBad) {
			return BadField(rule.field, "must be %s", rule.what)
		}
	}
	needsQuotes := func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'\$`, r) }
	if len(d.Command) > 0 && (d.Command[0] == "" || strings.ContainsFunc(d.Command[0], needsQuotes)) {
		const example = "[/usr/bin/etcd, --name=a]"
		return BadField("command", "must be a list of words that starts with the program, such as %s", example)
	}
	return nil
}

func serviceName(name string) string {
	if slices.Contains([]string{".service", ".target", ".socket", ".mount"}, filepath.Ext(name)) {
		return name
	}
	return name + ".service"
}

// unitWord quotes an argument so that systemd expands nothing in it.
func unitWord(word string) string {
	if word == ";" { // Even in quotes, older releases take it for the start of a second command.
		return `\;`
	}
	var quoted strings.Builder
	for _, r := range strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "$", "$$").Replace(word) {
		if r < unicode.MaxASCII && unicode.IsControl(r) {
			fmt.Fprintf(&quoted, `\x%02x`, r)
		} else {
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}

func (d *Daemon) unit(program string, envFiles []string) string {
	literal := strings.NewReplacer("%", "%%").Replace
	lines := []string{"[Unit]", "Description=" + d.Name, "Wants=network-online.target", "After=network-online.target"}
	for _, other := range d.After {
		lines = append(lines, "After="+serviceName(other))
	}
	words := []string{literal(program)}
	for _, word := range d.Command[1:] {
		words = append(words, unitWord(word))
	}
	for _, variable := range d.ArgsFrom {
		words = append(words, "$"+variable)
	}
	lines = append(lines, "", "[Service]", "ExecStart="+strings.Join(words, " \\\n  "))
	for _, file := range envFiles {
		lines = append(lines, "EnvironmentFile="+literal(file))
	}
	settings := map[string]string{
		"Restart":          "always",
		"RestartSec":       "5",
		"User":             d.User,
		"WorkingDirectory": literal(d.Dir),
	}
	maps.Copy(settings, d.Service)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if settings[key] != "" {
			lines = append(lines, key+"="+settings[key])
		}
	}
	return strings.Join(append(lines, "", "[Install]", "WantedBy=multi-user.target", ""), "\n")
}

func (d *Daemon) environment() (text []byte) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace
	for _, name := range slices.Sorted(maps.Keys(d.Env)) {
		text = fmt.Appendf(text, "%s=\"%s\"\n", name, escape(d.Env[name]))
	}
	return text
}

// findProgram gives a program's path on the node, since older releases of systemd do not search for it.
func findProgram(h *Host, name string) (string, error) {
	if strings.Contains(name, "/") {
		_, err := exec.LookPath(h.Path(name))
		return name, err
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		program := filepath.Join(dir, name)
		if _, err := exec.LookPath(h.Path(program)); err == nil && filepath.IsAbs(program) {
			return program, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

func (d *Daemon) install(h *Host, name string) error {
	program, err := findProgram(h, d.Command[0])
	if err != nil {
		return err
	}
	envFiles := slices.Clone(d.EnvFiles)
	for _, file := range envFiles {
		if _, err := os.Stat(h.Path(file)); err != nil {
			return err
		}
	}
	// Any user can ask systemd for a unit's settings, so the values go in a file of their own.
	if len(d.Env) > 0 {
		own := "/etc/cfgdrive/" + name + ".env"
		if err := WriteFile(h.Path(own), d.environment(), 0o600); err != nil {
			return err
		}
		envFiles = append(envFiles, own)
	}
	return WriteFile(h.Path("/etc/systemd/system/"+name), []byte(d.unit(program, envFiles)), 0o644)
}

// Run implements Action.
func (d *Daemon) Run(ctx context.Context, h *Host) error {
	name := strings.TrimSuffix(d.Name, ".service") + ".service"
	if err := d.install(h, name); err != nil {
		return err
	}
	// Enabling makes systemd read the unit. Stopping first sets its count of restarts back to 0.
	for _, verb := range []string{"enable", "stop", "start"} {
		if err := h.Exec(ctx, "systemctl", verb, name); err != nil {
			return withJournal(ctx, h, name, err)
		}
	}
	return withJournal(ctx, h, name, d.awaitHealth(ctx, h, name))
}

// maxRestarts is how often a daemon may exit before it is healthy.
const maxRestarts = 10

func (d *Daemon) awaitHealth(ctx context.Context, h *Host, name string) error {
	// A probe's failure quotes the log, so the watcher must not write there.
	aside := *h
	if err := aside.DiscardLog(); err != nil {
		return err
	}
	defer aside.Log.Close()
	waiting, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	var dead bool
	watcher.Go(func() {
		for !dead && sleep(waiting, 5*time.Second) {
			unit, _ := aside.Unit(waiting, name) // Without an answer, the wait goes on.
			dead = unit.State == "failed" || unit.State == "inactive" || unit.Restarts >= maxRestarts
		}
		stop()
	})
	err := d.Health.Run(waiting, h)
	stop()
	watcher.Wait()
	if dead {
		return errors.New(name + " exits before it is healthy")
	}
	if err != nil {
		return err
	}
	// The answer may have come from another program that holds the port.
	unit, err := h.Unit(ctx, name)
	if err == nil && unit.State != "active" {
		return fmt.Errorf("the health check passes, but %s is not running", name)
	}
	return err
}

// withJournal logs what a failed daemon has said, and adds its last line to err.
func withJournal(ctx context.Context, h *Host, name string, err error) error {
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ProbeLimit)
	defer cancel()
	// A failure here is passed over, as the journal only adds to a message.
	said, _ := h.Output(ctx, "journalctl",
		"--no-pager", "--quiet", "--output=cat", "--lines=30", "--boot", "_SYSTEMD_UNIT="+name)
	if line := lastLine(said); line != "" {
		return fmt.Errorf("%w; it last said: %s", err, line)
	}
	return err
}
