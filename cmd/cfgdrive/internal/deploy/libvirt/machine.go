package libvirt

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/progress"
)

// A machine is one node's domain, which may not exist yet.
type machine struct {
	*deploy.Node
	options Options
	host    *host

	hardware    node.Hardware
	imageFormat string
	imageSize   int64 // as a guest sees it
	diskSize    int64
	diskSerial  string

	// Plan finds these.
	pool       pool
	domainType string
	nics       []nicXML

	label       label // of the domain, if there is one
	isFresh     bool  // this run has made the domain, so that has Node.Medium
	mayHaveKeys bool  // the key medium's volume may exist
	offersKeys  bool  // and this run has attached it
}

// Look is that of deploy.Target.
func (m *machine) Look(ctx context.Context) (id string, err error) {
	return m.host.uri + " " + m.Name, m.host.connect(ctx)
}

// order runs a command on the domain.
func (m *machine) order(ctx context.Context, args ...string) error {
	_, err := m.host.virsh(ctx, append(args, "--domain", m.label.UUID)...)
	return err
}

func (m *machine) isRunning(ctx context.Context) (bool, error) {
	active, err := m.host.list(ctx, "list", "--uuid")
	return slices.Contains(active, m.label.UUID), err
}

// isWhole reports whether an earlier run was cut off with only the start left to do, if that.
func (m *machine) isWhole() bool { return m.Before.Stage == deploy.Started && !m.Replacing }

// Plan is that of deploy.Target.
func (m *machine) Plan(ctx context.Context) (steps []string, err error) {
	if m.isWhole() {
		return []string{"start the domain, unless it is running"}, nil
	}
	if err := m.checkHost(ctx); err != nil {
		return nil, err
	}
	volumes, err := m.pool.volumes(ctx)
	if err != nil {
		return nil, err
	}
	if !m.Installer && m.wholeImage(volumes) == "" {
		info, err := os.Stat(m.Image)
		if err != nil {
			return nil, err
		}
		steps = append(steps, fmt.Sprintf("upload the image (%s) to the pool %s, once", progress.Size(info.Size()), m.pool.name))
	}
	switch {
	case m.Replacing:
		steps = append(steps, "stop the present domain, and delete it with its disk")
	case m.Before.Stage == deploy.Begun:
		steps = append(steps, "delete the unfinished domain of an earlier run")
	}
	var nics []string
	for i, nic := range m.nics {
		nics = append(nics, nic.MAC.Address+" on "+m.network(i))
	}
	disk := "an overlay of %s, and upload the drive"
	if m.Installer {
		disk = "a blank disk of %s, and upload the installer"
	}
	return append(steps,
		fmt.Sprintf("define a domain of the type %s with %s, %d CPUs and %s", m.domainType,
			progress.Size(int64(m.hardware.Memory)), m.hardware.CPUs, strings.Join(nics, ", ")),
		"make "+fmt.Sprintf(disk, progress.Size(m.diskSize)),
		"start the domain"), nil
}

func (m *machine) checkHost(ctx context.Context) (err error) {
	m.domainType, err = m.host.domainType(m.qemuArch())
	if err != nil {
		return err
	}
	m.pool, err = m.host.openPool(ctx, m.options.Pool)
	if err != nil {
		return err
	}
	if err := m.arrangeNICs(); err != nil {
		return err
	}
	for _, nic := range m.nics {
		if nic.Type != "network" {
			continue
		}
		const otherwise = "use --network bridge:NAME or --network user"
		if err := m.host.needActive(ctx, "net", nic.Source.Network, otherwise); err != nil {
			return err
		}
	}
	return nil
}

