// Package libvirt deploys drives to virtual machines, through the user's own virsh.
//
// All that a later run must know is in the domain's metadata. The domain is defined before its volumes are made, and
// they are named after its random UUID. So wherever a run is cut off, the next can tell what is ours.
package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/internal/progress"
	"cfgdrive/seed/image/disk"
	"cfgdrive/seed/spec"
)

// Options hold for every machine of a run.
type Options struct {
	Pool      string
	Networks  []string // for each NIC in turn: a name, bridge:NAME, user, or "" for the default. Other NICs get the first
	UEFI      bool
	NoConsole bool // keep no log of the console, so that first boot is followed over ssh
}

// Driver is a deploy.Driver.
type Driver struct {
	Options
	hosts map[string]*host // by URI
}

// New checks the options.
func New(options Options) (*Driver, error) {
	for _, network := range options.Networks {
		if network == "bridge:" || strings.ContainsAny(network, ",/") {
			return nil, fmt.Errorf("the network %q: write the name of one of libvirt's, bridge:NAME or user", network)
		}
	}
	if options.Pool == "" {
		return nil, errors.New("--pool needs a name")
	}
	return &Driver{Options: options, hosts: map[string]*host{}}, nil
}

// Takes knows QEMU, by any transport.
func (d *Driver) Takes(scheme string) bool {
	return scheme == "qemu" || strings.HasPrefix(scheme, "qemu+")
}

// Open gives a deploy.Machine.
func (d *Driver) Open(n *deploy.Node, problems *diag.List) deploy.Target {
	target := n.Keys.Get(spec.Target)
	address, err := url.Parse(target.Text)
	if err != nil || !slices.Contains([]string{"/system", "/session"}, address.Path) {
		problems.Errorf(target.Pos, "a libvirt URI ends in /system or /session").
			Fix("write qemu:///system for this machine, or qemu+ssh://USER@HOST/system for another")
		address = &url.URL{}
	}
	if _, hasPassword := address.User.Password(); hasPassword {
		problems.Errorf(target.Pos, "libvirt takes no password in a URI").Fix("remove it, and log in by a key")
	}
	if d.hosts[target.Text] == nil {
		d.hosts[target.Text] = &host{uri: target.Text, isSession: address.Path == "/session", images: map[string]*upload{}}
	}
	m := &machine{Node: n, options: d.Options, host: d.hosts[target.Text]}
	m.host.names = append(m.host.names, n.Name)
	m.hardware = node.ReadHardware(n.Keys.Settings, problems)
	if n.Image == "" {
		problems.Errorf(target.Pos, "a virtual machine needs an image to boot").Fix("add `image`, a cloud image as qcow2 or raw")
	} else if !problems.Add(n.Keys.Get(spec.Image).Pos, m.readImage()) {
		m.sizeDisk(problems)
	}
	return m
}

func (m *machine) readImage() error {
	// An uploaded image that named another file would be given that file of the host.
	image, err := disk.Open(m.Image, disk.Options{Alone: !m.Installer})
	if errors.Is(err, disk.ErrNotAlone) || errors.Is(err, errors.ErrUnsupported) {
		return diag.Errorf(diag.Pos{}, "the image cannot be uploaded: %v", err).
			Fix("make one plain file of it with `qemu-img convert -O qcow2`")
	}
	if err != nil {
		return err
	}
	defer image.Close()
	m.imageSize = image.Size()

	file, err := os.Open(m.Image)
	if err != nil {
		return err
	}
	defer file.Close()
	magic := make([]byte, 4)
	_, err = file.ReadAt(magic, 0)
	m.imageFormat = "raw"
	if string(magic) == "QFI\xfb" {
		m.imageFormat = "qcow2"
	}
	return err
}

// sizeDisk gives an installer a disk that its rule picks, where a virtio disk can be that.
func (m *machine) sizeDisk(problems *diag.List) {
	m.diskSize = cmp.Or(int64(m.hardware.DiskSize), m.imageSize)
	if m.diskSize < m.imageSize {
		problems.Errorf(m.Keys.Get(spec.DiskSize).Pos, "the image's own disk is larger, at %s", progress.Size(m.imageSize)).
			Fix("remove disk-size, or raise it")
	}
	given := m.Keys.Get(spec.Disk)
	rule, err := payload.ParseRule(given.Text)
	if !m.Installer || err != nil { // The build reports a bad rule.
		return
	}
	const room = 8 << 30 // for the drive, and for the system to grow
	wanted := rule.Example(m.imageSize + room)
	m.diskSize = cmp.Or(int64(m.hardware.DiskSize), wanted.Size)
	const longestSerial = 20
	if len(wanted.Serial) <= longestSerial {
		m.diskSerial = wanted.Serial
	}
	if len(rule.Match([]payload.Disk{{Paths: []string{"/dev/vda"}, Size: m.diskSize, Serial: m.diskSerial}})) == 0 {
		problems.Errorf(given.Pos, "this rule would not pick the machine's disk, a virtio disk of %s", progress.Size(m.diskSize)).
			Fix("try the installer with --disk only")
	}
}
