package seed

import (
	"bytes"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/mcp/pgp"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// keyReader waits for the keys of a gpg-key file.
type keyReader = func() (*pgp.Keyring, error)

// startKeyReader reads the drive's key beside the scan, since an RSA key is slow to validate.
// It gives nil if the drive has none.
func (j *Job) startKeyReader(d *Drive) keyReader {
	setting := d.Get(spec.GPGKey)
	var found diag.List // The assembly reports these.
	file := j.inputs.gpgKeys.file(&j.inputs, setting, &found, parseGPGKey)
	if file == nil {
		return nil
	}
	return j.inputs.keyrings.get(setting.Path(), &found, func(*diag.List) keyReader {
		read := sync.OnceValues(func() (*pgp.Keyring, error) {
			data, err := file.Bytes()
			if err != nil {
				return nil, err
			}
			return pgp.ReadKeys(data)
		})
		go func() { _, _ = read() }()
		return read
	})
}

// parseGPGKey refuses a file that is plainly not a GPG private key, since the node could not decrypt the pillar with it.
func parseGPGKey(name string, raw []byte, problems *diag.List) *tree.Entry {
	const hint = "make the file with `gpg --armor --export-secret-keys`"
	// The first byte of a binary key names its packet, in the old or the new form.
	startsWithPacket := func(tag byte) bool {
		return len(raw) > 0 && (raw[0]&0xfc == 0x80|tag<<2 || raw[0] == 0xc0|tag)
	}
	const secretKey, publicKey = 5, 6
	at, text := diag.Pos{File: name, Line: 1}, textfile.Clean(raw)
	switch {
	case startsWithPacket(secretKey):
	case bytes.Contains(text, []byte("-----BEGIN PGP PRIVATE KEY BLOCK-----")):
		raw = text
	case startsWithPacket(publicKey) || bytes.Contains(text, []byte("-----BEGIN PGP PUBLIC KEY BLOCK-----")):
		problems.Errorf(at, "this is only the public key, which cannot decrypt the pillar").Fix(hint).Under("gpg-key-unusable")
	case len(bytes.TrimSpace(text)) == 0 || bytes.HasPrefix(text, []byte("ssh-")) ||
		bytes.Contains(text, []byte(" PRIVATE KEY-----")):
		problems.Errorf(at, "this is not a GPG private key").Fix(hint)
	default:
		problems.Warnf(at, "this does not look like a GPG private key").Fix(hint).Under("gpg-key-unusable")
	}
	return tree.NewFile(0o600, raw)
}
