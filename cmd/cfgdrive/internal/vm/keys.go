package vm

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/tree"
)

// makeKeyMedium gives the image of a medium that unseals d, or "" if there is to be none.
// It holds the keys of that one drive, so the identity reaches neither a disk nor the guest.
func (m *machine) makeKeyMedium(ctx context.Context, d *drive.Drive) (path string, err error) {
	identities, err := sealed.ReadIdentities(m.Identities)
	if err != nil || identities == nil || !d.IsSealed() {
		return "", err
	}
	keys, err := d.Keys(identities)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(keys)
	if err != nil {
		return "", err
	}
	root, err := tree.NewDir(0o700).With(sealed.MediumKeys, tree.NewFile(0o600, text))
	if err != nil {
		return "", err
	}
	path = filepath.Join(m.scratch, "keys.iso")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := iso.Write(ctx, file, root, iso.Options{Label: sealed.MediumLabel, Epoch: time.Now()}); err != nil {
		return "", err
	}
	return path, file.Close()
}
