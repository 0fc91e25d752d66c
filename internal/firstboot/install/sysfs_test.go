package install

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestNamesOfDisks(t *testing.T) {
	const pci, byPath = "pci0000:00/0000:00:1c.0/0000:03:00.0/", " /dev/disk/by-path/pci-0000:03:00.0"
	identify := strings.Repeat("\x00", 114) + fmt.Sprintf("%-40s", "aSsmnu gSS D68 0VE O05G0 B")
	for place, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"ata7/host6/target6:0:0/6:0:0:0/block/sda": {map[string]string{
			"device/model": "Samsung SSD 860 \n", "device/vpd_pg89": identify, "device/vpd_pg80": "\x00\x80\x00\x14S3Z9   ",
			"device/wwid": "naa.5002538e40\n",
		}, "/dev/sda" + byPath + "-ata-2.0" + byPath + "-ata-2|Samsung SSD 860 EVO 500GB|S3Z9|naa.5002538e40"},
		"nvme/nvme0/nvme0n1": {map[string]string{
			"device/model": "PM983   \n", "device/serial": "N1   \n", "wwid": "eui.0025388\n", "nsid": "1\n",
		}, "/dev/nvme0n1" + byPath + "-nvme-1|PM983|N1|eui.0025388"},
		"virtio2/block/vda": {map[string]string{"serial": "V1", "device/vendor": "0x1af4\n"}, "/dev/vda" + byPath + "||V1|"},
		"virtio1/host2/target2:0:1/2:0:1:3/block/sdb": {
			map[string]string{"device/wwid": "t10.ATA QEMU\n"}, "/dev/sdb" + byPath + "-scsi-0:0:1:3|||"},
		"usb2/2-1/2-1:1.0/host7/target7:0:0/7:0:0:0/block/sdc": {map[string]string{
			"device/model": "Ultra\n", "../../../../../../idVendor": "0781\n", "../../../../../../serial": "4C53\n",
		}, "/dev/sdc|Ultra|4C53|"},
	} {
		root := t.TempDir()
		folder := filepath.Join(root, "sys/devices", pci, place)
		c.files["size"] = "2048\n"
		testkit.WriteFiles(t, folder, c.files)
		testkit.WriteFiles(t, root, map[string]string{"sys/class/ata_port/ata7/port_no": "2\n", "sys/block/loop0/size": "8\n"})
		testkit.Must(t, os.Symlink(folder, filepath.Join(root, "sys/block", filepath.Base(place))))
		d := Machine{Root: root}.blockDevices()[0]
		if got := strings.Join([]string{strings.Join(d.Paths, " "), d.Model, d.Serial, d.WWN}, "|"); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}
