package apt

import (
	"bytes"
	"errors"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
)

const armorStart = "-----BEGIN PGP PUBLIC KEY BLOCK-----"

// Key holds the public keys that may sign a repository.
type Key struct {
	File []byte // as it was given, less what an editor added
	ring openpgp.EntityList
}

// ParseKey reads one or more public keys, armored or binary.
func ParseKey(raw []byte) (*Key, error) {
	const hint = "give the repository's public key, as `gpg --export` writes it, with or without --armor"
	key := &Key{File: raw}
	text := textfile.Clean(raw)
	var err error
	if bytes.Contains(text, []byte(armorStart)) {
		key.File = text
		key.ring, err = readArmored(text)
	} else {
		key.ring, err = openpgp.ReadKeyRing(bytes.NewReader(raw))
	}
	isPrivate := func(entity *openpgp.Entity) bool { return entity.PrivateKey != nil }
	switch {
	case bytes.Contains(text, []byte(" PRIVATE KEY")) || slices.ContainsFunc(key.ring, isPrivate):
		return nil, diag.Errorf(diag.Pos{}, "this holds a private key").Fix(hint)
	case len(raw) >= 12 && string(raw[8:12]) == "KBXf":
		return nil, diag.Errorf(diag.Pos{}, "this is one of GnuPG's own key stores, which apt cannot read").Fix(hint)
	case err != nil || len(key.ring) == 0:
		return nil, diag.Errorf(diag.Pos{}, "this is not an OpenPGP public key, or it is damaged").Fix(hint)
	}
	return key, nil
}

func readArmored(text []byte) (ring openpgp.EntityList, err error) {
	for _, block := range bytes.Split(text, []byte(armorStart))[1:] {
		if !bytes.Contains(block, []byte("-----END PGP PUBLIC KEY BLOCK-----")) {
			return nil, errors.New("it is cut short")
		}
		more, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(append([]byte(armorStart), block...)))
		if err != nil {
			return nil, err
		}
		ring = append(ring, more...)
	}
	return ring, nil
}
