package installer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/parallel"
)

// wantedModules are patterns of names. Fibre Channel and iSCSI are left out, as they show disks that other machines own.
const wantedModules = `
	sd_mod sr_mod isofs nls_utf8 efivarfs
	ahci ahci_* ata_piix ata_generic sata_* pata_amd pata_atiixp pata_jmicron pata_marvell pata_via
	nvme vmd
	megaraid_sas mpt2sas mpt3sas mpi3mr mptsas mptspi smartpqi hpsa aacraid arcmsr 3w_9xxx 3w_sas isci mvsas pm80xx
	hisi_sas_v?_hw sym53c8xx
	virtio_pci virtio_mmio virtio_blk virtio_scsi vmw_pvscsi hv_storvsc xen_blkfront
	mmc_block sdhci_pci sdhci_acpi
	xhci_hcd xhci_pci xhci_pci_renesas xhci_plat_hcd ehci_hcd ehci_pci ehci_platform ohci_pci uhci_hcd usb_storage uas
	usbhid hid_generic atkbd i8042 hyperv_keyboard simpledrm hyperv_fb
	crc32c* crct10dif* crc64_rocksoft*`

// A need is hardware, with the drivers of which any one serves it.
type need struct {
	what    string
	drivers []string
}

// Nearly every server has the needs of the first two lists.
var (
	forDisks = []need{
		{"SCSI and SATA disks", []string{"sd_mod"}},
		{"SATA controllers", []string{"ahci"}},
	}
	forMedia = []need{
		{"USB controllers", []string{"xhci_hcd", "ehci_hcd"}},
		{"USB media", []string{"usb_storage"}},
		{"CD drives", []string{"sr_mod"}},
		{"ISO 9660", []string{"isofs"}},
	}
	forOtherDisks = []need{
		{"NVMe disks", []string{"nvme"}},
		{"MegaRAID and PERC controllers", []string{"megaraid_sas"}},
		{"SAS controllers", []string{"mpt3sas", "mpt2sas"}},
	}
)

// drivers are those of one kernel that an installer takes.
type drivers struct {
	builtIn map[string]string  // paths, by name
	modules map[string]*module // by name
}

func (k kernel) readDrivers() (*drivers, error) {
	paths, err := k.listModules()
	if err != nil {
		return nil, fmt.Errorf("cannot list the modules of %s: %w", k, err)
	}
	d := &drivers{builtIn: k.listBuiltIn(), modules: map[string]*module{}}
	patterns := strings.Fields(wantedModules)
	next := slices.DeleteFunc(slices.Sorted(maps.Keys(paths)), func(name string) bool { return !matchesAny(patterns, name) })
	for len(next) > 0 {
		read := make([]*module, len(next))
		err := parallel.Try(context.Background(), parallel.Cores(), len(next), func(_ context.Context, _, i int) (err error) {
			read[i], err = readModule(k.Files, path.Join(k.modules, paths[next[i]]))
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("cannot read a module of %s: %w", k, err)
		}
		var named []string
		for i, m := range read {
			d.modules[next[i]] = m
			named = slices.Concat(named, m.needs, m.before, m.after)
		}
		slices.Sort(named)
		next = slices.DeleteFunc(slices.Compact(named), func(name string) bool {
			return paths[name] == "" || d.modules[name] != nil
		})
	}
	d.dropIncomplete()
	return d, nil
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // A malformed one matches nothing.
		return matched
	})
}

// listModules gives their paths by their names. A package that was only unpacked has no modules.dep.
func (k kernel) listModules() (map[string]string, error) {
	list, err := fs.ReadFile(k.Files, k.modules+"/modules.dep")
	if !errors.Is(err, fs.ErrNotExist) {
		return pathsByName(string(list)), err
	}
	paths := map[string]string{}
	err = fs.WalkDir(k.Files, k.modules, func(at string, entry fs.DirEntry, err error) error {
		if name := moduleName(at); err == nil && name != "" && !entry.IsDir() {
			paths[name] = strings.TrimPrefix(at, k.modules+"/")
		}
		return err
	})
	return paths, err
}

func (k kernel) listBuiltIn() map[string]string {
	list, _ := fs.ReadFile(k.Files, k.modules+"/modules.builtin") // Without it, a check names what seems to lack.
	return pathsByName(string(list))
}

