package action

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cfgdrive/internal/download"
	"cfgdrive/internal/secret"
)

const howToTrustKey = "use an https:// address, give the key's `sha256`, or pack the key on the drive; " +
	"in the cfg01 plan, set MCP_SALT_REPO_KEY_SHA256 or give `formula-key`"

// forgeableKey describes a key that anyone on the way could replace. It is empty for any other.
func (r *Repository) forgeableKey() string {
	key := r.Key
	if key.URL == "" || key.SHA256 != "" || key.isLocal() || secret.Scheme(key.address()) == "https" {
		return ""
	}
	return "the key " + secret.PublicURL(key.address()) + " would be trusted with neither HTTPS nor a checksum"
}

// fetchKey guards the key, on a drive that cfgdrive built. The original tool's drives have no way to give a checksum.
func (r *Repository) fetchKey(ctx context.Context, h *Host, path string) error {
	if h.Launched == "" && !HasManifest(h.DriveID) {
		return r.Key.Fetch(ctx, h, path)
	}
	if fault := r.forgeableKey(); fault != "" {
		return Permanent(errors.New(fault + "; " + howToTrustKey))
	}
	key := r.Key
	key.httpsOnly = key.SHA256 == ""
	err := key.Fetch(ctx, h, path)
	if errors.Is(err, download.ErrDowngrade) {
		return Permanent(fmt.Errorf("%s: %w; %s", secret.PublicURL(key.URL), download.ErrDowngrade, howToTrustKey))
	}
	return err
}

func (r *Repository) installKey(ctx context.Context, h *Host, keyring string) error {
	temp := filepath.Join(h.Dir, "repository-key")
	if err := r.fetchKey(ctx, h, temp); err != nil {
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
		return fmt.Errorf("%s is not an OpenPGP public key", secret.PublicURL(r.Key.URL))
	}
	return WriteFile(h.Path(keyring), key, 0o644)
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
			isHeader := strings.Contains(line, ":")
			isChecksum := line[0] == '=' && len(strings.TrimSpace(line)) == 5
			if !isHeader && !isChecksum {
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
