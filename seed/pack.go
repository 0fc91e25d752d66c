package seed

import (
	"context"
	"encoding/hex"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/parallel"
	"cfgdrive/internal/progress"
	"cfgdrive/seed/image"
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

// pack writes the drives, or unless keep is set, only goes through the motions.
func (j *Job) pack(ctx context.Context, keep bool) (results []Result, err error) {
	const atOnce = 16 // Small drives mostly wait for the disk, which can take many syncs together.
	var total int64
	folders := map[string]bool{}
	for _, d := range j.Drives {
		_, size := d.root.Totals()
		total += size
		folders[filepath.Dir(d.Output)] = true
	}
	if slices.ContainsFunc(j.Drives, func(d *Drive) bool { return d.installer != nil || !d.root.IsMeasured() }) {
		total = 0 // The size is known only once all is packed.
	}
	j.Progress.Stage("packing", total)
	results = make([]Result, len(j.Drives))
	packAll := func() error {
		return parallel.Try(ctx, atOnce, len(j.Drives), func(ctx context.Context, _, i int) (err error) {
			results[i], err = j.packOne(ctx, j.Drives[i], keep)
			return err
		})
	}
	if keep {
		err = output.Batch(slices.Collect(maps.Keys(folders)), packAll)
	} else {
		err = packAll()
	}
	if err != nil {
		return nil, err
	}
	if keep && j.Checksums {
		return results, j.saveChecksums(results)
	}
	return results, nil
}

func (j *Job) packOne(ctx context.Context, d *Drive, keep bool) (result Result, err error) {
	content := image.Content{Root: d.packedTree(d.root), Label: d.layout().Label(), Epoch: j.epoch, Base: d.base, Installer: d.installer}
	content.FillLate = func() error {
		if err := j.verdict(); err != nil {
			return err
		}
		return d.fillLateFiles(content.Root)
	}
	switch format := d.format(); {
	case format.IsFolder():
		result.Size, err = packFolder(ctx, d, content, keep)
	case keep:
		result.Size, result.SHA256, err = j.packFile(ctx, d, content)
	default:
		result.Size, err = format.Write(ctx, metered{image.Nowhere{}, j.Progress}, content)
	}
	if err != nil {
		return result, err
	}
	d.root, d.sealing = nil, nil // Its manifest may be large.
	result.Hostname = d.Seed.Hostname
	result.Path = d.Output
	result.Format = d.format().Name
	result.InstanceID = d.instanceID()
	result.Sources = append([]manifest.Source{}, d.sources...)
	return result, nil
}

func packFolder(ctx context.Context, d *Drive, content image.Content, keep bool) (size int64, err error) {
	if keep {
		err = d.format().WriteFolder(ctx, d.Output, content)
	} else {
		err = readAll(ctx, content)
	}
	_, size = content.Root.Totals()
	return size, err
}

func readAll(ctx context.Context, content image.Content) error {
	if err := tree.Load(ctx, content.Root.Files(), 0); err != nil {
		return err
	}
	return content.FillLate()
}

// packFile gives a checksum only if the request asks for one.
func (j *Job) packFile(ctx context.Context, d *Drive, content image.Content) (size int64, checksum string, err error) {
	err = output.FileInBatch(d.Output, func(file *output.Pending) (err error) {
		content.File = file.File
		size, err = d.format().Write(ctx, metered{file, j.Progress}, content)
		if err != nil || !j.Checksums {
			return err
		}
		written := tree.NewFileFrom(0, file, size)
		err = tree.Load(ctx, written.Files(), 0)
		checksum = hex.EncodeToString(written.Sum[:])
		return err
	})
	return size, checksum, err
}

type metered struct {
	io.WriterAt
	meter *progress.Meter
}

func (m metered) WriteAt(data []byte, offset int64) (int, error) {
	m.meter.Add(int64(len(data)))
	return m.WriterAt.WriteAt(data, offset)
}
