package installer

import (
	"bytes"
	"io/fs"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/align"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/seed/image/iso"
)

// System is files laid out as on a Linux machine, in which a kernel or a loader may be found.
type System struct {
	Name  string // for messages, such as "the image"
	Files fs.FS
}

// KitOptions says where the parts of a Kit come from.
type KitOptions struct {
	Arch    string
	Init    []byte // a static program
	Kernel  System
	Loaders []System // the first that has a loader gives it
}

// Kit is what starts an install.
type Kit struct {
	machine   machine
	release   string // of the kernel
	kernel    []byte
	initramfs []byte // all but its last member
	drivers   int
	bios      *biosLoader
	efi       *efiLoader

	inUse sync.Mutex // Each drive has its own initramfs and EFI partition in memory, so they take turns.
}

// A machine is what differs between architectures.
type machine struct {
	arch       string
	efiName    string // in the names of EFI programs
	grubTarget string
	serial     string // the console
	hasBIOS    bool
}

var machines = map[string]machine{
	"amd64": {"amd64", "x64", "x86_64-efi", "ttyS0", true},
	"arm64": {"arm64", "aa64", "arm64-efi", "ttyAMA0", false},
}

// NewKit gives nil if it finds an error that cannot be allowed. Its problems have no place.
func NewKit(image *Image, options KitOptions, problems *diag.List) *Kit {
	k := &Kit{machine: machines[options.Arch]}
	var ofKernel, ofLoaders diag.List
	if !bytes.Contains(options.Init, []byte(payload.JobPath)) {
		problems.Errorf(diag.Pos{}, "the agent is of a release that cannot install").
			Fix("use the cfgdrive-agent that came with this cfgdrive")
		return nil
	}
	var program []byte
	var work sync.WaitGroup
	work.Go(func() { program = firstOfInitramfs(options.Init) })
	work.Go(func() { k.findLoaders(image, options.Loaders, &ofLoaders) })
	ofKernel.Add(diag.Pos{}, k.readKernel(options.Kernel, &ofKernel))
	work.Wait()
	*problems = append(append(*problems, ofKernel...), ofLoaders...)
	if ofKernel.Blocked() || ofLoaders.Blocked() {
		return nil
	}
	k.initramfs = append(program, k.initramfs...)
	return k
}

func (k *Kit) readKernel(system System, problems *diag.List) error {
	found, err := findKernel(system)
	if err != nil {
		return err
	}
	k.release = found.release
	k.kernel, err = found.read(k.machine)
	if err != nil {
		return err
	}
	drivers, err := found.readDrivers()
	if err != nil {
		return err
	}
	drivers.check(found, problems)
	k.drivers = len(drivers.modules)
	k.initramfs = drivers.pack()
	return nil
}

// room is enough for all that lies before the image.
func (k *Kit) room() int64 {
	const foldersAndMenus, ofEFIPartition = 256 << 10, 256 << 10
	size := int64(foldersAndMenus + len(k.kernel) + len(k.initramfs))
	if k.bios != nil {
		size += int64(len(k.bios.Image))
		for _, module := range k.bios.Modules {
			size += int64(len(module)) + iso.SectorSize
		}
	}
	if k.efi != nil {
		programs := int64(len(k.efi.shim) + len(k.efi.grub))
		size += ofEFIPartition + programs + programs/32 // and its tables
	}
	return align.Up(size, alignment)
}
