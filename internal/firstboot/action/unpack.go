package action

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"cfgdrive/internal/download/archive"
)

// Unpack unpacks an archive into a folder. All of it is unpacked and checked elsewhere first,
// and then copied as Copy does, so a bad archive changes nothing.
type Unpack struct {
	From   string `plan:"from,required,absolute"`
	To     string `plan:"to,required,absolute"`
	Format string `plan:"format,oneof=tar|tar.gz|tar.bz2|tar.xz|tar.zst|zip"` // by the name of From, unless given
	Strip  int    `plan:"strip"`                                              // how many wrapping folders to leave out
	Mode   Mode   `plan:"mode"`                                               // of To itself
	Owner  string `plan:"owner"`
}

func (u *Unpack) format() string { return cmp.Or(u.Format, archive.FormatOf(u.From)) }

// Check implements Checker.
func (u *Unpack) Check() error {
	switch {
	case u.Strip < 0:
		return BadField("strip", "must not be negative")
	case u.Format == "" && !archive.HoldsTree(u.format()):
		return BadField("from", "is not named like a tar or zip file; if it is one, give `format`")
	}
	return nil
}

// Run implements Action.
func (u *Unpack) Run(ctx context.Context, h *Host) error {
	// Copy knows its last run by this name, so each archive has its own.
	staged := fmt.Sprintf("%s/unpack-%.8x", StateDir, sha256.Sum256([]byte(u.From)))
	if err := os.RemoveAll(h.Path(staged)); err != nil {
		return err
	}
	defer os.RemoveAll(h.Path(staged))
	options := archive.Options{Format: u.format(), FolderModes: true}
	if err := archive.Unpack(ctx, h.Path(u.From), h.Path(staged), options); err != nil {
		return fmt.Errorf("%s: %w", u.From, err)
	}
	content := staged
	for range u.Strip {
		entries, err := os.ReadDir(h.Path(content))
		if err != nil {
			return err
		}
		if len(entries) != 1 || !entries[0].IsDir() {
			return Permanent(fmt.Errorf("%s: `strip` needs all of the archive to be inside one folder", u.From))
		}
		content += "/" + entries[0].Name()
	}
	if err := checkLinks(h.Path(content), h.Path(u.To)); err != nil {
		return Permanent(fmt.Errorf("%s: %w", u.From, err))
	}
	return (&Copy{From: content, To: u.To, Mode: u.Mode, Owner: u.Owner}).Run(ctx, h)
}

// checkLinks refuses a link that leads out of content. It also refuses a folder that would take the place
// of a link in dest, since that would break a system whose /bin is one.
func checkLinks(content, dest string) error {
	root, err := os.OpenRoot(content)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if _, err := os.Readlink(filepath.Join(dest, name)); err == nil && entry.IsDir() {
			return fmt.Errorf("it has the folder %q where the node has a link", name)
		}
		if entry.Type() != fs.ModeSymlink {
			return nil
		}
		target, err := root.Readlink(name)
		if err != nil {
			return err
		}
		// The text shows where a broken link leads, and following it shows where a chain of links does.
		staysInside := !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(filepath.Dir(name), target))
		if _, err := root.Stat(name); !staysInside || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("its link %q leads out of the folder, or in a circle", name)
		}
		return nil
	})
}
