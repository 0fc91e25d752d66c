package action

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cfgdrive/internal/secret"
)

// Repository adds apt sources and their key, and reads their indexes.
type Repository struct {
	Name  string   `plan:"name,required"`
	Lines []string `plan:"lines,required"` // empty ones are dropped
	Key   Source   `plan:"key"`
	// Trust "all" leaves out signed-by. It is for a repository that another file lists
	// too, since apt refuses one that has signed-by on only some of its lines.
	Trust string `plan:"trust,oneof=own|all"`
	// Update "own" reads no other source's index, so those may be out of reach.
	Update string `plan:"update,oneof=all|own"`
}

// sourceLine captures a line's type, options, URL and the rest.
func sourceLine(line string) []string { return sourcePattern().FindStringSubmatch(line) }

var sourcePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(deb|deb-src)[ \t]+(?:\[([^]\n]*)\][ \t]*)?([^\s[]\S*:\S+)([ \t]+\S.*)$`)
})

func (r *Repository) sources() (lines []string) {
	for line := range strings.Lines(strings.Join(r.Lines, "\n")) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

// Check implements Checker.
func (r *Repository) Check() error {
	if !regexp.MustCompile(`^[\w.-]+$`).MatchString(r.Name) {
		return BadField("name", "apt reads only names of letters, digits, _, - and .")
	}
	if slices.ContainsFunc(r.sources(), func(line string) bool { return sourceLine(line) == nil }) {
		return BadField("lines", "each must read `deb [OPTIONS] URL SUITE COMPONENT...`")
	}
	return nil
}

// Run implements Action.
func (r *Repository) Run(ctx context.Context, h *Host) error {
	keyring := "/etc/apt/keyrings/" + r.Name + ".gpg"
	if r.Trust == "all" {
		keyring = "/etc/apt/trusted.gpg.d/" + r.Name + ".gpg"
	}
	if r.Key.URL != "" {
		if err := r.installKey(ctx, h, keyring); err != nil {
			return err
		}
	}
	if err := r.writeList(h, keyring); err != nil {
		return err
	}
	logged := sizeOf(h.Log)
	update := []string{"update"}
	if r.Update == "own" {
		update = append(update, onlyRepository(h, r.Name)...)
	}
	if err := aptGet(ctx, h, update...); err != nil {
		return err
	}
	// When a server cannot be reached, apt-get only warns.
	for line := range strings.Lines(tail(h.Log, logged)) {
		if strings.HasPrefix(line, "W: Failed to fetch") && r.isNamedIn(line) {
			return errors.New("apt-get update: " + strings.TrimSpace(line))
		}
	}
	return nil
}

func (r *Repository) writeList(h *Host, keyring string) error {
	var list strings.Builder
	mode := fs.FileMode(0o644)
	for _, line := range r.sources() {
		part := sourceLine(line)
		kind, options, address, suite := part[1], part[2], part[3], part[4]
		if r.Key.URL != "" && r.Trust != "all" && !strings.Contains(options, "signed-by=") {
			options = strings.TrimSpace(options + " signed-by=" + keyring)
			line = fmt.Sprintf("%s [%s] %s%s", kind, options, address, suite)
		}
		if strings.Contains(address, "@") { // It holds a password.
			mode = 0o600
		}
		list.WriteString(line + "\n")
	}
	return WriteFile(listPath(h, r.Name), []byte(list.String()), mode)
}

func listPath(h *Host, repository string) string {
	return h.Path("/etc/apt/sources.list.d/" + repository + ".list")
}

// onlyRepository gives the options that hide all other sources from apt-get, and keep their indexes.
func onlyRepository(h *Host, name string) []string {
	return []string{
		"-o", "Dir::Etc::SourceList=" + listPath(h, name),
		"-o", "Dir::Etc::SourceParts=/dev/null",
		"-o", "APT::Get::List-Cleanup=0",
	}
}

// isNamedIn reports whether a message of apt's is about one of this repository's addresses.
func (r *Repository) isNamedIn(message string) bool {
	return slices.ContainsFunc(r.sources(), func(line string) bool {
		address := strings.TrimRight(secret.PublicURL(sourceLine(line)[3]), "/")
		_, place, _ := strings.Cut(address, "://")
		return place != "" && strings.Contains(message, place+"/")
	})
}

// Packages installs with apt.
type Packages struct {
	Names  []string `plan:"names,required"` // each is split at white space
	Update *bool    `plan:"update"`         // true unless given
	From   string   `plan:"from"`           // the name of the one repository to use
}

func (p *Packages) names() []string { return strings.Fields(strings.Join(p.Names, " ")) }

// Check implements Checker.
func (p *Packages) Check() error {
	names := p.names()
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return name[0] == '-' }) {
		return BadField("names", "must be one or more package names or patterns")
	}
	return nil
}

// Run implements Action.
func (p *Packages) Run(ctx context.Context, h *Host) error {
	// After a power cut during an installation, apt refuses to work until dpkg has caught up.
	unfinished, _ := filepath.Glob(h.Path("/var/lib/dpkg/updates/[0-9]*"))
	if len(unfinished) > 0 {
		configure := Command{Argv: []string{"dpkg", "--force-confold", "--configure", "-a"}, Env: aptEnv}
		if _, err := h.Run(ctx, configure); err != nil {
			h.Logf("%v; apt-get may still mend that", err)
		}
	}
	update := []string{"update"}
	install := []string{"install", "-y", "-o", "Dpkg::Options::=--force-confold"}
	if p.From != "" {
		pin := filepath.Join(h.Dir, "apt-preferences")
		if err := WriteFile(pin, []byte(preferLocal), 0o644); err != nil {
			return err
		}
		update = append(update, onlyRepository(h, p.From)...)
		install = append(install, onlyRepository(h, p.From)...)
		install = append(install, "-o", "Dir::Etc::Preferences="+pin, "--allow-downgrades")
	}
	if p.Update == nil || *p.Update {
		if err := aptGet(ctx, h, update...); err != nil {
			return err
		}
	}
	return aptGet(ctx, h, append(install, p.names()...)...)
}

// preferLocal makes apt take the version in a file: repository even over a newer one that is installed.
// That version is the one which the drive was checked against.
const preferLocal = "Package: *\nPin: origin \"\"\nPin-Priority: 1001\n"

var aptEnv = []string{"DEBIAN_FRONTEND=noninteractive", "LC_ALL=C.UTF-8", "LANGUAGE="}

func aptGet(ctx context.Context, h *Host, args ...string) error {
	_, err := h.Run(ctx, Command{Argv: append([]string{"apt-get", "-q"}, args...), Env: aptEnv})
	return err
}
