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

// KnownHosts puts a host's SSH keys in a known_hosts file.
// Other hosts' lines stay, and a new file belongs to its folder's owner.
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
	isNoKey := func(line string) bool { return line == "" || line[0] == '#' }
	scanned := slices.DeleteFunc(strings.Split(out, "\n"), isNoKey)
	if len(scanned) == 0 {
		return fmt.Errorf("ssh-keyscan found no key of %s", k.Host)
	}
	slices.Sort(scanned)
	path := h.Path(k.Path)
	before, err := os.ReadFile(path)
	to := sameOwner
	if errors.Is(err, fs.ErrNotExist) {
		to, err = sshFolder(filepath.Dir(path))
	}
	if err != nil {
		return err
	}
	text := withoutHost(string(before), k.Host) + strings.Join(scanned, "\n") + "\n"
	return writeFile(path, strings.NewReader(text), Mode{0o644, true}, to)
}

// sshFolder returns the owner of dir. A missing dir is made, and given to the owner of its parent.
func sshFolder(dir string) (owner, error) {
	if info, err := os.Stat(dir); err == nil {
		return ownerOf(info), nil
	}
	home, err := os.Stat(filepath.Dir(dir))
	if err != nil {
		return owner{}, err
	}
	return ownerOf(home), makeFolder(dir, Mode{0o700, true}, ownerOf(home))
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
