//go:build e2e

package baremetal

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

// bootRecords is what xorriso recognises of an image's boot records, without the addresses and sizes that must change.
func bootRecords(t *testing.T, dir, image string) string {
	t.Helper()
	report := testkit.Run(t, dir, "xorriso", "-indev", image, "-report_el_torito", "plain", "-report_system_area", "plain")
	kept := regexp.MustCompile(`(?m)^El Torito (boot img :(\s+\S+){6}|(img opts|img path|cat path).*)|\b(MBR isohybrid|grub2-mbr|protective-msdos-label|GPT$|GPT )`)
	return strings.Join(slices.Compact(strings.Fields(strings.Join(kept.FindAllString(report, -1), " "))), " ")
}

func TestBootRecords(t *testing.T) {
	for _, kind := range []string{"grub", "isolinux", "appended", "genisoimage"} {
		t.Run(kind, func(t *testing.T) {
			dir := build(t, kind, "nocloud")
			got, want := bootRecords(t, dir, "node.iso"), bootRecords(t, dir, "base.iso")
			if got != want || !strings.Contains(got, "boot-info-table") {
				t.Errorf("xorriso sees\n%s\nand in the base\n%s", got, want)
			}
			testkit.Cfgdrive(t, dir, "verify", "node.iso")
			testkit.Run(t, dir, "sh", "-ec",
				"mkdir old new; bsdtar -xf base.iso -C old; bsdtar -xf node.iso -C new; cd new; [ ! -e md5sum.txt ] || md5sum -c md5sum.txt")
			checkFiles(t, dir)
			checkPartitions(t, dir, kind != "genisoimage")
			if kind == "isolinux" {
				menu := testkit.Run(t, dir, "grub-fstest", "node.iso", "cat", "(loop0,msdos2)/EFI/BOOT/grub.cfg")
				if !strings.Contains(menu, "--label 'cidata'") || !strings.Contains(menu, "medium=LABEL=cidata extra=1") {
					t.Errorf("the EFI partition's menu is\n%s", menu)
				}
			}
		})
	}
}

func checkFiles(t *testing.T, dir string) {
	t.Helper()
	now := trees.ListFolder(t, filepath.Join(dir, "new"))
	for at, item := range trees.ListFolder(t, filepath.Join(dir, "old")) {
		switch name := filepath.Base(at); {
		case name == "isolinux.bin" || name == "eltorito.img":
			data, sum := []byte(testkit.ReadFile(t, dir, "new", at)+"\x00\x00\x00"), uint32(0)
			for i := 64; i+4 <= len(data); i += 4 {
				sum += binary.LittleEndian.Uint32(data[i:])
			}
			if binary.LittleEndian.Uint32(data[20:]) != sum {
				t.Errorf("%s has a wrong checksum", at)
			}
		case slices.Contains([]string{"boot.cat", "boot.catalog", "grub.cfg", "live.cfg", "md5sum.txt"}, name) ||
			at == "boot/efi.img":
			if now[at] == item && name != "md5sum.txt" {
				t.Errorf("%s was not mended", at)
			}
		case now[at] != item:
			t.Errorf("%s changed", at)
		}
	}
}

func checkPartitions(t *testing.T, dir string, hasEFI bool) {
	t.Helper()
	var listed struct {
		PartitionTable struct{ Partitions []struct{ Start, Size int64 } }
	}
	testkit.Must(t, json.Unmarshal([]byte(testkit.Run(t, dir, "sfdisk", "--json", "node.iso")), &listed))
	report := testkit.Run(t, dir, "sh", "-c", "sfdisk --verify node.iso 2>&1")
	if !strings.Contains(report, "No errors detected") || strings.Contains(report, "GPT") {
		t.Error(report)
	}
	for i, p := range listed.PartitionTable.Partitions {
		testkit.Run(t, dir, "dd", "if=node.iso", fmt.Sprint("of=part", i+1), "bs=1M", "iflag=skip_bytes,count_bytes",
			fmt.Sprint("skip=", 512*p.Start), fmt.Sprint("count=", 512*p.Size))
	}
	testkit.Cfgdrive(t, dir, "diff", "--exit-code", "node.iso", "part1")
	testkit.Run(t, dir, "sh", "-ec", `[ "$(blkid -p -s LABEL -o value part1)" = cidata ]
		[ "$(blkid -p -s UUID -o value node.iso)" = "$(blkid -p -s UUID -o value base.iso)" ]`)
	if hasEFI {
		testkit.Run(t, dir, "sh", "-ec",
			`fsck.vfat -n part2; mcopy -i part2 ::EFI/BOOT/BOOTX64.EFI carried.efi; [ ! -e BOOTX64.EFI ] || cmp BOOTX64.EFI carried.efi`)
	}
}

// TestMenusBuiltIntoGRUB uses grub-mkstandalone, which packs the menu into the program, compressed for BIOS.
func TestMenusBuiltIntoGRUB(t *testing.T) {
	for platform, script := range map[string]string{
		"i386-pc":    `cat /usr/lib/grub/i386-pc/cdboot.img core >root/loader; options="-b loader -boot-load-size 4 -boot-info-table"`,
		"x86_64-efi": `mkfs.vfat -C root/loader 2048; mcopy -i root/loader core ::BOOTX64.EFI; options="-e loader"`,
	} {
		dir := t.TempDir()
		const menu = "search --label LIVE --set root\nmenuentry Live {\n  linux /vmlinuz quiet\n}\n"
		testkit.WriteFiles(t, dir, map[string]string{"root/boot/grub/grub.cfg": menu})
		testkit.Run(t, dir, "sh", "-ec", `grub-mkstandalone -O $0 -o core --install-modules="linux normal search" --fonts= --locales= --themes= \
			boot/grub/grub.cfg=root/boot/grub/grub.cfg; `+script+`; xorriso -as mkisofs -r -V LIVE -o base.iso $options -no-emul-boot root`, platform)
		got := testkit.Run(t, dir, "sh", "-c",
			`! "$0"/cfgdrive check --hostname a --boot base.iso --kernel-arg new 2>&1`, testkit.Bin(t))
		if !strings.Contains(got, `the old one, "LIVE", built in`) || !strings.Contains(got, "boot entries built in") {
			t.Errorf("%s: %s", platform, got)
		}
	}
}
