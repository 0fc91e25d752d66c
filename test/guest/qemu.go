//go:build linux

package guest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/rand"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

//go:embed check.sh
var checkFunctions string

const checkPath = "/var/lib/guest/check"

// qemuArgs makes the files that a boot needs in scratch, where QEMU is to run.
func (b Boot) qemuArgs(t testing.TB, scratch string) []string {
	dir := Dir(t, b.Suite)
	overlay := cmp.Or(b.Overlay, filepath.Join(scratch, "root.qcow2"))
	if _, err := os.Stat(overlay); err != nil {
		testkit.Run(t, "", "qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", filepath.Join(dir, "disk.raw"), overlay)
	}
	testkit.WriteFiles(t, scratch, map[string]string{"files.tar": b.filesTar(t)})

	// A kept disk must honour flushes, so that killing QEMU loses only what a power cut would.
	cache := "unsafe"
	if b.Overlay != "" {
		cache = "writeback"
	}
	args := append(machineArgs(b.CPUs, b.MemoryMiB, b.NICs),
		"-drive", "if=none,id=files,format=raw,readonly=on,file=files.tar",
		"-device", "virtio-blk-pci,drive=files,addr=0x1e,serial=files-"+rand.Text()[:10])
	if !b.NoRootDisk {
		args = append(args,
			"-drive", "if=none,id=root,format=qcow2,cache="+cache+",file="+optionPath(t, overlay),
			"-device", "virtio-blk-pci,drive=root,addr=0x10")
	}
	if !b.FromDrive {
		args = append(args, "-kernel", filepath.Join(dir, "vmlinuz"), "-initrd", filepath.Join(dir, "initrd.img"),
			"-append", strings.TrimSpace(testkit.ReadFile(t, dir, "cmdline"))+" "+b.KernelArgs)
	}
	if b.UEFI {
		args = append(args,
			"-drive", "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.fd",
			"-drive", "if=pflash,format=raw,snapshot=on,file=/usr/share/OVMF/OVMF_VARS_4M.fd")
	}
	for i, drive := range b.Drives {
		access := "readonly"
		device := fmt.Sprintf("ide-cd,bus=ide.%d", i/2)
		if drive.Disk {
			access = "snapshot"
			device = fmt.Sprintf("virtio-blk-pci,addr=%#x", 0x11+i)
		}
		// OVMF leaves an IDE port switched off unless its drive is in the boot order.
		if b.FromDrive && i == 0 || b.UEFI && !drive.Disk {
			device += fmt.Sprintf(",bootindex=%d", i)
		}
		args = append(args,
			"-drive", fmt.Sprintf("if=none,id=drive%d,format=raw,%s=on,file=%s", i, access, optionPath(t, drive.Path)),
			"-device", fmt.Sprintf("%s,drive=drive%d", device, i))
	}
	return args
}

// machineArgs is what every machine has.
func machineArgs(cpus, memoryMiB int, nics []NIC) []string {
	args := []string{
		"-accel", "tcg", "-m", fmt.Sprint(cmp.Or(memoryMiB, 768)), "-nodefaults", "-display", "none",
		"-smp", fmt.Sprint(cmp.Or(cpus, 1)), "-serial", "stdio", "-serial", "file:" + checkLog,
		"-device", "virtio-rng-pci,addr=0xf",
	}
	for i, nic := range nics {
		args = append(args, nic.qemuArgs(i)...)
	}
	return args
}

func (n NIC) qemuArgs(index int) []string {
	network := fmt.Sprintf("user,id=net%d,restrict=on,ipv6=off,net=%s", index, cmp.Or(n.Net, "10.0.2.0/24"))
	if n.Gateway != "" {
		network += ",host=" + n.Gateway
	}
	for address, port := range n.Reach {
		network += fmt.Sprintf(",guestfwd=tcp:%s-cmd:socat - TCP:127.0.0.1:%d", address, port)
	}
	mac := cmp.Or(n.MAC, fmt.Sprintf("52:54:00:12:34:%02x", 0x56+index))
	device := fmt.Sprintf("virtio-net-pci,netdev=net%d,mac=%s,addr=%#x,romfile=", index, mac, 3+index)
	return []string{"-netdev", network, "-device", device}
}

func optionPath(t testing.TB, path string) string {
	path, err := filepath.Abs(path)
	testkit.Must(t, err)
	return strings.ReplaceAll(path, ",", ",,")
}

// filesTar is what the initrd unpacks over the root filesystem.
func (b Boot) filesTar(t testing.TB) string {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	add := func(path, content string) {
		header := &tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o644, Size: int64(len(content)), Format: tar.FormatGNU}
		if strings.HasPrefix(content, "#!") || strings.HasPrefix(content, "\x7fELF") {
			header.Mode = 0o755
		}
		testkit.Must(t, writer.WriteHeader(header))
		_, err := writer.Write([]byte(content))
		testkit.Must(t, err)
	}
	if b.Tree != "" {
		testkit.Must(t, writer.AddFS(os.DirFS(b.Tree)))
	}
	for path, content := range b.Files {
		add(path, content)
	}
	if b.Check != "" {
		add(checkPath, checkFunctions+b.Check+"\n")
	}
	testkit.Must(t, writer.Close())
	return archive.String()
}
