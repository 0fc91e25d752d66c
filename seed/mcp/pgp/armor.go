package pgp

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

var (
	errDamaged = errors.New("is damaged or cut off")
	errLayout  = errors.New("has lost its line breaks, or is indented")
)

// blocks finds the armored blocks of a kind, such as "MESSAGE". Each starts after its opening mark.
func blocks(text, kind string) []string {
	return strings.Split(text, "-----BEGIN PGP "+kind+"-----")[1:]
}

// dearmor decodes a block as GnuPG does. The library's decoder ignores the checksum, which GnuPG enforces.
func dearmor(block string) (data []byte, summed bool, err error) {
	block, _, _ = strings.Cut(block, "-----END ")
	rest, block, _ := strings.Cut(block, "\n")
	if strings.TrimSpace(rest) != "" {
		return nil, false, errLayout
	}
	var body strings.Builder
	var sum string
	for line := range strings.Lines(block) {
		line = strings.TrimSpace(line)
		switch {
		case strings.Contains(line, ":") && body.Len() == 0: // a header
		case len(line) == len("=AAAA") && line[0] == '=':
			sum = line
		default:
			body.WriteString(line)
		}
	}
	data, err = base64.StdEncoding.DecodeString(body.String())
	if err != nil || len(data) == 0 || sum != "" && !hasChecksum(data, sum) {
		return nil, false, errDamaged
	}
	return data, sum != "", nil
}

func hasChecksum(data []byte, sum string) bool {
	var again bytes.Buffer
	encoder, _ := armor.Encode(&again, "", nil) // Writing to a buffer cannot fail.
	_, _ = encoder.Write(data)
	_ = encoder.Close()
	return bytes.Contains(again.Bytes(), []byte("\n"+sum))
}

// The kinds of packet that matter here, by their tags in RFC 9580.
const (
	tagSessionKey   = 1
	tagSignature    = 2
	tagPassphrase   = 3
	tagSecretKey    = 5
	tagPublicKey    = 6
	tagSecretSubkey = 7
	tagBareData     = 9
	tagUserID       = 13
	tagPublicSubkey = 14
	tagData         = 18
	tagOCBData      = 20
)

// split cuts data into packets without parsing them.
func split(data []byte) (packets []*packet.OpaquePacket, err error) {
	source := bytes.NewReader(data)
	reader := packet.NewOpaqueReader(source)
	for source.Len() > 0 {
		next, err := reader.Next()
		if err != nil {
			return nil, errDamaged
		}
		packets = append(packets, next)
	}
	return packets, nil
}

// drain reads decrypted data to its end, where its integrity is checked.
func drain(plain io.ReadCloser) error {
	if _, err := io.Copy(io.Discard, plain); err != nil {
		return err
	}
	return plain.Close()
}
