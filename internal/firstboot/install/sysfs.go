package install

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/ondrive/payload"
)

// A disk is a block device, as sysfs describes it and as examine finds it.
type disk struct {
	payload.Disk
	sectorSize            int64
	isReadOnly, isOptical bool
	content
}

// attribute is "" for a file that this kind of device lacks.
func attribute(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return trim(text)
}

func trim(text []byte) string { return strings.Trim(string(text), " \n\x00") }

func number(path ...string) int64 {
	value, _ := strconv.ParseInt(attribute(path...), 10, 64)
	return value
}

// blockDevices leaves out what is no hardware, such as loop devices, and empty card readers and virtual floppies.
func (m Machine) blockDevices() (devices []disk) {
	for _, folder := range m.glob("sys/block/*") {
		name := filepath.Base(folder)
		d := disk{
			Disk:       payload.Disk{Paths: []string{"/dev/" + name}, Size: number(folder, "size") * 512},
			sectorSize: number(folder, "queue/logical_block_size"),
			isReadOnly: number(folder, "ro") != 0,
			isOptical:  strings.HasPrefix(name, "sr"),
		}
		// An eMMC shows its boot areas as disks, and NVMe each path to a namespace.
		isPart := strings.Contains(name, "boot") || strings.HasSuffix(name, "rpmb") || number(folder, "hidden") != 0
		if !exists(folder, "device") || isPart || strings.HasPrefix(name, "fd") || d.Size == 0 && !d.isOptical {
			continue
		}
		place, _ := filepath.EvalSymlinks(folder)
		d.Paths = append(d.Paths, m.byPath(place)...)
		d.Model = cmp.Or(ataModel(folder), attribute(folder, "device/model"), attribute(folder, "device/name"))
		d.Serial = cmp.Or(attribute(folder, "serial"), attribute(folder, "device/serial"), scsiSerial(folder), usbSerial(place))
		d.WWN = wwn(folder)
		devices = append(devices, d)
	}
	return devices
}

// ataModel reads the disk's own answer, as device/model is cut to 16 letters.
func ataModel(folder string) string {
	const start, end = 114, 154
	page, _ := os.ReadFile(filepath.Join(folder, "device/vpd_pg89"))
	if len(page) < end {
		return ""
	}
	for pair := range slices.Chunk(page[start:end], 2) {
		slices.Reverse(pair)
	}
	return trim(page[start:end])
}

func scsiSerial(folder string) string {
	const header = 4
	page, _ := os.ReadFile(filepath.Join(folder, "device/vpd_pg80"))
	return trim(page[min(header, len(page)):])
}

// usbSerial is that of the nearest USB device above place.
func usbSerial(place string) string {
	for ; place != filepath.Dir(place); place = filepath.Dir(place) {
		if exists(place, "idVendor") {
			return attribute(place, "serial")
		}
	}
	return ""
}

// wwn passes over the names that the kernel makes up from a model and a serial.
func wwn(folder string) string {
	name := cmp.Or(attribute(folder, "wwid"), attribute(folder, "device/wwid"))
	if strings.HasPrefix(name, "naa.") || strings.HasPrefix(name, "eui.") {
		return name
	}
	return ""
}

// byPath gives udev's names for a SATA, NVMe, virtio or plain SCSI disk whose folder in sysfs is place.
func (m Machine) byPath(place string) []string {
	parts := strings.Split(strings.TrimPrefix(place, m.Root), "/")
	var controller string
	var below []string
	for i, part := range parts {
		if isPCI, _ := filepath.Match("????:??:??.?", part); isPCI {
			controller = "/dev/disk/by-path/pci-" + part
			below = parts[i+1:]
		}
	}
	if len(below) > 0 && strings.HasPrefix(below[0], "virtio") {
		below = below[1:]
	}
	switch {
	case len(below) < 2:
	case below[0] == "block":
		return []string{controller}
	case below[0] == "nvme":
		return []string{controller + "-nvme-" + attribute(place, "nsid")}
	case strings.HasPrefix(below[0], "ata") && len(below) > 3:
		port := controller + "-ata-" + attribute(m.path("sys/class/ata_port", below[0], "port_no"))
		if address := strings.Split(below[3], ":"); len(address) == 4 {
			return []string{port + "." + address[2], port}
		}
	case strings.HasPrefix(below[0], "host") && strings.HasPrefix(below[1], "target") && len(below) > 2:
		_, address, _ := strings.Cut(below[2], ":")
		return []string{controller + "-scsi-0:" + address}
	}
	return nil
}
