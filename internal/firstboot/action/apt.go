package action

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Repository adds apt sources and their key, and reads their indexes.
type Repository struct {
	Name  string   `plan:"name,required"`
	Lines []string `plan:"lines,required"` // empty ones are dropped
	Key   Source   `plan:"key"`
	// Trust "all" is for a repository that others list too: apt refuses one that has signed-by on only some of its lines.
	Trust string `plan:"trust,oneof=own|all"`
}

// sourceLine captures a line's type, options, URL and the rest.
func sourceLine(line string) []string {
	return regexp.MustCompile(`^(deb|deb-src)[ \t]+(?:\[([^]\n]*)\][ \t]*)?([^\s[]\S*:\S+)([ \t]+\S.*)$`).FindStringSubmatch(line)
}

func (r *Repository) sources() (lines []string) {
	for line := range strings.Lines(strings.Join(r.Lines, "\n")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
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
	var list string
	var addresses []string
	mode := fs.FileMode(0o644)
	for _, line := range r.sources() {
		part := sourceLine(line)
		if r.Key.URL != "" && r.Trust != "all" && !strings.Contains(part[2], "signed-by=") {
			line = fmt.Sprintf("%s [%s] %s%s", part[1], strings.TrimSpace(part[2]+" signed-by="+keyring), part[3], part[4])
		}
		if strings.Contains(part[3], "@") {
			mode = 0o600
		}
		list, addresses = list+line+"\n", append(addresses, strings.TrimRight(publicURL(part[3]), "/"))
	}
	if err := WriteFile("/etc/apt/sources.list.d/"+r.Name+".list", []byte(list), mode); err != nil {
		return err
	}
	// apt-get exits with 0 when a server cannot be reached.
	logged := sizeOf(h.Log)
	if err := aptGet(ctx, h, "update"); err != nil {
		return err
	}
	for line := range strings.Lines(tail(h.Log, logged)) {
		ours := slices.ContainsFunc(addresses, func(address string) bool {
			_, place, _ := strings.Cut(address, "://")
			return place != "" && strings.Contains(line, place+"/")
		})
		if ours && strings.HasPrefix(line, "W: Failed to fetch") {
			return errors.New("apt-get update: " + strings.TrimSpace(line))
		}
	}
	return nil
}

func (r *Repository) installKey(ctx context.Context, h *Host, keyring string) error {
	temp := filepath.Join(h.Dir, "repository-key")
	if err := r.Key.Fetch(ctx, h, temp); err != nil {
		return err
	}
	defer os.Remove(temp)
	data, err := os.ReadFile(temp)
	if err != nil {
		return err
	}
	key := dearmor(data)
	// A keyring starts with a public-key packet, in the old or the new framing.
	if len(key) == 0 || key[0]&0xfc != 0x98 && key[0] != 0xc6 {
		return fmt.Errorf("%s is not an OpenPGP public key", publicURL(r.Key.URL))
	}
	return WriteFile(keyring, key, 0o644)
}

// dearmor gives the binary form that every apt reads, without needing gpg, which cloud images may lack.
func dearmor(data []byte) (key []byte) {
	blocks := strings.Split(string(data), "-----BEGIN PGP PUBLIC KEY BLOCK-----")[1:]
	if len(blocks) == 0 {
		return data
	}
	for _, block := range blocks {
		body, _, whole := strings.Cut(block, "-----END")
		var encoded strings.Builder
		for line := range strings.Lines(body) {
			if isHeader, isChecksum := strings.Contains(line, ":"), line[0] == '=' && len(strings.TrimSpace(line)) == 5; !isHeader && !isChecksum {
				encoded.WriteString(strings.TrimSpace(line))
			}
		}
		decoded, err := base64.StdEncoding.DecodeString(encoded.String())
		if err != nil || !whole {
			return nil
		}
		key = append(key, decoded...)
	}
	return key
}

// Packages installs with apt.
type Packages struct {
	Names  []string `plan:"names,required"` // each is split at white space
	Update *bool    `plan:"update"`         // true unless given
}

func (p *Packages) names() []string { return strings.Fields(strings.Join(p.Names, " ")) }

// Check implements Checker.
func (p *Packages) Check() error {
	if names := p.names(); len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return name[0] == '-' }) {
		return BadField("names", "must be one or more package names or patterns")
	}
	return nil
}

// Run implements Action.
func (p *Packages) Run(ctx context.Context, h *Host) error {
	// After a power cut during an installation, apt refuses to work until dpkg has caught up.
	if unfinished, _ := filepath.Glob("/var/lib/dpkg/updates/[0-9]*"); len(unfinished) > 0 {
		if _, err := h.Run(ctx, Command{Argv: []string{"dpkg", "--force-confold", "--configure", "-a"}, Env: aptEnv}); err != nil {
			h.Logf("%v; apt-get may still mend that", err)
		}
	}
	if p.Update == nil || *p.Update {
		if err := aptGet(ctx, h, "update"); err != nil {
			return err
		}
	}
	return aptGet(ctx, h, append([]string{"install", "-y", "-o", "Dpkg::Options::=--force-confold"}, p.names()...)...)
}

var aptEnv = []string{"DEBIAN_FRONTEND=noninteractive", "LC_ALL=C.UTF-8", "LANGUAGE="}

func aptGet(ctx context.Context, h *Host, args ...string) error {
	_, err := h.Run(ctx, Command{Argv: append([]string{"apt-get", "-q"}, args...), Env: aptEnv})
	return err
}
