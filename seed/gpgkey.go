package seed

import (
	"bytes"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/tree"
)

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
		problems.Errorf(at, "this is only the public key, which cannot decrypt the pillar").Fix(hint)
	case len(bytes.TrimSpace(text)) == 0 || bytes.HasPrefix(text, []byte("ssh-")) ||
		bytes.Contains(text, []byte(" PRIVATE KEY-----")):
		problems.Errorf(at, "this is not a GPG private key").Fix(hint)
	default:
		problems.Warnf(at, "this does not look like a GPG private key").Fix(hint)
	}
	return tree.NewFile(0o600, raw)
}
