package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/internal/secret"
)

// Drive is the first step of every plan. It finds the disc or downloads it, and makes
// the checked copy in DriveDir that later steps read, so that they need no disc.
type Drive struct {
	Source
	Holds   string         `plan:"holds"` // what tells the disc from others, if no launcher has named it
	Only    []string       `plan:"only"`
	Timeout time.Duration  `plan:"timeout,raw"`
	Retry   *time.Duration `plan:"retry"`
}

// DriveKind describes Drive, which a plan sets up at its top instead of among its steps.
func DriveKind() Kind {
	return Kind{Name: "drive", New: fresh[Drive], Timeout: 2 * time.Hour}
}

// Check implements Checker.
func (d *Drive) Check() error {
	if slices.ContainsFunc(d.Only, func(name string) bool { return !fs.ValidPath(name) || name == "." }) {
		return BadField("only", "must list paths on the drive, such as mcp/model, without a slash at either end")
	}
	return d.Source.Check()
}

// Takes reports whether a path on the drive is copied. cloud-init's files, the agent and a sealed env never are.
func (d *Drive) Takes(name string) bool {
	within := func(top string) bool { return name == top || strings.HasPrefix(name, top+"/") }
	leadsTo := func(top string) bool { return strings.HasPrefix(top, name+"/") }
	if len(d.Only) > 0 {
		wanted := append([]string{manifest.FleetPath}, d.Only...)
		return slices.ContainsFunc(wanted, within) || slices.ContainsFunc(wanted, leadsTo)
	}
	leftOut := []string{
		"openstack", "user-data", "meta-data", "vendor-data", "network-config", manifest.AgentPath, sealed.EnvPath,
	}
	return !slices.ContainsFunc(leftOut, within)
}

// HowToPack tells how a path gets onto a drive.
func HowToPack(name string) string {
	key := map[string]string{
		manifest.ModelPath: "model", manifest.MkPipelinesPath: "mk-pipelines",
		manifest.PipelineLibraryPath: "pipeline-library", manifest.GPGKeyPath: "gpg-key",
	}[name]
	if key == "" {
		return "pack it with `add: [SOURCE:" + name + "]`"
	}
	return "give `" + key + "` in the spec, or --" + key
}

// Run implements Action.
func (d *Drive) Run(ctx context.Context, h *Host) error {
	patience := 30 * time.Second // for a disc that the kernel is slow to find
	if d.URL != "" {
		patience = 10 * time.Minute
	}
	return h.Retry(ctx, *cmp.Or(d.Retry, &patience), func(ctx context.Context) error {
		found, err := d.eachDisc(ctx, h, func(dir string) (bool, error) {
			if !d.isOurs(dir, h.Launched) {
				return false, nil
			}
			id, err := d.stage(ctx, h, dir)
			if err != nil {
				return true, Permanent(err)
			}
			h.Copied(id)
			return true, nil
		})
		switch {
		case found, d.URL != "" && err != nil:
			return err
		case d.URL != "":
			return Permanent(fmt.Errorf("%s holds no %s", secret.PublicURL(d.URL), d.marks()[0]))
		case h.Launched != "":
			return errors.Join(fmt.Errorf("no attached disc is drive %s", h.Launched), err)
		}
		return errors.Join(fmt.Errorf("no attached disc holds %s", d.marks()[0]), err)
	})
}

// Peek returns the id of the drive that is on offer now, or "" if there is none. Of several, it prefers known.
func (d *Drive) Peek(ctx context.Context, h *Host, known string) (id string) {
	_, err := d.eachDisc(ctx, h, func(dir string) (bool, error) {
		if !d.isMarked(dir) {
			return false, nil
		}
		seen, err := d.identify(ctx, dir)
		if err == nil && (id == "" || seen == known) {
			id = seen
		}
		return id == known, err
	})
	if err != nil {
		h.Logf("looking for a newer drive: %v", err)
	}
	return id
}

// marks lists the paths of which a disc must hold one to count as a drive.
func (d *Drive) marks() []string {
	if d.Holds != "" {
		return []string{d.Holds}
	}
	return append([]string{manifest.Path, "mcp"}, d.Only...)
}

func (d *Drive) isMarked(dir string) bool {
	return slices.ContainsFunc(d.marks(), func(name string) bool { return exists(filepath.Join(dir, name)) })
}

func (d *Drive) isOurs(dir, launched string) bool {
	if launched == "" || d.URL != "" {
		return d.isMarked(dir)
	}
	return DiscID(dir) == launched
}

// ReadID returns the drive id that a file holds, or "" if there is no such file.
func ReadID(path string) string {
	id, _ := os.ReadFile(path)
	return strings.TrimSpace(string(id))
}

// eachDisc mounts one candidate after another, until look has found what it wants.
func (d *Drive) eachDisc(ctx context.Context, h *Host, look func(dir string) (bool, error)) (found bool, err error) {
	image := filepath.Join(h.Dir, "download.iso")
	defer os.Remove(image)
	devices := []string{image}
	if d.URL == "" {
		devices, err = h.OwnDiscs(ctx)
	} else {
		err = d.Fetch(ctx, h, image)
	}
	if err != nil {
		return false, err
	}
	return h.EachDisc(ctx, devices, func(_, dir string) (bool, error) { return look(dir) })
}