// pathsByName reads a list whose lines each start with the path of a module.
func pathsByName(list string) map[string]string {
	paths := map[string]string{}
	for line := range strings.Lines(list) {
		at, _, _ := strings.Cut(strings.TrimSpace(line), ":")
		if name := moduleName(at); name != "" {
			paths[name] = at
		}
	}
	return paths
}

func (d *drivers) has(name string) bool { return d.modules[name] != nil || d.builtIn[name] != "" }

// dropIncomplete leaves out the modules that could not be loaded, as one that they need is in another package.
func (d *drivers) dropIncomplete() {
	for count := -1; count != len(d.modules); {
		count = len(d.modules)
		maps.DeleteFunc(d.modules, func(_ string, m *module) bool {
			return slices.ContainsFunc(m.needs, func(name string) bool { return !d.has(name) })
		})
	}
}

func (d *drivers) check(k kernel, problems *diag.List) {
	if names := lacking(slices.Concat(forDisks, forMedia), d.has); names != "" {
		problems.Errorf(diag.Pos{}, "%s has no driver for %s, so it cannot install a real server", k, names).
			Under("installer-drivers").Fix(OtherKernel)
		return
	}
	if names := lacking(forOtherDisks, d.has); names != "" {
		problems.Warnf(diag.Pos{}, "%s has no driver for %s, so the installer will not see such disks", k, names).
			Under("installer-few-drivers").Fix(OtherKernel)
	}
}

// CheckOwnKernel is for a system that another kernel installs, and that must then find its disk by itself.
func CheckOwnKernel(system System, problems *diag.List) {
	k, err := findKernel(system)
	if err != nil { // It may lie where it cannot be read.
		return
	}
	modules, err := k.listModules()
	builtIn := k.listBuiltIn()
	names := lacking(slices.Concat(forDisks, forOtherDisks), func(name string) bool { return modules[name]+builtIn[name] != "" })
	if err == nil && names != "" {
		problems.Warnf(diag.Pos{}, "%s has no driver for %s, so installed on such a disk it will not boot", k, names).
			Under("installer-image-drivers").Fix("use an image with a kernel for real machines, such as Debian's `generic`")
	}
}

func lacking(needs []need, has func(driver string) bool) string {
	var names []string
	for _, n := range needs {
		if !slices.ContainsFunc(n.drivers, has) {
			names = append(names, fmt.Sprintf("%s (%s)", n.what, n.drivers[0]))
		}
	}
	return strings.Join(names, ", ")
}

// lists writes what depmod would for these modules alone, by the names of its files.
func (d *drivers) lists() map[string][]byte {
	var needs, aliases, soft []byte
	for _, name := range slices.Sorted(maps.Keys(d.modules)) {
		m := d.modules[name]
		needs = fmt.Appendf(needs, "%s.ko:", name)
		order := d.loadOrder(name, nil, map[string]bool{})
		for _, needed := range slices.Backward(order[:len(order)-1]) {
			needs = fmt.Appendf(needs, " %s.ko", needed)
		}
		needs = append(needs, '\n')
		for _, alias := range m.aliases {
			aliases = fmt.Appendf(aliases, "alias %s %s\n", alias, name)
		}
		if words := slices.Concat(d.resolve("pre:", m.before), d.resolve("post:", m.after)); len(words) > 0 {
			soft = fmt.Appendf(soft, "softdep %s %s\n", name, strings.Join(words, " "))
		}
	}
	return map[string][]byte{"modules.dep": needs, "modules.alias": aliases, "modules.softdep": soft}
}

// loadOrder appends a module to order, after all that it needs.
func (d *drivers) loadOrder(name string, order []string, seen map[string]bool) []string {
	if seen[name] || d.modules[name] == nil {
		return order
	}
	seen[name] = true
	for _, needed := range d.modules[name].needs {
		order = d.loadOrder(needed, order, seen)
	}
	return append(order, name)
}

// resolve gives label and the modules that soft dependencies stand for, each a name or an alias; or nothing.
func (d *drivers) resolve(label string, wanted []string) (words []string) {
	isWanted := func(name string) bool { return slices.Contains(wanted, underscored(name)) }
	for name, m := range d.modules {
		if len(wanted) > 0 && (isWanted(name) || slices.ContainsFunc(m.aliases, isWanted)) {
			words = append(words, name)
		}
	}
	if len(words) == 0 {
		return nil
	}
	slices.Sort(words)
	return append([]string{label}, words...)
}
