package action

import (
	"context"
	"os"
)

// GPG imports a key into a GnuPG home, which it makes if need be.
type GPG struct {
	Import string `plan:"import,required,absolute"`
	Home   string `plan:"home,required,absolute"`
}

// Run implements Action.
func (g *GPG) Run(ctx context.Context, h *Host) error {
	home := h.Path(g.Home)
	if err := makeFolder(home, Mode{0o700, true}, sameOwner); err != nil {
		return err
	}
	key := h.Path(g.Import)
	if _, err := os.Stat(key); err != nil {
		return err
	}
	return h.Exec(ctx, "gpg", "--batch", "--homedir", home, "--import", key)
}
