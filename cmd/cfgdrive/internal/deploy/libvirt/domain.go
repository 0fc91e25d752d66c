package libvirt

import (
	"encoding/xml"
	"fmt"
	"strings"

	"cfgdrive/cmd/cfgdrive/internal/node"
)

const namespace = "urn:cfgdrive:deploy"

type domainXML struct {
	XMLName  xml.Name `xml:"domain"`
	Type     string   `xml:"type,attr"`
	Name     string   `xml:"name"`
	UUID     string   `xml:"uuid"`
	Metadata struct {
		Label string `xml:"urn:cfgdrive:deploy node"`
	} `xml:"metadata"`
	MemoryKiB   int64           `xml:"memory"`
	CPUs        int             `xml:"vcpu"`
	OS          osXML           `xml:"os"`
	ACPI        struct{}        `xml:"features>acpi"`
	APIC        *struct{}       `xml:"features>apic"`
	CPU         cpuXML          `xml:"cpu"`
	Disks       []diskXML       `xml:"devices>disk"`
	Controllers []controllerXML `xml:"devices>controller"`
	NICs        []nicXML        `xml:"devices>interface"`
	Serial      serialXML       `xml:"devices>serial"`
	Video       *typed          `xml:"devices>video>model"`
	Balloon     modelled        `xml:"devices>memballoon"`
	Random      randomXML       `xml:"devices>rng"`
}

type typed struct {
	Type string `xml:"type,attr"`
}

type modelled struct {
	Model string `xml:"model,attr"`
}

type osXML struct {
	Firmware string `xml:"firmware,attr,omitempty"`
	Type     struct {
		Arch    string `xml:"arch,attr"`
		Machine string `xml:"machine,attr"`
		Kind    string `xml:",chardata"`
	} `xml:"type"`
}

type cpuXML struct {
	Mode string `xml:"mode,attr"`
}

type diskXML struct {
	XMLName xml.Name `xml:"disk"`
	Type    string   `xml:"type,attr"`
	Device  string   `xml:"device,attr"`
	Driver  typed    `xml:"driver"`
	Source  struct {
		File string `xml:"file,attr"`
	} `xml:"source"`
	Target struct {
		Name string `xml:"dev,attr"`
		Bus  string `xml:"bus,attr"`
	} `xml:"target"`
	Serial   string    `xml:"serial,omitempty"`
	ReadOnly *struct{} `xml:"readonly"`
	Boot     *bootXML  `xml:"boot"`
}

type bootXML struct {
	Order int `xml:"order,attr"`
}

type controllerXML struct {
	typed
	modelled
}

type nicXML struct {
	typed
	MAC struct {
		Address string `xml:"address,attr"`
	} `xml:"mac"`
	Source *nicSourceXML `xml:"source"`
	Model  typed         `xml:"model"`
	ROM    struct {
		Enabled string `xml:"enabled,attr"`
	} `xml:"rom"`
	Address struct {
		typed
		Slot string `xml:"slot,attr"`
	} `xml:"address"`
}

type nicSourceXML struct {
	Network string `xml:"network,attr,omitempty"`
	Bridge  string `xml:"bridge,attr,omitempty"`
}

type serialXML struct {
	typed
	Log *logXML `xml:"log"`
}

type logXML struct {
	File   string `xml:"file,attr"`
	Append string `xml:"append,attr"`
}

type randomXML struct {
	modelled
	Backend struct {
		modelled
		Device string `xml:",chardata"`
	} `xml:"backend"`
}

func (m *machine) qemuArch() string {
	if m.Arch == "arm64" {
		return "aarch64"
	}
	return "x86_64"
}

