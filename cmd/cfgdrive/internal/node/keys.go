package node

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"filippo.io/age"

	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/tree"
)

// WriteKeyMedium makes at path the image of a medium that unseals d.
// It holds the keys of that one drive, so the identity reaches neither a disk nor the guest.
func WriteKeyMedium(ctx context.Context, path string, d *drive.Drive, identities []age.Identity) error {
	keys, err := d.Keys(identities)
	if err != nil {
		return err
	}
	text, err := json.Marshal(keys)
	if err != nil {
		return err
	}
	root, err := tree.NewDir(0o700).With(sealed.MediumKeys, tree.NewFile(0o600, text))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := iso.Write(ctx, file, root, iso.Options{Label: sealed.MediumLabel, Epoch: time.Now()}); err != nil {
		return err
	}
	return file.Close()
}
