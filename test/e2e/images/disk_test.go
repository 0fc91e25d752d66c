//go:build e2e

package images

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/seed/image/disk"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

func script(t *testing.T, dir, text string) {
	t.Helper()
	testkit.Run(t, dir, "bash", "-euo", "pipefail", "-c", "PATH=$PATH:/usr/sbin:/sbin\n"+text)
}

func openDisk(t *testing.T, path ...string) *disk.Disk {
	t.Helper()
	d, err := disk.Open(filepath.Join(path...), disk.Options{})
	testkit.Must(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

func listFS(t *testing.T, files fs.FS) trees.Listing {
	t.Helper()
	listing := trees.Listing{}
	testkit.Must(t, fs.WalkDir(files, ".", func(at string, entry fs.DirEntry, err error) error {
		if err != nil || at == "." || at == "lost+found" {
			return err
		}
		info, err := entry.Info()
		testkit.Must(t, err)
		var target string
		var data []byte
		switch info.Mode().Type() {
		case fs.ModeSymlink:
			target, err = fs.ReadLink(files, at)
		case 0:
			data, err = fs.ReadFile(files, at)
		}
		listing.Add(t, at, info.Mode(), target, bytes.NewReader(data))
		return err
	}))
	return listing
}

func TestFilesystemsOfMke2fs(t *testing.T) {
	dir := t.TempDir()
	files := map[string]string{"root/etc/passwd": "root:x:0:0", "root/big": string(trees.Noise(1, 3<<20+5))}
	for i := range 600 {
		files[fmt.Sprintf("root/many/%s%d", strings.Repeat("n", i%200), i)] = string(trees.Noise(uint64(i), i*7))
	}
	testkit.WriteFiles(t, dir, files)
	// The holes give an extent tree two levels deep, and the far end needs ext3's third level of lists.
	sparse, err := os.Create(filepath.Join(dir, "root/sparse"))
	testkit.Must(t, err)
	for i := range 500 {
		_, err := sparse.WriteAt([]byte(fmt.Sprint(i)), int64(i)*140<<10)
		testkit.Must(t, err)
	}
	testkit.Must(t, sparse.Close())
	script(t, dir, `cd root; ln big hard; for n in 1 59 60 61 900; do ln -s "$(printf "%0${n}d" 0)" link$n; done`)
	want := listFS(t, os.DirFS(filepath.Join(dir, "root")))
	for _, options := range []string{
		"-t ext4 -b 4096", "-t ext4 -b 1024", "-t ext4 -b 4096 -O ^metadata_csum,^64bit,uninit_bg",
		"-t ext4 -b 2048 -O metadata_csum_seed,orphan_file,large_dir,ea_inode", "-t ext4 -b 65536 -O ^has_journal",
		"-t ext4 -b 1024 -g 1024 -N 800 -O meta_bg,^resize_inode", "-t ext4 -b 1024 -C 4096 -O bigalloc",
		"-t ext4 -b 1024 -g 1024 -N 800 -O meta_bg,^resize_inode,^sparse_super,^flex_bg",
		"-t ext4 -b 1024 -g 1024 -N 800 -O meta_bg,^resize_inode,sparse_super2",
		"-t ext4 -b 4096 -I 128", "-t ext3 -b 1024", "-t ext3 -b 4096", "-t ext2 -b 1024 -r 0",
	} {
		t.Run(options, func(t *testing.T) {
			// e2fsck -D gives the large folder a hashed index, and exits with 1 if it changed something.
			script(t, dir, "rm -f fs; mke2fs -q -F -d root "+options+" fs 100M; e2fsck -fyD fs || [ $? = 1 ]")
			root, err := openDisk(t, dir, "fs").Root()
			testkit.Must(t, err)
			trees.Same(t, listFS(t, root), want)
		})
	}
}

func TestReservedBlocksReadAsZeros(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"root/etc/passwd": "", "fs": strings.Repeat("x", 8<<20)})
	script(t, dir, `mke2fs -q -F -t ext4 -b 1024 -E nodiscard -d root fs
		debugfs -w -f - fs <<<$'fallocate /etc/passwd 0 9\nset_inode_field /etc/passwd size 10240'`)
	root, err := openDisk(t, dir, "fs").Root()
	testkit.Must(t, err)
	if got, err := root.ReadFile("etc/passwd"); err != nil || !bytes.Equal(got, make([]byte, 10240)) {
		t.Errorf("got %.20q, %v", got, err)
	}
}

