//go:build e2e

package images

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/ondrive/magic"
	"cfgdrive/test/testkit"
)

const markedSize = 400<<20 + 3*512 // not round, since RAID rounds its place

// Software RAID, LVM and firmware RAID are made only on devices. So their headers are written here, and blkid vouches for them.

func raid1Header(offset int64) []byte {
	header := make([]byte, 256)
	binary.LittleEndian.PutUint64(header, 1<<32|0xa92b4efc)
	binary.LittleEndian.PutUint64(header[144:], uint64(offset/512))
	return header
}

func lvmLabel() []byte {
	label := make([]byte, 512)
	copy(label, "LABELONE\x01")
	copy(label[20:], "\x20\x00\x00\x00LVM2 001"+strings.Repeat("a", 32))
	binary.LittleEndian.PutUint32(label[16:], ^crc32.Update(^uint32(0xf597a6cf), crc32.IEEETable, label[20:]))
	return label
}

func TestTheInstallerSeesWhatBlkidSees(t *testing.T) {
	const raid10At = (markedSize/512 - 16) / 8 * 8 * 512
	const luks = "echo secret | cryptsetup luksFormat -q --pbkdf pbkdf2 --pbkdf-force-iterations 1000 --type"
	for name, c := range map[string]struct {
		blkid, ours string
		command     string
		offset      int64
		header      []byte
	}{
		"xfs":      {blkid: "xfs", ours: "XFS", command: "mkfs.xfs -q"},
		"btrfs":    {blkid: "btrfs", ours: "btrfs", command: "mkfs.btrfs -q"},
		"luks1":    {blkid: "crypto_LUKS", ours: "LUKS", command: luks + " luks1"},
		"luks2":    {blkid: "crypto_LUKS", ours: "LUKS", command: luks + " luks2"},
		"lvm":      {blkid: "LVM2_member", ours: "LVM", offset: 512, header: lvmLabel()},
		"raid 0.9": {blkid: "linux_raid_member", ours: "software RAID", offset: 400<<20 - 64<<10, header: []byte("\xfc\x4e\x2b\xa9\x00\x00\x00\x00\x5a")},
		"raid 1.0": {blkid: "linux_raid_member", ours: "software RAID", offset: raid10At, header: raid1Header(raid10At)},
		"raid 1.1": {blkid: "linux_raid_member", ours: "software RAID", header: raid1Header(0)},
		"raid 1.2": {blkid: "linux_raid_member", ours: "software RAID", offset: 4096, header: raid1Header(4096)},
		"intel":    {blkid: "isw_raid_member", ours: "Intel RAID", offset: markedSize - 1024, header: []byte("Intel Raid ISM Cfg Sig. 1.0.00")},
		"ddf":      {blkid: "ddf_raid_member", ours: "DDF RAID", offset: markedSize - 512, header: []byte("\xde\x11\xde\x11")},
		"lsi":      {blkid: "lsi_mega_raid_member", ours: "LSI RAID", offset: markedSize - 512, header: []byte("$XIDE$")},
		"ceph":     {blkid: "ceph_bluestore", ours: "Ceph", header: []byte("bluestore block device")},
		"vmfs":     {blkid: "VMFS_volume_member", ours: "VMFS", offset: 1 << 20, header: []byte("\x0d\xd0\x01\xc0")},
	} {
		t.Run(name, func(t *testing.T) {
			disk, err := os.Create(filepath.Join(t.TempDir(), "disk"))
			testkit.Must(t, err)
			defer disk.Close()
			testkit.Must(t, disk.Truncate(markedSize))
			_, err = disk.WriteAt(c.header, c.offset)
			testkit.Must(t, err)
			if c.command != "" {
				testkit.Run(t, "", "sh", "-ec", c.command+` "$0"`, disk.Name())
			}
			if got := testkit.Run(t, "", "blkid", "-p", "-o", "value", "-s", "TYPE", disk.Name()); got != c.blkid+"\n" {
				t.Errorf("blkid sees %q", got)
			}
			kinds, err := magic.All(io.NewSectionReader(disk, 0, markedSize))
			if err != nil || !slices.Contains(kinds, c.ours) {
				t.Errorf("we see %q, %v", kinds, err)
			}
		})
	}
}
