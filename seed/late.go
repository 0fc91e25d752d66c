package seed

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"sync"

	"github.com/google/uuid"

	"cfgdrive/internal/firstboot/launch"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/internal/version"
	"cfgdrive/seed/tree"
)

// fillLateFiles gives their data to the files of packed that hold the drive's id: user-data, meta-data, the id, the
// manifest and a sealed drive's index. The id comes from the other files, so those must have their sums.
func (d *Drive) fillLateFiles(packed *tree.Entry) error {
	m := manifest.Manifest{Sources: d.sources, Builder: version.String()}
	if d.sealing != nil {
		m.Format = manifest.SealedVersion
		m.Sources = nil
	}
	if d.Plan != nil {
		m.Plan = d.Plan.Name
	}
	var late []int
	var listing sync.WaitGroup
	listing.Go(func() { m.Entries, late = listEntries(packed) })
	key, err := d.driveKey()
	listing.Wait()
	if err != nil {
		return err
	}
	m.ID = formatID(derive("id", key))
	data, err := d.lateData(m.ID, derive("salt", key))
	if err != nil {
		return err
	}
	for _, i := range late {
		at := m.Entries[i].Path
		if text, ours := data[at]; ours { // A boot image has late files of its own.
			entry := packed.Lookup(at)
			entry.SetData(text)
			m.Entries[i] = describe(at, entry)
		}
	}
	packed.Lookup(manifest.Path).SetData(m.Marshal())
	return nil
}

// lateData gives the late files but for the manifest, by their paths.
func (d *Drive) lateData(id string, salt []byte) (data map[string][]byte, err error) {
	paths, env := d.layout().Paths(), d.env.Marshal()
	data = map[string][]byte{manifest.IDPath: []byte(id + "\n")}
	boothook := launch.Boothook(id, d.Seed.EnvPath, env, d.Plan != nil)
	if d.sealing != nil {
		boothook = launch.SealedBoothook(id, d.Seed.EnvPath)
		data[sealed.IndexPath], err = d.sealing.index(id, d.sources, env)
		if err != nil {
			return nil, err
		}
	}
	data[paths.UserData], err = d.Seed.PackUserData(salt, boothook)
	if err != nil {
		return nil, err
	}
	d.id = id
	data[paths.MetaData], err = d.Seed.PackMetaData(d.instanceID())
	return data, err
}

// instanceID is known once the late files are filled.
func (d *Drive) instanceID() string { return cmp.Or(d.givenID, d.id) }

// listEntries also gives the indexes of the late files.
func listEntries(root *tree.Entry) (entries []manifest.Entry, late []int) {
	count, _ := root.Totals()
	entries = make([]manifest.Entry, 0, count)
	for at, entry := range root.All() {
		if at == manifest.Path {
			continue
		}
		if entry.Late {
			late = append(late, len(entries))
		}
		entries = append(entries, describe(at, entry))
	}
	return entries, late
}

func describe(at string, entry *tree.Entry) manifest.Entry {
	described := outline(at, entry)
	if entry.IsFile() {
		described.SHA256 = hex.EncodeToString(entry.Sum[:])
	}
	return described
}

// outline is what is known of an entry before it is read.
func outline(at string, entry *tree.Entry) manifest.Entry {
	described := manifest.Entry{Path: at, Type: manifest.Dir, Mode: manifest.Mode(entry.Mode.Perm())}
	if entry.IsLink() {
		described.Type, described.Target = manifest.Link, entry.Target
	} else if entry.IsFile() {
		described.Type = manifest.File
		described.Size = entry.Size
	}
	return described
}

// digest covers a tree, an env and sources, and all that cloud-init is told but for the cloud user's password.
func (d *Drive) digest(root *tree.Entry, env []byte, sources []manifest.Source) []byte {
	content := sha256.New()
	var line []byte
	for at, entry := range root.All() {
		line = append(line[:0], at...)
		line = append(line, 0)
		line = append(line, entry.Target...)
		line = append(line, 0, byte(entry.Mode>>24), byte(entry.Mode)) // the type and the permissions
		sum := entry.Sum
		if entry.Late { // It may have been filled once already, for its size.
			clear(sum[:])
		}
		line = append(line, sum[:]...)
		content.Write(line)
	}
	var origins []string // Their form decides the instance id. Packages are covered as files.
	for _, s := range sources {
		origins = append(origins, fmt.Sprintf("{%s %s %s %v %v %s}", s.Path, s.Address, s.Commit, s.Submodules, s.Refs, s.SHA256))
	}
	fmt.Fprintf(content, "%x %q %q %q %v", d.Seed.Digest(), env, d.Seed.EnvPath, d.givenID, origins)
	return content.Sum(nil)
}

// driveKey is what the id and the password's salt come from. The id is public,
// so where a drive holds secrets, testing a guess against it is made no cheaper
// than testing one against a password's hash.
// Nothing that is sealed enters it, so it gives no way at all to test a guess at that.
func (d *Drive) driveKey() (key []byte, err error) {
	const rounds = 5000 // as in SHA-512 crypt
	if s := d.sealing; s != nil {
		s.key = derive("sealed", d.digest(s.open, nil, nil))
		return s.key, nil
	}
	content := d.digest(d.root, d.env.Marshal(), d.sources)
	var password string
	if user := d.Seed.User; user != nil {
		password = user.Password
	}
	if password == "" && !d.Seed.HoldsSecrets() && len(d.secretVars()) == 0 {
		return content, nil
	}
	return pbkdf2.Key(sha512.New, password, content, rounds, sha256.Size)
}

func derive(purpose string, key []byte) []byte {
	sum := sha256.Sum256(append([]byte(purpose), key...))
	return sum[:]
}

// formatID shapes a sum as a UUID of version 8, the one for ids made in one's own way.
func formatID(sum []byte) string {
	id := uuid.UUID(sum[:16])
	id[6] = id[6]&0x0f | 0x80 // the version
	id[8] = id[8]&0x3f | 0x80 // the variant
	return id.String()
}