func TestImagesOfQemuImg(t *testing.T) {
	dir := t.TempDir()
	text := strings.Repeat("text that packs well\n", 100_000)
	testkit.WriteFiles(t, dir, map[string]string{"noise": string(trees.Noise(1, 300_000)), "text": text})
	script(t, dir, `truncate -s $((20 * 1024 * 1024 + 512)) raw
		dd if=noise of=raw conv=notrunc; dd if=text of=raw conv=notrunc bs=1000 seek=9000
		dd if=noise of=raw conv=notrunc bs=512 seek=40960 count=1`)
	const edit = `; qemu-io -c 'write -P 7 1000 5000' -c 'write -z 9M 192K' -c 'write -P 9 21M 70000' image`
	for _, command := range []string{
		"cp --sparse=always raw image",
		"qemu-img convert -O qcow2 raw image",
		"qemu-img convert -O qcow2 -c raw image",
		"qemu-img convert -O qcow2 -c -o compat=0.10,cluster_size=512 raw image",
		"qemu-img convert -O qcow2 -c -o compression_type=zstd raw image",
		"qemu-img convert -O qcow2 -c -o compression_type=zstd,cluster_size=2M raw image",
		"qemu-img convert -O qcow2 -c -o extended_l2=on raw image",
		"qemu-img convert -O qcow2 -o preallocation=metadata raw image",
		"qemu-img create -f qcow2 -b raw -F raw image 30M" + edit,
		"qemu-img create -f qcow2 -o extended_l2=on -b $PWD/raw -F raw image 30M" + edit,
		"qemu-img convert -O qcow2 -c -o cluster_size=4K raw base; qemu-img create -f qcow2 -b base -F qcow2 middle 25M" +
			"; qemu-img create -f qcow2 -b middle -F qcow2 image 30M; qemu-img snapshot -c before image" + edit,
	} {
		script(t, dir, "rm -f image; "+command+"; qemu-img convert -O raw image want")
		d, want := openDisk(t, dir, "image"), []byte(testkit.ReadFile(t, dir, "want"))
		whole, err := io.ReadAll(d)
		testkit.Must(t, err)
		extents, err := d.Data()
		testkit.Must(t, err)
		copied, stored := make([]byte, d.Size()), int64(0)
		for _, e := range extents {
			_, err := d.ReadAt(copied[e.Offset:][:e.Size], e.Offset)
			testkit.Must(t, err)
			stored += e.Size
		}
		if !bytes.Equal(whole, want) || !bytes.Equal(copied, want) {
			t.Errorf("%s: the bytes differ", command)
		}
		if stored > d.Size()/2 && !strings.Contains(command, "preallocation") {
			t.Errorf("%s: %d bytes pass for data", command, stored)
		}
	}
}

