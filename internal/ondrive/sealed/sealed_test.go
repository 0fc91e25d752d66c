package sealed

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/test/testkit"
)

func newSealer(t testing.TB) (*Sealer, *age.X25519Identity) {
	identity, err := age.GenerateX25519Identity()
	testkit.Must(t, err)
	sealer, err := NewSealer([]age.Recipient{identity.Recipient()}, time.Unix(1e9, 0))
	testkit.Must(t, err)
	return sealer, identity
}

func fileEntry(path string, size int) manifest.Entry {
	return manifest.Entry{Path: path, Type: manifest.File, Mode: 0o644, Size: int64(size)}
}

func writing(text string) func(io.Writer, int) error {
	return func(w io.Writer, _ int) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func TestSizesAreKnownBeforehand(t *testing.T) {
	sealer, _ := newSealer(t)
	const fillsAChunk = 64<<10 - 5*tarBlock
	for _, size := range []int{0, 1, 512, 513, fillsAChunk - 512, fillsAChunk, fillsAChunk + 1, fillsAChunk + 513, 200_000} {
		for _, length := range []int{1, 99, 100, 101, 511, 512, 513} {
			name := strings.Repeat("é", length/2) + strings.Repeat("x", length%2)
			members := []manifest.Entry{
				fileEntry(name, size),
				{Path: "link", Type: manifest.Link, Target: name},
				{Path: name, Type: manifest.Dir},
			}
			var room int64
			for _, member := range members {
				room += Room(member)
			}
			var written counter
			testkit.Must(t, sealer.Write(&written, members, writing(strings.Repeat("x", size))))
			if int64(written) != sealer.Size(room) {
				t.Errorf("%d bytes under a name of %d: wrote %d, foretold %d", size, length, written, sealer.Size(room))
			}
		}
	}
}

// driveOf has the id "a", and the given parts.
func driveOf(parts map[string][]byte) Drive {
	outer := &manifest.Manifest{Format: manifest.SealedVersion, ID: "a"}
	for _, path := range []string{PartPath(1), IndexPath, "user-data"} {
		outer.Entries = append(outer.Entries, manifest.Entry{Path: path, Type: manifest.File})
	}
	return Drive{outer, func(path string) (*io.SectionReader, error) {
		if parts[path] == nil {
			return nil, fs.ErrNotExist
		}
		return io.NewSectionReader(bytes.NewReader(parts[path]), 0, int64(len(parts[path]))), nil
	}}
}

func sealOne(t testing.TB, sealer *Sealer, id, path string) map[string][]byte {
	entries := []manifest.Entry{fileEntry(path, len("the text"))}
	var part bytes.Buffer
	testkit.Must(t, sealer.Write(&part, entries, writing("the text")))
	index, err := sealer.Index(&manifest.Manifest{ID: id, Entries: entries}, []byte("A=1\n"))
	testkit.Must(t, err)
	return map[string][]byte{PartPath(1): part.Bytes(), IndexPath: index}
}

func openWith(drive Drive, identity age.Identity) (*Contents, error) {
	keys, err := drive.Unlock([]age.Identity{identity})
	if err != nil {
		return nil, err
	}
	return drive.Open(keys)
}

func TestOnlyTheRightIdentityOpens(t *testing.T) {
	sealer, identity := newSealer(t)
	_, other := newSealer(t)
	drive := driveOf(sealOne(t, sealer, "a", "file"))
	if _, err := openWith(drive, other); !errors.Is(err, ErrWrongIdentity) {
		t.Errorf("another identity: %v", err)
	}
	contents, err := openWith(drive, identity)
	testkit.Must(t, err)
	text, err := io.ReadAll(contents.File("file"))
	if string(text) != "the text" || err != nil || len(contents.Manifest.Entries) != 2 || contents.Manifest.IsSealed() {
		t.Errorf("got %q, %v and %+v", text, err, contents.Manifest)
	}
	keys, err := drive.Unlock([]age.Identity{other, identity})
	testkit.Must(t, err)
	if _, err := driveOf(sealOne(t, sealer, "a", "file")).Env(keys); err == nil {
		t.Error("one build's keys open another")
	}
}

func TestDamageIsRefused(t *testing.T) {
	sealer, identity := newSealer(t)
	broken := map[string]map[string][]byte{
		"another drive's": sealOne(t, sealer, "b", "file"),
		"lists the path":  sealOne(t, sealer, "a", "../file"),
		"both sealed and": sealOne(t, sealer, "a", "user-data"),
		"does not exist":  {IndexPath: sealOne(t, sealer, "a", "file")[IndexPath]},
	}
	for want, parts := range broken {
		if _, err := openWith(driveOf(parts), identity); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	parts := sealOne(t, sealer, "a", "file")
	for path, part := range parts {
		for at := 0; at < len(part); at += 97 {
			part[at] ^= 1
			if _, err := openWith(driveOf(parts), identity); err == nil {
				t.Errorf("a changed byte %d of %s went unseen", at, path)
			}
			part[at] ^= 1
		}
	}
}

func sshPair(t testing.TB) (private, locked, public string) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	plain, err := ssh.MarshalPrivateKey(key, "")
	testkit.Must(t, err)
	protected, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("words"))
	testkit.Must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	testkit.Must(t, err)
	return string(pem.EncodeToMemory(plain)), string(pem.EncodeToMemory(protected)), string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	_, identity := newSealer(t)
	sshPrivate, _, sshPublic := sshPair(t)
	asSaved := func(text string) []byte {
		return []byte("\ufeff# ours\r\n\r\n  " + strings.ReplaceAll(text, "\n", " \r\n"))
	}
	for private, public := range map[string]string{
		strings.ToLower(identity.String()): strings.ToUpper(identity.Recipient().String()),
		sshPrivate:                         "no-pty " + sshPublic,
	} {
		var problems diag.List
		recipients := ParseRecipients(diag.Pos{File: "f"}, asSaved(public), &problems)
		testkit.Must(t, problems.Err())
		identities, err := ParseIdentities("f", asSaved(private))
		testkit.Must(t, err)
		sealer, err := NewSealer(recipients, time.Time{})
		testkit.Must(t, err)
		_, err = openWith(driveOf(sealOne(t, sealer, "a", "file")), identities[0])
		testkit.Must(t, err)
	}
}

