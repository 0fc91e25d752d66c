package install

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"cfgdrive/internal/ondrive/magic"
	"cfgdrive/internal/ondrive/payload"
)

// The installer leaves two marks, which later releases must know too.

// markerStart opens sector 0 of a disk that is being written.
const markerStart = "cfgdrive: this install is unfinished. Whatever it lists below is its own to overwrite.\n"

// From here on a marker is zeros, so that no firmware or loader takes it for an MBR.
const partitionTable = 446

// marker lists the kinds of mark that the install will write or has doomed. Any other is data that came after it.
func marker(kinds []string) []byte {
	sector := make([]byte, payload.SectorSize)
	copy(sector[:partitionTable], markerStart+strings.Join(kinds, "\n")+"\n")
	return sector
}

// stamp ends the drive's partition. An instance id would not do: it can stay while the drive or the image changes.
func stamp(job payload.Job, partition payload.Extent) []byte {
	block := make([]byte, payload.StampSize)
	copy(block, fmt.Appendf(stampStart(partition), "drive %s, image %s\n", job.Drive.SHA256, job.Image.SHA256))
	return block
}

// stampStart gives the partition's place, as another system's may later end at the same byte.
func stampStart(partition payload.Extent) []byte {
	return fmt.Appendf(nil, "cfgdrive: installed at %d, ", partition.Offset)
}

// content is what a disk holds.
type content struct {
	holds        []string // that the installer did not put there, or has finished
	isUnfinished bool
	hasDrive     bool // from any installer
	isInstalled  bool // with this job's drive and image
	unreadable   error
}

func (d *disk) examine(device string, job payload.Job) {
	file, err := os.Open(device)
	if err != nil {
		d.unreadable = err
		return
	}
	defer file.Close()
	d.content, err = examine(io.NewSectionReader(file, 0, d.Size), job)
	d.unreadable = err
}

func examine(data *io.SectionReader, job payload.Job) (c content, err error) {
	head := make([]byte, min(payload.HeadSize, data.Size()))
	if _, err := data.ReadAt(head, 0); err != nil {
		return c, err
	}
	c.holds, err = magic.All(data)
	if err != nil {
		return c, err
	}
	if slices.Contains(c.holds, magic.GPT) {
		c.holds = slices.DeleteFunc(c.holds, func(kind string) bool { return kind == magic.MBR })
	}
	sector := head[:payload.SectorSize]
	// fdisk would keep the marker as boot code, and add its table after it.
	if bytes.HasPrefix(sector, []byte(markerStart)) && payload.IsZeros(sector[partitionTable:]) {
		ours := strings.Split(string(sector), "\n")
		c.holds = slices.DeleteFunc(c.holds, func(kind string) bool { return slices.Contains(ours, kind) })
		c.isUnfinished = true
		return c, nil
	}
	err = c.readStamps(data, head, job)
	return c, err
}

func (c *content) readStamps(data *io.SectionReader, head []byte, job payload.Job) error {
	found := make([]byte, payload.StampSize)
	for _, partition := range payload.Partitions(head) {
		if partition.Size < payload.StampSize || partition.End() > data.Size() {
			continue
		}
		if _, err := data.ReadAt(found, partition.End()-payload.StampSize); err != nil {
			return err
		}
		c.hasDrive = c.hasDrive || bytes.HasPrefix(found, stampStart(partition))
		c.isInstalled = c.isInstalled || bytes.Equal(found, stamp(job, partition))
	}
	return nil
}
