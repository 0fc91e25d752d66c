package action

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// KnownHosts puts a host's SSH keys in a known_hosts file. Other hosts' lines stay, and a new file belongs to its folder's owner.
type KnownHosts struct {
	Host string `plan:"host,required"`
	Path string `plan:"path,required,absolute"`
}

// Run implements Action.
func (k *KnownHosts) Run(ctx context.Context, h *Host) error {
	out, err := h.Output(ctx, "ssh-keyscan", "--", k.Host)
	if err != nil {
		return err
	}
	scanned := slices.DeleteFunc(strings.Split(out, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	if len(scanned) == 0 {
		return fmt.Errorf("ssh-keyscan found no key of %s", k.Host)
	}
	slices.Sort(scanned)
	before, err := os.ReadFile(k.Path)
	to := sameOwner
	if errors.Is(err, fs.ErrNotExist) {
		to, err = sshFolder(filepath.Dir(k.Path))
	}
	if err != nil {
		return err
	}
	text := withoutHost(string(before), k.Host) + strings.Join(scanned, "\n") + "\n"
	return writeFile(k.Path, strings.NewReader(text), Mode{0o644, true}, to)
}

// sshFolder returns the folder's owner. If it is missing, it is made for the owner of the home around it.
func sshFolder(dir string) (owner, error) {
	if info, err := os.Stat(dir); err == nil {
		return ownerOf(info), nil
	}
	home, err := os.Stat(filepath.Dir(dir))
	if err != nil {
		return owner{}, err
	}
	return ownerOf(home), (&File{Path: dir, Mode: Mode{0o700, true}}).folder(ownerOf(home))
}

func withoutHost(text, host string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		names, key, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		others := slices.DeleteFunc(strings.Split(names, ","), func(name string) bool { return name == host })
		if len(others) > 0 {
			kept.WriteString(strings.TrimSuffix(strings.Join(others, ",")+" "+key, " ") + "\n")
		}
	}
	return kept.String()
}
