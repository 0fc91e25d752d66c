// Package aptrepo makes formulas' packages and signed apt repositories for tests, with no program of Debian's.
package aptrepo

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/ulikunitz/xz"

	"cfgdrive/seed/source/apt"
	"cfgdrive/test/testkit"
)

// Package describes one to make.
type Package struct {
	Name, Version string
	Fields        string            // more lines of its control file
	Files         map[string]string // by their paths below /usr/share/salt-formulas
}

func (p Package) control() string {
	const form = "Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: test <test@example.invalid>\nDescription: test\n%s"
	return strings.TrimSpace(fmt.Sprintf(form, p.Name, p.Version, p.Fields)) + "\n"
}

// Deb gives the package's file.
func (p Package) Deb(t testing.TB) string {
	t.Helper()
	files := map[string]string{"/usr/share/doc/" + p.Name + "/version": p.Version}
	for name, text := range p.Files {
		files["/usr/share/salt-formulas/"+name] = text
	}
	deb, err := apt.WriteDeb(p.control(), files)
	testkit.Must(t, err)
	return string(deb)
}

// Signer has a key of its own.
type Signer struct{ *openpgp.Entity }

// NewSigner makes a key.
func NewSigner(t testing.TB) Signer {
	t.Helper()
	entity, err := openpgp.NewEntity("test", "", "test@example.invalid", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	testkit.Must(t, err)
	return Signer{entity}
}

// Key gives the public key, armored.
func (s Signer) Key(t testing.TB) string {
	t.Helper()
	return through(t, s.Serialize, func(w io.Writer) (io.WriteCloser, error) {
		return armor.Encode(w, openpgp.PublicKeyType, nil)
	}) + "\n"
}

// Repository describes one to make. Unless it is flat, it has the suite xenial and the component main, for amd64.
type Repository struct {
	Packages []Package
	Flat     bool
	Detached bool   // it has Release and Release.gpg, in place of InRelease
	Ending   string // of the one index that it keeps: .gz, .xz or none. Its Release file lists all three
	Fields   string // more lines of its Release file
}

// Files gives the repository, signed.
func (s Signer) Files(t testing.TB, r Repository) map[string]string {
	t.Helper()
	top, folder := "dists/xenial", "main/binary-amd64"
	if r.Flat {
		top, folder = ".", "."
	}
	files := map[string]string{}
	var index string
	for _, p := range r.Packages {
		name := "pool/" + p.Name + "_" + strings.ReplaceAll(p.Version, ":", "%3a") + "_all.deb"
		deb := p.Deb(t)
		files[name] = deb
		index += fmt.Sprintf("%sFilename: ./%s\nSize: %d\nSHA256: %x\n\n", p.control(), name, len(deb), sha256.Sum256([]byte(deb)))
	}
	forms := map[string]string{
		"":    index,
		".gz": through(t, text(index), func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }),
		".xz": through(t, text(index), func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) }),
	}
	files[path.Join(top, folder, "Packages"+r.Ending)] = forms[r.Ending]
	release := r.Fields + "Suite: xenial\nSHA256:\n"
	for ending, form := range forms {
		release += fmt.Sprintf(" %x %d %s\n", sha256.Sum256([]byte(form)), len(form), path.Join(folder, "Packages"+ending))
	}
	if r.Detached {
		var signature strings.Builder
		testkit.Must(t, openpgp.ArmoredDetachSign(&signature, s.Entity, strings.NewReader(release), nil))
		files[path.Join(top, "Release")] = release
		files[path.Join(top, "Release.gpg")] = signature.String()
		return files
	}
	files[path.Join(top, "InRelease")] = through(t, text(release), func(w io.Writer) (io.WriteCloser, error) {
		return clearsign.Encode(w, s.PrivateKey, nil)
	})
	return files
}

func text(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

func through(t testing.TB, write func(io.Writer) error, wrap func(io.Writer) (io.WriteCloser, error)) string {
	t.Helper()
	var out bytes.Buffer
	w, err := wrap(&out)
	testkit.Must(t, err)
	testkit.Must(t, write(w))
	testkit.Must(t, w.Close())
	return out.String()
}
