package apt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"pault.ag/go/debian/deb"

	"cfgdrive/internal/diag"
)

// maxIndex limits an index, unpacked.
const maxIndex = 256 << 20

// Release gives the SHA-256 of each index of a repository, by its path from the Release file.
type Release map[string]string

// VerifyInline reads an InRelease file. Whatever stands outside its signed part is ignored.
func (k *Key) VerifyInline(signed []byte) (Release, error) {
	block, _ := clearsign.Decode(signed)
	if block == nil {
		return nil, errors.New("its InRelease file is not signed")
	}
	if err := k.verify(block.Bytes, block.ArmoredSignature.Body); err != nil {
		return nil, err
	}
	return parseRelease(block.Plaintext)
}

// VerifyDetached reads a Release file, given its Release.gpg.
func (k *Key) VerifyDetached(text, signature []byte) (Release, error) {
	var packets io.Reader = bytes.NewReader(signature)
	if block, err := armor.Decode(bytes.NewReader(signature)); err == nil {
		packets = block.Body
	}
	if err := k.verify(text, packets); err != nil {
		return nil, err
	}
	return parseRelease(text)
}

func (k *Key) verify(text []byte, signature io.Reader) error {
	_, err := openpgp.CheckDetachedSignature(k.ring, bytes.NewReader(text), signature, nil)
	switch {
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return diag.Errorf(diag.Pos{}, "it is not signed by the key in formula-key").
			Fix("get the right key from those who run the repository")
	case errors.Is(err, pgperrors.ErrKeyExpired), errors.Is(err, pgperrors.ErrKeyRevoked):
		return diag.Errorf(diag.Pos{}, "the key that signs it has expired or is revoked").
			Fix("get the current key from those who run the repository")
	case err != nil:
		return diag.Errorf(diag.Pos{}, "the signature of its Release file does not hold: %v", err).
			Fix("the repository is damaged, or was changed on the way")
	}
	return nil
}

func parseRelease(text []byte) (Release, error) {
	release := Release{}
	err := eachParagraph(bytes.NewReader(text), func(fields paragraph) error {
		for line := range strings.Lines(fields["sha256"]) {
			if words := strings.Fields(line); len(words) == 3 {
				release[path.Clean(words[2])] = strings.ToLower(words[0])
			}
		}
		return checkValidity(fields["valid-until"])
	})
	if err == nil && len(release) == 0 {
		return nil, errors.New("its Release file gives no SHA256 checksums")
	}
	return release, err
}

// checkValidity refuses an old Release file, by which someone on the way could hold back updates.
func checkValidity(until string) error {
	if until == "" {
		return nil
	}
	for _, layout := range []string{"Mon, _2 Jan 2006 15:04:05 -0700", "Mon, _2 Jan 2006 15:04:05 MST"} {
		end, err := time.Parse(layout, until)
		if err != nil {
			continue
		}
		if time.Now().After(end) {
			return diag.Errorf(diag.Pos{}, "its Release file was valid only until %s", until).
				Fix("use a mirror that is kept up to date, or check this machine's clock")
		}
		return nil
	}
	return fmt.Errorf("the Valid-Until of its Release file, %q, is not a date", until)
}

// Indexes lists the forms in which the release has the index of a folder, the smallest first.
func (r Release) Indexes(folder string) (names []string) {
	for _, ending := range []string{".xz", ".zst", ".bz2", ".gz", ""} {
		if name := path.Join(folder, "Packages"+ending); r[name] != "" {
			names = append(names, name)
		}
	}
	return names
}

// ReadIndex reads a Packages file, which its name may show to be compressed.
// It leaves out the entries that apt would not install from, such as those without a SHA-256.
func ReadIndex(name string, file io.Reader) (packages []Package, err error) {
	stream, err := deb.DecompressorFor(path.Ext(name))(file)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	limited := &io.LimitedReader{R: stream, N: maxIndex}
	err = eachParagraph(limited, func(fields paragraph) error {
		p := fields.describe()
		p.SHA256 = strings.ToLower(fields["sha256"])
		p.File = fields["filename"]
		p.Size, _ = strconv.ParseInt(fields["size"], 10, 64) // The checksum covers it.
		if p.Valid() && p.File != "" {
			packages = append(packages, p)
		}
		return nil
	})
	if limited.N == 0 {
		return nil, fmt.Errorf("it unpacks to more than the limit of %d MiB", maxIndex>>20)
	}
	return packages, err
}
