//go:build e2e

package images

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	diskfs "github.com/diskfs/go-diskfs"
	"github.com/diskfs/go-diskfs/disk"
	"github.com/diskfs/go-diskfs/filesystem"
	diskfsISO "github.com/diskfs/go-diskfs/filesystem/iso9660"
	"github.com/kdomanski/iso9660"

	"cfgdrive/seed/drive"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

func extracted(t *testing.T, image string) trees.Listing {
	t.Helper()
	dir := t.TempDir()
	testkit.Cfgdrive(t, dir, "extract", image, ".")
	return trees.ListFolder(t, dir)
}

// onDisk lays a tree out in a folder.
func onDisk(t *testing.T, root *tree.Entry) string {
	t.Helper()
	dir := t.TempDir()
	testkit.Run(t, dir, "sh", "-ec", bsdtar, writeISO(t, root, "x"))
	return dir
}

func TestExtractOtherWriters(t *testing.T) {
	rockRidge := trees.Rules{Letters: trees.AnyLetters, NameBytes: 255, LinkBytes: 200, Depth: 20}
	joliet := trees.Rules{Letters: "abAB01._- é日", NameBytes: 60, Depth: 4, FoldedCase: true}
	mcopy := func(options string) string {
		return `mkfs.vfat -C ` + options + ` && touch gone && mcopy -i "$0" gone :: && rm gone && find . -mindepth 1 -maxdepth 1 -exec mcopy -s -i "$0" {} :: ";" && mdel -i "$0" ::gone`
	}
	for _, writer := range []struct {
		script string
		rules  trees.Rules
	}{
		{`genisoimage -quiet -R -o "$0" .`, rockRidge}, // It relocates deep folders unless told not to.
		{`genisoimage -quiet -R -hide-rr-moved -XA -o "$0" .`, rockRidge},
		{`xorriso -compliance deep_paths_off:long_paths -rr_reloc_dir RR_MOVED -outdev "$0" -map . /`, rockRidge},
		{`xorriso -as mkisofs -R -J -joliet-long -iso-level 3 -o "$0" .`, rockRidge},
		{`genisoimage -quiet -J -o "$0" .`, joliet},
		{`xorriso -rockridge off -joliet on -compliance omit_version:no_j_force_dots:joliet_long_paths -outdev "$0" -map . /`, joliet},
		{`genisoimage -quiet -l -o "$0" .`, trees.Rules{Letters: "ab01_", NameBytes: 29, Depth: 4}},
		{mcopy(`-F 12 "$0" 4000`), joliet},
		{mcopy(`-F 16 -S 4096 -s 1 "$0" 20000`), joliet},
		{mcopy(`-F 32 "$0" 40000`), joliet},
	} {
		t.Run(writer.script[:7], func(t *testing.T) {
			t.Log(writer.script)
			for seed := range uint64(3) {
				root, image := trees.Random(seed, writer.rules), filepath.Join(t.TempDir(), "image")
				testkit.Run(t, onDisk(t, root), "sh", "-ec", writer.script, image)
				got, want := extracted(t, image), trees.List(t, root)
				if writer.rules != rockRidge {
					got, want = got.Bare(), want.Bare()
				}
				trees.Same(t, got, want)
			}
		})
	}
}

var handMade = map[string]string{
	"user-data":      "#cloud-config\npackages: [git]\n",
	"meta-data":      "instance-id: by-hand\nlocal-hostname: web1\n",
	"network-config": "version: 2\nethernets: {ens3: {addresses: [192.0.2.7/24]}}\n",
}

func isTheHandMadeDrive(t *testing.T, image string) {
	t.Helper()
	var got drive.Summary
	testkit.Must(t, json.Unmarshal([]byte(testkit.Cfgdrive(t, "", "inspect", "--json", image)), &got))
	if got.Layout != "nocloud" || got.InstanceID != "by-hand" || got.Hostname != "web1" ||
		!strings.Contains(fmt.Sprint(got.Network), "192.0.2.7/24") ||
		len(got.UserData) != 1 || got.UserData[0].Text != handMade["user-data"] {
		t.Errorf("got %+v", got)
	}
	testkit.Cfgdrive(t, "", "verify", image)
	trees.Same(t, extracted(t, image).Bare(), trees.List(t, trees.Of(t, handMade)).Bare())
}

func TestInspectOtherTools(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, handMade)
	const inPartition = `truncate -s 4M "$0"; printf 'label: %s\n2048,2048\n4096,2048\n' | sfdisk -q "$0"
		mkfs.vfat -n OTHER --offset 4096 "$0" 1024; mkfs.vfat -n CIDATA --offset 2048 "$0" 1024; mcopy -i "$0@@1M" * ::`
	for _, script := range []string{
		`cloud-localds -N network-config "$0" user-data meta-data`,
		`cloud-localds -f vfat -N network-config "$0" user-data meta-data`,
		`genisoimage -quiet -V CIDATA -J . | gzip | base64 >"$0"`,
		`xorriso -as mkisofs -V cidata -r . | gzip >"$0"`,
		fmt.Sprintf(inPartition, "dos"),
		fmt.Sprintf(inPartition, "gpt"),
	} {
		t.Log(script)
		image := filepath.Join(t.TempDir(), "image")
		testkit.Run(t, dir, "sh", "-ec", script, image)
		isTheHandMadeDrive(t, image)
	}
}

func TestInspectGoDiskfs(t *testing.T) {
	for _, c := range []struct {
		kind    filesystem.Type
		size    int64
		options diskfsISO.FinalizeOptions
	}{
		{filesystem.TypeISO9660, 1 << 20, diskfsISO.FinalizeOptions{RockRidge: true}},
		{filesystem.TypeISO9660, 1 << 20, diskfsISO.FinalizeOptions{Joliet: true}},
		{filesystem.TypeISO9660, 1 << 20, diskfsISO.FinalizeOptions{RockRidge: true, Joliet: true}},
		{kind: filesystem.TypeFat12, size: 1 << 20},
		{kind: filesystem.TypeFat16, size: 16 << 20},
		{kind: filesystem.TypeFat32, size: 40 << 20},
	} {
		t.Logf("%+v", c)
		image, sector := filepath.Join(t.TempDir(), "image"), diskfs.SectorSize512
		if c.kind == filesystem.TypeISO9660 {
			sector = 2048
		}
		device, err := diskfs.Create(image, c.size, sector)
		testkit.Must(t, err)
		made, err := device.CreateFilesystem(disk.FilesystemSpec{FSType: c.kind, VolumeLabel: "cidata"})
		testkit.Must(t, err)
		for name, text := range handMade {
			file, err := made.OpenFile("/"+name, os.O_CREATE|os.O_RDWR)
			testkit.Must(t, err)
			_, err = io.WriteString(file, text)
			testkit.Must(t, err)
		}
		if disc, isISO := made.(*diskfsISO.FileSystem); isISO {
			c.options.VolumeIdentifier = "cidata"
			testkit.Must(t, disc.Finalize(c.options))
		}
		testkit.Must(t, device.Close())
		isTheHandMadeDrive(t, image)
	}
}

func TestInspectKdomanski(t *testing.T) {
	writer, err := iso9660.NewWriter()
	testkit.Must(t, err)
	defer func() { testkit.Must(t, writer.Cleanup()) }()
	for name, text := range handMade {
		testkit.Must(t, writer.AddFile(strings.NewReader(text), name))
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "image"))
	testkit.Must(t, err)
	defer file.Close()
	testkit.Must(t, writer.WriteTo(file, "cidata"))
	isTheHandMadeDrive(t, file.Name())
}
