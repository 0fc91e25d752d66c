package pgp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"cfgdrive/seed/guest"
)

const messageMark = "-----BEGIN PGP MESSAGE-----"

// HoldsMessage reports whether there is an armored message in text.
func HoldsMessage(text string) bool { return strings.Contains(text, messageMark) }

// Opens returns nil if a node with this GnuPG and these keys can decrypt every message in text.
func (r *Keyring) Opens(text string, gnupg guest.Version) error {
	if strings.Contains(text, "\n "+messageMark) || strings.Contains(text, "  "+messageMark) {
		return errLayout
	}
	for _, block := range blocks(text, "MESSAGE") {
		m, err := readMessage(block)
		if err != nil {
			return err
		}
		if err := r.open(m, gnupg); err != nil {
			return err
		}
	}
	return nil
}

type message struct {
	recipients []*packet.EncryptedKey
	data       *packet.OpaquePacket // nil if the message is only signed or stored
	passphrase bool
	summed     bool // its checksum shows that it is as it was written
}

func readMessage(block string) (m message, err error) {
	data, summed, err := dearmor(block)
	if err != nil {
		return m, err
	}
	m.summed = summed
	packets, err := split(data)
	if err != nil {
		return m, err
	}
	encrypted := false
	for _, p := range packets {
		switch p.Tag {
		case tagSessionKey:
			encrypted = true
			parsed, _ := p.Parse() // GnuPG too passes over a recipient of a kind that it does not know.
			if recipient, ok := parsed.(*packet.EncryptedKey); ok {
				m.recipients = append(m.recipients, recipient)
			}
		case tagPassphrase:
			encrypted = true
			m.passphrase = true
		case tagBareData, tagData, tagOCBData:
			m.data = p
		}
	}
	if encrypted != (m.data != nil) {
		return m, errDamaged
	}
	return m, nil
}

// open decrypts only where the recipient's id and the checksum do not settle the matter, since one
// RSA-4096 decryption takes a tenth as long as a whole build, and a model holds dozens of messages.
func (r *Keyring) open(m message, gnupg guest.Version) error {
	switch {
	case m.data == nil:
		return nil
	case m.passphrase && len(m.recipients) == 0:
		return errors.New("is encrypted with a passphrase, which Salt cannot enter")
	case m.data.Tag == tagOCBData && gnupg.Before("2.2"):
		return fmt.Errorf("is in OCB mode, which the node's GnuPG %s cannot read", gnupg)
	}
	why := fmt.Errorf("is for another key (%s)", m.recipientIDs())
	for _, recipient := range m.recipients {
		for _, k := range r.keys {
			hidden := recipient.KeyId == 0
			if !hidden && recipient.KeyId != k.KeyId || recipient.Algo != k.PubKeyAlgo {
				continue
			}
			unusable := k.usable(gnupg)
			switch {
			case unusable != nil:
				why = fmt.Errorf("is for a key that %w", unusable)
			case m.summed && !hidden || m.decrypt(recipient, k) == nil:
				return nil
			case !hidden:
				why = errDamaged
			}
		}
	}
	return why
}

func (m message) recipientIDs() string {
	var ids []string
	for _, recipient := range m.recipients {
		ids = append(ids, fmt.Sprintf("%016X", recipient.KeyId))
	}
	slices.Sort(ids)
	return strings.Join(ids, ", ")
}

func (m message) decrypt(recipient *packet.EncryptedKey, k key) error {
	if err := recipient.Decrypt(k.PrivateKey, nil); err != nil {
		return err
	}
	parsed, err := m.data.Parse()
	data, ok := parsed.(packet.EncryptedDataPacket)
	if err != nil || !ok {
		return errDamaged
	}
	plain, err := data.Decrypt(recipient.CipherFunc, recipient.Key)
	if err != nil {
		return err
	}
	return drain(plain)
}
