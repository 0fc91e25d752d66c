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
	"cfgdrive/seed/tree"
)

// fillLateFiles gives their data to the files that hold the drive's id: user-data, meta-data, the id and the
// manifest. The id comes from all other files, so those must have their sums.
func (d *Drive) fillLateFiles() error {
	m := manifest.Manifest{Sources: d.sources}
	if d.Plan != nil {
		m.Plan = d.Plan.Name
	}
	var late []int
	var listing sync.WaitGroup
	listing.Go(func() { m.Entries, late = listEntries(d.root) })
	env := d.env.Marshal()
	key, err := d.driveKey(d.digest(env))
	listing.Wait()
	if err != nil {
		return err
	}
	m.ID = formatID(derive("id", key))
	d.instanceID = cmp.Or(d.instanceID, m.ID)

	boothook := launch.Boothook(m.ID, d.Seed.EnvPath, env, d.Plan != nil)
	userData, err := d.Seed.PackUserData(derive("salt", key), boothook)
	if err != nil {
		return err
	}
	metaData, err := d.Seed.PackMetaData(d.instanceID)
	if err != nil {
		return err
	}
	paths := d.layout().Paths()
	data := map[string][]byte{paths.UserData: userData, paths.MetaData: metaData, manifest.IDPath: []byte(m.ID + "\n")}
	for _, i := range late {
		at := m.Entries[i].Path
		if text, ours := data[at]; ours { // A boot image has late files of its own.
			entry := d.root.Lookup(at)
			entry.SetData(text)
			m.Entries[i] = describe(at, entry)
		}
	}
	d.root.Lookup(manifest.Path).SetData(m.Marshal())
	return nil
}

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
	described := manifest.Entry{Path: at, Type: manifest.Dir, Mode: manifest.Mode(entry.Mode.Perm())}
	if entry.IsLink() {
		described.Type, described.Target = manifest.Link, entry.Target
	} else if entry.IsFile() {
		described.Type = manifest.File
		described.Size = entry.Size
		described.SHA256 = hex.EncodeToString(entry.Sum[:])
	}
	return described
}

// digest covers all that goes onto the drive, but for the cloud user's password.
func (d *Drive) digest(env []byte) []byte {
	content := sha256.New()
	var line []byte
	for at, entry := range d.root.All() {
		line = append(line[:0], at...)
		line = append(line, 0)
		line = append(line, entry.Target...)
		line = append(line, 0, byte(entry.Mode>>24), byte(entry.Mode)) // the type and the permissions
		line = append(line, entry.Sum[:]...)
		content.Write(line)
	}
	var origins []string // Their form decides the instance id. Packages are covered as files.
	for _, s := range d.sources {
		origins = append(origins, fmt.Sprintf("{%s %s %s %v %v %s}", s.Path, s.Address, s.Commit, s.Submodules, s.Refs, s.SHA256))
	}
	fmt.Fprintf(content, "%x %q %q %q %v", d.Seed.Digest(), env, d.Seed.EnvPath, d.instanceID, origins)
	return content.Sum(nil)
}

// driveKey is what the id and the password's salt come from. The id is public,
// so where a drive holds secrets, testing a guess against it is made no cheaper
// than testing one against a password's hash.
func (d *Drive) driveKey(content []byte) ([]byte, error) {
	const rounds = 5000 // as in SHA-512 crypt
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
