package installer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/boot"
	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/tree"
)

// efiFolder is where firmware looks on a medium that it has no boot entry for.
const efiFolder = "EFI/BOOT"

type biosLoader struct {
	*boot.BIOSLoader
	from string
}

type efiLoader struct {
	machine    machine
	shim, grub []byte // no shim unless GRUB is signed
	from       string
}

// findLoaders insists only on those for the firmware that can boot the image.
func (k *Kit) findLoaders(image *Image, systems []System, problems *diag.List) {
	var names []string
	for _, system := range systems {
		names = append(names, system.Name)
	}
	var found diag.List
	report := func(err error, firmware string, needed bool, fix string) *diag.Problem {
		const text = "the ISO cannot boot by %s: %v"
		if errors.Is(err, errNoLoader) {
			err = fmt.Errorf("no GRUB for it is in %s", strings.Join(names, " or in "))
		}
		if needed {
			return found.Errorf(diag.Pos{}, text, firmware, err).Fix("install %s", fix)
		}
		return found.Notef(diag.Pos{}, text, firmware, err).Fix("install %s", fix)
	}
	var err error
	if k.machine.hasBIOS {
		k.bios, err = firstLoader(systems, findBIOSLoader)
	}
	if err != nil {
		report(err, "BIOS", image.hasBootCode, "grub-pc-bin, or on Fedora and Rocky grub2-pc-modules").
			Under("installer-no-bios-loader")
	}
	k.efi, err = firstLoader(systems, k.machine.findEFILoader)
	if err != nil {
		fix := fmt.Sprintf("shim-signed and grub-efi-%s-signed, or on Fedora and Rocky shim-%s and grub2-efi-%[2]s",
			k.machine.arch, k.machine.efiName)
		report(err, "UEFI", image.efiPartition > 0, fix).Under("installer-no-uefi-loader")
	}
	if k.bios == nil && k.efi == nil {
		for _, problem := range found {
			problem.Severity, problem.Rule = diag.Error, ""
		}
	}
	*problems = append(*problems, found...)
}

var errNoLoader = errors.New("no loader")

// firstLoader passes over a system whose loader cannot be used, and names it only if no other has one.
func firstLoader[Loader any](systems []System, find func(System) (*Loader, error)) (*Loader, error) {
	failure := errNoLoader
	for _, system := range systems {
		loader, err := find(system)
		if err == nil {
			return loader, nil
		}
		if errors.Is(failure, errNoLoader) && !errors.Is(err, errNoLoader) {
			failure = fmt.Errorf("the GRUB of %s cannot be used: %w", system.Name, err)
		}
	}
	return nil, failure
}

func findBIOSLoader(system System) (*biosLoader, error) {
	const name = "i386-pc/cdboot.img"
	found := firstFile(system.Files, "usr/lib/grub/"+name, "usr/lib/grub2/"+name, "usr/share/grub2/"+name)
	if found == "" {
		return nil, errNoLoader
	}
	folder, err := fs.Sub(system.Files, path.Dir(found))
	if err != nil {
		return nil, err
	}
	linked, err := boot.LinkGRUB(folder, strings.Fields(biosModules))
	return &biosLoader{linked, system.Name}, err
}

// findEFILoader prefers a signed GRUB with its shim.
func (m machine) findEFILoader(system System) (*efiLoader, error) {
	grub, shim := "grub"+m.efiName+".efi", "shim"+m.efiName+".efi"
	for _, pair := range []struct{ grub, shim string }{
		{"usr/lib/grub/" + m.grubTarget + "-signed/" + grub + ".signed", "usr/lib/shim/" + shim + ".signed*"}, // Debian, Ubuntu
		{"usr/lib/efi/grub2/*/EFI/*/" + grub, "usr/lib/efi/shim/*/EFI/*/" + shim},                             // Fedora
		{"boot/efi/EFI/*/" + grub, "boot/efi/EFI/*/" + shim},                                                  // Rocky
		{"usr/lib/grub/" + m.grubTarget + "/monolithic/" + grub, ""},
	} {
		loader := &efiLoader{machine: m, from: system.Name}
		var err error
		loader.grub, err = readFirst(system.Files, pair.grub)
		if err != nil {
			return nil, err
		}
		// One that grub-install has linked reads only the filesystem of its own disk.
		if !bytes.Contains(loader.grub, []byte("iso9660")) {
			continue
		}
		loader.shim, err = readFirst(system.Files, pair.shim)
		return loader, err
	}
	return nil, errNoLoader
}

// readFirst gives nil if no file matches.
func readFirst(files fs.FS, pattern string) ([]byte, error) {
	matches, _ := fs.Glob(files, pattern) // The patterns are sound.
	if found := firstFile(files, matches...); found != "" {
		return fs.ReadFile(files, found)
	}
	return nil, nil
}

// prefix is the folder, such as EFI/debian, in which this GRUB was built to look for its menu.
func (l *efiLoader) prefix() string {
	const prefixObject, header = "\x03\x00\x00\x00", 8 // the kind of an object in GRUB's list, then its size
	for rest := l.grub; ; {
		at := bytes.LastIndex(rest, []byte("/EFI/"))
		if at < header {
			return efiFolder
		}
		folder, _, _ := bytes.Cut(rest[at+1:], []byte{0})
		if string(rest[at-header:][:len(prefixObject)]) == prefixObject && fs.ValidPath(string(folder)) {
			return string(folder)
		}
		rest = rest[:at]
	}
}

func (l *efiLoader) menuFiles(menu []byte) map[string]*tree.Entry {
	files := map[string]*tree.Entry{efiFolder + "/grub.cfg": readOnly(menu)}
	if prefix := l.prefix(); !strings.EqualFold(prefix, efiFolder) {
		files[prefix+"/grub.cfg"] = readOnly(menu)
	}
	return files
}

// firstProgram is the one that firmware starts.
func (m machine) firstProgram() string {
	return efiFolder + "/BOOT" + strings.ToUpper(m.efiName) + ".EFI"
}

// partition makes the EFI system partition.
func (l *efiLoader) partition(ctx context.Context, menus map[string]*tree.Entry, epoch time.Time) ([]byte, error) {
	files := maps.Clone(menus)
	files[l.machine.firstProgram()] = readOnly(l.grub)
	if l.shim != nil {
		files[l.machine.firstProgram()] = readOnly(l.shim)
		files[efiFolder+"/grub"+l.machine.efiName+".efi"] = readOnly(l.grub)
	}
	root, err := treeOf(files)
	if err != nil {
		return nil, err
	}
	var image growing
	_, err = fat.Write(ctx, &image, root, fat.Options{Label: "INSTALLER", Epoch: epoch})
	return image, err
}

// growing takes an image from fat.Write, which writes the last byte before it uses several cores.
type growing []byte

func (g *growing) WriteAt(data []byte, offset int64) (int, error) {
	if end := int(offset) + len(data); end > len(*g) {
		*g = slices.Grow(*g, end-len(*g))[:end]
	}
	return copy((*g)[offset:], data), nil
}
