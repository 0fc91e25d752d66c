package vm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/progress"
	"cfgdrive/seed/spec"
)

// Our other devices take the PCI slots after the NICs'.
const rootSlot, seedSlot, spareSlot = node.LastSlot + 1, node.LastSlot + 2, node.LastSlot + 3

// command is QEMU's command line, and the files that it inherits.
type command struct {
	args  []string
	files []*os.File
}

func (c *command) add(option, format string, args ...any) {
	c.args = append(c.args, option, fmt.Sprintf(format, args...))
}

// handOver gives the number that the file will have in QEMU.
func (c *command) handOver(file *os.File) int {
	c.files = append(c.files, file)
	return monitorFD + len(c.files)
}

func (c *command) closeFiles() {
	for _, file := range c.files {
		file.Close()
	}
}

func (m *machine) describe(qemu *command) error {
	qemu.args = m.platform.machineArgs(m.accel)
	qemu.add("-m", "%dM", m.Memory>>20)
	qemu.add("-smp", "%d", m.CPUs)
	cache := "unsafe" // for a disk that nobody will read again
	if m.keptDisk != "" {
		cache = "writeback"
	}
	qemu.add("-drive", "if=none,id=root,format=qcow2,discard=unmap,cache=%s,file=%s", cache, optionPath(m.disk()))
	qemu.add("-drive", "if=none,id=seed,format=raw,readonly=on,file=%s", optionPath(m.medium))
	qemu.add("-device", "virtio-rng-pci,addr=%#x,multifunction=on", spareSlot)
	if m.keyMedium != "" {
		qemu.add("-drive", "if=none,id=keys,format=raw,readonly=on,file=%s", optionPath(m.keyMedium))
	}
	if m.installer != nil {
		m.attachInstaller(qemu)
	} else {
		m.attachDisks(qemu)
	}
	if m.platform.arch == "amd64" { // Some images' GRUB resets a machine that has no screen.
		qemu.add("-device", "VGA,addr=2")
	}
	if m.lab.UEFI || m.needsUEFI() || m.platform.arch == "arm64" {
		firmware, err := m.platform.uefiArgs()
		if err != nil {
			return err
		}
		qemu.args = append(qemu.args, firmware...)
	}
	for _, card := range m.cards {
		if err := m.addCard(qemu, card); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) attachDisks(qemu *command) {
	qemu.add("-device", "virtio-blk-pci,drive=root,bootindex=0,addr=%#x", rootSlot)
	// cloud-init looks for the drive before udev loads drivers, so it goes on the bus of the root disk.
	qemu.add("-device", "virtio-blk-pci,drive=seed,addr=%#x", seedSlot)
	if m.keyMedium != "" { // No slot is left, so it shares one.
		qemu.add("-device", "virtio-blk-pci,drive=keys,addr=%#x.1", spareSlot)
	}
}

// optionText keeps QEMU from reading commas as further options.
func optionText(text string) string { return strings.ReplaceAll(text, ",", ",,") }

func optionPath(path string) string { return optionText(absolute(path)) }

// absolute keeps QEMU from reading a path as a protocol, such as nbd:name.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return "./" + path
}

// disk is the file that the guest writes to.
func (m *machine) disk() string { return cmp.Or(m.keptDisk, filepath.Join(m.folder, "disk.qcow2")) }

// makeOverlay makes a new disk that reads through to the image.
func (m *machine) makeOverlay(ctx context.Context) error {
	if err := refusePacked(m.image); err != nil {
		return err
	}
	var image struct {
		Format string
		Size   node.Size `json:"virtual-size"`
	}
	info, err := qemuImg(ctx, "info", "--output=json", absolute(m.image))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(info, &image); err != nil {
		return err
	}
	if m.imageWasFetched && image.Format != "qcow2" && image.Format != "raw" {
		return diag.Errorf(diag.Pos{}, "the image was fetched, and its format, %s, can name files of this machine", image.Format).
			Fix("publish it as qcow2 or raw")
	}
	if m.DiskSize != 0 && m.DiskSize < image.Size {
		return diag.Errorf(m.settings.Get(spec.DiskSize).Pos, "the image's own disk is larger, at %s",
			progress.Size(int64(image.Size)))
	}
	return m.makeDisk(ctx, max(m.DiskSize, image.Size), "-F", image.Format, "-b", absolute(m.image))
}

func (m *machine) makeDisk(ctx context.Context, size node.Size, options ...string) error {
	path := m.disk()
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return diag.Errorf(diag.Pos{File: "--keep-disk"}, "%s exists", path).
			Fix("remove it, or add --again to boot it again")
	}
	if err != nil {
		return err
	}
	file.Close()
	m.lab.made = append(m.lab.made, path)
	_, err = qemuImg(ctx, slices.Concat([]string{"create", "-f", "qcow2"}, options, []string{absolute(path), fmt.Sprint(size)})...)
	return err
}

// refusePacked catches an image as it was downloaded, which QEMU would take for a raw disk.
func refusePacked(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return diag.Errorf(diag.Pos{File: "--image"}, "%v", err)
	}
	defer file.Close()
	start := make([]byte, 512)
	if _, err := file.Read(start); err != nil {
		return diag.Errorf(diag.Pos{File: "--image"}, "%s is no disk image: it is empty, or a folder", path)
	}
	unpackers := map[string]string{
		"\xfd7zXZ": "unxz", "\x1f\x8b": "gunzip", "\x28\xb5\x2f\xfd": "unzstd", "BZh": "bunzip2", "PK\x03\x04": "unzip",
	}
	for magic, tool := range unpackers {
		if bytes.HasPrefix(start, []byte(magic)) {
			return diag.Errorf(diag.Pos{File: "--image"}, "%s is compressed", path).Fix("unpack it with %s", tool)
		}
	}
	return nil
}

func qemuImg(ctx context.Context, args ...string) ([]byte, error) {
	output, err := exec.CommandContext(ctx, "qemu-img", args...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(console.OneLine(string(failed.Stderr)))
	}
	return output, err
}
