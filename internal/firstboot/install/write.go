package install

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/magic"
	"cfgdrive/internal/ondrive/payload"
)

// Device is a disk that is open for writing. It takes whole sectors, from several goroutines, and reads past any cache
// of the kernel's.
type Device interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Zero(payload.Extent) error
	Sync() error
}

// Writer puts a job on a disk that has been chosen for it.
type Writer struct {
	Job      payload.Job
	Medium   string // the folder that has the ISO's files
	Device   Device
	Size     int64
	Holds    []string // the kinds of data that are to be overwritten
	Progress func(console.InstallLine)
}

// Write returns nil when the disk is bootable, and all of it has been read back.
func (w Writer) Write(ctx context.Context) error {
	image, err := w.open(payload.ImagePath, w.Job.Image.File)
	if err != nil {
		return refusal{err}
	}
	defer image.Close()
	drive, err := w.open(payload.DrivePath, w.Job.Drive)
	if err != nil {
		return refusal{err}
	}
	defer drive.Close()
	layout, err := w.prepare(image, drive)
	if err != nil {
		return refusal{err}
	}
	if err := w.claim(layout); err != nil {
		return err
	}
	if err := w.fill(ctx, layout, image, drive); err != nil {
		return err
	}
	return w.commit(ctx, layout)
}

func (w Writer) open(name string, want payload.File) (*os.File, error) {
	path := filepath.Join(w.Medium, name)
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", payload.ErrDamaged, err)
	}
	if info.Size() != want.Size {
		return nil, fmt.Errorf("%w: %s has %d bytes, not %d", payload.ErrDamaged, name, info.Size(), want.Size)
	}
	return os.Open(path)
}

// prepare finds what it can without a write. It reads the medium twice only to save data, as virtual media are slow.
func (w Writer) prepare(image, drive io.ReaderAt) (payload.Layout, error) {
	job := w.Job
	if len(w.Holds) > 0 {
		checked := newMeter(w.Progress, console.InstallChecking, job.Image.Size+job.Drive.Size)
		if err := job.Drive.Check(payload.DrivePath, checked.reader(drive, job.Drive.Size)); err != nil {
			return payload.Layout{}, err
		}
		if err := job.Image.Check(payload.ImagePath, checked.reader(image, job.Image.Size)); err != nil {
			return payload.Layout{}, err
		}
	}
	head, err := payload.Head(io.NewSectionReader(image, 0, job.Image.Size), job.Image)
	if err != nil {
		return payload.Layout{}, err
	}
	layout, err := payload.Plan(head, job.Image.DiskSize, job.Drive.Size, w.Size)
	if err != nil {
		return payload.Layout{}, fmt.Errorf("the image cannot be installed: %w", err)
	}
	return layout, nil
}

// claim marks the disk as ours, and clears every mark of what it held.
func (w Writer) claim(layout payload.Layout) error {
	own, err := magic.All(io.NewSectionReader(bytes.NewReader(layout.Head), 0, w.Size))
	if err != nil {
		return err
	}
	// An earlier install, of another image, may have left a GPT.
	if err := w.setFirstSector(marker(slices.Concat(own, w.Holds, []string{magic.GPT}))); err != nil {
		return err
	}
	for _, extent := range []payload.Extent{
		{Offset: payload.SectorSize, Size: magic.Reach - payload.SectorSize},
		{Offset: w.Size - magic.Reach, Size: magic.Reach},
		// The root will grow to end here, where an old partition's RAID may have ended too.
		{Offset: layout.Drive.Offset - payload.TailSize/2, Size: payload.TailSize / 2},
	} {
		if err := w.Device.Zero(extent); err != nil {
			return err
		}
	}
	return w.setFirstSector(marker(own))
}

// setFirstSector is ordered with all that comes before and after it.
func (w Writer) setFirstSector(sector []byte) error {
	if err := w.Device.Sync(); err != nil {
		return err
	}
	if _, err := w.Device.WriteAt(sector, 0); err != nil {
		return err
	}
	return w.Device.Sync()
}

// fill writes everything but the partition tables.
func (w Writer) fill(ctx context.Context, layout payload.Layout, image, drive io.ReaderAt) error {
	job, written := w.Job, &ledger{device: w.Device}
	read := newMeter(w.Progress, console.InstallWriting, job.Image.Size+job.Drive.Size)
	err := payload.Unpack(ctx, read.reader(image, job.Image.Size), job.Image, func(cell payload.Extent, data []byte) error {
		held := max(0, payload.HeadSize-cell.Offset)
		if data == nil {
			written.skip(cell.Offset+held, cell.Size-held)
			return nil
		}
		return written.write(data[held:], cell.Offset+held)
	})
	if err != nil {
		return err
	}
	if err := w.copyDrive(written, layout.Drive, read.reader(drive, job.Drive.Size)); err != nil {
		return err
	}
	return written.verify(ctx, w.Progress)
}

func (w Writer) copyDrive(written *ledger, partition payload.Extent, drive io.Reader) error {
	sum := sha256.New()
	buffer := make([]byte, 1<<20)
	for offset := int64(0); offset < partition.Size; offset += int64(len(buffer)) {
		clear(buffer)
		part := buffer[:min(max(0, w.Job.Drive.Size-offset), int64(len(buffer)))]
		if _, err := io.ReadFull(io.TeeReader(drive, sum), part); err != nil {
			return fmt.Errorf("%w: %s: %w", payload.ErrDamaged, payload.DrivePath, err)
		}
		if offset+int64(len(buffer)) == partition.Size {
			copy(buffer[len(buffer)-payload.StampSize:], stamp(w.Job, partition))
		}
		if err := written.write(buffer, partition.Offset+offset); err != nil {
			return err
		}
	}
	return w.Job.Drive.CheckSum(payload.DrivePath, sum.Sum(nil))
}

// commit writes the partition tables, and last of all sector 0, without which nothing reads them.
func (w Writer) commit(ctx context.Context, layout payload.Layout) error {
	silence := func(console.InstallLine) {}
	written := &ledger{device: w.Device}
	written.skip(layout.Stale.Offset, layout.Stale.Size)
	if err := written.write(layout.Tail, w.Size-int64(len(layout.Tail))); err != nil {
		return err
	}
	if err := written.write(layout.Head[payload.SectorSize:], payload.SectorSize); err != nil {
		return err
	}
	if err := written.verify(ctx, silence); err != nil {
		return err
	}
	written = &ledger{device: w.Device}
	if err := written.write(layout.Head[:payload.SectorSize], 0); err != nil {
		return err
	}
	return written.verify(ctx, silence)
}
