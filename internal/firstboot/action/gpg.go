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
	if err := (&File{Path: g.Home, Mode: Mode{0o700, true}}).folder(sameOwner); err != nil {
		return err
	}
	if _, err := os.Stat(g.Import); err != nil {
		return err
	}
	return h.Exec(ctx, "gpg", "--batch", "--homedir", g.Home, "--import", g.Import)
}
