package seed

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/progress"
	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/output"
	"cfgdrive/seed/tree"
)

// Result describes one finished drive.
type Result struct {
	Hostname   string            `json:"hostname,omitempty"`
	Path       string            `json:"path"`
	Format     string            `json:"format"`
	Size       int64             `json:"size"`
	SHA256     string            `json:"sha256,omitempty"` // with Request.Checksums
	InstanceID string            `json:"instance_id"`
	Sources    []manifest.Source `json:"sources"`
}

func (j *Job) pack(ctx context.Context, keep bool) (results []Result, err error) {
	const atOnce = 16 // Small drives mostly wait for the disk, which can take many syncs together.
	var total int64
	folders := map[string]bool{}
	for _, d := range j.Drives {
		_, size := d.root.Totals()
		total += size
		folders[filepath.Dir(d.Output)] = true
	}
	j.Progress.Stage("packing", total)
	if keep {
		finish, failure := output.MakeFolders(folders)
		if failure != nil {
			return nil, failure
		}
		defer func() { err = finish(err) }()
	}
	results = make([]Result, len(j.Drives))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, d := range j.Drives {
		group.Go(func() error {
			result := &results[i]
			err := j.packOne(ctx, d, result, keep)
			result.Hostname, result.Path, result.Format = d.Seed.Hostname, d.Output, d.format()
			result.InstanceID, result.Sources = d.instanceID, append([]manifest.Source{}, d.sources...)
			d.root = nil // Its manifest may be large.
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if keep && j.Checksums {
		return results, j.writeChecksums(results)
	}
	return results, nil
}

func (j *Job) packOne(ctx context.Context, d *Drive, result *Result, keep bool) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if d.format() == formatDir {
		if err := d.sealFirst(ctx); err != nil {
			return err
		}
		if _, result.Size = d.root.Totals(); !keep {
			return nil
		}
		return output.Dir(ctx, d.Output, d.root, j.epoch)
	}
	if !keep {
		result.Size, err = j.writeImage(ctx, d, nowhere{})
		return err
	}
	return output.FileInBatch(d.Output, func(file *output.Pending) error {
		if result.Size, err = j.writeImage(ctx, d, file); err != nil || !j.Checksums {
			return err
		}
		sum := sha256.New()
		_, err = io.Copy(sum, io.NewSectionReader(file, 0, result.Size))
		result.SHA256 = fmt.Sprintf("%x", sum.Sum(nil))
		return err
	})
}

// sealFirst is for the formats that must know every size before they start.
func (d *Drive) sealFirst(ctx context.Context) error {
	if err := tree.Load(ctx, d.root.Files(), 16<<20); err != nil {
		return err
	}
	return d.seal()
}

func (j *Job) writeImage(ctx context.Context, d *Drive, file io.WriterAt) (int64, error) {
	file = metered{file, j.Progress}
	options := iso.Options{Label: d.layout().Label(), Epoch: j.epoch, Seal: d.seal}
	switch {
	case d.format() == formatFAT:
		if err := d.sealFirst(ctx); err != nil {
			return 0, err
		}
		return fat.Write(ctx, file, d.root, fat.Options{Label: options.Label, Epoch: j.epoch})
	case d.format() == formatIronic:
		var image output.Ironic
		if _, err := iso.Write(ctx, &image, d.root, options); err != nil {
			return 0, err
		}
		text := io.NewOffsetWriter(file, 0)
		if err := image.Encode(text); err != nil {
			return 0, err
		}
		return text.Seek(0, io.SeekCurrent)
	case d.base != nil:
		return d.base.Write(ctx, file, d.root, options)
	}
	return iso.Write(ctx, file, d.root, options)
}

type nowhere struct{}

func (nowhere) WriteAt(data []byte, _ int64) (int, error) { return len(data), nil }

type metered struct {
	io.WriterAt
	meter *progress.Meter
}

func (m metered) WriteAt(data []byte, offset int64) (int, error) {
	m.meter.Add(int64(len(data)))
	return m.WriterAt.WriteAt(data, offset)
}

func (j *Job) writeChecksums(results []Result) error {
	path := j.checksumsPath()
	var list strings.Builder
	for _, result := range results {
		name, err := filepath.Rel(filepath.Dir(path), filepath.Join(output.Resolve(filepath.Dir(result.Path)), filepath.Base(result.Path)))
		if err != nil {
			return err
		}
		// sha256sum marks a line whose name is escaped.
		if escaped := strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(name); escaped != name {
			list.WriteByte('\\')
			name = escaped
		}
		fmt.Fprintf(&list, "%s  %s\n", result.SHA256, name)
	}
	return output.File(path, func(file *output.Pending) error {
		_, err := file.WriteString(list.String())
		return err
	})
}
