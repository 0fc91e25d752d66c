package drive

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/volume"
)

// Verdict is what Verify found.
type Verdict struct {
	OK       bool      `json:"ok"`
	Files    int       `json:"files"`
	Bytes    int64     `json:"bytes"`
	Hashed   bool      `json:"hashed"` // there was a manifest to hold the files against
	Problems diag.List `json:"problems"`

	Installer bool `json:"installer,omitempty"` // its image, kernel and loaders were checked too
}

// Verify checks that cloud-init would take the drive, by its label and layout,
// and that every entry is as the manifest lists it. Open has checked the structure.
func (d *Drive) Verify(ctx context.Context) Verdict {
	v := Verdict{Hashed: d.Manifest != nil, Installer: d.Installer != nil, Problems: diag.List{}}
	v.Files, v.Bytes = d.count()
	d.Progress.Stage("verifying", v.Bytes)
	var joliet sync.WaitGroup
	var jolietErr error
	joliet.Go(func() { jolietErr = d.checkJoliet() })
	d.checkLayout(&v.Problems)
	d.checkContent(ctx, &v.Problems)
	joliet.Wait()
	v.Problems.Add(d.pos(), jolietErr)
	if d.Installer != nil {
		v.Problems.Add(d.pos(), d.Installer.Verify(ctx, d.Progress).Err())
	}
	v.OK = !v.Problems.Failed()
	return v
}

func (d *Drive) count() (files int, bytes int64) {
	for i := range d.volume.Entries {
		if entry := &d.volume.Entries[i]; entry.Mode.IsRegular() {
			files, bytes = files+1, bytes+entry.Size
		}
	}
	return files, bytes
}

// checkJoliet reads the folders that Windows would. On our drives they hold the same files.
func (d *Drive) checkJoliet() error {
	if d.volume.Names != volume.RockRidge {
		return nil
	}
	joliet, err := iso.ReadJoliet(d.filesystem, d.filesystem.Size())
	if err != nil || joliet == nil || d.Manifest == nil {
		return err
	}
	if !slices.Equal(fileExtents(joliet), fileExtents(d.volume)) {
		return volume.Damagedf("its Joliet folders do not hold the same files as its Rock Ridge ones")
	}
	return nil
}

func fileExtents(v *volume.Volume) []volume.Extent {
	extents := make([]volume.Extent, 0, len(v.Entries))
	for i := range v.Entries {
		extents = append(extents, v.Entries[i].Extents...)
	}
	slices.SortFunc(extents, func(a, b volume.Extent) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Size, b.Size))
	})
	return extents
}