func TestOtherFormatsAreNamed(t *testing.T) {
	for want, command := range map[string]string{
		"XFS":          "truncate -s 300M image; mkfs.xfs -q image",
		"btrfs":        "truncate -s 128M image; mkfs.btrfs -q image",
		"inline_data":  "mke2fs -q -t ext4 -O inline_data image 8M",
		"needs replay": "mke2fs -q -t ext4 image 8M; debugfs -w -R 'feature needs_recovery' image",
		"VMDK":         "qemu-img create -f vmdk image 8M",
		"external":     "qemu-img create -f qcow2 -o data_file=data image 8M",
	} {
		dir := t.TempDir()
		script(t, dir, command)
		d, err := disk.Open(filepath.Join(dir, "image"), disk.Options{})
		if err == nil {
			_, err = d.Root()
			d.Close()
		}
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func check(t *testing.T, dir string, args ...string) (output string, passed bool) {
	t.Helper()
	cmd := exec.Command(filepath.Join(testkit.Bin(t), "cfgdrive"), append([]string{"check", "--strict"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return string(out), err == nil
}

const quietPlan = "format: 1\nname: p\nsteps:\n- name: ssh\n  service: {name: ssh, state: started}\n"

func TestFaultsOfAnImage(t *testing.T) {
	const amd64 = "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x03\x00\x3e\x00"
	sound := map[string]string{
		"plan.yaml": quietPlan, "root/etc/passwd": "root:x:0:0", "root/usr/bin/cloud-init": "",
		"root/usr/lib/systemd/systemd": amd64, "root/usr/lib/systemd/system/ssh.service": "",
		"root/etc/cloud/cloud.cfg": "datasource_list: [Ec2]", "root/etc/cloud/cloud.cfg.d/9.cfg": "datasource_list: [ConfigDrive]",
	}
	for _, c := range [][2]string{
		{"", "true"},
		{"image-no-cloud-init", "rm usr/bin/cloud-init"},
		{"image-no-systemd", "rm usr/lib/systemd/systemd"},
		{"image-cloud-init-disabled", "touch etc/cloud/cloud-init.disabled"},
		{"image-datasource", "rm etc/cloud/cloud.cfg.d/9.cfg"},
		{"image-network", "echo 'network: {config: disabled}' >etc/cloud/cloud.cfg.d/99.cfg"},
		{"image-arch", `sed -i 's/>/\xb7/' usr/lib/systemd/systemd`},
		{"image-lacks", "rm usr/lib/systemd/system/ssh.service"},
	} {
		rule, dir := c[0], t.TempDir()
		testkit.WriteFiles(t, dir, sound)
		script(t, dir, "cd root; "+c[1]+"; mke2fs -q -t ext4 -d . ../image 4M")
		drive := strings.Fields("--hostname a --plan plan.yaml --ip 192.0.2.5/24 --gateway 192.0.2.1 --interface eth0")
		with := append([]string{"--image", "image"}, drive...)
		if out, passed := check(t, dir, with...); passed != (rule == "") || !strings.Contains(out, rule) {
			t.Errorf("%s gave %s", c[1], out)
		}
		testkit.Cfgdrive(t, dir, append([]string{"build", "--strict", "--allow", rule, "-o", "with.iso"}, with...)...)
		testkit.Cfgdrive(t, dir, append([]string{"build", "-o", "without.iso"}, drive...)...)
		if testkit.ReadFile(t, dir, "with.iso") != testkit.ReadFile(t, dir, "without.iso") {
			t.Errorf("after %s, the image changed the drive", c[1])
		}
	}
}

func TestPlanOnABaseThatCannotRunIt(t *testing.T) {
	const live = "touch iso/vmlinuz root/usr/bin/sh; mksquashfs root iso/filesystem.squashfs -quiet -comp "
	for _, c := range [][2]string{
		{"base-no-linux", "true"},
		{"base-no-cloud-init", live + "xz"},
		{"base-no-cloud-init", live + "zstd"},
		{"", "echo stale >iso/filesystem.packages; touch root/usr/bin/cloud-init; " + live + "gzip"},
	} {
		rule, dir := c[0], t.TempDir()
		testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": quietPlan, "iso/loader": string(trees.Noise(1, 2048))})
		script(t, dir, "mkdir -p root/usr/bin; "+c[1]+"; xorrisofs -R -b loader -no-emul-boot -o base.iso iso")
		drive := strings.Fields("--hostname a --plan plan.yaml --boot base.iso")
		if out, passed := check(t, dir, drive...); passed != (rule == "") || !strings.Contains(out, rule) {
			t.Errorf("%s gave %s", c[1], out)
		}
		testkit.Cfgdrive(t, dir, append([]string{"build", "--allow", rule, "-o", "out.iso"}, drive...)...)
		testkit.Cfgdrive(t, dir, "verify", "out.iso")
	}
}