// Start is that of deploy.Target.
func (m *machine) Start(ctx context.Context) error {
	if m.isWhole() {
		running, err := m.isRunning(ctx)
		if running || err != nil {
			return err
		}
		return m.order(ctx, "start")
	}
	var backing *backingXML
	if !m.Installer { // This is first, so that a failed upload costs nobody the machine that was to be replaced.
		image, err := m.shareImage(ctx)
		if err != nil {
			return err
		}
		backing = &backingXML{Path: m.pool.path(image), Format: typed{m.imageFormat}}
	}
	if m.Before.Stage != deploy.Absent {
		m.Say("deleting the present domain")
		if err := m.delete(ctx); err != nil {
			return err
		}
	}
	if err := m.make(ctx, backing); err != nil {
		return err
	}
	if err := m.Node.Keep(ctx, deploy.Started, nil); err != nil {
		return err
	}
	if err := m.order(ctx, "start"); err != nil {
		m.undoStart(ctx)
		return err
	}
	if m.domainType == "qemu" {
		m.Say("started, and emulated, since the host offers no KVM")
	} else {
		m.Say("started")
	}
	return nil
}

func (m *machine) make(ctx context.Context, backing *backingXML) error {
	m.isFresh = true
	m.label = label{
		Format: deploy.RecordFormat, UUID: uuid.NewString(), Pool: m.pool.name, Console: m.wantsConsole(),
		Record: deploy.Record{Hostname: m.Name, Drive: m.Fingerprint, Stage: deploy.Begun},
	}
	// libvirt refuses this if another domain has taken the name meanwhile.
	if err := tell(ctx, m.host, m.describe(), "define"); err != nil {
		return err
	}
	if err := m.pool.put(ctx, m.label.volume(driveImage), m.Medium); err != nil {
		return err
	}
	if m.label.Console {
		if err := m.pool.create(ctx, m.label.volume(consoleLog), "raw", 0, nil); err != nil {
			return err
		}
	}
	// The disk is last, so that a domain which is only Begun cannot have been used.
	return m.pool.create(ctx, m.label.volume(rootDisk), "qcow2", m.diskSize, backing)
}

// undoStart removes a domain that libvirt would not start, so that the next run makes it by the mended settings.
func (m *machine) undoStart(ctx context.Context) {
	if running, err := m.isRunning(ctx); running || err != nil {
		return
	}
	if err := m.delete(ctx); err != nil {
		m.Say("warning: cannot remove the domain again: %v", err)
	}
}

// delete removes the domain and the volumes that we made for it. The domain goes last, as it says which those are.
func (m *machine) delete(ctx context.Context) error {
	its, err := m.host.openPool(ctx, m.label.Pool)
	if err != nil {
		return err
	}
	running, err := m.isRunning(ctx)
	if running {
		err = m.order(ctx, "destroy")
	}
	if err != nil {
		return err
	}
	unfinished := m.label.Record
	unfinished.Stage = deploy.Begun
	if err := m.Keep(ctx, unfinished); err != nil {
		return err
	}
	its.refresh(ctx)
	oldLogs := []string{consoleLog + ".0", consoleLog + ".1", consoleLog + ".2"} // as virtlogd sets them aside
	var volumes []string
	for _, kind := range append([]string{rootDisk, driveImage, keyMedium, consoleLog}, oldLogs...) {
		volumes = append(volumes, m.label.volume(kind))
	}
	if err := its.remove(ctx, volumes...); err != nil {
		return err
	}
	return m.order(ctx, "undefine", "--managed-save", "--snapshots-metadata", "--nvram")
}

// Hold is that of deploy.Target. The host has its own copy of the medium.
func (m *machine) Hold(context.Context, deploy.Signs) error { return nil }

// Address is that of deploy.Machine.
func (m *machine) Address(ctx context.Context) string {
	rows, _ := m.host.list(ctx, "domifaddr", "--domain", m.label.UUID) // Only libvirt's own networks know of leases.
	for _, row := range rows {
		if fields := strings.Fields(row); len(fields) == 4 && fields[2] == "ipv4" {
			address, _, _ := strings.Cut(fields[3], "/")
			return address
		}
	}
	return ""
}

// Close is that of deploy.Target.
func (m *machine) Close(ctx context.Context) error { return m.withdrawKeys(ctx) }
