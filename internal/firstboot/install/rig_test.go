package install

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/test/testkit"
)

const (
	mib       = 1 << 20
	imageSize = 6 * mib
	diskSize  = 16 * mib
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// A kit is what an installer carries.
type kit struct {
	job                payload.Job
	raw, packed, drive []byte
}

// newKit takes the first sectors of an image from testdata, where sfdisk has written them.
func newKit(t *testing.T, scheme string) kit {
	k := kit{raw: make([]byte, imageSize), drive: noise(1, 300<<10+2048)}
	copy(k.raw, testkit.ReadFile(t, testkit.Root(), "internal/ondrive/payload/testdata", scheme+".head"))
	copy(k.raw, noise(2, 440))
	copy(k.raw[mib:], noise(3, 300<<10))
	copy(k.raw[4*mib-5000:], noise(4, 10000))
	if scheme == "gpt" {
		copy(k.raw[imageSize-512:], "EFI PART")
	}
	k.job = payload.Job{Format: payload.Format, InstanceID: "node-1", Disk: "only"}
	k.pack(t)
	return k
}

func (k *kit) pack(t *testing.T) {
	var packed bytes.Buffer
	disk := io.NewSectionReader(bytes.NewReader(k.raw), 0, imageSize)
	image, err := payload.Pack(t.Context(), &packed, disk, []payload.Extent{{Size: imageSize}})
	testkit.Must(t, err)
	k.packed = packed.Bytes()
	k.job.Image = image
	k.job.Drive = payload.File{Size: int64(len(k.drive)), SHA256: fmt.Sprintf("%x", sha256.Sum256(k.drive))}
}

func (k kit) files() map[string]string {
	return map[string]string{
		payload.JobPath: string(k.job.Encode()), payload.ImagePath: string(k.packed), payload.DrivePath: string(k.drive),
	}
}

// differences says how disk is not a whole install of the kit.
func (k kit) differences(disk []byte) error {
	layout, err := payload.Plan(k.raw[:mib], imageSize, k.job.Drive.Size, int64(len(disk)))
	if err != nil {
		return err
	}
	image := bytes.Clone(k.raw)
	copy(image, layout.Head)
	clear(image[layout.Stale.Offset:layout.Stale.End()])
	tail := append(make([]byte, mib-len(layout.Tail)), layout.Tail...)
	switch {
	case !bytes.Equal(disk[:imageSize], image):
		return errors.New("the image differs")
	case !bytes.HasPrefix(disk[layout.Drive.Offset:], k.drive):
		return errors.New("the drive differs")
	case !bytes.HasSuffix(disk, tail):
		return errors.New("the last MiB differs")
	}
	return nil
}

// A rig is a machine in a folder, and its kernel.
type rig struct {
	kit
	t    *testing.T
	root string

	onMedium map[string]map[string]string // by device
	onLoad   map[string]func() error      // by module
	loaded   []string
	opened   []string
	restarts int
	stop     func()
}

func newRig(t *testing.T, scheme, rule string) *rig {
	r := &rig{kit: newKit(t, scheme), t: t, root: t.TempDir(),
		onMedium: map[string]map[string]string{}, onLoad: map[string]func() error{}}
	r.job.Disk = rule
	r.addMedium("sr0")
	return r
}

func (r *rig) put(files map[string]string) { testkit.WriteFiles(r.t, r.root, files) }

func (r *rig) addDisk(name, serial string, content []byte) {
	folder := "sys/block/" + name + "/"
	r.put(map[string]string{"dev/" + name: string(content)})
	r.put(map[string]string{
		folder + "queue/logical_block_size": "512\n", folder + "ro": "0\n", folder + "device/model": "Test Disk       \n",
		folder + "device/vpd_pg80": "\x00\x80\x00\x14  " + serial,
	})
	r.put(map[string]string{folder + "size": fmt.Sprintln(len(content) / 512)})
}

func (r *rig) addMedium(name string) {
	iso := blank()
	copy(iso[0x8000:], "\x01CD001")
	copy(iso[0x8028:], fmt.Sprintf("%-32s", payload.Label))
	r.addDisk(name, "STICK", iso)
}

func (r *rig) remove(name string) {
	testkit.Must(r.t, os.RemoveAll(filepath.Join(r.root, "sys/block", name)))
	testkit.Must(r.t, os.Remove(filepath.Join(r.root, "dev", name)))
}

func (r *rig) disk(name string) []byte { return []byte(testkit.ReadFile(r.t, r.root, "dev", name)) }

func blank() []byte { return make([]byte, diskSize) }

func with(offset int, mark string) []byte {
	disk := blank()
	copy(disk[(offset+diskSize)%diskSize:], mark)
	return disk
}

// used is a disk with an old GPT, RAID at its end, and no zeros.
func used() []byte {
	disk := bytes.Repeat([]byte{0xa5}, diskSize)
	copy(disk[510:], "\x55\xaaEFI PART")
	copy(disk[diskSize-512:], "EFI PART")
	binary.LittleEndian.PutUint32(disk[diskSize-8192:], 0xa92b4efc)
	return disk
}

func (r *rig) LoadModule(file string) error {
	if _, err := os.Stat(file); err != nil {
		return err
	}
	name := moduleName(file)
	r.loaded = append(r.loaded, name)
	if act := r.onLoad[name]; act != nil {
		return act()
	}
	return nil
}

func (r *rig) Mount(kind, device, folder string) error {
	if kind == "efivarfs" {
		_, err := os.Stat(folder)
		return err
	}
	files, isOther := r.onMedium[filepath.Base(device)]
	if !isOther {
		files = r.files()
	}
	testkit.WriteFiles(r.t, folder, files)
	return nil
}

func (r *rig) Unmount(folder string) error { return os.RemoveAll(folder) }

type plainFile struct{ *os.File }

func (f plainFile) Zero(extent payload.Extent) error {
	_, err := f.WriteAt(make([]byte, extent.Size), extent.Offset)
	return err
}

func (plainFile) Sync() error { return nil }

func (r *rig) OpenDisk(device string) (Device, error) {
	r.opened = append(r.opened, filepath.Base(device))
	file, err := os.OpenFile(device, os.O_RDWR, 0)
	return plainFile{file}, err
}

func (r *rig) Restart() error {
	r.restarts++
	r.stop()
	return nil
}

// A boot is what the console showed.
type boot struct {
	text     string
	verdicts []console.InstallLine
}

// boot runs the machine for five minutes of a false clock, or until it restarts. Each event comes at its time.
func (r *rig) boot(events map[time.Duration]func()) (b boot) {
	r.put(map[string]string{payload.JobPath: string(r.job.Encode())})
	r.opened = nil
	r.restarts = 0
	var screen bytes.Buffer
	synctest.Test(r.t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
		defer stop()
		r.stop = stop
		for when, event := range events {
			defer time.AfterFunc(when+time.Millisecond, event).Stop()
		}
		Machine{Root: r.root, Kernel: r, Console: &screen}.Run(ctx)
	})
	b.text = screen.String()
	for text := range strings.Lines(b.text) {
		line, ok := console.ParseInstall(text)
		if !ok {
			r.t.Errorf("no follower can read %q", text)
		}
		if line.IsVerdict() {
			b.verdicts = append(b.verdicts, line)
		}
	}
	return b
}

func (r *rig) expect(b boot, stage console.Stage, words ...string) {
	r.t.Helper()
	if len(b.verdicts) == 0 || b.verdicts[0].Stage != stage {
		r.t.Fatalf("want %s, got:\n%s", stage, b.text)
	}
	for _, want := range words {
		if !strings.Contains(b.text, want) {
			r.t.Errorf("want %q in:\n%s", want, b.text)
		}
	}
	if restarted := r.restarts > 0; stage != console.InstallSkipped && restarted != (stage == console.InstallDone) {
		r.t.Errorf("%d restarts after:\n%s", r.restarts, b.text)
	}
}
