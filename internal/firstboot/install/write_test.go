package install

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/test/testkit"
)

// cachingDisk keeps writes in a cache until they are flushed, as disks do, and loses power at a given request.
type cachingDisk struct {
	lock           sync.Mutex
	visible, saved []byte
	cached         []payload.Extent
	left           int                       // requests until the power is cut
	ignores        func(payload.Extent) bool // makes it faulty
}

var errPowerCut = errors.New("power cut")

func newCachingDisk(content []byte, requests int) *cachingDisk {
	return &cachingDisk{visible: bytes.Clone(content), saved: bytes.Clone(content), left: requests}
}

func (d *cachingDisk) request(do func()) error {
	d.lock.Lock()
	defer d.lock.Unlock()
	d.left--
	if d.left < 0 {
		return errPowerCut
	}
	do()
	return nil
}

func (d *cachingDisk) WriteAt(data []byte, offset int64) (int, error) {
	extent := payload.Extent{Offset: offset, Size: int64(len(data))}
	if extent.Offset%512 != 0 || extent.Size%512 != 0 {
		return 0, errors.New("not whole sectors")
	}
	return len(data), d.request(func() {
		if d.ignores == nil || !d.ignores(extent) {
			copy(d.visible[offset:extent.End()], data)
			d.cached = append(d.cached, extent)
		}
	})
}

func (d *cachingDisk) Zero(extent payload.Extent) error {
	_, err := d.WriteAt(make([]byte, extent.Size), extent.Offset)
	return err
}

func (d *cachingDisk) Sync() error {
	return d.request(func() { d.save(func(int64) bool { return true }) })
}

func (d *cachingDisk) save(survives func(offset int64) bool) {
	for _, extent := range d.cached {
		for offset := extent.Offset; offset < extent.End(); offset += 512 {
			if survives(offset) {
				copy(d.saved[offset:offset+512], d.visible[offset:])
			}
		}
	}
	d.cached = nil
}

func (d *cachingDisk) ReadAt(data []byte, offset int64) (int, error) {
	return copy(data, d.saved[offset:]), nil
}

func (d *cachingDisk) Close() error { return nil }

func (k kit) examine(t *testing.T, disk []byte) content {
	found, err := examine(io.NewSectionReader(bytes.NewReader(disk), 0, int64(len(disk))), k.job)
	testkit.Must(t, err)
	return found
}

func (k kit) writer(t *testing.T) func(Device, []byte) error {
	medium := t.TempDir()
	testkit.WriteFiles(t, medium, k.files())
	return func(device Device, content []byte) error {
		return Writer{Job: k.job, Medium: medium, Device: device, Size: int64(len(content)), Holds: k.examine(t, content).holds,
			Progress: func(console.InstallLine) {}}.Write(t.Context())
	}
}

func TestPowerCutAtEveryRequest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Which sectors of the cache reach the disk.
	fates := []func(int64) bool{
		func(offset int64) bool { return offset == 0 }, func(offset int64) bool { return offset != 0 },
		func(int64) bool { return random.IntN(2) == 0 },
	}
	for scheme, before := range map[string][]byte{"gpt": used(), "mbr": used()} {
		k := newKit(t, scheme)
		write, outcomes := k.writer(t), map[string]int{}
		for requests := 0; ; requests++ {
			disk := newCachingDisk(before, requests)
			err := write(disk, before)
			if err == nil {
				testkit.Must(t, k.differences(disk.saved))
				break
			}
			if !errors.Is(err, errPowerCut) {
				t.Fatal(err)
			}
			for _, fate := range fates {
				after := &cachingDisk{visible: disk.visible, saved: bytes.Clone(disk.saved), cached: disk.cached}
				after.save(fate)
				outcomes[k.recover(t, write, before, after.saved)]++
			}
		}
		if outcomes["untouched"] == 0 || outcomes["installed"] == 0 || outcomes["unfinished"] < 30 {
			t.Errorf("%s: the cuts did not reach every state: %v", scheme, outcomes)
		}
	}
}

// recover fails unless the next boot, which may not wipe, ends with a whole install or finds the old data whole.
func (k kit) recover(t *testing.T, write func(Device, []byte) error, before, after []byte) string {
	found := k.examine(t, after)
	switch {
	case bytes.Equal(before, after):
		return "untouched"
	case found.isInstalled:
		testkit.Must(t, k.differences(after))
		return "installed"
	case !found.isUnfinished || len(found.holds) > 0 || after[510] != 0:
		t.Fatalf("after a power cut the disk is %+v", found)
	}
	disk := newCachingDisk(after, 1000)
	testkit.Must(t, write(disk, after))
	testkit.Must(t, k.differences(disk.saved))
	return "unfinished"
}

func TestWipeLeavesNoOldMark(t *testing.T) {
	for scheme, want := range map[string]string{"gpt": "GPT", "mbr": "MBR"} {
		k, disk := newKit(t, scheme), newCachingDisk(used(), 1000)
		testkit.Must(t, k.writer(t)(disk, used()))
		if found := k.examine(t, disk.saved); !slices.Equal(found.holds, []string{want}) {
			t.Errorf("%s: the disk holds %v", scheme, found.holds)
		}
	}
}

func TestFaultyDiskIsNotMadeBootable(t *testing.T) {
	k := newKit(t, "gpt")
	write := k.writer(t)
	places := map[string]int64{"data": 4 * mib, "hole": 3 * mib, "drive": diskSize - 2*mib, "backup GPT": diskSize - 512}
	for name, place := range places {
		disk := newCachingDisk(used(), 1000)
		disk.ignores = func(e payload.Extent) bool { return e.Offset <= place && place < e.End() }
		err := write(disk, used())
		if err == nil || !strings.Contains(err.Error(), "gave back other bytes") || !k.examine(t, disk.saved).isUnfinished {
			t.Errorf("%s: %v", name, err)
		}
	}
}
