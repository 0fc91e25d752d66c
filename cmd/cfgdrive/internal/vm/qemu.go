package vm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/progress"
)

// NICs take the PCI slots from firstSlot to lastSlot, which udev names them by. Our other devices come after.
const firstSlot, lastSlot = 3, 27

func (m *machine) qemuArgs(disk string) ([]string, error) {
	cache := "unsafe" // for a disk that nobody will read again
	if m.KeepDisk != "" {
		cache = "writeback"
	}
	args := append(m.platform.machineArgs(m.Accel),
		"-m", fmt.Sprintf("%dM", m.Memory>>20), "-smp", strconv.Itoa(m.CPUs),
		"-drive", "if=none,id=root,format=qcow2,cache="+cache+",file="+optionPath(disk),
		"-device", fmt.Sprintf("virtio-blk-pci,drive=root,bootindex=0,addr=%#x", lastSlot+1),
		// cloud-init looks for the drive before udev loads drivers, so it goes on the bus of the root disk.
		"-drive", "if=none,id=seed,format=raw,readonly=on,file="+optionPath(m.drive.path),
		"-device", fmt.Sprintf("virtio-blk-pci,drive=seed,addr=%#x", lastSlot+2),
		"-device", fmt.Sprintf("virtio-rng-pci,addr=%#x,multifunction=on", lastSlot+3))
	if m.drive.keyMedium != "" { // No slot is left, so it shares one.
		args = append(args, "-drive", "if=none,id=keys,format=raw,readonly=on,file="+optionPath(m.drive.keyMedium),
			"-device", fmt.Sprintf("virtio-blk-pci,drive=keys,addr=%#x.1", lastSlot+3))
	}
	if m.platform.arch == "amd64" { // Some images' GRUB resets a machine that has no screen.
		args = append(args, "-device", "VGA,addr=2")
	}
	if m.UEFI || m.platform.arch == "arm64" {
		firmware, err := m.platform.uefiArgs()
		if err != nil {
			return nil, err
		}
		args = append(args, firmware...)
	}
	for _, card := range m.cards {
		args = append(args, card.qemuArgs()...)
	}
	return args, nil
}

// optionPath keeps QEMU from reading a path's commas as further options.
func optionPath(path string) string { return strings.ReplaceAll(absolute(path), ",", ",,") }

// absolute keeps QEMU from reading a path as a protocol, such as nbd:name.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return "./" + path
}

// makeOverlay makes a new disk that reads through to the image.
func (m *machine) makeOverlay(ctx context.Context, path string) error {
	if err := refusePacked(m.Image); err != nil {
		return err
	}
	var image struct {
		Format string
		Size   node.Size `json:"virtual-size"`
	}
	info, err := qemuImg(ctx, "info", "--output=json", absolute(m.Image))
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
		return diag.Errorf(diag.Pos{File: "--disk-size"}, "the image's own disk is larger, at %s", progress.Size(int64(image.Size)))
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return diag.Errorf(diag.Pos{File: "--keep-disk"}, "%s exists", path).
			Fix("remove it, or boot it again with --image %s", path)
	}
	if err != nil {
		return err
	}
	file.Close()
	size := fmt.Sprint(int64(max(m.DiskSize, image.Size)))
	_, err = qemuImg(ctx, "create", "-f", "qcow2", "-F", image.Format, "-b", absolute(m.Image), absolute(path), size)
	if err != nil {
		os.Remove(path)
	}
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
