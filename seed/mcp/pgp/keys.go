// Package pgp foresees whether a node's GnuPG can import a key file and decrypt messages with it.
//
// An error reads as the rest of a sentence about the key or the message, and quotes nothing of either.
package pgp

import (
	"errors"
	"fmt"

	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"cfgdrive/seed/guest"
)

// Keyring holds the secret keys and subkeys of a file.
type Keyring struct{ keys []key }

type key struct {
	*packet.PrivateKey
	primary *packet.PrivateKey
}

// ReadKeys reads a binary or armored export of one or more secret keys.
func ReadKeys(file []byte) (*Keyring, error) {
	data := file
	if len(file) > 0 && (file[0]&0x80 == 0 || file[0] == 0xef) { // Text, perhaps after a byte order mark.
		data = nil
		for _, block := range blocks(string(file), "PRIVATE KEY BLOCK") {
			decoded, _, err := dearmor(block)
			if err != nil {
				return nil, err
			}
			data = append(data, decoded...)
		}
	}
	packets, err := split(data)
	if err != nil {
		return nil, err
	}
	ring := new(Keyring)
	for i, p := range packets {
		if p.Tag != tagSecretKey && p.Tag != tagSecretSubkey {
			continue
		}
		if err := ring.add(p, packets[i+1:]); err != nil {
			return nil, err
		}
	}
	if len(ring.keys) == 0 {
		return nil, errors.New("holds no secret key")
	}
	return ring, nil
}

func (r *Keyring) add(p *packet.OpaquePacket, following []*packet.OpaquePacket) error {
	parsed, err := p.Parse()
	private, isKey := parsed.(*packet.PrivateKey)
	if err != nil || !isKey {
		return errors.New("is damaged, or its secret is on a smart card")
	}
	added := key{private, private}
	if private.IsSubkey && len(r.keys) > 0 {
		added.primary = r.keys[len(r.keys)-1].primary
	}
	if !isSigned(p, following) {
		return errDamaged
	}
	r.keys = append(r.keys, added)
	return nil
}

// isSigned reports whether a key has the signature, and a primary key the name, that GnuPG needs to import it.
func isSigned(key *packet.OpaquePacket, following []*packet.OpaquePacket) bool {
	named := key.Tag == tagSecretSubkey
	for _, p := range following {
		switch p.Tag {
		case tagUserID:
			named = true
		case tagSignature:
			if named {
				return true
			}
		case tagSecretKey, tagSecretSubkey, tagPublicKey, tagPublicSubkey:
			return false
		}
	}
	return false
}

// Usable returns nil if some key of the ring can decrypt on a node with this GnuPG, and else why none can.
func (r *Keyring) Usable(gnupg guest.Version) error {
	why := errors.New("has no part that is made for encryption")
	for _, k := range r.keys {
		if !k.PubKeyAlgo.CanEncrypt() {
			continue
		}
		why = k.usable(gnupg)
		// An RSA primary key could decrypt, but messages go to its subkey if it has one.
		if why == nil && (k.IsSubkey || !r.hasEncryptingSubkey(k)) {
			return nil
		}
	}
	return why
}

func (r *Keyring) hasEncryptingSubkey(primary key) bool {
	for _, k := range r.keys {
		if k.IsSubkey && k.primary == primary.PrivateKey && k.PubKeyAlgo.CanEncrypt() {
			return true
		}
	}
	return false
}

func (k key) usable(gnupg guest.Version) error {
	switch {
	case gnupg.Before("2.1") && (isOnCurve(k.PubKeyAlgo) || isOnCurve(k.primary.PubKeyAlgo)):
		return fmt.Errorf("uses an elliptic curve, which the node's GnuPG %s cannot", gnupg)
	case k.Dummy():
		return errors.New("was exported without its secret")
	case k.Encrypted:
		return errors.New("is locked by a passphrase, which Salt cannot enter")
	}
	return nil
}

func isOnCurve(algorithm packet.PublicKeyAlgorithm) bool { return algorithm > packet.PubKeyAlgoDSA }