func (m *machine) describe() domainXML {
	d := domainXML{Type: m.domainType, Name: m.Name, UUID: m.label.UUID, CPUs: m.hardware.CPUs}
	d.Metadata.Label = m.label.String()
	d.MemoryKiB = int64(m.hardware.Memory >> 10)
	d.OS.Type.Kind = "hvm"
	d.OS.Type.Arch = m.qemuArch()
	d.OS.Type.Machine = "virt"
	if m.Arch == "amd64" {
		d.OS.Type.Machine = "pc" // Its NICs are named by their slots, as under `run`.
		d.APIC = &struct{}{}
		d.Video = &typed{"vga"} // Some images' GRUB resets a machine that has no screen.
	}
	if m.options.UEFI || m.Arch == "arm64" {
		d.OS.Firmware = "efi"
	}
	d.CPU.Mode = "host-passthrough" // Recent distributions refuse QEMU's default CPU as too old.
	if m.domainType == "qemu" {
		d.CPU.Mode = "maximum"
	}

	root := newDisk(m.pool.path(m.label.volume(rootDisk)), "qcow2", "vda", "virtio")
	root.ReadOnly = nil
	root.Serial = m.diskSerial
	root.Boot = &bootXML{1}
	// cloud-init looks for the drive before udev loads drivers, so it goes on the bus of the root disk.
	medium := newDisk(m.pool.path(m.label.volume(driveImage)), "raw", "vdb", "virtio")
	if m.Installer { // The firmware falls back on it for as long as the disk is blank.
		medium = newDisk(medium.Source.File, "raw", "sda", "scsi")
		medium.Device = "cdrom"
		medium.Boot = &bootXML{2}
	}
	d.Disks = []diskXML{root, medium}
	d.Controllers = []controllerXML{{typed{"scsi"}, modelled{"virtio-scsi"}}} // A key medium is plugged into it.
	d.NICs = m.nics

	d.Serial.Type = "pty"
	if m.label.Console {
		d.Serial.Log = &logXML{File: m.pool.path(m.label.volume(consoleLog)), Append: "on"}
	}
	d.Balloon.Model = "none"
	d.Random.Model = "virtio"
	d.Random.Backend.Model = "random"
	d.Random.Backend.Device = "/dev/urandom"
	return d
}

// newDisk is read-only. It names a file, since AppArmor's helper cannot follow a volume's name.
func newDisk(file, format, name, bus string) diskXML {
	disk := diskXML{Type: "file", Device: "disk", Driver: typed{format}, ReadOnly: &struct{}{}}
	disk.Source.File = file
	disk.Target.Name = name
	disk.Target.Bus = bus
	return disk
}

// arrangeNICs gives the machine each NIC that the drive names, and any more that the user does.
func (m *machine) arrangeNICs() error {
	expected := m.Facts.NICs()
	names := make([]string, max(len(expected), len(m.options.Networks)))
	if most := node.LastSlot - node.FirstSlot; len(names) > most {
		return fmt.Errorf("a machine can have at most %d NICs", most)
	}
	for i, nic := range expected {
		if nic.MAC == "" {
			names[i] = nic.Name
		}
	}
	slots, warnings := node.Slots(names, m.Arch)
	for _, warning := range warnings {
		m.Say("warning: %s", warning)
	}
	m.nics = make([]nicXML, len(names))
	for i := range m.nics {
		nic := &m.nics[i]
		nic.Type, nic.Source = plug(m.network(i))
		nic.MAC.Address = m.Facts.MAC(i)
		nic.Model.Type = "virtio"
		nic.ROM.Enabled = "no"
		nic.Address.Type = "pci"
		nic.Address.Slot = fmt.Sprintf("%#x", slots[i])
		if nic.Type == "user" && i < len(expected) && len(expected[i].Addresses) > 0 {
			m.Say("warning: the network user leads neither to the address %s nor to other machines; name another with --network",
				expected[i].Addresses[0].Addr())
		}
	}
	return nil
}

func (m *machine) network(nic int) string {
	networks := m.options.Networks
	switch {
	case nic < len(networks) && networks[nic] != "":
		return networks[nic]
	case networks[0] != "":
		return networks[0]
	case m.host.isSession: // It may not make networks.
		return "user"
	}
	return "default"
}

func plug(network string) (kind string, source *nicSourceXML) {
	if bridge, isBridge := strings.CutPrefix(network, "bridge:"); isBridge {
		return "bridge", &nicSourceXML{Bridge: bridge}
	}
	if network == "user" {
		return "user", nil
	}
	return "network", &nicSourceXML{Network: network}
}
