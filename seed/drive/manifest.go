package drive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/seed/image/volume"
)

func (d *Drive) readManifest() error {
	data, err := d.ReadFile(manifest.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && d.volume.Find(manifest.IDPath) != nil:
		return fmt.Errorf("%s is missing", manifest.Path)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	d.Manifest, err = manifest.Parse(data)
	if err != nil || d.keepsModes() {
		return err
	}
	return d.restoreLinksAndModes()
}

func (d *Drive) keepsModes() bool { return d.root != nil || d.volume.Names == volume.RockRidge }

func (d *Drive) restoreLinksAndModes() error {
	for _, listed := range d.Manifest.Entries {
		if found := d.volume.Find(listed.Path); found != nil {
			found.Mode = found.Mode.Type() | fs.FileMode(listed.Mode)
			continue
		}
		dir, name := path.Split(listed.Path)
		dir = strings.TrimSuffix(dir, "/")
		// A link goes only into a real folder, never through another link.
		parent := d.volume.Find(dir)
		if listed.Type == manifest.Link && (dir == "" || parent != nil && parent.Mode.IsDir()) {
			modified := d.volume.Find(manifest.Path).ModTime
			link := volume.Entry{Mode: fs.ModeSymlink | 0o777, Target: listed.Target, ModTime: modified}
			if _, err := d.volume.Add(dir, name, link); err != nil {
				return err
			}
		}
	}
	return nil
}

func typeOf(mode fs.FileMode) manifest.Type {
	switch mode.Type() {
	case 0:
		return manifest.File
	case fs.ModeDir:
		return manifest.Dir
	case fs.ModeSymlink:
		return manifest.Link
	}
	return "device"
}

// checkListing holds the entries, but not their bytes, against the manifest.
// It returns each file's hash, indexed as the entries are; "" where none is known.
func (d *Drive) checkListing(problems *diag.List) []string {
	hashes := make([]string, len(d.volume.Entries))
	if d.Manifest == nil {
		return hashes
	}
	listed := make([]bool, len(d.volume.Entries))
	for _, want := range d.Manifest.Entries {
		i, found := d.volume.Index(want.Path)
		if !found {
			problems.Errorf(d.pos(), "%s is missing", want.Path)
			continue
		}
		listed[i] = true
		switch got := &d.volume.Entries[i]; {
		case typeOf(got.Mode) != want.Type:
			problems.Errorf(d.pos(), "%s is a %s, and the manifest lists a %s", want.Path, typeOf(got.Mode), want.Type)
		case got.Size != want.Size:
			problems.Errorf(d.pos(), "%s has %d bytes, and the manifest says %d", want.Path, got.Size, want.Size)
		case got.Target != want.Target:
			problems.Errorf(d.pos(), "%s links to %q, and the manifest says %q", want.Path, got.Target, want.Target)
		case want.Type != manifest.Link && got.Mode.Perm() != fs.FileMode(want.Mode):
			problems.Errorf(d.pos(), "%s has mode %04o, and the manifest says %04o", want.Path, got.Mode.Perm(), want.Mode)
		case want.Type == manifest.File && want.SHA256 == "":
			problems.Errorf(d.pos(), "%s has no hash in the manifest", want.Path)
		default:
			hashes[i] = want.SHA256
		}
	}
	for i := range listed {
		if at := d.volume.Entries[i].Path; !listed[i] && at != manifest.Path {
			problems.Errorf(d.pos(), "%q is not in the manifest", at)
		}
	}
	return hashes
}

func (d *Drive) changed(at string) *diag.Problem {
	return diag.Errorf(d.pos(), "%s is damaged: its SHA-256 is not the manifest's", at)
}

// checkContent hashes every file, and holds the drive against its manifest if it has one.
func (d *Drive) checkContent(ctx context.Context, problems *diag.List) []sum {
	hashes := d.checkListing(problems)
	sums, err := d.sums(ctx)
	if problems.Add(d.pos(), err) {
		return nil
	}
	for i, want := range hashes {
		if want != "" && !matches(sums[i], want) {
			problems.Add(d.pos(), d.changed(d.volume.Entries[i].Path))
		}
	}
	return sums
}