func TestMistakenKeysAreNamedAndNotQuoted(t *testing.T) {
	_, identity := newSealer(t)
	private, public := identity.String(), identity.Recipient().String()
	sshPrivate, sshLocked, sshPublic := sshPair(t)
	check := func(text string, err error, want string) {
		t.Helper()
		quotes := func(word string) bool { return len(word) > 20 && strings.Contains(err.Error(), word[len(word)-20:]) }
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
		for word := range strings.FieldsSeq(text) {
			if quotes(word) {
				t.Errorf("the input is quoted: %v", err)
			}
		}
	}
	for text, want := range map[string]string{
		"# made today\n" + private: "f:2: error: this is a private key", sshPrivate: "f:1: error: this is a private key",
		public[:40]: "mistyped", "# none": "no public key here", "ssh-ed25519 AAAA": "this is no public key",
	} {
		var problems diag.List
		ParseRecipients(diag.Pos{File: "f"}, []byte(text), &problems)
		check(text, problems.Err(), want)
	}
	for text, want := range map[string]string{
		public: "this is a public key", sshPublic: "this is a public key", sshLocked: "has a passphrase",
		sshPrivate[:150]: "damaged", private[:60]: "f:1: error: this is no identity", "": "no identity here",
		"age-encryption.org/v1\n-> scrypt": "itself encrypted",
	} {
		_, err := ParseIdentities("f", []byte(text))
		check(text, err, want)
	}
}

func FuzzKeys(f *testing.F) {
	_, identity := newSealer(f)
	sshPrivate, _, sshPublic := sshPair(f)
	for _, text := range []string{identity.String(), identity.Recipient().String(), sshPrivate, sshPublic} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var problems diag.List
		recipients := ParseRecipients(diag.Pos{File: "f"}, text, &problems)
		identities, err := ParseIdentities("f", text)
		if len(recipients) == 0 && !problems.Failed() || len(identities) == 0 && err == nil {
			t.Error("no key and no error")
		}
	})
}

// Anyone can seal to a public key, so what is inside a part is no more trusted than the rest.
func FuzzIndex(f *testing.F) {
	sealer, identity := newSealer(f)
	parts := sealOne(f, sealer, "a", "file")
	decrypted, err := age.Decrypt(bytes.NewReader(parts[IndexPath]), identity)
	testkit.Must(f, err)
	archive, err := io.ReadAll(decrypted)
	testkit.Must(f, err)
	f.Add(archive)
	f.Fuzz(func(t *testing.T, archive []byte) {
		encrypted, err := age.EncryptReader(bytes.NewReader(archive), identity.Recipient())
		testkit.Must(t, err)
		index, err := io.ReadAll(encrypted)
		testkit.Must(t, err)
		contents, err := openWith(driveOf(map[string][]byte{PartPath(1): parts[PartPath(1)], IndexPath: index}), identity)
		if err != nil {
			return
		}
		for _, entry := range contents.Manifest.Entries {
			if !fs.ValidPath(entry.Path) {
				t.Errorf("it lists %q", entry.Path)
			}
		}
	})
}
