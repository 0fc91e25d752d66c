package drive

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"filippo.io/age"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/tree"
)

// IsSealed reports whether the drive has a part that is encrypted, and that Unseal has not opened.
func (d *Drive) IsSealed() bool { return d.Manifest != nil && d.Manifest.IsSealed() }

// Keys gives what opens this sealed drive and no other.
func (d *Drive) Keys(identities []age.Identity) (sealed.Keys, error) {
	keys, err := sealed.Drive{Manifest: d.Manifest, File: d.part}.Unlock(identities)
	if err != nil {
		return nil, d.failure(err)
	}
	return keys, nil
}

// Unseal makes the drive show its sealed entries and sources in place of the parts that hold them.
// It leaves a drive that is not sealed as it is. No other method may run meanwhile.
func (d *Drive) Unseal(identities []age.Identity) error {
	if !d.IsSealed() {
		return nil
	}
	keys, err := d.Keys(identities)
	if err != nil {
		return err
	}
	contents, err := sealed.Drive{Manifest: d.Manifest, File: d.part}.Open(keys)
	if err == nil {
		err = d.show(contents)
	}
	if err != nil {
		return d.failure(err)
	}
	return nil
}

// part opens a file of the drive for as long as the drive is open.
func (d *Drive) part(at string) (*io.SectionReader, error) {
	entry := d.volume.Find(at)
	if entry == nil || !entry.Mode.IsRegular() {
		return nil, errors.New("it is missing")
	}
	if d.root == nil {
		return entry.Open(d.filesystem), nil
	}
	file, err := d.root.Open(at)
	if err != nil {
		return nil, err
	}
	d.parts = append(d.parts, file)
	return io.NewSectionReader(file, 0, entry.Size), nil
}

// show lists the drive anew. Its manifest becomes that of the whole, so that what Extract writes can be verified.
func (d *Drive) show(contents *sealed.Contents) error {
	whole := &volume.Volume{Label: d.volume.Label, Names: d.volume.Names}
	add := func(entry volume.Entry) error {
		dir, name := path.Split(entry.Path)
		dir = strings.TrimSuffix(dir, "/")
		if parent := whole.Find(dir); dir != "" && (parent == nil || !parent.Mode.IsDir()) {
			return volume.Damagedf("%q is in no folder", entry.Path)
		}
		_, err := whole.Add(dir, name, entry)
		return err
	}
	inTheClear := map[string]bool{}
	for _, listed := range d.Manifest.Entries {
		inTheClear[listed.Path] = true
	}
	text := contents.Manifest.Marshal()
	for _, entry := range d.volume.Entries {
		if entry.Path == manifest.Path {
			entry.Size = int64(len(text))
		}
		if sealed.Holds(entry.Path) && inTheClear[entry.Path] {
			continue
		}
		if err := add(entry); err != nil {
			return err
		}
	}
	for _, listed := range contents.Manifest.Entries {
		if inTheClear[listed.Path] {
			continue
		}
		entry, err := sealedEntry(listed, contents)
		if err == nil {
			err = add(entry)
		}
		if err != nil {
			return err
		}
	}
	d.volume = whole
	d.Manifest = contents.Manifest
	d.unsealed = &unsealed{Contents: contents, manifestText: string(text), inTheClear: inTheClear}
	return nil
}

func sealedEntry(listed manifest.Entry, contents *sealed.Contents) (volume.Entry, error) {
	entry := volume.Entry{Path: listed.Path, Mode: fs.FileMode(listed.Mode), Target: listed.Target, ModTime: contents.Epoch}
	switch listed.Type {
	case manifest.Dir:
		entry.Mode |= fs.ModeDir
	case manifest.Link:
		entry.Mode |= fs.ModeSymlink
	default:
		file := contents.File(listed.Path)
		if file == nil {
			return entry, fmt.Errorf("the drive is damaged: the sealed %q is missing", listed.Path)
		}
		entry.Size = file.Size()
		// The time is the one that the file has on a drive that is not sealed.
		var dated tree.Entry
		digest, _ := hex.DecodeString(listed.SHA256) // A bad one shows when the file is read.
		copy(dated.Sum[:], digest)
		entry.ModTime = dated.ModTime(contents.Epoch)
	}
	return entry, nil
}

// unsealed is what Unseal has opened.
type unsealed struct {
	*sealed.Contents
	manifestText string
	inTheClear   map[string]bool
}

// content is nil for a file that lies on the drive as it is.
func (u *unsealed) content(at string) io.Reader {
	if u == nil {
		return nil
	}
	if at == manifest.Path {
		return strings.NewReader(u.manifestText)
	}
	if file := u.File(at); file != nil && !u.inTheClear[at] {
		return file
	}
	return nil
}

// SealedEnv gives the env file that Unseal has opened, which the user-data of such a drive lacks.
func (d *Drive) SealedEnv() (text []byte, found bool) {
	if d.unsealed == nil {
		return nil, false
	}
	text, err := d.ReadFile(sealed.EnvPath)
	return text, err == nil
}

// SealedNote tells what cannot be seen of the drive, or is "" if all can.
func (d *Drive) SealedNote() string {
	if !d.IsSealed() {
		return ""
	}
	return "the env, the sources and all packed files are sealed in " + sealed.Dir + "; --identity FILE opens them"
}
