package pgp

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"cfgdrive/seed/guest"
	"cfgdrive/test/testkit"
)

func newKey(t testing.TB, algorithm packet.PublicKeyAlgorithm) *openpgp.Entity {
	entity, err := openpgp.NewEntity("pillar", "", "", &packet.Config{Algorithm: algorithm})
	testkit.Must(t, err)
	return entity
}

func armored(t testing.TB, kind string, write func(io.Writer) error) string {
	var text bytes.Buffer
	w, err := armor.Encode(&text, kind, map[string]string{"Version": "1"})
	testkit.Must(t, err)
	testkit.Must(t, write(w))
	testkit.Must(t, w.Close())
	return text.String() + "\n"
}

func export(t testing.TB, key *openpgp.Entity) string {
	return armored(t, openpgp.PrivateKeyType, func(w io.Writer) error { return key.SerializePrivateWithoutSigning(w, nil) })
}

func encrypt(t testing.TB, to ...*openpgp.Entity) string {
	return armored(t, "PGP MESSAGE", func(w io.Writer) error {
		plain, err := openpgp.Encrypt(w, to, nil, nil, nil)
		testkit.Must(t, err)
		_, err = plain.Write(bytes.Repeat([]byte("s3cret"), 30))
		testkit.Must(t, err)
		return plain.Close()
	})
}

// flip changes one letter of a line, counted from the end.
func flip(text string, fromEnd int) string {
	lines := strings.Split(text, "\n")
	line := []byte(lines[len(lines)-fromEnd])
	line[9] = map[bool]byte{true: 'B', false: 'A'}[line[9] == 'A']
	lines[len(lines)-fromEnd] = string(line)
	return strings.Join(lines, "\n")
}

func TestOpens(t *testing.T) {
	rsa, curve, locked := newKey(t, packet.PubKeyAlgoRSA), newKey(t, packet.PubKeyAlgoEdDSA), newKey(t, packet.PubKeyAlgoEdDSA)
	good, forCurve, forLocked := encrypt(t, rsa), encrypt(t, curve), encrypt(t, locked)
	testkit.Must(t, locked.EncryptPrivateKeys([]byte("pw"), nil))
	key := export(t, rsa)
	unsummed := regexp.MustCompile(`\n=....`).ReplaceAllString(good, "")
	for name, test := range map[string]struct {
		key, message string
		gnupg        guest.Version
		want         string
	}{
		"the right key":            {key, good, "1.4", "<nil>"},
		"saved on Windows":         {"\ufeff" + strings.ReplaceAll(key, "\n", "\r\n"), good, "1.4", "<nil>"},
		"one of two keys":          {export(t, curve) + key, good, "1.4", "<nil>"},
		"one of two recipients":    {key, encrypt(t, curve, rsa), "1.4", "<nil>"},
		"no checksum":              {key, unsummed, "1.4", "<nil>"},
		"a curve, on GnuPG 2":      {export(t, curve), forCurve, "2.2", "<nil>"},
		"a curve, on GnuPG 1":      {export(t, curve), forCurve, "1.4", "elliptic curve"},
		"another key":              {key, forCurve, "2.2", fmt.Sprintf("another key (%016X)", curve.Subkeys[0].PublicKey.KeyId)},
		"the second of two":        {key, good + forCurve, "2.2", "another key"},
		"locked":                   {export(t, locked), forLocked, "2.2", "passphrase"},
		"damaged":                  {key, flip(good, 6), "1.4", "damaged"},
		"damaged, no checksum":     {key, flip(unsummed, 5), "1.4", "damaged"},
		"cut off":                  {key, good[:200], "1.4", "damaged"},
		"folded":                   {key, strings.ReplaceAll(good, "\n", " "), "1.4", "line breaks"},
		"a damaged key":            {flip(key, 9), good, "1.4", "damaged"},
		"a key that is cut off":    {key[:900], good, "1.4", "damaged"},
		"a key with nothing in it": {"hello", good, "1.4", "no secret key"},
	} {
		ring, err := ReadKeys([]byte(test.key))
		if err == nil {
			err = ring.Opens(test.message, test.gnupg)
		}
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %v, want %s", name, err, test.want)
		}
	}
}

func FuzzKeysAndMessages(f *testing.F) {
	key := newKey(f, packet.PubKeyAlgoEdDSA)
	var binary bytes.Buffer
	testkit.Must(f, key.SerializePrivateWithoutSigning(&binary, nil))
	f.Add(binary.Bytes(), regexp.MustCompile(`\n=....`).ReplaceAllString(encrypt(f, key), ""))
	f.Add([]byte(export(f, key)), encrypt(f, key))
	f.Fuzz(func(t *testing.T, file []byte, message string) {
		ring, err := ReadKeys(file)
		if err == nil {
			_ = ring.Usable("1.4")
			err = ring.Opens(message, "2.2")
		}
		if err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("the error quotes its input: %v", err)
		}
	})
}
