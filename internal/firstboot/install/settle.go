package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"cfgdrive/internal/ondrive/payload"
)

// The kernel does not say when it has found every disk. Loading a driver waits for its first scan, but USB, and disks
// that spin up, come later. So the installer waits until nothing has changed for a while.
const (
	poll        = 250 * time.Millisecond
	quiet       = 5 * time.Second  // before a disk is chosen
	patience    = 30 * time.Second // before a disk or the medium is given up
	longestWait = 3 * time.Minute  // for a controller that never comes to rest
)

const mediumFolder = "medium"

// settle loads drivers until the machine's disks have stopped coming, and then looks at what they hold.
func (m Machine) settle(job payload.Job) survey {
	drivers := m.readDrivers()
	// No device has an alias for the filesystems, nor in every kernel for the others.
	drivers.load("isofs", "efivarfs", "sd_mod", "sr_mod")
	media := media{Machine: m, job: job, tried: map[string]bool{}}
	var found survey
	var before []string
	start, changed := time.Now(), time.Now()
	for ; ; time.Sleep(poll) {
		isNew := drivers.loadForDevices()
		devices := m.blockDevices()
		found = media.sort(devices)
		now := []string{found.medium}
		for _, d := range devices {
			now = append(now, fmt.Sprint(d.Disk))
		}
		if isNew || !slices.Equal(now, before) || m.isProbing() {
			changed = time.Now()
		}
		before = now
		wait := quiet
		if found.medium == "" || len(found.matches(job)) == 0 {
			wait = patience
		}
		if time.Since(changed) >= wait || time.Since(start) >= longestWait {
			break
		}
	}
	for i := range found.disks {
		found.disks[i].examine(m.path(found.disks[i].Paths[0]), job)
	}
	found.problems = slices.Concat(drivers.problems, media.problems)
	return found
}

// isProbing reports whether a controller is still starting, or a disk that it has announced is not there yet.
func (m Machine) isProbing() bool {
	for _, controller := range m.glob("sys/class/nvme/*") {
		if slices.Contains([]string{"new", "connecting", "resetting"}, attribute(controller, "state")) {
			return true
		}
	}
	return slices.ContainsFunc(m.glob("sys/bus/scsi/devices/*:*:*:*"), func(device string) bool {
		// Behind a RAID controller, the members of a volume are announced and never get a driver.
		return attribute(device, "type") == "0" && exists(device, "driver") && !exists(device, "block")
	})
}

func (m Machine) glob(pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(m.Root), pattern) // The patterns are constants.
	for i, path := range paths {
		paths[i] = m.path(path)
	}
	return paths
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// media finds the installer's own medium, and leaves it mounted.
type media struct {
	Machine
	job      payload.Job
	tried    map[string]bool // the devices that have an installer's label
	mounted  string
	problems []error
}

// sort tells the medium from the disks. No installer is a disk: one that cannot be mounted may still be this one.
func (m *media) sort(devices []disk) (found survey) {
	for _, d := range devices {
		device := d.Paths[0]
		if !m.tried[device] && m.hasLabel(device) {
			m.tried[device] = true
			if err := m.try(device); err != nil {
				m.problems = append(m.problems, fmt.Errorf("%s: %w", device, err))
			}
		}
		if !m.tried[device] && !d.isOptical {
			found.disks = append(found.disks, d)
		}
	}
	found.medium = m.mounted
	return found
}

func (m *media) try(device string) error {
	if m.mounted != "" {
		return nil
	}
	folder := m.path(mediumFolder)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	if err := m.Kernel.Mount("iso9660", m.path(device), folder); err != nil {
		return err
	}
	job, err := m.readJob(mediumFolder)
	if err == nil && job == m.job {
		m.mounted = device
		return nil
	}
	if err == nil {
		err = errors.New("it is another installer")
	}
	_ = m.Kernel.Unmount(folder) // If it stays, the next mount covers it.
	return err
}

// hasLabel reports whether a device starts with an installer's ISO.
func (m Machine) hasLabel(device string) bool {
	const descriptor, label, labelSize = 0x8000, 40, 32
	file, err := os.OpenFile(m.path(device), os.O_RDONLY|syscall.O_NONBLOCK, 0) // Else a tray would close.
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, label+labelSize)
	_, err = file.ReadAt(start, descriptor)
	return err == nil && bytes.HasPrefix(start, []byte("\x01CD001")) &&
		string(bytes.TrimRight(start[label:], " ")) == payload.Label
}

// isRemoved unmounts the medium, which unlocks a CD's tray, and reports whether it has been taken out since.
func (m Machine) isRemoved(medium string) bool {
	_ = m.Kernel.Unmount(m.path(mediumFolder)) // Only the first call finds it mounted.
	return medium != "" && !m.hasLabel(medium)
}
